"""What the tests of `usher setup`, `backup` and `restore` share."""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path

import brokering
import enrolled
import world
from world import ETC, sh

KEY = "sk-ant-made-up-0123456789"
POLICY = ETC / "policy.d/50-setup.conf"
BROKER = ETC / "broker.d/50-setup.conf"
STORE = Path("/var/lib/usher")
FOLDERS = [ETC, STORE, enrolled.ROSTER, brokering.STATE, Path("/run/usher-broker")]
FOLDERS += [Path("/srv/chat"), Path("/srv/web"), enrolled.PROJECTS]
# Before each of these calls, the host is in another state than before the last one.
STARTS = ["vfork", "clone3"]  # how Python starts a tool depends on its version
CHANGES = "rename mkdir unlink symlink chown fchown chmod fchmod".split() + STARTS
REGISTRY = "https://npm.example.com/"


def stand_in(name, script):
    return world.write(f"/usr/local/bin/{name}", f"#!/bin/sh\n{script}\n", 0o755)


def stand_in_for_npm():
    """The real one takes longer than all the rest of a set-up."""
    stand_in("npm", f"echo '{json.dumps({'registry': REGISTRY, 'globalconfig': '/none'})}'")


def wipe():
    """Leaves usher as it is installed, and no account but the system's."""
    for path in enrolled.FILES:
        ours = (
            r"chat|web|usher-broker|[mp]-.*|alice|bob|dora|team|design|stranger|(chat|web)-members"
        )
        others = re.sub(rf"^({ours}):.*\n", "", path.read_text(), flags=re.M)
        path.write_text(re.sub(r":m-[\w,-]+$", ":", others, flags=re.M))
    for folder in [*FOLDERS, *Path("/home").glob("m-*")]:
        shutil.rmtree(folder, ignore_errors=True)
    for folder, mode in ((ETC, 0o755), (ETC / "secrets", 0o700), (STORE, 0o755)):
        folder.mkdir(mode)
    for folder in ("policy.d", "harness.d"):
        (ETC / folder).mkdir()
    world.policy((world.SOURCE / "policy/policy.conf").read_text())


@contextlib.contextmanager
def fresh():
    """Afterwards the accounts are those that the other fixtures expect."""
    saved = {path: path.read_bytes() for path in enrolled.FILES}
    wipe()
    yield
    for name in ("claude", "codex", "npm"):
        Path("/usr/local/bin", name).unlink(missing_ok=True)
    wipe()
    for path, content in saved.items():
        path.write_bytes(content)


def state(*more):
    """Every owner, mode and content that these commands can change, but for dates."""
    found = {}
    tops = [*enrolled.FILES, *FOLDERS, *map(Path, more)]
    for path in (each for top in tops if top.exists() for each in [top, *top.rglob("*")]):
        status = path.lstat()
        content = path.read_bytes() if path.is_file() and STORE not in path.parents else None
        if path.name == "shadow":
            content = re.sub(rb"(?m):.*", b"", content)
        if path.name == "gshadow":
            content = re.sub(rb"(?m):.*:", b":", content)
        link = path.is_symlink() and os.readlink(path)
        found[str(path)] = (status.st_uid, status.st_gid, status.st_mode, content, link)
    return found


def as_root(*words, **options):
    return world.usher(*map(str, words), user="root", **options)


def set_up(*options, key=KEY):
    """No broker runs, which `check` finds, so the status is 1."""
    done = as_root("setup", *options, input=key)
    assert (done.returncode, done.stderr) == (1, ""), done.stdout + done.stderr
    (finding,) = re.findall("^(?:error|warning): .*", done.stdout, re.M)
    assert "cannot reach the broker" in finding, finding
    return done.stdout


@contextlib.contextmanager
def running_broker():
    process = world.spawn([brokering.PROGRAM], user=brokering.ACCOUNT)
    try:
        while (line := process.stderr.readline()) != "usher-broker: ready\n":
            assert line, "the broker has ended"
        yield
    finally:
        process.terminate()
        process.wait()
        world.kill_processes(brokering.ACCOUNT)


def point_at(upstream):
    settings = f"url = {upstream.url}\\nca_file = {upstream.ca_file}"
    sh(f"sed -i '/^api = /a {settings}' {BROKER}")


def kill_points(words, every, **options):
    """Runs the command once. Gives the options with which strace kills it before each change, or
    kills one of the system's tools between two of the account files."""
    trace = ["strace", "-o", "/run/calls", "-e", f"trace={','.join(CHANGES)}"]
    world.run([*trace, world.USHER, *words], user="root", **options)
    calls = re.findall(r"^(\w+)\(", Path("/run/calls").read_text(), re.M)
    assert "rename" in calls and set(STARTS) & set(calls)
    points = [
        ["-e", f"inject={name}:signal=KILL:when={calls[: at + 1].count(name)}"]
        for at, name in enumerate(calls)
    ]
    in_tools = [
        ["-f", "-P", f"{path}+", "-e", "inject=rename:signal=KILL"] for path in enrolled.FILES
    ]
    if every:
        return points + in_tools
    return points[:: len(points) // 3] + points[-1:] + in_tools[1::2]


def kill(point, words, **options):
    argv = ["strace", "-o", "/run/calls", "-e", f"trace={','.join(CHANGES)}", *point]
    world.run([*argv, world.USHER, *words], user="root", **options)
    assert "killed by SIGKILL" in Path("/run/calls").read_text(), point
