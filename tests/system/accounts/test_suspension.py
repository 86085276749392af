"""usher member suspend and resume."""

import errno
import json
import os
import pwd
import signal
from pathlib import Path

import pytest

import enrolled
import world
from enrolled import ROSTER, as_member, ask, entry, living, must, refused, states
from injection import AS_CHAT, PAM_FILE, Call, edited, other_driver, with_failed_call
from world import USHER, assert_refused, eventually, sh, shell, usher, write

UID = 20000
DEAF = "trap '' TERM HUP; echo up; sleep 999"


@pytest.fixture(autouse=True)
def ann(host):
    must("member add m-ann")


def started(argv, user="chat"):
    process = world.spawn(argv, user)
    assert process.stdout.readline() == "up\n"
    return process


def launch_code(member="m-ann", user="chat"):
    done = world.run(shell("true", "--status-fd=1", member=member), user)
    return json.loads(done.stdout.splitlines()[-1]).get("code")


def expiry(name="m-ann"):
    return entry("shadow", name)[7]


def test_no_process_of_the_uid_is_left_and_no_other_is_touched():
    as_member("m-ann", "setsid sleep 999 >/dev/null 2>&1 &", "--keep-background")
    guarded = started(shell(DEAF, member="m-ann"))
    others = [started(shell(DEAF, "--exec", member="m-ann")), started(["sh", "-c", DEAF], "m-ann")]
    bobs = started(shell(DEAF, member="bob"))
    os.kill(others[1].pid, signal.SIGSTOP)
    assert must("member suspend m-ann") == "m-ann: suspended\n"
    assert living(UID) == []
    assert [each.wait(60) for each in others] == [-signal.SIGKILL] * 2
    assert guarded.wait(60) in (-signal.SIGKILL, 128 + signal.SIGKILL)
    assert bobs.poll() is None
    bobs.kill()
    bobs.wait()


@pytest.mark.parametrize(
    "program",
    [
        "while True:\n if os.fork(): os._exit(0)\n os.setsid()",
        "while True:\n try: os.kill(-1, 9)\n except OSError: pass",
        "while True:\n try: os.kill(-1, 19)\n except OSError: pass",
    ],
    ids=["changes-its-pid", "kills-its-own", "stops-its-own"],
)
def test_a_process_that_is_hard_to_catch_ends_too(program):
    argv = ["/usr/bin/python3", "-c", f"import os\nprint('up', flush=True)\n{program}"]
    process = started(argv, "m-ann")
    must("member suspend m-ann")
    assert living(UID) == []
    process.communicate(timeout=60)  # the pipe ends with the last process that holds it


@pytest.mark.parametrize("mode", ["--guard", "--exec"])
def test_a_launch_that_was_allowed_just_before_never_starts(mode):
    wait = "touch /run/in-pam; until [ -e /run/go ]; do sleep 0.01; done; rm /run/in-pam /run/go"
    script = write("/usr/local/bin/wait-in-pam", f"#!/bin/sh\n{wait}\n", 0o755)
    with edited(PAM_FILE, lambda text: text + f"session required pam_exec.so {script}\n".encode()):
        launch = world.spawn(shell("echo ran", mode, member="m-ann"))
        eventually(Path("/run/in-pam").exists, "the launch to reach PAM")
        must("member suspend m-ann")
        write("/run/go", "")
        said = launch.communicate(timeout=60)
    assert (launch.returncode, said[0]) == (125, "") and "suspended" in said[1]


def test_launches_that_race_with_it_all_end():
    launches = [world.spawn(shell(DEAF, member="m-ann")) for _ in range(12)]
    must("member suspend m-ann")
    for launch in launches:
        launch.communicate(timeout=60)
    assert living(UID) == []


SERVER = f"""
import ctypes, os, threading, time
os.seteuid({UID})
threading.Thread(target=time.sleep, args=[999]).start()
print("up", flush=True)
ctypes.CDLL(None).pthread_exit(0)
"""


def test_a_process_that_only_acts_as_the_member_is_named_and_not_killed():
    """Its first thread has ended, so it looks like a zombie."""
    server = started(["/usr/bin/python3", "-c", SERVER], "root")
    eventually(lambda: world.state(server.pid) == "Z", "the end of the first thread")
    assert_refused(usher("member", "suspend", "m-ann"), f"(pid {server.pid})", "is suspended")
    assert server.poll() is None
    server.kill()
    assert ask("member", "suspend", "m-ann") == "suspended"
    server.wait()


@pytest.mark.parametrize("name", ["m-ann", "bob"])
def test_launches_are_refused_until_resume(name, syslog):
    before = entry("shadow", name)
    must(f"member suspend {name}")
    assert expiry(name) == ("2" if name == "m-ann" else "")
    syslog.take()
    assert launch_code(name) == launch_code(name, "root") == "account-suspended"
    assert ["refused code=account-suspended" in x for x in syslog.decisions()] == [True, True]
    assert launch_code("alice") is None
    assert must(f"member resume {name}") == f"{name}: resumed\n"
    assert (launch_code(name), entry("shadow", name)) == (None, before)
    assert refused(f"member resume {name}") == "resumed"


def test_a_second_name_for_the_uid_is_suspended_too():
    sh(f"useradd -o -u {UID} -g m-ann -G chat-members -d /home/m-ann alias")
    must("member suspend m-ann")
    assert launch_code("alias") == "account-suspended"


@pytest.mark.parametrize("date", ["0", "1", "2", "40000"])
def test_resume_gives_back_the_expiry_that_an_admin_had_set(date):
    sh(f"chage --expiredate {date} m-ann")
    must("member suspend m-ann m-ann")
    must("member resume m-ann")
    assert expiry() == date


@pytest.mark.parametrize("again", [False, True])
def test_resume_leaves_an_expiry_that_an_admin_set_meanwhile(again):
    must("member suspend m-ann")
    sh("usermod --expiredate 1 m-ann")
    if again:
        must("member suspend m-ann")
    must("member resume m-ann")
    assert (expiry(), launch_code()) == ("1", "account-expired")


@pytest.mark.parametrize("order", [("root", "chat"), ("chat", "root")])
def test_only_root_lifts_roots_suspension(order):
    for user in order:
        must("member suspend m-ann", user)
    assert refused("member resume m-ann") == "not-allowed"
    must("member resume m-ann", "root")
    assert (states()["m-ann"], expiry()) == ("active", "")


def test_processes_end_even_if_the_account_cannot_be_expired():
    process = started(["sh", "-c", DEAF], "m-ann")
    with edited("/usr/sbin/usermod", lambda _: b"#!/bin/sh\necho out of order >&2; exit 1"):
        assert_refused(usher("member", "suspend", "m-ann"), "usermod failed (out of order)")
    assert (living(UID), launch_code()) == ([], "account-suspended")
    process.wait()


def test_a_launch_is_refused_if_it_cannot_tell():
    for mode in (0o700, 0o733):
        (ROSTER / "suspended").chmod(mode)
        assert launch_code() == "bad-config"
        assert str(ROSTER / "suspended") in usher("check", user="root").stdout
    assert refused("member suspend m-ann") == "bad-config"


def test_the_admins_commands_pass_over_suspended_members():
    sh("usher install true /bin/true")
    must("member suspend m-ann")
    assert "m-ann" not in must("check", "root")
    rows = json.loads(must("provision --all --json", "root"))["results"]
    assert {row["member"]: row["state"] for row in rows}["m-ann"] == "skipped"


def test_anyone_can_look_a_uid_up_but_not_list_or_change_the_records():
    must("member suspend m-ann")
    assert world.run(["test", "-e", ROSTER / f"suspended/{UID}"], "stranger").returncode == 0
    tries = f"ls {ROSTER}/suspended || cat {ROSTER}/members/m-ann || flock {ROSTER}/lock true"
    assert world.run(["sh", "-c", tries]).returncode != 0
    assert {path.stat().st_uid for path in ROSTER.rglob("*")} == {pwd.getpwnam("root").pw_uid}
    assert world.run([USHER, "member", "resume", "m-ann"], "m-ann").returncode == 125


def suspend_with_failed_killer(name, cause):
    """The calls made, as (process, name). Process 1 is usermod, and 2 the first killer."""
    argv = [*AS_CHAT, USHER, "member", "suspend", "m-ann"]
    result, calls = with_failed_call(argv, Call(2, name, 1, 0), cause, enrolled.ACCOUNTS)
    assert result.returncode == 0, result.stderr
    return [call[:2] for call in calls]


@pytest.mark.parametrize("name,cause", [("setresuid", errno.EIO), ("kill", errno.EIO), ("kill", 0)])
def test_a_killer_that_fails_or_is_killed_is_followed_by_another(name, cause):
    """Even if /proc shows nothing, since a process that keeps changing its pid can hide there."""
    bystander = started(["sh", "-c", "echo up; exec sleep 999"], "root")
    assert (3, "kill") in suspend_with_failed_killer(name, cause)
    assert bystander.poll() is None
    bystander.kill()
    bystander.wait()


def test_root_kills_what_a_killer_has_missed():
    process = started(["sh", "-c", DEAF], "m-ann")
    assert (0, "pidfd_send_signal") in suspend_with_failed_killer("kill", 0)
    assert (living(UID), process.wait(60)) == ([], -signal.SIGKILL)


def test_copies_that_cannot_be_deleted_are_a_warning_and_the_suspension_holds():
    with other_driver("/bin/false"):
        done = usher("member", "suspend", "m-ann")
        result = json.loads(must("member suspend m-ann --json"))["results"][0]
    assert (done.returncode, done.stdout) == (0, "m-ann: suspended\n")
    assert (result["state"], result["error"]) == ("suspended", None)
    assert "--give may be left" in result["warning"] and result["warning"] in done.stderr
    assert launch_code() == "account-suspended"
