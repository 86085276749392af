"""Each system call and each allocation of usher-root fails in turn, its libraries' included.

The launch must then be refused, or the harness must get what it gets without the fault.
"""

import ctypes
import json
import math
import pwd
import struct
from pathlib import Path

import pytest

import world
from injection import NO_CALL, drivers_process, launch, tool, with_failed_call
from world import ETC, write

PLAN = Path("/run/fail-allocation")
MODES = pytest.mark.parametrize("mode", ["--exec", "--guard"])

# The kernel has no error for these as they are called, and close frees the descriptor regardless.
CANNOT_FAIL = "brk close exit_group set_tid_address umask wait4".split()
CANNOT_FAIL += "getpid getppid gettid getuid geteuid getgid getegid".split()
# Nor for this, which a newer glibc's fork relies on. test_failed_steps.py fails usher's own.
CANNOT_FAIL += ["rt_sigprocmask"]
STATUS = "Uid Gid Groups Umask NoNewPrivs Seccomp Seccomp_filters SigBlk SigIgn".split()
STATUS += "CapInh CapPrm CapEff CapBnd CapAmb".split()


@pytest.fixture(scope="module")
def caller():
    """Arguments for world.run: a caller with much that the member must not get."""
    ctypes.CDLL("libkeyutils.so.1").keyctl_join_session_keyring(None)
    world.sh("keyctl add user callers secret @s")
    with open("/etc/passwd") as leak:
        env = {"PASSED": "1", "BACKEND_KEY": "1"}
        yield {"env": env, "pass_fds": [leak.fileno()], "umask": 0, "errors": "replace"}


@pytest.fixture(autouse=True)
def full_config(clean_slate):
    """Something in each place that the root phase reads, so that any loss of it shows."""
    rule = "[allow {}]\ncallers = chat\nmembers = %chat-members\nharnesses = probe\n"
    world.policy("never = %sudo %barred owner\n")
    write(ETC / "policy.d/1.conf", rule.format("first") + "umask = 027\npass_env = PASSED\n")
    write(ETC / "policy.d/2.conf", rule.format("later") + "umask = 0\npass_env = *\n")
    write(ETC / "secrets/alice.env", "SECRET=1\n", 0o600)
    world.profile("probe", f"program = {tool('try_calls')}\narg = {world.PROBE}\n")
    world.sh("groupadd -f barred; gpasswd -a bob barred")


@pytest.fixture
def calls(caller):
    """A function that gives a launch's result without a fault, and then with each fault."""

    def each(argv):
        result, made = with_failed_call(argv, **caller)
        yield NO_CALL, result
        if result.returncode == 0:  # the keeper's child must be among them
            assert (drivers_process(made) > 0) == ("--guard" in argv)
        for call in made:
            if call.name not in CANNOT_FAIL:
                yield call, with_failed_call(argv, call, **caller)[0]

    return each


@pytest.fixture
def allocations(caller):
    """The same, with allocations for calls."""

    def run(argv, process=0, nth=0):
        PLAN.write_bytes(struct.pack("4l", process, nth, 0, 0))
        return world.run(argv, user="root", **caller)

    def each(argv):
        yield None, run(argv)
        counts = struct.unpack("4l", PLAN.read_bytes())[2:]
        assert (counts[1] > 0) == ("--guard" in argv)
        for process, count in enumerate(counts):
            for nth in range(1, count + 1):
                yield (process, nth), run(argv, process, nth)

    preload = write("/etc/ld.so.preload", tool("fail_allocation", "-shared", "-fPIC"))
    yield each
    preload.unlink()


@pytest.fixture(params=["calls", "allocations"])
def faults(request):
    return request.getfixturevalue(request.param)


def given(result):
    """What the harness was given, and apart from that its limits, as numbers."""
    seen = json.loads(result.stdout)
    status = dict(line.split(":", 1) for line in seen["status"].splitlines())
    facts = {key: seen[key] for key in ("argv", "cwd", "fds")}
    facts |= {"env": sorted(seen["env"])} | {key: status[key].strip() for key in STATUS}
    words = seen["limits"].split()
    return facts, [int(x) if x.isdigit() else math.inf for x in words if x[0] in "0123456789u"]


def assert_sound(facts):
    assert facts["Uid"].split() == [str(pwd.getpwnam("alice").pw_uid)] * 4
    assert len(facts["Groups"].split()) == 3 and int(facts["CapBnd"], 16) == 0
    assert (facts["NoNewPrivs"], facts["Seccomp"], facts["Umask"]) == ("1", "2", "0027")
    assert facts["argv"][1:] == ["denied=1,1,1,1,1,1", "key=hidden"] and facts["fds"] == [0, 1, 2]
    assert "PASSED=1" in facts["env"] and "BACKEND_KEY=1" not in facts["env"]


def harm(result, sound_facts, sound_limits):
    """What is wrong with a run that met a fault."""
    if not result.stdout:
        return [] if result.returncode else ["status 0, though nothing ran"]
    facts, limits = given(result)
    # Debian's pam_limits falls back on lower limits of its own.
    raised = [pair for pair in zip(limits, sound_limits, strict=True) if pair[0] > pair[1]]
    return [f"{key} {value}" for key, value in facts.items() if value != sound_facts[key]] + raised


@MODES
def test_a_fault_ends_the_launch_or_does_no_harm(mode, faults):
    if mode == "--exec":  # so that libseccomp compiles the filter now, and meets the faults too
        with open(ETC / "policy.d/1.conf", "a") as rule:
            rule.write("deny_syscalls = bpf perf_event_open userfaultfd io_uring_setup\n")
    runs = faults(launch(mode))
    sound = given(next(runs)[1])
    assert_sound(sound[0])
    ran, harmful = [], []
    for fault, result in runs:
        world.eventually(lambda: not world.processes("alice"), f"the end of the run with {fault}")
        ran.append(bool(result.stdout))
        harmful += [f"{fault}: {each}" for each in harm(result, *sound)]
    print(f"{len(ran)} faults, of which {ran.count(False)} ended the launch")
    assert ran.count(False) > 100 and not harmful, "\n".join(harmful)


def test_no_fault_lets_a_barred_member_in(faults):
    runs = faults(launch("--exec", "bob"))
    world.assert_refused(next(runs)[1], "never list")
    ran = {fault: bool(result.stdout) for fault, result in runs}
    print(f"{len(ran)} faults")
    assert len(ran) > 100 and [fault for fault in ran if ran[fault]] == []
