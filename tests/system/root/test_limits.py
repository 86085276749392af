"""Config costs in proportion to its size up to the limits, and next to nothing above them.

Cost is the number of instructions, as Valgrind counts them, so no test depends on the clock.
"""

import os
import re
import shutil

import pytest

import world
from world import DRIVER, ETC, PROBE, ROOT, USHER, assert_refused, probed, write

MIB = 2**20
# The lowest hard limits that usher-root accepts. Without the capability it cannot raise them.
CAPPED = ["prlimit", f"--as={256 * MIB}", f"--data={256 * MIB}", f"--stack={MIB}", "--cpu=10"]
CAPPED += ["setpriv", "--bounding-set", "-sys_resource"]
CAPPED += ["--reuid", "chat", "--regid", "chat", "--init-groups"]
LAST_RULE = "[allow last]\ncallers = chat\nmembers = alice\nharnesses = *\numask = 027\n"
PROGRAM = f"program = {PROBE}\n"


def repeated(form, count):
    return "".join(form.format(number) for number in range(count))


def rules(form):
    return lambda count: world.policy(repeated("[allow {0:05}]\n" + form, count) + LAST_RULE)


def rules_in_files(count):
    world.reset_config()
    world.policy("")
    for number in range(count):
        rule = f"[allow {number}]\ncallers = chat\nmembers = m{number}\nharnesses = *\n"
        write(ETC / f"policy.d/{number:05}.conf", rule)
    write(ETC / "policy.d/last.conf", LAST_RULE)


def lines_of_the_rule(line):
    return lambda count: world.policy(LAST_RULE + line * count)


def lines_above_the_rule(line):
    return lambda count: world.policy(line * count + LAST_RULE)


def lines_of_the_profile(form):
    def write_both(count):
        world.policy(LAST_RULE)
        world.profile("probe", PROGRAM + repeated(form, count))

    return write_both


# Each writes config that grows with a count, and has the count that takes it near a limit.
SHAPES = {
    "rules for other callers": (rules("callers = c{0}\nmembers = alice\nharnesses = *\n"), 10_000),
    "rules for other members": (rules("callers = chat\nmembers = m{0}\nharnesses = *\n"), 10_000),
    "rules for groups": (rules("callers = %chat\nmembers = %g{0}\nharnesses = *\n"), 10_000),
    "rules in files": (rules_in_files, 10_000),
    "full lines of names": (lines_of_the_rule("members=" + "a," * 2044 + "\n"), 255),
    "full lines of patterns": (lines_of_the_rule("pass_env=" + "A*," * 1362 + "\n"), 255),
    "empty lines": (lines_of_the_rule("\n"), MIB - 100),
    "barred accounts": (lines_above_the_rule("never = bob %sudo\n"), 5_000),
    "conditions": (lines_of_the_profile("[when /missing/{0}]\narg = a\n"), 32_000),
    "full lines of variables": (
        lines_of_the_profile("set_env = A=" + "${{UID}}" * 680 + "\n"),
        255,
    ),
}
EACH_SHAPE = pytest.mark.parametrize("shape,count", SHAPES.values(), ids=SHAPES)


def capped_run():
    return world.run([*CAPPED, USHER, "run", "-u", "alice", "probe"], user="root")


def counted(program, *args):
    """The instructions that a program takes, and what it says. Valgrind refuses a setuid file, so
    this runs a copy, with the ids that the setuid bit would have given it."""
    copy = shutil.copy(program, "/run/counted")
    os.chmod(copy, 0o755)
    ids = ["setpriv", "--ruid", "chat"]
    tool = ["valgrind.bin", "--tool=cachegrind", "--cache-sim=no", "--vgdb=no"]
    result = world.run([*ids, *tool, "--cachegrind-out-file=/dev/null", copy, *args], user="root")
    return int(re.search(r"I +refs: +([\d,]+)", result.stderr)[1].replace(",", "")), result


def root_cost(last_words="rule 'last' does not pass UNLISTED"):
    """Of all that reads config, by way of the refusal that comes last."""
    count, result = counted(ROOT, "exec", "alice", "probe", "", "UNLISTED", "--")
    assert last_words in result.stderr
    return count


def driver_cost():
    count, result = counted(DRIVER, "owner", "plan", "probe", *world.DRIVER_GETS_NOTHING)
    assert result.returncode == 0, result.stderr
    return count


@EACH_SHAPE
def test_the_largest_config_works_under_the_lowest_limits(shape, count):
    shape(count)
    assert probed(capped_run())["status"]["Umask"] == "0027"


@EACH_SHAPE
@pytest.mark.full
def test_cost_is_linear(shape, count):
    """Ten times the size adds ten times the cost, and a little more for sorting."""
    costs = []
    for size in (0, count // 10, count):
        shape(size)
        costs.append(root_cost() + driver_cost())
    fixed, small, large = costs
    print(f"{large} instructions, {(large - fixed) / (small - fixed):.1f} times a tenth's")
    assert 5 * (small - fixed) < large - fixed < 13 * (small - fixed)


@pytest.mark.parametrize("file", ["policy.conf", "policy.d/big.conf", "harness.d/probe.conf"])
@pytest.mark.parametrize(
    "size,cause", [(MIB, "over 4096 bytes"), (MIB + 1, "over 1 MiB"), (2**40, "over 1 MiB")]
)
def test_what_is_over_a_limit_is_refused_unparsed(file, size, cause):
    """The file is one line, and mostly a hole."""
    world.policy(LAST_RULE)
    usual = root_cost()
    os.truncate(write(ETC / file, "#" * 5000), size)
    assert_refused(capped_run(), file, cause)
    assert root_cost(cause) < usual + MIB // 4
