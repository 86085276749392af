"""Each system call and each allocation of usher-accounts fails in turn, its libraries' included.

A command that is allowed must then do its whole job, or fail so that a repeat does it. One that is
refused must change nothing. All commands start alike, so only the first is tried from its start.
There are thousands of faults, so without --every-fault each case gets a seeded sample.
"""

import errno
import functools
import random
import struct
from pathlib import Path

import pytest

import enrolled
import world
from enrolled import must
from injection import AS_CHAT, tool
from scenes import ANN, INPUT, SCENES, SITE, SUSPEND, Scene
from world import sh, write

PLAN = Path("/run/fail-allocation")
SAMPLE = 8
BEFORE_THE_END = 60  # more allocations than a refusal takes to log and to report
# As in the same test of usher-root.
CANNOT_FAIL = "brk close exit_group set_tid_address alarm wait4 getpid getuid".split()
# What root does first, and then what is refused.
REFUSALS = {
    "an account that exists": ("useradd -g users m-ann", [ANN]),
    "a group in sudoers": ("echo '%chat-members ALL=(ALL) ALL' >/etc/sudoers.d/test", [ANN]),
    "a barred member": ("gpasswd -a bob sudo", ["member suspend bob"]),
    "root's suspension": ("usher member suspend bob", ["member resume bob"]),
    "an erased member": (f"usher {ANN}; usher {SUSPEND}; usher member erase m-ann", [ANN]),
    "another rule's member": (
        f"runuser -u owner usher {ANN}; usher {SUSPEND}",
        ["member erase m-ann"],
    ),
    "another rule's project": (f"runuser -u owner usher {SITE}", ["project grant p-site alice"]),
    "a project with members": (
        f"usher {SITE}; usher project grant p-site alice",
        ["project erase p-site"],
    ),
    "a folder that is not the project's": (
        f"usher {SITE}; chgrp root /srv/projects/p-site",
        ["project repair p-site"],
    ),
}


def calls(choose, scene, from_start):
    made = scene.calls if from_start else scene.after_lock()
    for call in choose([call for call in made if call.name not in CANNOT_FAIL]):
        yield call, scene.run_with(call, errno.EIO)


def allocations(choose, scene, from_start):
    def run(argv, nth=0):
        scene.rewind()
        PLAN.write_bytes(struct.pack("4l", 0, nth, 0, 0))
        result = world.run(argv, user="root", input=INPUT)
        count = struct.unpack("4l", PLAN.read_bytes())[2]
        PLAN.write_bytes(bytes(32))
        return result, count

    flags = ["-shared", "-fPIC", r"-DPROGRAM=\"usher-accounts\""]
    preload = write("/etc/ld.so.preload", tool("fail_allocation", *flags))
    try:
        # This is refused for its words, so it ends where the commands begin to differ.
        shared = run([*AS_CHAT, world.USHER, "member", "add", ""])[1] - BEFORE_THE_END
        for nth in choose(range(1 if from_start else max(shared, 1), run(scene.argv)[1] + 1)):
            yield nth, run(scene.argv, nth)[0]
    finally:
        preload.unlink()


@pytest.fixture(params=[calls, allocations])
def faults(request):
    def choose(every):
        if request.config.getoption("--every-fault"):
            return every
        return random.Random(request.node.name).sample(every, min(SAMPLE, len(every)))

    return functools.partial(request.param, choose)


@pytest.mark.parametrize("name", SCENES)
def test_a_fault_does_no_harm_to_a_command(name, faults):
    scene = Scene(SCENES[name])
    assert scene.sound_result.returncode == 0
    harms = {fault: scene.harm(result) for fault, result in faults(scene, name == "add")}
    print(f"{len(harms)} faults")
    assert harms and {fault: harm for fault, harm in harms.items() if harm} == {}


@pytest.mark.parametrize("name", REFUSALS)
def test_no_fault_lets_a_refused_command_through(name, faults):
    script, lines = REFUSALS[name]
    must("member list")
    sh(script)
    scene = Scene(lines)
    assert scene.sound_result.returncode == 125
    passed = {
        fault: result.returncode == 0 or enrolled.everything() != scene.start
        for fault, result in faults(scene, name == "a barred member")
    }
    print(f"{len(passed)} faults")
    assert passed and [fault for fault in passed if passed[fault]] == []
