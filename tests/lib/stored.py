"""Small harnesses to install, for the tests of the store and of homes."""

import contextlib
import fcntl
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import world

STORE = Path("/var/lib/usher")
SHARE = Path("/home/alice/.local/share/usher")
BINARY = SHARE / "tool"
LOCK = SHARE / ".tool/lock"
WRAPPER = Path("/home/alice/.local/bin/tool")

# Each way that a home can hold a harness.
EVERY_KIND = pytest.mark.parametrize(
    "tree,copy",
    [(False, False), (True, False), (False, True), (True, True)],
    ids=["linked-file", "linked-tree", "copied-file", "copied-tree"],
)

# It looks for its tree last, as a harness does that loads a part or starts itself again.
TREE_PROGRAM = """#!/bin/sh
eval "$1"
here=$(dirname "$(readlink -f "$0")")
echo "{} $(cat "$here/../data")"
"""


def empty_store():
    for path in STORE.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.rmtree("/srv/source", ignore_errors=True)


def source(version, tree=False):
    """Makes a harness that evaluates its argument and prints its version twice, and gives the
    arguments that install it. A tree has the second from another file."""
    path = Path(f"/srv/source/{version}{'-tree' if tree else ''}")
    if not tree:
        return [world.write(path, f'#!/bin/sh\neval "$1"\necho {version} {version}\n', 0o755)]
    world.write(path / "bin/tool", TREE_PROGRAM.format(version), 0o755)
    world.write(path / "lib/data", version)
    if not (path / "data").is_symlink():
        (path / "data").symlink_to("lib/data")
    return [path, "--entry", "bin/tool"]


def admin(*args, **how):
    return world.usher(*args, user="root", **how)


def install(version, tree=False, copy=False, name="tool"):
    """Gives the digest."""
    if copy:
        world.profile(name, "provision = copy\n")
    result = admin("install", name, *source(version, tree))
    assert result.returncode == 0, result.stderr
    return result.stdout.split()[-1]


def launched(member="alice"):
    """The version that a launch gets, which must be whole."""
    result = world.usher("run", "-u", member, "tool")
    assert result.returncode == 0, result.stderr
    first, second = result.stdout.split()
    assert first == second
    return first


def running(script="echo up; read line"):
    """A run of alice's that has begun, and goes on when it is sent a line."""
    run = world.spawn([world.USHER, "run", "-u", "alice", "tool", script], stdin=subprocess.PIPE)
    assert run.stdout.readline() == "up\n"
    return run


@contextlib.contextmanager
def waiting_for_the_home():
    """Gives a run of alice's and its driver's pid. It waits for the home's lock until the end."""

    def drivers():
        found = world.run(["sh", "-c", 'find /proc/[0-9]*/fd -lname "$0"', LOCK], user="root")
        return {int(path.split("/")[2]) for path in found.stdout.split()} - {os.getpid()}

    with open(LOCK) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run = world.spawn([world.USHER, "run", "-u", "alice", "tool"])
        world.eventually(drivers, "a wait for the lock")
        yield run, drivers().pop()


def results(*args, user="root", status=0):
    """The rows of provision or verify."""
    result = world.usher(*args, "--json", user=user)
    assert result.returncode == status, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert report["ok"] == (status == 0)
    return report["results"]


def faults(member="alice"):
    result = admin("verify", "-u", member, "--json", "tool")
    (row,) = json.loads(result.stdout)["results"]
    found = [finding["fault"] for finding in row["findings"]]
    assert (result.returncode, row["state"]) == ((1, "faulty") if found else (0, "ok")), row
    assert all("; " in finding["message"] for finding in row["findings"])
    return found


def as_alice(script):
    result = world.run(["sh", "-ec", script], user="alice", cwd="/home/alice")
    assert result.returncode == 0, result.stderr
    return result.stdout


def objects():
    return {name.removesuffix(".tree") for name in os.listdir(STORE / "objects")}


def killed_at_each_change(argv):
    """Runs `argv` once for each call that changes a file, with SIGKILL just before that call, and
    yields after each. It ends after a run that nothing was left to kill in."""
    for call in ("openat", "write", "mkdir", "rename", "symlink", "unlinkat", "fchmod", "fsync"):
        for nth in range(1, 1000):
            inject = f"inject={call}:signal=KILL:when={nth}"
            trace = ["strace", "-f", "-o", "/run/trace", "-e", f"trace={call}", "-e", inject]
            world.run([*trace, *argv], user="root")
            killed = "killed by SIGKILL" in Path("/run/trace").read_text()
            yield killed
            if not killed:
                break
