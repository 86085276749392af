"""What the tests of usher-enter share."""

import contextlib
import itertools
import json
import os
import shlex
import shutil
import tempfile
from pathlib import Path

import world

ENTER = "/usr/bin/usher-enter"
DOCKER_CAPABILITIES = """CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP
    SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE""".split()


def enter(*args, user="root", **options):
    return world.run([ENTER, *args], user=user, **options)


def identity(result):
    """The probe's uid, gid, groups and HOME. The gid counts as a group, as it does for access."""
    seen = world.probed(result)
    (uid,), (gid,) = (set(seen["status"][key].split()) for key in ("Uid", "Gid"))
    groups = {gid, *seen["status"]["Groups"].split()}
    return int(uid), int(gid), set(map(int, groups)), world.variables(seen)["HOME"]


def turn(command):
    """claude's arguments for a turn in which the mock has it run a command."""
    return ["-p", f"RUN<<{command}>>", "--output-format", "json", "--allowedTools", "Bash"]


def answer(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)["result"].removeprefix("RESULT: ").split()


def owner(path):
    return os.lstat(path).st_uid, os.lstat(path).st_gid


def assert_warned(result, *words):
    assert result.returncode == 0, result.stderr
    lines = result.stderr.splitlines()
    assert all(line.startswith("usher: ") and "; " in line for line in lines), result.stderr
    assert any(all(word in line for word in words) for line in lines), result.stderr


@contextlib.contextmanager
def mounted(source, target, options="rw"):
    world.sh(shlex.join(["mount", "--bind", "-o", options, str(source), str(target)]))
    try:
        yield
    finally:
        world.sh(shlex.join(["umount", str(target)]))


@contextlib.contextmanager
def refusing_chown(source, target):
    """Shows one folder at another, as a volume that answers every chown with EPERM."""
    Path(target).mkdir(exist_ok=True)
    argv = ["bindfs", "-f", "--chown-deny", "--chgrp-deny", source, target]
    fuse = world.spawn(argv, user="root")
    world.eventually(lambda: os.path.ismount(target), "bindfs")
    try:
        yield
    finally:
        world.sh(f"umount --lazy {target}")
        fuse.terminate()
        fuse.wait()


def protect_cgroups():
    """The cgroups are the host's. This makes the world's view of them read-only."""
    for point in world.sh("findmnt -rn -t cgroup,cgroup2 -o TARGET").split():
        world.sh(f"mount -o remount,bind,ro {point}")


def assert_same_as_gosu(program):
    """Every pairing of these users and groups gives what gosu gives, or fails where it fails."""
    world.sh(
        """id twin || useradd -o -u "$(id -u alice)" -g design -G users -d /srv/twin twin
        id first.last || useradd -g users first.last"""
    )
    alice = world.sh("id -u alice").strip()
    users = ["", "root", "0", "alice", alice, "twin", "first.last", "nobody", "4242", "007"]
    users += ["ghost", "12x", "4294967295", "4294967296"]
    groups = [None, "", "root", "0", "design", "100", "4343", "ghost", "-1", "4294967296"]
    outcomes = set()
    for user, group in itertools.product(users, groups):
        spec = user if group is None else f"{user}:{group}"
        ours, theirs = (world.run([x, spec, world.PROBE], user="root") for x in (program, "gosu"))
        outcomes.add(theirs.returncode)
        if theirs.returncode == 0:
            assert identity(ours) == identity(theirs), spec
        else:
            world.assert_refused(ours)
    assert outcomes == {0, 1}


class Container:
    """A runc bundle with a writable layer over an image, and a volume at /work."""

    def __init__(self, image):
        protect_cgroups()
        self.bundle = Path(tempfile.mkdtemp(prefix="container-"))
        self.root, self.volume = self.bundle / "rootfs", self.bundle / "volume"
        world.sh(
            f"""mkdir rootfs volume upper work
            mount -t overlay -o lowerdir={image},upperdir=upper,workdir=work image rootfs""",
            cwd=self.bundle,
        )

    def argv(self, args, env=None, caps=DOCKER_CAPABILITIES, ids=(0, 0), **settings):
        """The command that starts it. The network is the world's, for the mock's sake."""
        names = [f"CAP_{name}" for name in caps]
        variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **(env or {})}
        mounts = [
            ("/proc", "proc", "proc", []),
            ("/dev", "tmpfs", "tmpfs", ["mode=755"]),
            ("/dev/pts", "devpts", "devpts", ["newinstance", "ptmxmode=0666", "mode=0620"]),
            ("/tmp", "tmpfs", "tmpfs", ["mode=1777"]),
            ("/work", "bind", str(self.volume), ["bind"]),
        ]
        spec = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs", "readonly": settings.get("read_only", False)},
            "process": {
                "args": args,
                "env": [f"{name}={value}" for name, value in variables.items()],
                "cwd": "/work",
                "user": {"uid": ids[0], "gid": ids[1]},
                "terminal": settings.get("terminal", False),
                "noNewPrivileges": settings.get("no_new_privs", False),
                "capabilities": {key: names for key in ("bounding", "effective", "permitted")},
            },
            "mounts": [dict(zip(("destination", "type", "source", "options"), x)) for x in mounts],
            "linux": {"namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc", "uts")]},
        }
        (self.bundle / "config.json").write_text(json.dumps(spec))
        # Rootless mode lets runc go on when it cannot make a cgroup.
        runc = ["runc", "--rootless=true", "--root", str(self.bundle / "state")]
        return [*runc, "run", "--no-new-keyring", "--bundle", str(self.bundle), "test"]

    def run(self, *args, **settings):
        return world.run(self.argv(args, **settings), user="root")

    def remove(self):
        world.run(["runc", "--root", self.bundle / "state", "delete", "-f", "test"], user="root")
        world.sh(f"umount {self.root}")
        shutil.rmtree(self.bundle)
