"""A step that fails, SIGKILL and a full disk: the files stay valid, and a repeat finishes."""

import errno
import os
import re
import resource
from pathlib import Path

import pytest

import enrolled
import world
from enrolled import ROSTER, as_member, ask, must, refused, states
from injection import edited
from scenes import INPUT, SCENES, Scene
from world import assert_refused, sh, usher

KILL = 0
CHANGES = (
    "rename link unlink mkdir rmdir mknodat symlink chown fchown fchownat chmod setxattr".split()
)
DECISIVE = {
    "openat": r"/etc/(passwd|group|shadow|sudoers|doas|default/|usher/)|/var/lib/|/proc$",
    "newfstatat": r"/etc/(default/useradd|usher/secrets)$|/home|/srv|/var/lib/usher-accounts$",
    "unlink": r"/etc/usher/secrets/m-|/var/lib/usher-accounts/suspended",
    **dict.fromkeys("mkdir mknodat symlink chown chmod setxattr rename".split(), ""),
    **dict.fromkeys("flock fsync statfs pipe2 setresuid execve".split(), ""),
}


@pytest.mark.parametrize("name", SCENES)
def test_a_step_that_fails_fails_the_command(name):
    scene = Scene(SCENES[name])
    calls = scene.calls if name == "add" else scene.after_lock()
    decisive = [x for x in calls if x.name in DECISIVE and re.match(DECISIVE[x.name], x.path)]
    decisive = [x for x in decisive if x.process == 0 or x.name == "execve"]
    assert decisive
    may_skip_a_pass = True  # the one over /etc/group that only saves lookups
    for call in decisive:
        result = scene.run_with(call, errno.EIO)
        if result.returncode == 0 and call.path == "/etc/group" and may_skip_a_pass:
            may_skip_a_pass = False
            continue
        assert result.returncode == 125 and "; " in result.stderr, (call, result.stderr)
        assert re.search("Input/output error|look up", result.stderr), (call, result.stderr)
        assert enrolled.complaints() == ""


@pytest.mark.parametrize("name", [name for name in SCENES if name not in ("list", "add-again")])
def test_sigkill_before_each_change_that_usher_makes(name):
    scene = Scene(SCENES[name])
    # At `wait4` and at the read before it, a tool is running or has just ended.
    points = [x for x in scene.after_lock() if x.name in [*CHANGES, "clone", "wait4", "execve"]]
    points += [x for x in scene.after_lock() if x.name in ("fsync", "exit_group")]
    assert len(points) >= 3
    for call in points:
        assert scene.harm(scene.run_with(call, KILL)) == "", call


@pytest.mark.parametrize(
    "name,tool",
    [
        ("add", "/usr/sbin/useradd"),
        ("project", "/usr/sbin/groupadd"),
        ("suspend", "/usr/sbin/usermod"),
        ("grant", "/usr/bin/gpasswd"),
        ("revoke", "/usr/bin/gpasswd"),
    ],
)
def test_sigkill_inside_a_tool(name, tool):
    """The tools replace two to four files in turn, so in between only the repeat can mend them."""
    scene = Scene(SCENES[name], tool)
    points = [x for x in scene.calls if x.name in ("rename", "mkdir", "chown", "chmod")]
    assert points
    for call in points:
        result = scene.run_with(call, KILL)
        assert result.returncode == 125, call
        assert scene.harm(result, files_must_be_valid=call.name != "rename" or call.nth == 1) == ""


@pytest.mark.parametrize("tool", ["groupdel", "userdel"])
def test_sigkill_while_an_earlier_try_is_undone(tool):
    first = Scene(SCENES["add"], "/usr/sbin/useradd")
    first.run_with(next(x for x in first.calls if x.name == "mkdir"), KILL)
    assert states()["m-ann"] == "unfinished"
    must("member suspend m-ann")
    assert refused("member erase m-ann") == "not-allowed"
    assert enrolled.entry("shadow", "m-ann")[7] == ""
    must("member resume m-ann")
    scene = Scene(SCENES["add"], f"/usr/sbin/{tool}")
    points = [x for x in scene.calls if x.name == "rename"]
    assert points and scene.sound == first.sound
    for call in points:
        result = scene.run_with(call, KILL)
        assert_refused(result, f"{tool} failed")
        assert scene.harm(result, files_must_be_valid=False) == "", call


def fill(folder):
    with pytest.raises(OSError), open(f"{folder}/filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    return Path(folder, "filler")


@pytest.mark.parametrize("name", ["add", "project", "secrets", "grant", "suspend"])
def test_a_full_disk_under_etc(name):
    scene = Scene(SCENES[name])
    with enrolled.mounted("-t tmpfs -o size=64m,mode=755 small", "/mnt/etc") as copy:
        sh(
            f"cp -a /etc/. {copy}; mount -o remount,size=$(($(du -sk {copy} | cut -f1) + 400))k {copy}"
        )
        with enrolled.mounted(f"--bind {copy}", "/etc"):
            failures = 0
            for free in (0, 4, 20, 24, 28, 32, 136, 160):
                scene.rewind()
                filler = fill("/etc")
                os.truncate(filler, filler.stat().st_size - free * 1024)
                result = usher(*scene.line.split(), input=INPUT)
                filler.unlink()
                failures += result.returncode != 0
                assert scene.harm(result) == "", free
            assert 0 < failures < 8


@pytest.mark.parametrize("folder", ["/home", ROSTER])
def test_a_full_disk_elsewhere(folder):
    with enrolled.mounted("-t tmpfs -o size=64k,mode=711 small", folder):
        filler = fill(folder)
        assert ask("member", "add", "m-ann") in ("system", "added")
        assert enrolled.complaints() == ""
        filler.unlink()
        must("member add m-ann")
        assert as_member("m-ann", "stat -c '%U %a' ~") == "m-ann 700\n"


def test_a_low_limit_on_file_sizes_cannot_stop_a_tool_half_way():
    def lower():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    long = b"".join(b"g%d:x:%d:%s\n" % (n, 30000 + n, b"x," * 250 + b"x") for n in range(2200))
    argv = ["setpriv", "--bounding-set=-sys_resource", "--reuid=chat", world.USHER]
    with edited("/etc/group", lambda text: text + long):
        result = world.run([*argv, "member", "add", "m-ann"], "root", preexec_fn=lower)
    assert_refused(result, "raise fsize")
    assert enrolled.entry("passwd", "m-ann") is None
