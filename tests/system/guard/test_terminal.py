"""A guarded run under an interactive bash in real tmux."""

import json
import os
import signal

import pexpect
import pytest

import world
from pane import Pane
from world import eventually, processes, state, status_of, write

COUNTER = """\
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("counting", file=sys.stderr, flush=True)
signal.sigwait([signal.SIGINT])
print("extra:", signal.sigtimedwait([signal.SIGINT], 0.5), file=sys.stderr)
"""


@pytest.fixture(autouse=True)
def owner_may_launch(clean_slate):
    world.policy(world.POLICY.replace("callers = chat", "callers = chat owner"))


@pytest.fixture
def pane():
    return Pane("member")


@pytest.fixture(params=["member", "owner"])
def either(request):
    return Pane(request.param)


def test_typing_on_a_private_pty(either):
    before = either.modes()
    either.type("""$U shell -c 'tty; read x </dev/stdin; echo "got <$x>" >/dev/stdout; cat'""")
    assert either.sees(r"^(/dev/pts/\d+)")[1] != either.tty
    either.keys("hellp", "BSpace", "o", "Enter")
    either.sees(r"^hello *\ngot <hello>")
    either.keys("C-d")
    assert either.status() == 0 and either.modes() == before


@pytest.mark.parametrize("form", ["{}", "{} | cat", "true | {}"])
def test_one_sigint_per_ctrl_c(either, form):
    write("/srv/counter.py", COUNTER)
    either.type(form.format("$U shell -c 'exec /usr/bin/python3 /srv/counter.py'"))
    either.sees("^counting")
    either.keys("C-c")
    either.sees("extra: None")


@pytest.mark.parametrize("key,status", [("C-c", 130), ("C-\\", 131)])
def test_a_key_that_kills(either, key, status):
    before = either.modes()
    either.type("$U shell -c 'echo up; exec sleep 999'")
    either.sees("^up")
    either.keys(key)
    assert either.status() == status and either.modes() == before


def test_ctrl_c_also_ends_the_script_around_usher(pane):
    pane.type("""bash -c 'for i in 1 2; do $U shell -c "echo up$i; exec sleep 999"; done'""")
    pane.sees("^up1")
    pane.keys("C-c")
    assert pane.status() == 130 and "up2" not in pane.screen()


@pytest.mark.parametrize("form", ["{}", "{} | cat", 'sh -c "{}; :"'])
def test_ctrl_z_then_fg(either, form):
    before = either.modes()
    either.type(form.format("$U shell -c 'echo up; exec tr a-z A-Z'"))
    either.sees("^up")
    harness = either.process("tr")
    eventually(lambda: state(harness) == "S")
    either.keys("C-z")
    either.sees("Stopped")
    assert either.modes() == before and state(harness) == "T"
    either.type("fg")
    eventually(lambda: state(harness) == "S")
    either.keys("again", "Enter", "C-d")
    either.sees("^AGAIN")
    assert either.status() == 0 and either.modes() == before


def test_ctrl_z_then_bg(pane):
    # Builtins only: a Ctrl-Z that meets dash inside vfork stops nothing that a parent can see.
    world.sh("mkfifo -m 666 /home/alice/go")
    pane.type(
        "$U shell -c 'exec 3<>go; echo up; read x <&3; echo on; read x <&3; read x; echo =$x'"
    )
    pane.sees("^up")
    pane.keys("C-z")
    pane.sees("Stopped")
    pane.type("set -b; bg")
    with open("/home/alice/go", "w", buffering=1) as go:
        print(file=go)
        pane.sees(r"on *$")
        print(file=go)
    pane.sees(r"on *\n(.|\n)*Stopped")  # it ran in the background until it wanted the keyboard
    pane.type("fg")
    harness = pane.process("sh")
    eventually(lambda: state(harness) == "S")
    pane.type("typed")
    pane.sees("^=typed")


def test_a_run_started_in_the_background_leaves_the_keyboard_alone(pane):
    pane.type("$U shell -c 'echo up; until [ -e go ]; do sleep 0.1; done; read x; echo =$x' &")
    pane.sees("up *$")
    pane.type("echo :$((6 * 7)):; fg")
    pane.sees(":42:")
    write("/home/alice/go", "")
    pane.type("typed")
    pane.sees("^=typed")


def test_vim_suspends_itself(pane):
    world.profile("vim", "program = /usr/bin/vim.tiny\n")
    pane.type("$U vim -u NONE -N note")
    pane.sees(r'"note" \[New\]')
    pane.keys("ifirst", "Escape", ":suspend", "Enter")
    pane.sees("Stopped")
    pane.type("fg")
    pane.sees("^first *\n~")
    pane.keys("A second", "Escape", ":wq", "Enter")
    assert pane.status() == 0
    assert world.Path("/home/alice/note").read_text() == "first second\n"


def test_claudes_interface_suspends_itself(pane, mock):
    settings = "".join(f"set_env = {name}={value}\n" for name, value in mock.claude_env.items())
    world.profile("claude", settings)
    world.sh(f"usher install claude {world.CLAUDE}")
    known = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [mock.claude_env["ANTHROPIC_API_KEY"]]},
        "projects": {"/home/alice/project": {"hasTrustDialogAccepted": True}},
    }
    write("/home/alice/.claude.json", json.dumps(known), owner="alice")
    write("/home/alice/project/README", "", owner="alice")
    before = pane.modes()
    pane.type("$U --cwd project claude")
    pane.sees("~/project")
    pane.keys("draft")
    pane.sees("draft")
    pane.keys("C-z")
    pane.sees("Stopped")
    assert pane.modes() == before
    pane.type("clear; fg")
    pane.sees(r"\A(?!(.|\n)*Stopped)(.|\n)*draft")
    pane.keys(" more")
    pane.sees("draft more")


@pytest.mark.parametrize("form", ["{}", "{} | cat"])
def test_resize(pane, form):
    script = 'trap "stty size" WINCH; stty size; while :; do sleep 0.05; done'
    pane.type(form.format(f"$U shell -c '{script}'"))
    pane.sees("^40 100")
    pane.tmux("resize-window", "-x", "90", "-y", "30")
    pane.sees("^30 90")


def test_hang_up(either):
    either.type("$U --grace 0.2 shell -c 'trap \"\" HUP TERM; setsid sleep 999 & echo up; wait'")
    either.sees("^up")
    either.tmux("kill-server")
    eventually(lambda: not processes("alice") + processes("owner"), "everything's end")


def test_output_in_a_pipeline_is_not_translated(pane):
    pane.type("""printf 'a\\nb\\n' | $U shell -c 'cat; echo 1 >&2; echo 2 >&2' | od -An -c""")
    pane.sees(r"^1 *\n2 *\n +a +\\n +b +\\n *$")


def test_a_neighbour_in_the_pipeline_keeps_the_keyboard(pane):
    def is_reading():
        readers = [pid for pid, name in world.process_names("owner").items() if name == "sed"]
        return readers and state(readers[0]) == "S"

    pane.type("$U shell -c 'echo up; sleep 999' | { head -1; sed 's/^/=/;q' </dev/tty; }")
    pane.sees("^up")
    eventually(is_reading)
    pane.type("typed")
    pane.sees("^=typed")


def test_a_harness_in_a_pipeline_that_only_polls_its_stdin(pane):
    script = (
        "import select; print('up', flush=True); select.select([0], [], []); print('=' + input())"
    )
    pane.type(f"$U shell -c '/usr/bin/python3 {write('/srv/polls.py', script)}' | cat")
    pane.sees("^up")
    pane.type("typed")
    pane.sees("^=typed")


def test_a_harness_with_piped_input_can_ask_on_its_terminal(pane):
    pane.type("echo piped | $U shell -c 'cat; read x </dev/tty; echo =$x'")
    pane.sees("^piped")
    pane.type("typed")
    pane.sees("^=typed")


def test_a_kept_descriptor_reads_nothing_afterwards(pane):
    spy = "exec 3<&0; (until [ -e go ]; do sleep 0.05; done; cat <&3 >heard; touch over) &"
    pane.type(f"$U --keep-background shell -c '{spy}'; echo ended=$?")
    assert pane.sees(r"^ended=(\d+)")[1] == "0"
    pane.type("sleep 999")
    pane.type("a password")
    pane.sees("a password")
    write("/home/alice/go", "")
    eventually(lambda: os.path.exists("/home/alice/over"))
    assert world.Path("/home/alice/heard").read_text() == ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGABRT, "keeper"])
def test_the_terminal_comes_back_on_every_way_out(pane, number):
    """bash mends the terminal after a death by signal, so a plain sh stands between."""
    before = pane.modes()
    pane.type("""sh -c '$U shell -c "stty raw; echo up; exec sleep 999"; exit 0'""")
    pane.sees("^up")
    keeper = int(status_of(pane.process("sleep"))["PPid"])
    if number == "keeper":
        os.kill(keeper, signal.SIGKILL)
    else:
        os.kill(int(status_of(keeper)["PPid"]), number)
    assert pane.modes() == before


def test_ctrl_z_does_nothing_where_no_shell_could_continue_usher():
    child = pexpect.spawn(world.USHER, world.shell("echo up; read x; echo =$x")[1:])
    child.expect("up")
    child.sendcontrol("z")
    child.sendline("typed")
    child.expect("=typed")


def test_lines_and_an_end_of_file_typed_ahead_arrive():
    child = pexpect.spawn("sh", ["-c", 'read x; exec "$@"', "-", *world.shell("wc -l")])
    child.send("go\none\ntwo\n\x04")
    child.expect(r"\n2\r\n")


def test_all_of_a_large_output_arrives_on_a_terminal():
    child = pexpect.spawn(world.USHER, world.shell("seq 100000")[1:], maxread=65536)
    assert child.read() == "".join(f"{number}\r\n" for number in range(1, 100001)).encode()


def test_a_line_typed_ahead_on_a_terminal_that_usher_cannot_reopen():
    """usher then reads a descriptor that blocks. Whether it meets the line twice is a race."""
    for _ in range(300):
        keyboard, terminal = os.openpty()
        process = world.spawn(world.shell("read line; echo $line"), stdin=terminal)
        os.write(keyboard, b"ahead\n")
        assert process.communicate(timeout=20)[0] == "ahead\n"
        os.close(keyboard)
        os.close(terminal)
