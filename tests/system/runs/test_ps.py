"""`usher ps`, and what a run's end tells."""

import pwd
import re
import subprocess
import time

import pytest

import world
from checked import altered, assert_one, findings
from guarded import EITHER, Run
from listed import IDLE, TWO_CALLERS, ask, idle, ids
from recipes import recipe
from world import ROOT, assert_refused, sh, usher

GUIDE = world.SOURCE / "docs/operating.md"
REGISTRY = "/usr/libexec/usher/runs"
# Takes 50 MB and a third of a second of CPU time.
WORK = 'python3 -c \'import time; x = b"x" * (50 << 20)\nwhile time.process_time() < 0.33: pass\n'


def test_a_row_tells_who_runs_what_and_what_it_uses():
    began = time.monotonic()
    run = idle("--id=r-1", script=WORK + 'print("up", flush=True); input()\'; true')
    (row,) = ask("ps")
    assert 0.3 < row.pop("age_seconds") < time.monotonic() - began + 0.1
    assert row.pop("cpu_seconds") >= 0.3 and row.pop("memory") > 50 << 20
    who = {"caller": "chat", "member": "alice", "harness": "shell"}
    how = {"guarded": True, "state": "attached", "detachable": False}
    assert row == {"run": run.id, **who, **how, "id": "r-1", "processes": 2}
    run.process.communicate("\n")
    assert ask("ps") == []


def test_the_guides_table():
    first, second = idle("--id=conversation-17"), idle(member="bob")
    head, *rows = map(str.split, world.run(["sh", "-c", recipe("ps", GUIDE)]).stdout.splitlines())
    assert re.search(" +".join(head), GUIDE.read_text())
    assert {row[0]: (*row[1:4], row[6], row[-1]) for row in rows} == {
        first.id: ("chat", "alice", "shell", "1", "conversation-17"),
        second.id: ("chat", "bob", "shell", "1", "-"),
    }


def test_it_chooses_by_member_group_and_request_id():
    one, two, bobs = idle("--id=a b"), idle("--id=a"), idle("--id=a", member="bob")
    assert ids(ask("ps", "-u", "alice")) == ids(ask("ps", "-u", "%design")) == {one.id, two.id}
    assert ids(ask("ps", "-u", "alice", "-u", "bob", "--id=a")) == {two.id, bobs.id}
    assert ids(ask("ps", "-u", str(pwd.getpwnam("bob").pw_uid))) == {bobs.id}
    assert ask("ps", "-u", "nobody-at-all") == []
    assert_refused(usher("ps", "--id", ""), "--id is empty")
    assert_refused(usher("ps", "-u", ""), "-u is empty")


def test_a_caller_sees_its_own_root_sees_all_and_anyone_else_nothing():
    world.policy(TWO_CALLERS)
    chats = idle()
    others = world.spawn(world.shell(IDLE), user="owner", stdin=subprocess.PIPE)
    assert others.stdout.readline() == "up\n"
    own = Run(IDLE, "--guard", member=None).expect("up")
    assert ids(ask("ps")) == {chats.id}
    assert [row["member"] for row in ask("ps", user="owner")] == ["alice"]
    assert {row["caller"] for row in ask("ps", user="root")} == {"chat", "owner"}
    assert ask("ps", user="alice") == ask("ps", user="stranger") == []
    assert "run" not in own.started()


def test_a_member_who_imitates_usher_adds_no_row_and_changes_none():
    pose = f"""cp /bin/sh usher-root
        ./usher-root -c 'read x' {ROOT} guard bob claude forged '' -- <&0 &
        {ROOT} guard bob claude forged '' -- 2>/dev/null
        flock -n {REGISTRY} true 2>/dev/null && echo locked
        {{ echo forged >/proc/$PPID/comm; }} 2>/dev/null && echo renamed
        {IDLE}"""
    run = idle("--id=true", script=pose)
    for user in ("chat", "root"):
        (row,) = ask("ps", user=user)
        assert (row["run"], row["member"], row["harness"]) == (run.id, "alice", "shell")
        assert row["id"] == "true"


def test_a_request_id_stays_text():
    text = "a\n000000000000 root\x1b[2J\t\u2028%s"
    idle(f"--id={text}")
    assert ask("ps", f"--id={text}")[0]["id"] == text
    for command in (["ps"], ["stop", "--all"]):
        head, row = usher(*command).stdout.split("\n")[:-1]
        assert row.isprintable() and "a\\x0a000000000000 root\\x1b[2J" in row


def test_a_run_outlives_its_members_account():
    with altered("useradd -m -u 4321 -G chat-members brief", "rm -r /home/brief"):
        idle(member="brief")
        sh("sed -i /^brief:/d /etc/passwd")
        assert [row["member"] for row in ask("ps")] == ["4321"]
        assert len(ask("stop", "-u", "4321")) == 1


def test_a_registry_that_others_can_open_is_refused():
    with altered(f"chmod 755 {REGISTRY}", f"chmod 700 {REGISTRY}"):
        assert_refused(usher("ps"), "root alone")
        assert_refused(world.run(world.shell("echo ran")), "root alone")
        assert_one(findings(), REGISTRY, "chmod 700")


def test_the_helper_must_be_roots_and_is_of_no_use_to_others():
    census = "/usr/libexec/usher/usher-census"
    assert world.run(["sh", "-c", f"{census} 0 list --"]).returncode == 126
    assert_refused(world.run([census], user="root"), "a part of usher")
    with altered(f"chown chat {census}", f"chown root {census}"):
        assert_refused(usher("ps"), "not owned by root")
        assert_one(findings(), census)


@EITHER
def test_exited_tells_what_the_run_used(member):
    end = Run(WORK + "'; true", member=member).finish()
    assert 0.3 <= end["cpu_seconds"] <= 2 * end["seconds"]
    assert 50 << 20 < end["peak_memory"] < 500 << 20 and end["oom_kills"] in (0, None)


@pytest.mark.parametrize(
    "script, ending", [("exit 3", "exit status=3"), ("kill -9 $$", "exit signal=9")]
)
def test_the_audit_line_at_the_end_agrees_with_the_event(syslog, script, ending):
    end = Run(script, "--id=a b=c").finish()
    first, last = (line.split(": ", 1)[1] for line in syslog.take() if " run=" in line)
    assert first.startswith("verdict=allowed ") and first.endswith(f" run={end['run']}")
    assert last == (
        f"ended={ending} uid={pwd.getpwnam('chat').pw_uid} member=alice harness=shell"
        f" seconds={end['seconds']:.3f} cpu_seconds={end['cpu_seconds']:.3f}"
        f" peak_memory={end['peak_memory']} oom_kills={'0' if end['oom_kills'] == 0 else '-'}"
        f" id=a\\x20b\\x3dc run={end['run']}"
    )


def test_a_run_that_fails_to_start_has_that_line_and_a_refusal_has_none(syslog):
    end = Run("true", "--cwd=/nowhere").finish()
    (line,) = [line for line in syslog.take() if " ended=" in line]
    assert " ended=error code=bad-cwd " in line and line.endswith(end["run"])
    assert "run" not in Run("true", member="stranger").finish()
    assert [line for line in syslog.take() if " ended=" in line] == []
