"""The relay loses nothing, and the events tell the truth."""

import hashlib
import json
import os
import random
import signal
import socket
import subprocess
import time

import pytest

import world
from guarded import EITHER, Run, full_pipe
from world import USHER, eventually, processes, shell, write

INTERLEAVED = "i=0; while [ $i -lt 2000 ]; do echo out $i; echo err $i >&2; i=$((i + 1)); done"
IN_ORDER = "".join(f"out {i}\nerr {i}\n" for i in range(2000))


def channel(kind):
    """(ours, theirs), as backends of different kinds make them."""
    ours, theirs = [x.detach() for x in socket.socketpair()] if "socket" in kind else os.pipe()
    os.set_blocking(theirs, "non-blocking" not in kind)
    return os.fdopen(ours, "rb"), theirs


KINDS = pytest.mark.parametrize("kind", ["pipe", "socket", "non-blocking", "non-blocking socket"])


@KINDS
def test_output_written_just_before_exit_arrives(kind):
    data = random.Random(1).randbytes(3_000_001)
    ours, theirs = channel(kind)
    run = Run(f"cat {write('/srv/data', data)}; kill -9 $$", stdout=theirs)
    os.close(theirs)
    assert hashlib.sha256(ours.read()).digest() == hashlib.sha256(data).digest()
    assert run.finish()["signal"] == 9


def test_a_reader_that_comes_late_gets_everything():
    run = Run("head -c 100000 /dev/zero")
    pid = run.started()["pid"]
    eventually(lambda: not world.status_of(pid), "the harness's exit")
    with pytest.raises(subprocess.TimeoutExpired):
        run.process.wait(timeout=1.5)
    assert len(run.process.stdout.read()) == 100_000 and run.finish()["status"] == 0


@EITHER
def test_order_holds_when_both_outputs_are_one_file(member):
    run = Run(INTERLEAVED, member=member, stderr=subprocess.STDOUT)
    assert run.process.communicate()[0] == IN_ORDER
    with open("/tmp/both", "w") as both:
        Run(INTERLEAVED, member=member, stdout=both, stderr=both).finish()
    assert world.Path("/tmp/both").read_text() == IN_ORDER


def test_separate_outputs_stay_separate():
    assert Run("echo out; echo err >&2").process.communicate() == ("out\n", "err\n")


def harness_is_blocked(pid):
    return "pipe_write" in world.Path(f"/proc/{pid}/wchan").read_text()


@KINDS
def test_a_stalled_reader_slows_the_harness_and_not_a_stop(kind):
    ours, theirs = channel(kind)
    run = Run("exec yes", stdout=theirs)
    os.close(theirs)
    pid = run.started()["pid"]
    eventually(lambda: harness_is_blocked(pid))
    run.process.terminate()
    assert run.finish()["signal"] == signal.SIGTERM
    run.assert_nothing_left()
    assert 0 < len(ours.read()) < 1_000_000


@pytest.mark.parametrize("script", ["yes", "head -c 100000 /dev/zero"])
def test_a_stalled_reader_does_not_delay_a_timeout(script):
    def attempt(seconds):
        run = Run(script, "--timeout", seconds)
        assert (run.finish()["reason"], run.process.returncode) == ("timeout", 124)
        return run.events[-1]["truncated"] or None

    world.with_time_to_begin(attempt)


@EITHER
@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_a_closed_reader_gives_the_harness_sigpipe(member, kind):
    ours, theirs = channel(kind)
    run = Run("exec yes", member=member, stdout=theirs)
    os.close(theirs)
    ours.readline()
    ours.close()
    assert (run.finish()["signal"], run.process.returncode) == (13, -13)


def test_a_closed_stdin_gives_the_writer_epipe():
    run = Run("exec <&-; echo up; exec sleep 999").expect("up")
    run.started()
    with pytest.raises(BrokenPipeError):
        # More than a pipe holds. If usher closes its end in mid-write, the rest gets the error.
        left = 100_000
        while left > 0:
            left -= os.write(run.process.stdin.fileno(), b"x" * left)
    run.process.terminate()
    run.finish()


REOPEN = "echo out >/dev/stdout; echo err >/dev/stderr"


@EITHER
def test_dev_stdout_opens_under_python(member):
    script = f"import subprocess as s; print(s.run({shell(REOPEN, '--guard', member=member)},"
    script += "capture_output=True))"
    result = world.run(["/usr/bin/python3", "-c", script])
    assert "returncode=0, stdout=b'out\\n', stderr=b'err\\n'" in result.stdout


@EITHER
def test_dev_stdout_opens_under_node(member):
    script = """const [, file, ...args] = process.argv;
    require("child_process").execFile(file, args, (...all) => console.log(JSON.stringify(all)));"""
    result = world.run(["node", "-e", script, "--", *shell(REOPEN, "--guard", member=member)])
    assert json.loads(result.stdout) == [None, "out\n", "err\n"]


def test_the_member_cannot_open_the_reading_end():
    assert "Permission denied" in world.run(shell("cat </dev/stdout")).stderr


@EITHER
def test_the_log_is_the_callers_and_gets_both_outputs(member):
    caller = "chat" if member else "owner"
    log = world.Path(os.path.expanduser(f"~{caller}/run.log"))
    for script in (INTERLEAVED, REOPEN):
        assert Run(script, "--log", str(log), member=member).process.communicate() == ("", "")
    assert log.read_text() == IN_ORDER + "out\nerr\n"
    assert (log.owner(), log.stat().st_mode & 0o777) == (caller, 0o600)


def test_a_log_that_the_caller_cannot_open():
    run = Run("touch ran", "--log", "/home/alice/log")
    assert run.finish()["code"] == "output-failed" and os.listdir("/home/alice") == []


def test_lost_output_is_an_error():
    run = Run("echo words", "--log", "/dev/full")
    end = run.finish()
    assert (end["code"], run.process.returncode) == ("output-failed", 125)
    assert "No space left" in end["message"]


@EITHER
def test_the_events_of_a_first_and_a_second_run(member):
    world.sh("usher install stored /bin/dash")
    argv = [USHER, "run", *(["-u", member] if member else []), "--status-fd", "2"]
    argv += ["--id", b'r "1"\n\xff', "stored", "-c", "echo $$; exit 3"]
    for first in ([{"event": "provisioned", "harness": "stored"}], []):
        began = time.monotonic()
        result = world.run(argv, user="chat" if member else "owner")
        events = [json.loads(line) for line in result.stderr.splitlines()]
        assert {event.pop("id") for event in events} == {'r "1"\n\ufffd'}
        assert 0 <= events[-1].pop("seconds") <= time.monotonic() - began + 0.001
        assert len({event.pop("run") for event in events if member}) == bool(member)
        assert all(events[-1].pop(key) >= 0 for key in ("cpu_seconds", "peak_memory"))
        assert events[-1].pop("oom_kills") in (0, None)
        who = {"pid": int(result.stdout), "member": member or "owner", "harness": "stored"}
        end = {"status": 3, "reason": "exit", "leftovers": 0, "survivors": 0, "truncated": False}
        assert events == [*first, {"event": "started", **who}, {"event": "exited", **end}]


@EITHER
@pytest.mark.parametrize(
    "program,code,status",
    [
        ("#!/missing\n", "not-executable", 126),
        ("no format\n", "not-executable", 126),
        (None, "not-installed", 127),
    ],
)
def test_started_is_never_sent_for_an_exec_that_failed(member, program, code, status):
    path = write("/srv/program", program, 0o755) if program else "/srv/missing"
    world.profile("shell", f"program = {path}\n")
    run = Run("", member=member)
    assert (run.finish()["code"], run.process.returncode, len(run.events)) == (code, status, 1)


def test_bad_usage_before_the_status_option_is_an_event_too():
    result = world.usher(
        "run", "--timeout", "x", "--nope", "--status-fd", "1", "--id", "7", "shell"
    )
    event = json.loads(result.stdout)
    assert (event["event"], event["code"], event["id"]) == ("error", "usage", "7")
    assert result.stderr == f"usher: {event['message']}\n" and "--timeout" in result.stderr


@EITHER
def test_the_harness_cannot_write_events(member):
    run = Run("for fd in $(seq 3 9); do echo '{}' >&$fd; done; ls /proc/$$/fd", member=member)
    assert run.process.communicate()[0].split() == ["0", "1", "2"]
    assert run.finish()["event"] == "exited" and len(run.events) == 2


def test_a_caller_that_stops_reading_events_keeps_its_run():
    run = Run("read x; echo $x")
    run.status.close()
    assert run.process.communicate("fine\n") == ("fine\n", "")
    assert run.process.returncode == 0 and processes("alice") == []


@pytest.mark.parametrize("stalled", ["events", "stderr"])
def test_a_reader_of_ushers_own_lines_does_not_delay_a_timeout(stalled):
    world.sh("usher install tool /bin/sh")

    def attempt(seconds):
        world.empty_home("alice")
        world.write("/home/alice/.local/bin/tool", "not the wrapper", owner="alice")
        reader, full, size = full_pipe()
        options = ["--status-fd", str(full)] if stalled == "events" else []
        argv = [world.USHER, "run", "-u", "alice", "--timeout", seconds, *options, "tool", "-c"]
        how = {"pass_fds": [full]} if options else {"stderr": full}
        process = world.spawn([*argv, "echo up; exec sleep 999"], **how)
        os.close(full)
        began = process.stdout.readline() == "up\n"
        world.eventually(lambda: not world.processes("alice"), "the timeout", seconds=60)
        with open(reader, "rb") as late:
            lines = late.read()[size:].splitlines()
        assert process.wait() == 124
        # The timeout may have come before usher saw the start, or its wait for a reader run out.
        told = not options or any(b'"started"' in line for line in lines)
        return lines if began and told else None

    lines = world.with_time_to_begin(attempt)
    if stalled == "events":
        assert [json.loads(line)["event"] for line in lines] == ["provisioned", "started", "exited"]


def test_output_that_a_stop_does_not_wait_for_is_told_of():
    script = "trap 'head -c 100000 /dev/zero; exit' TERM; echo up; read x"
    run = Run(script, "--grace", "1h").expect("up")
    pid = run.started()["pid"]
    eventually(lambda: world.state(pid) == "S")
    run.process.terminate()
    assert run.finish()["truncated"] and "dropped" in run.process.stderr.read()


@pytest.mark.parametrize("member,status", [("alice", 124), ("root", 125)])
def test_usher_ends_though_its_last_lines_are_never_read(member, status):
    reader, full, _ = full_pipe()
    timeout = ["--timeout", "1"] if status == 124 else []
    argv = shell("sleep 999", *timeout, "--status-fd", "2", member=member)
    assert world.run(argv, stderr=full).returncode == status
    os.close(reader)
    os.close(full)
