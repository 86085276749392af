"""Whatever hangs, a timeout or a stop ends usher, and it says what hung."""

import fcntl
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import world
from guarded import EITHER, Run, full_pipe, root_phases, stuck_pam
from world import USHER, eventually, processes, state, status_of

JOB = [USHER, "job", "-u", "alice"]
HANG_LIMIT = 30  # against hangs; it measures nothing


@pytest.fixture
def fifo():
    path = Path("/srv/chat/fifo")
    world.sh(f"mkfifo -m 666 {path}")
    yield str(path)
    path.unlink()


@pytest.fixture(autouse=True)
def no_usher_is_left(clean_slate):
    yield
    world.kill_processes("chat")
    eventually(lambda: not root_phases())


def await_pam():
    eventually(lambda: "wait" in world.process_names("root").values(), "PAM")


def test_a_stop_names_the_step_in_which_the_root_phase_is_stuck():
    with stuck_pam():
        run = Run("touch ran")
        await_pam()
        run.process.terminate()
        end = run.finish()
    assert (end.get("code"), run.process.returncode, len(run.events)) == ("stalled", 125, 1)
    assert "stuck while" in end["message"] and "PAM" in end["message"] and "; " in end["message"]
    eventually(lambda: not root_phases())
    run.await_nothing_left()
    assert not os.path.exists("/home/alice/ran")


def test_a_timeout_does_not_wait_for_a_root_phase_that_is_stuck():
    with stuck_pam():
        run = Run("touch ran", "--timeout", "0.2")
        assert (run.finish().get("code"), run.process.returncode) == ("stalled", 125)


@pytest.mark.parametrize("test", [[], ["--test", "true"], ["--test", "auto"]], ids=str)
def test_a_job_reports_a_root_phase_that_is_stuck(test):
    with stuck_pam():
        result = world.run([*JOB, "--timeout", "0.2", "--status-fd", "2", *test, "shell"])
    assert result.returncode == 1, result.stderr
    report = json.loads(result.stdout)
    assert (report["harness"]["result"], report["test"]["result"]) == ("timed-out", "skipped")
    event, line = result.stderr.splitlines()
    assert json.loads(event)["code"] == "stalled" and line == f"usher: {report['summary']}"
    assert "stuck while" in line and "--test" not in line


def test_a_job_reports_a_root_phase_that_gives_up_on_syslog():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unread:
        unread.bind("/dev/log")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as filler:
            with pytest.raises(BlockingIOError):
                while True:
                    filler.sendto(b"x", socket.MSG_DONTWAIT, "/dev/log")
            try:
                result = world.run([*JOB, "--test", "true", "shell"], timeout=HANG_LIMIT)
            finally:
                os.unlink("/dev/log")
    report = json.loads(result.stdout)
    assert (result.returncode, report["harness"]["result"]) == (1, "failed")
    assert "stuck while" in report["summary"] and "syslog" in report["summary"]


def test_a_job_does_not_blame_the_command_for_a_shell_that_hangs():
    slow = world.write("/srv/slow", "#!/bin/sh\nsleep 999\n", 0o755)
    world.profile("shell", f"program = {slow}\n")
    result = world.run([*JOB, "--timeout", "0.5", "--test", "true", "probe"])
    assert result.returncode == 1 and "cannot use --test" not in result.stderr
    assert json.loads(result.stdout)["harness"]["result"] == "timed-out"


@pytest.mark.parametrize("command", ["run", "job"])
@pytest.mark.parametrize(
    "option,has_writer,named",
    [("--log", False, "the log"), ("--env-file", False, "--env-file"), ("--env-file", True, "its")],
    ids=["log without a reader", "env file without a writer", "env file that never ends"],
)
def test_a_timeout_ends_the_wait_for_a_fifo(fifo, command, option, has_writer, named):
    argv = [USHER, command, "-u", "alice", "--timeout", "0.2", "--status-fd", "2", option, fifo]
    with open(fifo if has_writer else os.devnull, "r+b", buffering=0):
        result = world.run([*argv, "shell", "-c", "touch ran"], timeout=HANG_LIMIT)
    event, line = result.stderr.splitlines()
    assert json.loads(event)["reason"] == "timeout" and named in line and "; " in line
    if command == "job":
        report = json.loads(result.stdout)
        assert (result.returncode, report["harness"]["result"]) == (1, "timed-out")
    else:
        assert result.returncode == 124
    assert not os.path.exists("/home/alice/ran")


def test_a_fifo_whose_other_end_comes_late_still_works(fifo):
    run = Run("echo logged", "--log", fifo, "--timeout", "1h")
    eventually(lambda: state(run.process.pid) == "S")
    assert Path(fifo).read_text() == "logged\n" and run.finish()["status"] == 0


@pytest.mark.parametrize("how", ["timeout", "stop"])
def test_a_job_ends_though_its_log_is_not_read(fifo, how):
    def attempt(seconds):
        with open(fifo, "r+b", buffering=0) as log:
            argv = [*JOB, "--timeout", seconds if how == "timeout" else "1h", "--log", fifo]
            job = world.spawn([*argv, "shell", "-c", "yes"])
            if how == "stop":
                log.read(1)
                eventually(lambda: "pipe_write" in "".join(map(wchan, processes("alice"))))
                job.terminate()
            report, complaint = job.communicate(timeout=HANG_LIMIT)
        assert not json.loads(report)["ok"]
        return "nobody read it in time" in complaint and job.returncode == 125 or None

    world.with_time_to_begin(attempt)
    assert processes("alice") == []


def wchan(pid):
    return Path(f"/proc/{pid}/wchan").read_text()


def test_a_slow_log_gets_all_of_a_jobs_output(fifo):
    job = world.spawn([*JOB, "--log", fifo, "shell", "-c", "seq 200000"])
    with open(fifo, "rb") as log:
        assert log.read().split() == [b"%d" % n for n in range(1, 200001)]
    assert json.loads(job.communicate()[0])["ok"]


def test_a_timeout_ends_the_wait_for_every_reader_after_a_normal_exit():
    """All at once, since each waits three seconds."""
    world.sh("usher install tool /bin/true")
    world.write("/home/bob/.local/bin/tool", "not the wrapper, so a notice", owner="bob")
    reader, full, _ = full_pipe()
    timeout = ["--timeout", "2"]
    events = [*timeout, "--status-fd", str(full), "shell", "-c", "true"]
    waiting = [
        world.spawn([USHER, "run", "-u", "alice", *events], pass_fds=[full]),
        world.spawn([*JOB, *events], pass_fds=[full]),
        world.spawn([USHER, "run", "-u", "bob", *timeout, "tool"], stderr=full),
        world.spawn([USHER, "job", "-u", "bob", *timeout, "tool"], stderr=full),
        world.spawn([*JOB, *timeout, "shell", "-c", "true"], stdout=full),
    ]
    statuses = [process.wait(timeout=HANG_LIMIT) for process in waiting]
    os.close(reader)
    os.close(full)
    assert min(statuses) >= 0 and statuses[-1] == 125
    assert "nobody read it in time" in waiting[-1].stderr.read()


def test_a_line_that_is_longer_than_the_readers_room_does_not_hold_usher():
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    argv = [USHER, "run", "--status-fd", str(writer), "--log", "/" + "\1" * 1000, "shell"]
    result = world.run(argv, pass_fds=[writer], timeout=HANG_LIMIT)
    assert result.returncode == 125 and len(os.read(reader, 9999)) == 4096
    os.close(reader)
    os.close(writer)


def keeper_of(run):
    return int(status_of(run.started()["pid"])["PPid"])


@EITHER
def test_a_keeper_that_was_stopped_is_continued(member):
    run = Run("read x; exit 7", member=member)
    keeper = keeper_of(run)
    for _ in range(20):
        os.kill(keeper, signal.SIGSTOP)
    run.process.stdin.close()
    run.process.wait(timeout=HANG_LIMIT)
    assert run.finish()["status"] == 7
    run.assert_nothing_left()


SLOW_THE_KEEPER = """
renice 19 -p $PPID >/dev/null; chrt -i -p 0 $PPID; taskset -pc {cpu} $PPID >/dev/null
trap 'echo stopped' TERM; echo up; read x; read x
"""


def stop_with_a_slowed_keeper(member, **how):
    script = SLOW_THE_KEEPER.format(cpu=min(os.sched_getaffinity(0)))
    run = Run(script, "--grace", "1h", member=member, **how).expect("up")
    keeper = keeper_of(run)
    assert (os.sched_getscheduler(keeper), len(os.sched_getaffinity(keeper))) == (os.SCHED_IDLE, 1)
    eventually(lambda: state(run.events[0]["pid"]) == "S")
    run.process.terminate()
    run.expect("stopped")
    return keeper


def test_a_stop_unpins_a_keeper_that_the_member_has_pinned():
    assert os.sched_getaffinity(stop_with_a_slowed_keeper("alice")) == os.sched_getaffinity(0)


def test_a_stop_gives_the_keeper_its_priority_back():
    """Root as the caller stands in for an RLIMIT_NICE, which not every machine lets root raise."""
    script = SLOW_THE_KEEPER.format(cpu=min(os.sched_getaffinity(0)))
    argv = world.shell(script, "--grace", "1h")
    process = world.spawn(argv, user="root", stdin=subprocess.PIPE)
    assert process.stdout.readline() == "up\n"
    keeper = int(status_of(processes("alice")[0])["PPid"])
    assert os.sched_getscheduler(keeper) == os.SCHED_IDLE
    process.terminate()
    assert process.stdout.readline() == "stopped\n"
    assert os.sched_getscheduler(keeper) == os.SCHED_OTHER
    assert os.getpriority(os.PRIO_PROCESS, keeper) == 0
    process.communicate()
