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
from injection import AS_CHAT, Call, edited, with_failed_call
from scenes import ANN, INPUT, SCENES, SITE, SUSPEND, Scene
from world import assert_refused, sh, usher

KILL = 0
CHANGES = (
    "rename link unlink mkdir rmdir mknodat symlink chown fchown fchownat chmod setxattr".split()
)
BY_GROUP = enrolled.CHAT.replace("callers = chat", "callers = %chat")
DECISIVE = {
    "openat": r"/etc/(passwd|group|shadow|sudoers|doas|default/|usher/)|/var/lib/|/proc$",
    "newfstatat": r"/etc/(default/useradd|usher/secrets)$|/home|/srv|/var/lib/usher-accounts$",
    "unlink": r"/etc/usher/secrets/m-|/var/lib/usher-accounts/suspended",
    "mkdir": r"(?!/var$|/var/world\b)",  # where the coverage build keeps its counters
    **dict.fromkeys("mknodat symlink chown chmod setxattr rename".split(), ""),
    **dict.fromkeys("flock fsync statfs pipe2 dup2 setresuid execve".split(), ""),
}


def fail_each_decisive_call(scene, from_start=False):
    calls = scene.calls if from_start else scene.after_lock()
    decisive = [x for x in calls if x.name in DECISIVE and re.match(DECISIVE[x.name], x.path)]
    # An erase or a repair starts usher-accounts again. The steps before the lock are the same.
    locks = {x.process: at for at, x in enumerate(calls) if x.name == "flock"} | {0: 0}
    judged = [x for at, x in enumerate(calls) if at >= locks.get(x.process, len(calls))]
    decisive = [x for x in decisive if x in judged or x.name in ("execve", "dup2")]
    if re.search("erase|repair|clear", scene.line):
        decisive += [x for x in judged if x.name in ("rmdir", "readlinkat")]
        decisive += [x for x in judged if x.name == "unlink" and "/folders/" in x.path]
    decisive += [x for x in scene.after_lock() if x.name == "prlimit64" and x.process == 0]
    decisive += [x for x in calls if x.path.endswith("/.draft") and "erase" in scene.line]
    # The reports of a list, or that a name was there already.
    decisive += [x for x in calls if (x.process, x.name, x.argument) == (0, "write", 3)]
    decisive += [x for x in calls if x.name == "rt_sigprocmask" and x.nth == 1 and x.process == 0]
    if scene.line == SUSPEND:  # from its report on, the suspension holds
        report = [(x.process, x.name, x.argument) for x in calls].index((0, "write", 3))
        decisive = [x for x in decisive if x in calls[:report]]
    assert decisive
    # An add asks about so many groups that one pass over /etc/group is made, only to save lookups.
    may_skip_a_pass = scene.line == ANN
    for call in decisive:
        result = scene.run_with(call, errno.EIO)
        if result.returncode == 0 and call.path == "/etc/group" and may_skip_a_pass:
            may_skip_a_pass = False
            continue
        assert result.returncode == 125 and "; " in result.stderr, (call, result.stderr)
        if call.name not in ("write", "dup2"):  # after these, the cause cannot be told
            assert "Input/output error" in result.stderr, (call, result.stderr)
        assert enrolled.complaints() == "" and not (world.ETC / "secrets/.draft").exists()


@pytest.mark.parametrize("name", SCENES)
def test_a_step_that_fails_fails_the_command(name):
    # By groups, so that each search for a rule takes a lookup of its own.
    sh("groupadd backends; gpasswd -a chat backends")
    first = "[allow first]\ncallers = %backends\nmembers = bob\n"
    first += "actions = enroll suspend secrets projects\n"
    never = "never = %sudo\n" if name == "list" else ""
    world.policy(never + first + BY_GROUP)
    fail_each_decisive_call(Scene(SCENES[name]), from_start=name == "add-again")


def test_a_step_that_fails_fails_a_list_of_projects():
    sh("groupadd backends; gpasswd -a chat backends")
    first = "[allow first]\ncallers = %backends\nmembers = bob\nactions = projects\n"
    world.policy(first + BY_GROUP)
    fail_each_decisive_call(Scene([SITE, "project list"]))


def test_usher_root_hands_over_only_once_it_is_root_in_every_id():
    argv = [*AS_CHAT, world.USHER, *ANN.split()]
    assert_refused(with_failed_call(argv, Call(0, "setresuid", 1, 0))[0], "cannot set the uid")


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


def test_an_unfinished_member_is_shown_as_such_and_cannot_be_erased():
    must("member add m-ann")
    world.write(ROSTER / "members/m-ann", "unfinished 20000 chat\n")
    as_member("m-ann", "echo mine >work")
    assert states()["m-ann"] == "unfinished"
    must("member suspend m-ann")
    assert refused("member erase m-ann") == "not-allowed"
    must("member resume m-ann")
    assert ask("member", "add", "m-ann") == "added"
    assert as_member("m-ann", "cat work; id -u") == "mine\n20000\n"


@pytest.mark.parametrize("lines", [[ANN], [SITE]], ids=["member", "project"])
def test_a_step_that_fails_in_the_repeat_of_an_unfinished_add(lines):
    must(lines[0])
    (record,) = ROSTER.glob("*/?-*")
    record.write_text(record.read_text().replace("made", "unfinished"))
    world.policy(enrolled.CHAT.replace("[allow chat]", "[allow earlier]") + BY_GROUP)
    fail_each_decisive_call(Scene(lines))


@pytest.mark.parametrize("file", ["group", "gshadow"])
def test_a_revoke_of_a_grant_that_is_in_only_one_file(file):
    must(SITE)
    sh(f"sed -i '/^p-site:/s/$/alice/' /etc/{file}")
    must("project revoke p-site alice")
    assert enrolled.entry(file, "p-site")[3] == ""


def test_each_wait_has_its_limit_and_the_driver_that_erases_has_none(syslog):
    def limits(lines):
        calls = [x for x in Scene(lines).calls if x.process == 0]
        last = {}
        for at, call in enumerate(calls):
            earlier = [x.argument for x in calls[:at] if x.name == "alarm"]
            last[call.name] = earlier[-1] if earlier else None
        return last

    erase = limits(SCENES["erase"])
    assert [erase[name] for name in ("flock", "sendto", "wait4", "execve")] == [120, 10, 120, 0]
    assert limits(["member erase root"])["write"] == 10
    calls = with_failed_call([enrolled.ACCOUNTS], program=enrolled.ACCOUNTS)[1]
    assert [call.argument for call in calls if call.name == "alarm"] == [10]


@pytest.mark.parametrize("tool", ["groupdel", "userdel"])
def test_sigkill_while_an_earlier_try_is_undone(tool):
    first = Scene(SCENES["add"], "/usr/sbin/useradd")
    first.run_with(next(x for x in first.calls if x.name == "mkdir"), KILL)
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
            f"cp -a /etc/. {copy}\n"
            f"mount -o remount,size=$(($(du -sk {copy} | cut -f1) + 400))k {copy}"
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
                assert name == "secrets" or free > 32 or "no room" in result.stderr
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
