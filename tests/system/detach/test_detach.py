"""`usher run --detach` and `usher attach` on pipes."""

import json
import os
import signal
import subprocess

import pytest

import enrolled
import world
from detached import (
    FOLDER,
    Reader,
    assert_nothing_left,
    attach,
    await_state,
    detach,
    holders,
    spools,
    states,
    try_detach,
)
from guarded import root_phases, stuck_pam
from listed import TWO_CALLERS, ask, idle, ids
from world import USHER, assert_refused, eventually, processes, usher


def test_a_run_is_replayed_followed_and_forgotten():
    run = detach("echo one; echo oops >&2; read x; echo $x; exit 7")
    assert states() == {"turn": "detached"}
    reader = Reader().expect(b"one")
    assert states() == {"turn": "attached"}
    stdout, last = reader.send(b"two\n").finish()
    assert (stdout, reader.stderr, reader.process.returncode) == (b"two\n", b"oops\n", 7)
    assert [event["event"] for event in reader.events] == ["started", "exited"]
    assert (last["status"], last["reason"], last["run"], last["id"]) == (7, "exit", run, "turn")
    assert (reader.attached["from"], reader.attached["run"]) == (0, run)
    assert_refused(attach(), "no detached run")
    assert_nothing_left()


def test_the_start_tells_its_events_and_keeps_none_of_the_callers_descriptors():
    ours, theirs = os.pipe()
    result = try_detach("read x", "--status-fd=1", pass_fds=[theirs])
    os.close(theirs)
    event, run = result.stdout.splitlines()
    assert (json.loads(event)["event"], json.loads(event)["run"]) == ("started", run)
    assert os.read(ours, 1) == b""
    [holder] = holders()
    assert (os.getsid(holder), os.readlink(f"/proc/{holder}/cwd")) == (holder, "/")


@pytest.mark.parametrize(
    "script, options, status, said",
    [
        ("kill -USR2 $$", [], -signal.SIGUSR2, ""),
        ("exec sleep 999", ["--timeout=1"], 124, ""),
        ("echo x", ["--log=/dev/full"], 125, "usher: some of the harness's output was lost"),
    ],
)
def test_an_ended_run_is_kept_with_its_status(script, options, status, said):
    run = detach(script, *options)
    await_state("ended")
    [row] = ask("ps", "-u", "alice")
    assert (row["run"], row["member"], row["detachable"]) == (run, "alice", True)
    result = usher("attach", run.upper())
    assert result.returncode == status and result.stderr.startswith(said)


def test_a_refused_start_is_told_and_leaves_nothing():
    assert_refused(try_detach("true", member="stranger"), "stranger")
    assert_nothing_left()


def test_a_start_whose_caller_dies_is_given_up():
    with stuck_pam():
        starter = world.spawn(world.shell("read x", "--detach", "--id=turn"))
        eventually(root_phases)
        starter.kill()
        starter.communicate()
        assert_nothing_left()
    eventually(lambda: not root_phases() and not processes("alice"))


@pytest.mark.parametrize(
    "words, cause",
    [
        ("run -u alice --detach shell", "needs an --id"),
        ("run --detach --id=x shell", "-u"),
        ("run -u alice --detach --id=x --exec shell", "needs a guard"),
        ("run -u alice --detach --id=x --lifeline=0 shell", "--lifeline"),
        ("run -u alice --detach --id=x --tty --log=/dev/null shell", "--log"),
        ("run -u alice --tty shell", "is for --detach"),
        (f"run -u alice --detach --id={'/' * 100} shell", "too many"),
        ("job -u alice --detach --id=x shell", "is for usher run"),
        ("attach", "no run is named"),
        ("attach abc --id=x", "two runs"),
        ("attach --id=x --from=-1", "not an offset"),
        ("attach ../..", "no detached run"),
    ],
)
def test_misuse(words, cause):
    assert_refused(usher(*words.split()), cause)


def test_of_many_starts_with_one_id_one_runs():
    argv = world.shell("echo >>began; echo up; read x", "--detach", "--id=../a/%2F b")
    starts = [world.spawn([*argv[:2], "--status-fd=1", *argv[2:]]) for _ in range(6)]
    events = [json.loads(start.communicate()[0].splitlines()[0]) for start in starts]
    assert sorted(event.get("code", "") for event in events) == [""] + ["id-taken"] * 5
    Reader(id="../a/%2F b").expect(b"up").send(b"\n").finish()
    assert world.Path("/home/alice/began").read_text() == "\n"
    assert_nothing_left()


def test_a_second_reader_takes_over_unless_it_is_refused():
    detach("echo 0123; exec cat")
    first = Reader().expect(b"0123")
    assert_refused(attach("--from=6"), "past the 5 bytes")
    first.send(b"a\n").expect(b"a")
    second = Reader("--from=3", "--close-stdin").expect(b"3").expect(b"a")
    assert (second.attached["from"], second.attached["size"]) == (3, 7)
    assert first.finish()[1]["code"] == "taken-over"
    stdout, last = second.send(b"no newline").finish()
    assert (stdout, last["status"]) == (b"no newline", 0)


def test_a_line_that_was_cut_short_is_dropped_and_no_end_of_input_is_passed_on():
    detach("exec cat")
    Reader().send(b"whole\nrm -rf /").expect(b"whole").kill()
    second = Reader("--from=6").send(b"second\ncut").expect(b"second")
    second.process.stdin.close()
    third = Reader("--from=13")
    long = b"x" * 1_000_000
    third.send(long + b"\n").process.send_signal(signal.SIGUSR1)
    assert third.finish()[0] == long + b"\n"


def test_a_file_is_the_harnesss_whole_input():
    with open(world.write("/srv/prompt", "do it"), "rb") as prompt:
        detach("cat /dev/stdin", stdin=prompt)
    assert attach().stdout == "do it"


def test_a_prompt_in_a_pipe_starts_no_run_that_would_wait_for_it():
    reading, writing = os.pipe()
    os.write(writing, b"do it")
    os.close(writing)
    with open(reading, "rb") as prompt:
        refused = try_detach("cat", stdin=prompt)
    assert refused.returncode != 0 and "reads no pipe" in refused.stderr
    assert processes("alice") + processes("chat") == []


def test_given_files_and_passed_descriptors_reach_the_run_and_the_copies_go():
    given = world.write("/srv/chat/given", "copied\n", 0o600, "chat")
    ours, theirs = os.pipe()
    script = f"read x; cat $0; bash -c 'echo $0 >&{theirs}' $0"
    argv = world.shell(script, "--detach", "--id=turn", f"--give={given}", f"--pass-fd={theirs}")
    assert world.run([*argv, given], pass_fds=[theirs]).returncode == 0
    os.close(theirs)
    assert attach(input="\n").stdout == "copied\n"
    with os.fdopen(ours) as pipe:
        copy = pipe.read().strip()
    assert copy.startswith("/home/alice/") and not os.path.exists(copy)


def test_what_an_ended_run_keeps_in_the_background_is_stopped_with_it():
    detach("sleep 999 >/dev/null 2>&1 &", "--keep-background")
    await_state("ended")
    assert len(processes("alice")) == 1 and len(ask("stop", "--id=turn")) == 1
    assert processes("alice") == []
    assert_nothing_left()


def test_a_reader_ends_with_its_parent_and_the_run_does_not():
    detach("echo up; read x")
    parent = world.spawn(["sh", "-c", "usher attach --id=turn; true"])
    assert parent.stdout.readline() == "up\n"
    parent.kill()
    parent.communicate()
    await_state("detached")


def test_an_end_that_nobody_took_from_the_pipe_is_kept():
    detach("echo last words")
    reader = Reader()
    reader.process.wait()
    reader.kill()
    assert attach("--keep").stdout == "last words\n"
    assert attach("--keep", "--from=5").stdout == "words\n"
    assert states() == {"turn": "ended"}


def test_stop_ends_a_run_and_then_forgets_it():
    run = detach("echo up; read x")
    Reader().expect(b"up").kill()
    assert ids(ask("stop", run)) == {run}
    assert states() == {"turn": "ended"} and processes("alice") == []
    stdout, last = Reader("--keep").finish()
    assert (stdout, last["reason"]) == (b"up\n", "stopped")
    assert ids(ask("stop", "--id=turn")) == {run}
    assert list(FOLDER.iterdir()) == []
    assert_nothing_left()


def test_stop_attached_spares_every_run_that_was_started_detached():
    detach("read x", id="alone")
    detach("read x", id="read")
    detach("true", id="over")
    await_state("ended", id="over")
    reader = Reader(id="read")
    plain = idle()
    assert ids(ask("stop", "--all", "--attached")) == {plain.id}
    plain.finish()
    assert states() == states("root") == {"alone": "detached", "read": "attached", "over": "ended"}
    assert len(ask("stop", "--all", user="root")) == 3
    assert reader.finish()[1]["reason"] == "stopped"


def test_stop_attached_spares_a_detached_run_that_is_still_starting():
    with stuck_pam():
        starter = world.spawn(world.shell("read x", "--detach", "--id=turn"))
        eventually(root_phases)
        holder = int(world.Path(f"/proc/{starter.pid}/task/{starter.pid}/children").read_text())
        os.kill(holder, signal.SIGSTOP)
    eventually(lambda: processes("alice") and states())
    assert "no run matches" in usher("stop", "--all", "--attached", "--grace=0").stderr
    os.kill(holder, signal.SIGCONT)
    assert starter.communicate()[1] == "" and states() == {"turn": "detached"}


def test_a_holder_that_does_not_heed_term_does_not_hold_up_a_stop():
    detach("true")
    await_state("ended")
    record = world.Path(f"/proc/{holders()[0]}/fd/0").read_bytes()
    attach()
    stand_in = f"""import os, signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.dup2(os.memfd_create("usher-detached"), 0)
os.write(0, {record})
open("/proc/self/comm", "wb", 0).write(b"usher-detached")
signal.pause()"""
    deaf = world.spawn(["python3", "-c", stand_in], user="bob")
    eventually(lambda: states("root") == {"turn": "ended"})
    assert len(ask("stop", "--all", user="root")) == 1
    deaf.communicate()
    assert deaf.returncode == -signal.SIGKILL


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_run_ends_with_its_holder_and_the_next_start_sweeps(how):
    detach("echo up; setsid sleep 999 & read x")
    reader = Reader().expect(b"up")
    os.kill(*holders(), how)
    last = reader.finish()[1]
    eventually(lambda: not processes("alice") + processes("chat"))
    if how == signal.SIGTERM:
        assert last["reason"] == "stopped" and list(FOLDER.iterdir()) == []
    else:
        assert last["code"] == "no-such-run" and len(list(FOLDER.iterdir())) == 2
    assert states() == {}
    assert_refused(attach(), "no detached run")
    detach("true", id="next")
    attach(id="next")
    assert_nothing_left()


def test_what_is_kept_is_redacted():
    secrets = world.write("/srv/chat/run.env", "TOKEN=hunter2-hunter2\n", 0o600, "chat")
    world.policy(world.POLICY + "pass_env = TOKEN\n")
    detach('echo "<$TOKEN>"; echo "<$TOKEN>" >&2', "--redact", f"--env-file={secrets}")
    await_state("ended")
    eventually(lambda: [file.read_text() for file in spools(*holders())] == ["<****>\n"] * 2)


@pytest.mark.parametrize("other", ["alice", "owner", "root"])
def test_nobody_else_attaches(other):
    world.policy(TWO_CALLERS)
    run = detach("echo private; read x")
    for home in ("/srv/chat", world.as_user(other)["env"]["HOME"]):
        result = usher("attach", run, user=other, env={"HOME": home})
        assert (result.returncode, result.stdout) == (125, "")
    if other != "root":
        assert states(other) == {}
        for file in spools(*holders()):
            assert "denied" in world.run(["cat", file], user=other).stderr
    assert states() == {"turn": "detached"}


def test_the_holder_hears_only_the_caller_even_where_the_folder_was_opened_up():
    detach("echo private; read x")
    hello = f"""import socket
s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
s.connect("{FOLDER}/id-turn/socket")
try:
    s.send(bytes(24)); print(len(s.recv(99)))
except ConnectionError:
    print(0)"""
    assert world.run(["python3", "-c", hello], user="root").stdout == "0\n"
    assert world.run(["python3", "-c", hello]).stdout == "24\n"
    FOLDER.chmod(0o750)
    assert_refused(attach(), "0700")
    assert_refused(try_detach("true", id="other"), "0700")


def test_a_home_that_is_not_the_callers_is_refused():
    assert_refused(try_detach("true", env={"HOME": "/"}), "HOME")
    assert_refused(try_detach("true", env={"HOME": ""}), "HOME")


def test_an_idle_holder_never_wakes():
    detach("echo up; read x")
    Reader().expect(b"up").kill()
    await_state("detached")
    [holder] = holders()

    def waits_for_a_day():
        call = world.Path(f"/proc/{holder}/syscall").read_text().split()
        return len(call) > 3 and 86_000_000 < int(call[3], 16) <= 86_400_001

    eventually(waits_for_a_day)


def test_suspend_ends_the_run_and_erase_deletes_what_was_kept():
    world.policy(enrolled.POLICY)
    assert usher("member", "add", "m-ann").stderr == ""
    detach("echo hers; read x", member="m-ann")
    detach("echo his", member="bob", id="other")
    reader = Reader("--keep").expect(b"hers")
    assert usher("member", "suspend", "m-ann").returncode == 0
    assert reader.finish()[1]["signal"] == signal.SIGKILL
    assert states() == {"turn": "ended", "other": "ended"}
    assert usher("member", "erase", "m-ann").stderr == ""
    assert states() == {"other": "ended"}
    assert_refused(attach(), "no detached run")


def test_a_reader_that_closes_its_pipe_ends_the_attach_only():
    detach("while :; do echo more; sleep 0.05; done")
    result = subprocess.run(
        f"{USHER} attach --id=turn | head -1", shell=True, timeout=60, **world.as_user("chat")
    )
    assert (result.stdout, result.stderr) == ("more\n", "")
    await_state("detached")
