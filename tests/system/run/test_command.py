"""The harness `command`: its arguments as a program, with no shell."""

import pytest

import world
from world import probed, usher, write


def command(*args):
    return usher("run", "-u", "alice", "command", *args)


def test_arguments_arrive_as_they_are():
    args = ["a b", "$HOME", "*", "", "-n", "--", "x=y", "two\nlines", "; id"]
    seen = probed(command("probe", *args))
    assert seen["argv"][1:] == args and seen["fds"] == [0, 1, 2]


def test_a_program_whose_path_looks_like_a_variable():
    write("/home/alice/a=b", '#!/bin/sh\necho "script $1"\n', 0o700, "alice")
    assert command("./a=b", "id").stdout == "script id\n"


def test_the_priority_is_that_of_any_run():
    assert command("nice").stdout == world.run(world.shell("nice")).stdout != ""


@pytest.mark.parametrize(
    "args,status", [(["missing"], 127), (["--help"], 127), (["/etc/passwd"], 126), ([], 125)]
)
def test_what_cannot_be_run(args, status):
    result = command(*args)
    assert (result.returncode, result.stdout) == (status, "") and result.stderr


def test_the_rule_must_allow_it():
    world.policy(world.POLICY.replace("harnesses = *", "harnesses = claude"))
    world.assert_refused(command("id"))


def test_an_admins_own_harness_of_that_name_stays():
    world.profile("command", "")
    own = write("/srv/own", "#!/bin/sh\necho own\n", 0o755)
    world.sh(f"usher install command {own}")
    (world.ETC / "harness.d/command.conf").unlink()  # it hid the shipped one, as in 0.1
    assert command("id").stdout == "own\n"
