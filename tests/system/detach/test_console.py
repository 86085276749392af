"""A detached run's terminal, shown in real tmux."""

import os
import signal

import pytest

import world
from detached import Reader, await_state, detach, states
from listed import TWO_CALLERS
from pane import Pane
from world import eventually

ATTACH = "usher attach --id=turn"


@pytest.fixture
def pane(clean_slate):
    world.policy(TWO_CALLERS)
    return Pane("member")


def start(pane, command):
    pane.type(f"$U --detach --tty --id=turn command {command}")
    assert pane.status() == 0


def flags(pane):
    return pane.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}").strip()


def test_a_shell_is_left_with_the_key_and_found_again(pane):
    before = pane.modes()
    start(pane, "env 'PS1=inner> ' bash --norc")
    pane.type(ATTACH)
    pane.sees("^inner>")
    pane.type(r"printf 'kept %s\n\033[c' line; read -d c; echo answered$?")
    pane.sees("answered0")
    pane.keys("C-\\")
    pane.sees("^usher: detached")
    assert pane.status() == 0 and pane.modes() == before
    assert states("owner") == {"turn": "detached"}

    pane.tmux("resize-window", "-x", "90", "-y", "30")
    pane.type(f"clear; {ATTACH}")
    pane.sees("^kept line")
    pane.type('until [ "$(stty size)" = "30 90" ]; do sleep 0.05; done; echo sized$?; sleep 999')
    pane.sees("^sized0")  # an answer to the old question would have spoilt that line
    pane.process("sleep")
    pane.keys("C-c")
    pane.sees(r"^inner> *\n*\Z")
    pane.type("exit 5")
    assert pane.status() == 5 and pane.modes() == before


def test_a_full_screen_program_is_drawn_again_in_another_terminal(pane):
    start(pane, "vim.tiny -u NONE -N")
    pane.type(ATTACH)
    pane.sees("^~")
    pane.keys("i", "my text", "Escape")
    pane.sees("^my text")
    assert flags(pane).startswith("1")

    other = Pane("member")
    other.type(ATTACH)
    other.sees("^my text")
    pane.sees("^usher: another usher attach")
    assert pane.status() == 125
    assert (flags(pane), flags(other)[0]) == ("0 1 0", "1")
    other.type(":q!")
    assert other.status() == 0 and flags(other) == "0 1 0"


def test_a_closed_terminal_leaves_the_run_and_ctrl_z_does_not_hang_it(pane):
    start(pane, r"""sh -c 'printf "\033[?25l\033[?1000hup\n"; exec cat'""")
    pane.type(ATTACH)
    pane.sees("^up")
    assert flags(pane) == "0 0 1"
    pane.keys("C-z")
    pane.type("again")
    pane.sees(r"again *\nagain")
    pane.tmux("kill-server")
    eventually(lambda: states("owner") == {"turn": "detached"})


def test_a_terminal_is_shown_the_last_whole_lines():
    detach("seq 100000 199999", "--tty")
    await_state("ended")
    screen, theirs = os.openpty()
    reader = Reader(stdin=theirs, stdout=theirs)
    shown = b""
    while b"199999\r\n" not in shown:
        shown += os.read(screen, 65536)
    assert reader.finish()[1]["status"] == 0
    os.close(screen)
    os.close(theirs)
    assert shown.split(b"\r\n")[:-1] == [b"%d" % line for line in range(197953, 200000)]


def test_a_program_reads_and_types_on_the_terminal_through_pipes():
    detach("stty -echo; stty size </dev/tty; cat; echo over >&2", "--tty")
    reader = Reader("--close-stdin").expect(b"24 80\r")
    assert reader.send(b"typed\n").finish()[0] == b"typed\r\nover\r\n"
    detach("exec sleep 999", "--tty")
    assert Reader().send(b"\x03").finish()[1]["signal"] == signal.SIGINT
