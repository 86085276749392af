"""An interactive bash in real tmux."""

import itertools
import re

import pytest

import world
from world import eventually


class Pane:
    """The account owner's terminal. `$U` in it starts a guarded run."""

    numbers = itertools.count()

    def __init__(self, who):
        self.server = ["tmux", "-f", "/dev/null", "-L", f"test{next(self.numbers)}"]
        self.account = "alice" if who == "member" else "owner"
        options = "-u alice" if who == "member" else "--guard"
        bash = f"exec env PS1='$ ' U='usher run {options}' bash --norc"
        self.tmux("new-session", "-d", "-x", "100", "-y", "40", bash)
        self.tty = self.tmux("display", "-p", "#{pane_tty}").strip()
        self.prompt()

    def tmux(self, *args):
        result = world.run([*self.server, *args], user="owner", env={"LANG": "C.UTF-8"})
        assert result.returncode == 0, result.stderr
        return result.stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.tmux("send-keys", "-l", line, ";", "send-keys", "Enter")

    def sees(self, pattern):
        try:
            return eventually(lambda: re.search(pattern, self.screen(), re.MULTILINE), pattern)
        except AssertionError:
            pytest.fail(f"no {pattern!r} on:\n{self.screen().rstrip()}")

    def prompt(self):
        self.sees(r"\$ *\n*\Z")

    def status(self):
        self.prompt()
        mark = next(self.numbers)
        self.type(f"echo status{mark}=$?")
        return int(self.sees(rf"^status{mark}=(\d+)")[1])

    def modes(self):
        """As a command sees them, and not as bash's line editor has them."""
        self.prompt()
        mark = next(self.numbers)
        self.type(f"echo modes{mark}=$(stty -g | cksum)")
        return self.sees(rf"^modes{mark}=(\d+)")[1]

    def process(self, name):
        def find():
            return [pid for pid, its in world.process_names(self.account).items() if its == name]

        return eventually(find, name)[0]
