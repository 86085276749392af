"""What the tests of `usher member` and `usher project` share."""

import contextlib
import functools
import json
import os
import pwd
import shutil
import signal
from pathlib import Path

import world
from world import ETC, usher

ACCOUNTS = "/usr/libexec/usher/usher-accounts"
GUIDE = world.SOURCE / "docs/members.md"
ROSTER = Path("/var/lib/usher-accounts")
PROJECTS = Path("/srv/projects")
FILES = [Path("/etc", name) for name in ("passwd", "shadow", "group", "gshadow")]

CHAT = """\
[allow chat]
callers = chat
members = %chat-members
harnesses = *
actions = run enroll suspend secrets projects
enroll_group = chat-members
enroll_prefix = m-
enroll_uids = 20000-20999
project_prefix = p-
project_root = /srv/projects
"""
# Another backend, with members of its own. Its rule's name has a blank, as a rule's may.
OTHER = """\
[allow "the other"]
callers = owner
members = %design
actions = enroll suspend secrets projects
enroll_group = design
enroll_prefix = m-
enroll_uids = 21000-21999
project_prefix = p-
project_root = /srv/projects
"""
# What docs/members.md starts from: the rule of `usher setup`, on a host with no broker.
GUIDES_RULE = CHAT.replace("harnesses = *", "harnesses = claude shell command")
POLICY = "never = %sudo\n" + CHAT + OTHER


def ask(*words, user="chat", **options):
    """The state of the one result, or its error's code."""
    done = usher(*words, "--json", user=user, **options)
    answer = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0 if answer["ok"] else 125, "")
    (result,) = answer.get("results", [answer])
    if answer["ok"]:
        return result.get("state", "listed")
    assert "; " in result["error"]["message"]
    return result["error"]["code"]


def must(line, user="chat", **options):
    done = usher(*line.split(), user=user, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refused(line, user="chat", **options):
    """The code of a command that must change nothing."""
    before = everything()
    code = ask(*line.split(" "), user=user, **options)
    assert everything() == before, code
    return code


def as_member(name, script, *options):
    done = world.run(world.shell(script, *options, member=name))
    assert done.returncode == 0, done.stderr
    return done.stdout


def states(user="chat"):
    rows = json.loads(must("member list --json", user))["members"]
    return {row["member"]: row["state"] for row in rows}


def entry(file, name):
    """The fields of the name's line in /etc/FILE, or None."""
    lines = (line.split(":") for line in Path("/etc", file).read_text().splitlines())
    return next((fields for fields in lines if fields[0] == name), None)


def living(*uids):
    """The processes, but for zombies, that have one of the uids in any way."""
    found = ((pid, world.status_of(pid)) for pid in os.listdir("/proc") if pid.isdigit())
    return [
        int(pid)
        for pid, status in found
        if status and status["State"][0] != "Z" and set(map(int, status["Uid"].split())) & {*uids}
    ]


def everything():
    """All that these commands can change, as {path: (owner, group, mode, contents)}."""
    paths = [*FILES, *ROSTER.glob("*/*")]
    for folder in ("/home", "/srv", ETC / "secrets"):
        paths += Path(folder).rglob("*")
    found = {}
    for path in paths:
        status = path.lstat()
        contents = path.read_bytes() if path.is_file() else path.is_symlink() and path.readlink()
        found[str(path)] = (status.st_uid, status.st_gid, status.st_mode, contents)
    return found


@functools.cache
def _complaints(_contents):
    checks = (["pwck", "--read-only", "--quiet"], ["grpck", "--read-only"])
    results = [world.run(argv, user="root") for argv in checks]
    return "".join(each.stdout + each.stderr + "!" * each.returncode for each in results)


def complaints():
    """What pwck and grpck say of the account files."""
    return _complaints(tuple(path.read_bytes() for path in FILES))


def restore(saved):
    """Goes back to what `everything` gave. Only a project's ACL does not come back."""
    now = everything()
    for name in sorted(now, reverse=True):
        if name not in saved:
            (os.rmdir if now[name][2] >> 12 == 4 else os.unlink)(name)
    for name, (owner, group, mode, contents) in sorted(saved.items()):
        path = Path(name)
        if now.get(name) == saved[name]:
            continue
        if isinstance(contents, Path):
            path.symlink_to(contents)
            continue
        if contents is False:
            path.mkdir(exist_ok=True)
        else:
            path.write_bytes(contents)
        os.chown(path, owner, group)
        path.chmod(mode)


@contextlib.contextmanager
def host():
    """The policy above. Afterwards the accounts are as they were, and nothing new is left."""
    saved = {path: path.read_bytes() for path in FILES}
    homes = set(Path("/home").iterdir())
    world.policy(POLICY)
    yield
    for pid in living(*(each.pw_uid for each in pwd.getpwall() if 20000 <= each.pw_uid < 30000)):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for path, contents in saved.items():
        path.write_bytes(contents)
    made = [ROSTER, PROJECTS, Path("/etc/doas.conf"), *set(Path("/home").iterdir()) - homes]
    for path in [*made, *Path("/etc/sudoers.d").glob("test*")]:
        if path.is_symlink() or path.is_file():
            path.unlink()
        shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def mounted(options, folder):
    world.sh(f"mkdir -p {folder}; mount {options} {folder}")
    try:
        yield Path(folder)
    finally:
        world.sh(f"umount --lazy {folder}")
