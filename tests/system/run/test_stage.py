"""usher stage and usher run --staged."""

import json
import os
import pwd
import shlex
import shutil
import signal
from pathlib import Path

import pytest

import world
from world import USHER, assert_refused, eventually, probed, sh, usher, variables, write

FOLDER = Path("/srv/chat/staged")
AWKWARD = ["", "--", "a b", "$(id)`id`!x", "'\"\\", "*?[", "a\nb\r\x03\x04", "é", "~#;&|"] * 8


@pytest.fixture(autouse=True)
def no_folder():
    sh(f"rm -rf {FOLDER}")


def stage(*args, folder=FOLDER):
    result = usher("stage", "--dir", folder, *args)
    assert result.returncode == 0 and len(result.stdout.encode()) < 256, result.stderr
    return result.stdout


def typed(line, shell="sh", **how):
    return world.run([shell, "-c", line], **how)


def waiting(*args, time="60"):
    """A stage that waits, and its line, which must come with the end of its stdout."""
    process = world.spawn([USHER, "stage", "--dir", FOLDER, "--wait", time, *args])
    return process, process.stdout.read()


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "fish"])
@pytest.mark.parametrize("name", ["plain", "it's \\' a $HOME! *é\\"])
def test_the_line_works_once_in_each_shell(shell, name):
    folder = FOLDER.with_name(name)
    line = stage("-u", "alice", "-e", "TERM=a b", "--cwd", "/tmp", "probe", *AWKWARD, folder=folder)
    (file,) = folder.iterdir()
    assert (folder.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    seen = probed(typed(line, shell))
    assert [word.encode("latin-1").decode() for word in seen["argv"][1:]] == AWKWARD
    assert (variables(seen)["TERM"], seen["cwd"], seen["fds"]) == ("a b", "/tmp", [0, 1, 2])
    assert list(folder.iterdir()) == []
    assert_refused(typed(line), "runs once")


def test_each_launch_has_its_own_file_and_only_one_taker():
    lines = [stage("shell", "-c", f"echo {n}") for n in range(3)]
    runs = [world.spawn(["sh", "-c", line]) for line in lines * 5]
    assert sorted("".join(run.communicate()[0] for run in runs).split()) == ["0", "1", "2"]


def test_typed_into_a_busy_pane_it_arrives_whole_where_the_long_line_does_not():
    def tmux(*args):
        assert world.run(["tmux", "-S", "/srv/chat/tmux", *args]).returncode == 0

    def type_while_busy(line, name):
        tmux("new-session", "-d", "-s", name, "-c", "/srv/chat", "bash --norc")
        busy = f"touch {name}.busy; until test -e {name}.go; do sleep 0.02; done"
        tmux("send-keys", "-t", name, busy, "Enter")
        eventually(Path(f"/srv/chat/{name}.busy").exists, "the busy shell")
        tmux("send-keys", "-t", name, "-l", f"{line.strip()} >{name}.out\n")
        pane = ["tmux", "-S", "/srv/chat/tmux", "capture-pane", "-pJt", name]
        eventually(lambda: f">{name}.out" in world.run(pane).stdout, "the typing")
        write(f"/srv/chat/{name}.go", "")
        # Again and again, since a terminal whose buffer is full drops keys.
        mark = ["send-keys", "-t", name, "Enter", f"touch {name}.done", "Enter"]
        eventually(lambda: tmux(*mark) or Path(f"/srv/chat/{name}.done").exists(), "the line's end")
        return Path(f"/srv/chat/{name}.out")

    plain = [f"word{n}" for n in range(1500)]
    try:
        long_line = shlex.join([USHER, "run", "-u", "alice", "probe", *plain])
        assert len(long_line) > 12_000 and not type_while_busy(long_line, "long").exists()
        process, line = waiting("-u", "alice", "probe", *AWKWARD, *plain)
        argv = json.loads(type_while_busy(line, "short").read_text())["argv"]
    finally:
        tmux("kill-server")
    assert [word.encode("latin-1").decode() for word in argv[1:]] == AWKWARD + plain
    assert process.wait() == 0 and list(FOLDER.iterdir()) == []


@pytest.mark.parametrize(
    "script,cause",
    [
        ("install -d -o chat -m 777 {}", "others can write"),
        ("install -d -o chat -m 770 {}", "others can write"),
        ("install -d -o bob -m 755 {}", "your own"),
        ("install -d -o chat -m 700 /srv/chat/real; ln -s real {}", "link"),
        ("ln -s /srv/chat/nowhere {}", "link"),
        ("install -o chat /dev/null {}", "not a folder"),
    ],
)
@pytest.mark.parametrize("ending", ["", "/", "/./"])
def test_a_folder_that_is_not_the_callers_alone(script, cause, ending):
    sh(script.format(FOLDER))
    before = world.snapshot("/srv/chat")
    assert_refused(usher("stage", "--dir", f"{FOLDER}{ending}", "probe"), cause)
    assert world.snapshot("/srv/chat") == before


def test_the_folder_is_tightened_and_has_a_default():
    sh(f"install -d -o chat -m 755 {FOLDER}")
    assert usher("stage", "--dir", "staged", "probe", cwd="/srv/chat").returncode == 0
    assert FOLDER.stat().st_mode & 0o777 == 0o700
    assert f"'/tmp/usher-{pwd.getpwnam('chat').pw_uid}/" in usher("stage", "probe").stdout
    assert (
        "'/srv/chat/usher/" in usher("stage", "probe", env={"XDG_RUNTIME_DIR": "/srv/chat"}).stdout
    )


@pytest.mark.parametrize(
    "args,cause",
    [
        (["--dir", "/tmp/" + "x" * 230], "short"),
        (["--dir", "/tmp/a\nb"], "plain"),
        (["--dir", "/missing/x"], "cannot make"),
        (["--dir", "a", "--dir", "b"], "twice"),
        (["--wait", "soon"], "soon"),
        (["--wait", "1", "--exec"], "--exec"),
        (["--status-fd", "1"], "descriptor"),
        (["--env-file", "/dev/fd/63"], "real file"),
        (["--test", "x"], "usher job"),
        (["-e", "=x"], "NAME"),
    ],
)
def test_bad_usage(args, cause):
    assert_refused(usher("stage", *args, "probe"), cause)


def test_only_a_whole_private_file_of_ushers_is_run_or_deleted():
    stage("probe", "argument")
    (file,) = FOLDER.iterdir()
    whole = file.read_bytes()
    assert_refused(usher("run", "--staged", file, "probe"), "whole launch")
    assert_refused(usher("run", "--staged", file, user="root"), "not yours")
    for content, cause in ((b"notes", "not from"), (whole[:-1], "whole"), (whole[:-9], "whole")):
        file.write_bytes(content)
        assert_refused(usher("run", "--staged", file), cause)
    file.write_bytes(whole)
    for path in (file, FOLDER):
        mode = path.stat().st_mode
        path.chmod(mode | 0o020)
        assert_refused(usher("run", "--staged", file), "not yours")
        path.chmod(mode)
    assert probed(usher("run", "--staged", file))["argv"][1:] == ["argument"]


@pytest.mark.parametrize("who", [[], ["-u", "alice"]])
def test_wait_ends_with_the_start_and_not_with_the_harness(who):
    process, line = waiting(*who, "shell", "-c", "read line; exit 7")
    assert process.poll() is None
    run = world.spawn(["sh", "-c", line], stdin=-1)
    assert process.wait(60) == 0 and run.poll() is None
    run.communicate("\n")
    assert run.returncode == 7 and list(FOLDER.iterdir()) == []


@pytest.mark.parametrize(
    "args,status", [(["-u", "root", "probe"], 125), (["broken"], 126), (["codex"], 127)]
)
def test_wait_gives_the_status_of_a_launch_that_failed(args, status):
    world.profile("broken", f"program = {write('/srv/broken', 'text', 0o755)}")
    process, line = waiting(*args)
    result = typed(line)
    assert process.wait(60) == result.returncode == status
    assert process.stderr.read() == result.stderr != ""


def test_wait_leaves_no_file_however_it_ends():
    process, line = waiting("probe", time="0.1")
    assert process.wait(60) == 124 and "in time" in process.stderr.read()
    assert_refused(typed(line), "runs once")
    process, _ = waiting("probe")
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 143 and os.listdir(FOLDER) == []
    process, _ = waiting("probe")
    shutil.rmtree(FOLDER)
    assert process.wait(60) == 125
