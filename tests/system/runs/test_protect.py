"""[protect] and `cgroup`, as far as they go without a real cgroup.

A folder stands in for one, to show what usher writes, and that each failure refuses the launch.
tests/e2e/server/test_member_limits.py has the kernel's side.
"""

import json
import pwd
from pathlib import Path

import pytest

import world
from checked import altered, assert_one, findings
from listed import ask
from world import POLICY, assert_refused, sh, shell, usher, write

TOP = Path("/sys/fs/cgroup/runs")
CGROUP = "cgroup = /runs\n"
LIMITS = "[protect all]\nmembers = %chat-members\nmemory = 4G\ncpu = 200%\ntasks = 2000\n"
RUN = "0" * 12  # the id of a launch whose random bytes are left at zero
MEMBER_FILES = "memory.max memory.swap.max cpu.max pids.max cgroup.subtree_control".split()


@pytest.fixture
def member():
    """Alice's folder in the stand-in. The host's own cgroups are out of sight meanwhile."""
    folder = TOP / str(pwd.getpwnam("alice").pw_uid)
    with altered("mount -t tmpfs -o mode=755 none /sys/fs/cgroup", "umount /sys/fs/cgroup"):
        for path in [
            TOP / "cgroup.subtree_control",
            TOP / "keepers/cgroup.procs",
            *(folder / name for name in MEMBER_FILES),
            *(folder / RUN / name for name in ("cgroup.kill", "cgroup.procs")),
        ]:
            write(path, "")
        world.policy(CGROUP + POLICY + LIMITS)
        yield folder


def launch(*options, script="echo ran", faults=()):
    """As under Docker's filter, which has no clone3. Older kernels have no labels on a tmpfs."""
    usual = ["getrandom:retval=8", "clone3:error=ENOSYS", "fsetxattr:retval=0"]
    injections = [f"--inject={fault}" for fault in (*usual, *faults)]
    tracer = ["strace", "-f", "-qq", "--status=none", "--signal=none", "-u", "chat", *injections]
    return world.run([*tracer, *shell(script, *options)], user="root")


def planned(member="alice", user="chat"):
    result = world.run(shell("true", "--dry-run", "--json", member=member), user=user)
    assert result.returncode == 0, result.stderr
    limits = json.loads(result.stdout)["limits"]
    return limits and (limits["memory"], limits["cpu"], limits["tasks"])


def test_every_section_applies_and_the_first_value_of_each_key_wins(member):
    exception = "[Protect alice]\nmembers = %design\nMemory = 1.5 GiB\ntasks = infinity\n"
    world.policy(CGROUP + exception + POLICY.split("\n", 1)[1])
    write(world.ETC / "policy.d/later.conf", "\ufeff" + LIMITS.replace("\n", "\r\n"))
    assert planned() == planned(user="root") == (3 << 29, 200, None)
    assert planned("bob") == (4 << 30, 200, 2000)
    assert planned("stranger", "root") == (None, None, None)
    assert "memory=1.5G cpu=200%\n" in world.run(shell("true", "--dry-run")).stdout


@pytest.mark.parametrize("named, asked", [("alice", "alias"), ("alias", "alice")])
def test_another_name_for_the_uid_has_the_same_limits(member, named, asked):
    world.policy(CGROUP + POLICY + f"[protect one]\nmembers = {named}\ntasks = 5\n")
    with altered("useradd -o -u $(id -u alice) -d /home/alice -G chat-members alias"):
        assert planned(asked) == (None, None, 5)


def test_a_policy_without_a_cgroup_needs_none():
    assert planned() is None


@pytest.mark.parametrize("key", ["memory = 1G", "cpu = 50%", "tasks = 9"])
def test_a_limit_without_a_cgroup_is_refused(key):
    world.policy(POLICY + f"[protect one]\nmembers = alice\n{key}\n")
    for mode in ("--guard", "--exec", "--dry-run"):
        assert_refused(world.run(shell("echo ran", mode)), "limits for alice and no cgroup")
    assert world.run(shell("echo ran", member="bob")).stdout == "ran\n"
    assert_one(findings(), "error", "policy.conf:7", "need a cgroup")


@pytest.mark.parametrize(
    "text, complaint",
    [
        (LIMITS.replace("4G", "4096"), ":9: memory is not a size"),
        (LIMITS.replace("200%", "2"), ":10: cpu is not"),
        (LIMITS.replace("2000", "2,000"), ":11: tasks is not"),
        (LIMITS + "memory = 1G", "set twice"),
        (LIMITS + "callers = chat", "unknown key 'callers' in [protect]"),
        (LIMITS + CGROUP, "unknown key 'cgroup' in [protect]"),
        ("memory = 4G", "unknown key 'memory' in a rule"),
        (LIMITS + LIMITS, "'all' already"),
        ("[protect all]\nmemory = 1G", "no members"),
        ("[protect]", "[protect NAME]"),
    ],
)
def test_a_wrong_section_is_refused(text, complaint):
    world.policy(POLICY + text)
    assert_refused(world.run(shell("echo ran")), complaint)


@pytest.mark.parametrize("value", ["", "runs", "/a/../../../../etc", "/usher.slice/*", '"/a b"'])
def test_a_wrong_cgroup_is_refused(value):
    world.policy(f"cgroup = {value}\n{POLICY}")
    assert_refused(world.run(shell("echo ran")), ":1: cgroup is not")


def test_check_sees_a_section_that_protects_nobody_or_nothing():
    world.policy(POLICY + "[protect one]\nmembers = %chat-membres\n")
    misspelt, empty = findings()
    assert "no group 'chat-membres'" in misspelt and "does nothing" in empty


def test_cgroup_v1_is_refused_and_check_says_so(member):
    sh(f"rm -r {TOP}")
    result = world.run(shell("echo ran", "--status-fd=1"))
    assert json.loads(result.stdout)["code"] == "cannot-limit" and "cgroup v2" in result.stderr
    assert "No such file" in result.stderr
    assert_one(findings(), "not cgroup v2", "unified_cgroup_hierarchy")
    assert usher("provision", "-u", "alice", "shell").returncode == 0
    assert ask("ps") == []


@pytest.mark.parametrize("mode", ["--guard", "--exec"])
def test_what_a_launch_writes(member, mode):
    (member / "00000000dead").mkdir()
    assert launch(mode).stdout == "ran\n"
    written = [(member / name).read_text() for name in MEMBER_FILES]
    assert written == [str(4 << 30), "0", "200000", "2000", "+memory"]
    assert (member / RUN / "cgroup.procs").read_text() == "0"
    assert (member / RUN / "cgroup.kill").owner() == "chat"
    guarded = mode == "--guard"
    assert (TOP / "keepers/cgroup.procs").read_text() == "0" * guarded
    assert (member / RUN / "cgroup.kill").read_text() == "1" * guarded
    assert not (member / "00000000dead").exists()


def test_a_limit_that_was_taken_out_is_lifted_and_swap_may_be_unknown(member):
    world.policy(CGROUP + POLICY)
    (member / "memory.swap.max").unlink()
    assert launch().stdout == "ran\n"
    assert {(member / name).read_text() for name in ("memory.max", "cpu.max", "pids.max")} == {
        "max"
    }


def test_the_end_has_the_cgroups_figures(member):
    write(member / RUN / "cpu.stat", "usage_usec 2500000\nuser_usec 1\n")
    write(member / RUN / "memory.peak", "123456789\n")
    write(member / RUN / "memory.events", "max 9\noom 3\noom_kill 2\noom_group_kill 0\n")
    result = launch("--status-fd=1", script="true")
    end = json.loads(result.stdout.splitlines()[-1])
    assert (end["cpu_seconds"], end["peak_memory"], end["oom_kills"]) == (2.5, 123456789, 2)
    assert "killed 2 of the run's processes" in result.stderr and "limit is 4G" in result.stderr


@pytest.mark.parametrize(
    "name",
    [*MEMBER_FILES, "../cgroup.subtree_control", "../keepers/cgroup.procs", f"{RUN}/cgroup.kill"],
)
def test_a_file_that_cannot_be_written_refuses_the_launch(member, name):
    (member / name).unlink()
    (member / name / "full").mkdir(parents=True)
    assert_refused(launch(), "usher check tells why")


@pytest.mark.parametrize("call", ["mkdirat", "fsetxattr", "fchown"])
def test_so_does_a_call_that_fails(member, call):
    assert_refused(launch("--exec", faults=[f"{call}:error=EIO"]), "Input/output error")


@pytest.mark.parametrize("mode", ["--guard", "--exec"])
def test_a_run_that_cannot_enter_its_cgroup_does_not_start(member, mode):
    (member / RUN / "cgroup.procs").unlink()
    result = launch(mode)
    assert (result.returncode, result.stdout) == (125, "")


@pytest.mark.parametrize(
    "change, complaint",
    [
        (f"chown chat {TOP}", "not owned by root"),
        ("mount -o remount,ro /sys/fs/cgroup", "Read-only file system; on cgroup v2"),
    ],
)
def test_a_cgroup_that_is_not_roots_to_write_is_refused(member, change, complaint):
    sh(change)
    assert_refused(launch(), complaint)
    assert (member / "memory.max").read_text() == ""
