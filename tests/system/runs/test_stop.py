"""`usher stop`, without a cgroup. tests/e2e/server/test_member_limits.py has the rest."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import world
from checked import altered
from listed import IDLE, TWO_CALLERS, ask, idle, ids
from recipes import recipe
from world import USHER, assert_refused, eventually, processes, usher

DEAF = "trap '' TERM; setsid sleep 999 & " + IDLE


def keeper_of(run):
    return int(world.status_of(run.events[-1]["pid"])["PPid"])


@pytest.mark.parametrize(
    "words, ended",
    [
        ("{0}", [0]),
        ("{0} {2}", [0, 2]),
        ("--id=x", [0, 2]),
        ("-u alice", [0, 1]),
        ("-u alice --id=x", [0]),
        ("--all", [0, 1, 2]),
    ],
)
def test_it_ends_just_the_chosen_runs(words, ended):
    runs = [idle("--id=x"), idle("--id=xy"), idle("--id=x", member="bob")]
    stopped = ask("stop", *words.format(*(run.id.upper() for run in runs)).split())
    assert ids(stopped) == {runs[at].id for at in ended}
    assert len(processes("alice") + processes("bob")) == len(runs) - len(ended)
    for at, run in enumerate(runs):
        if at not in ended:
            run.process.communicate("\n")
        assert run.finish()["reason"] == ("stopped" if at in ended else "exit")


def test_the_guides_line_and_its_status():
    line = ["sh", "-c", recipe("stop", world.SOURCE / "docs/operating.md")]
    run = idle("--id=conversation-17")
    assert run.id in world.run(line).stdout
    assert_refused(world.run(line), "no run matches", status=1)


@pytest.mark.parametrize(
    "words, complaint",
    [
        ([], "no run is chosen"),
        (["--all", "-u", "alice"], "leave one out"),
        (["--id="], "--id is empty"),
        (["-u", "alice", ""], "RUN is empty"),
        (["--all", "--grace=soon"], "--grace"),
        (["--all", "--grace=2d"], "over a day"),
    ],
)
def test_an_unclear_choice_stops_nothing(words, complaint):
    run = idle()
    assert_refused(usher("stop", *words), complaint)
    assert ids(ask("ps")) == {run.id}


def test_another_callers_runs_are_out_of_reach_but_not_of_roots():
    world.policy(TWO_CALLERS)
    run = idle()
    for user in ("owner", "alice", "stranger"):
        assert ask("stop", run.id, user=user, status=1) == []
        assert ask("stop", "--all", user=user, status=1) == []
    assert ids(ask("stop", "--all", user="root")) == {run.id}
    assert run.finish()["reason"] == "stopped"


def test_term_comes_once_and_the_grace_is_that_of_the_stop():
    script = "trap 'echo term' TERM; echo up; until read x; do :; done; exit 7"
    run = idle("--grace=0", script=script)
    stop = world.spawn([USHER, "stop", "--all", "--grace=1h"])
    run.expect("term")
    assert stop.poll() is None
    assert run.process.communicate("\n")[0] == ""
    assert (run.finish()["status"], run.events[-1]["reason"], stop.wait()) == (7, "stopped", 0)


def test_it_waits_on_the_keeper_and_asks_root_nothing_meanwhile():
    run = idle(script="trap '' TERM; echo up; read x")
    trace = world.write("/run/trace", "")
    tracer = ["strace", "-o", trace, "-y", "-e", "trace=poll,ppoll,wait4"]
    stop = world.spawn([*tracer, USHER, "stop", "--all", "--grace=1h"], user="root")
    eventually(
        lambda: re.search(r"<(anon_inode:\[pidfd|pid:)", trace.read_text()), "a wait on the pidfd"
    )
    run.process.communicate("\n")
    assert run.id in stop.communicate()[0]
    # To choose the run, to check its pid, to see whether it is left, and to see that it has gone.
    # The fifth child writes the audit line.
    assert trace.read_text().count("wait4(") == 5


@pytest.mark.parametrize("grace", ["0", "0.2"])
@pytest.mark.parametrize("suspended", ["nothing", "usher", "both"])
def test_a_deaf_run_is_killed_whatever_is_suspended(suspended, grace):
    run = idle("--grace=1h", "--keep-background", script=DEAF)
    pids = {"nothing": [], "usher": [run.process.pid], "both": [run.process.pid, keeper_of(run)]}
    for pid in pids[suspended]:
        os.kill(pid, signal.SIGSTOP)
        eventually(lambda: world.state(pid) == "T")
    ask("stop", "--all", f"--grace={grace}")
    assert processes("alice") == []
    run.process.send_signal(signal.SIGCONT)
    end = run.finish()
    assert (end["reason"], end["signal"], end["leftovers"]) == ("stopped", 9, 1)


@pytest.mark.parametrize("grace", ["0", "1h"])
def test_a_harness_that_floods_a_suspended_usher_is_stopped_all_the_same(grace):
    flood = "for i in $(seq 600); do kill -STOP $$; sleep 0.001; kill -CONT $$; done"
    wait = "until [ -e go ]; do sleep 0.01; done"
    run = idle(script=f"echo up; ({wait}; {flood}; touch flooded) & exec sleep 999")
    run.process.send_signal(signal.SIGSTOP)
    world.write("/home/alice/go", "")
    eventually(Path("/home/alice/flooded").exists, "the flood")
    assert ids(ask("stop", "--all", f"--grace={grace}")) == {run.id}
    run.process.send_signal(signal.SIGCONT)
    assert run.finish()["signal"] in (signal.SIGTERM, signal.SIGKILL)


def test_each_run_has_an_audit_line_before_the_grace_is_over(syslog):
    deaf = "trap '' TERM; " + IDLE
    first, second = idle("--id=a b", script=deaf), idle(member="bob", script=deaf)
    syslog.take()
    stop = world.spawn([USHER, "stop", "--all", "--grace=1h"])
    eventually(lambda: len(syslog.received) == 2, "the lines")
    stop.kill()
    stop.communicate()
    start = f"verdict=allowed code=- caller=chat uid={world.sh('id -u chat').strip()} action=stop"
    assert {line.split(": ", 1)[1] for line in syslog.decisions()} == {
        f"{start} member=alice harness=shell id=a\\x20b run={first.id}",
        f"{start} member=bob harness=shell id=- run={second.id}",
    }


def test_a_stop_that_cannot_signal_is_logged_as_refused(syslog):
    run = idle()
    syslog.take()
    argv = ["setpriv", "--bounding-set=-kill", USHER, "stop", "--all"]
    assert_refused(world.run(argv, user="root"), "cannot signal")
    (line,) = syslog.decisions()
    assert "verdict=refused code=not-privileged caller=root " in line and line.endswith(run.id)


def test_a_syslog_that_does_not_read_cannot_keep_runs_alive(syslog):
    runs = [idle(script=DEAF), idle(script=DEAF)]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unread:
        unread.bind("/run/unread")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as filler:
            with pytest.raises(BlockingIOError):
                while True:
                    filler.sendto(b"x", socket.MSG_DONTWAIT, "/run/unread")
            with altered("mount --bind /run/unread /dev/log", "umount /dev/log; rm /run/unread"):
                result = usher("stop", "--all", "--grace=0.1", user="root")
    assert result.returncode == 0 and result.stderr.count("did not take the audit line") == 1
    assert [run.finish()["signal"] for run in runs] == [9, 9]


def test_a_directory_that_does_not_answer_cannot_keep_runs_alive():
    """Opening a FIFO waits for a writer, as a lookup waits for its server."""
    run = idle("--grace=1h", script=DEAF)
    run.process.send_signal(signal.SIGSTOP)
    harness = processes("alice")
    mute = "mkfifo /run/mute; mount --bind /run/mute /etc/passwd; exec usher stop --all --grace=0.1"
    stop = subprocess.Popen(["unshare", "--mount", "sh", "-ec", mute], start_new_session=True)
    eventually(lambda: not any(map(world.status_of, harness)), "the end of the run")
    assert stop.poll() is None  # it still waits for the names
    os.killpg(stop.pid, signal.SIGKILL)
    stop.wait()
    run.process.send_signal(signal.SIGCONT)
    assert run.finish()["signal"] == signal.SIGKILL


def test_a_stopped_job_does_not_go_on_to_its_tests():
    argv = [USHER, "job", "-u", "alice", "--test=touch tested", "shell", "-c"]
    job = world.spawn([*argv, "trap 'exit 0' TERM; touch up; sleep 999 & wait"])
    eventually(Path("/home/alice/up").exists)
    ask("stop", "--all")
    assert json.loads(job.communicate()[0])["ok"] is False
    assert not Path("/home/alice/tested").exists()


@pytest.mark.parametrize("held_at", ["pidfd_open", "pidfd_send_signal"])
def test_a_pid_that_has_been_reused_is_never_signalled(held_at):
    """strace holds `stop` at that call, while the run ends and its keeper's pid goes to another."""
    run = idle()
    keeper = keeper_of(run)
    trace = world.write("/run/trace", "")
    hold = ["-e", f"trace={held_at}", "-e", f"inject={held_at}:delay_enter=3600s:when=1"]
    stop = world.spawn(["strace", "-o", trace, *hold, USHER, "stop", "--all"], user="root")
    eventually(lambda: f"{held_at}(" in trace.read_text(), "the call")
    run.process.communicate("\n")
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(keeper - 1))
    bystander = world.spawn(["cat"], stdin=subprocess.PIPE)
    assert bystander.pid == keeper
    stop.kill()  # strace alone, which lets the call go on
    assert run.id in stop.communicate()[0]
    assert (bystander.communicate("alive")[0], bystander.returncode) == ("alive", 0)


def test_it_needs_no_rule_and_ends_guarded_runs_while_the_policy_is_broken():
    first, second = idle(), idle()
    world.policy("")
    assert ids(ask("stop", first.id)) == {first.id}
    world.policy("no such line\n")
    assert ids(ask("ps", status=125)) == ids(ask("stop", "--all", status=125)) == {second.id}
    assert processes("alice") == []


def test_both_commands_work_under_hidepid():
    with altered("mount -o remount,hidepid=invisible /proc", "mount -o remount,hidepid=off /proc"):
        run = idle(script=DEAF)
        assert world.run(["pgrep", "-u", "alice"]).returncode == 1
        assert ask("ps")[0]["processes"] == 2
        assert ids(ask("stop", "--all", "--grace=0")) == {run.id}
    assert processes("alice") == []
