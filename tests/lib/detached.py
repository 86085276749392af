"""Detached runs and their readers."""

import json
import os
import subprocess
from pathlib import Path

import world
from listed import ask
from world import USHER, eventually

FOLDER = Path("/srv/chat/.local/state/usher")


def try_detach(script, *options, id="turn", member="alice", **how):
    return world.run(world.shell(script, "--detach", f"--id={id}", *options, member=member), **how)


def detach(script, *options, **how):
    """Gives the run id."""
    result = try_detach(script, *options, **how)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


def attach(*options, id="turn", **how):
    """To the run's end."""
    return world.usher("attach", f"--id={id}", *options, **how)


def states(user="chat"):
    return {row["id"]: row["state"] for row in ask("ps", user=user)}


def await_state(state, id="turn"):
    eventually(lambda: states().get(id) == state, f"{id} to be {state}")


def holders(user="chat"):
    return [pid for pid, name in world.process_names(user).items() if name == "usher-detached"]


def spools(holder):
    """The files in which it keeps stdout and stderr."""
    fds = sorted(Path(f"/proc/{holder}/fd").iterdir(), key=lambda fd: int(fd.name))
    return [fd for fd in fds if fd.exists() and os.readlink(fd).endswith("/spool (deleted)")]


def assert_nothing_left():
    eventually(lambda: not world.processes("chat"), "the holder's end")
    assert list(FOLDER.iterdir()) == []


class Reader:
    """An `usher attach` that has been let in. Its pipes are binary, and have no buffer."""

    def __init__(self, *options, id="turn", **how):
        ours, theirs = os.pipe()
        argv = [USHER, "attach", f"--id={id}", f"--status-fd={theirs}", *options]
        how = {"stdin": subprocess.PIPE, "text": False, "bufsize": 0, **how}
        self.process = world.spawn(argv, pass_fds=[theirs], **how)
        os.close(theirs)
        self.status = os.fdopen(ours)
        self.attached = json.loads(self.status.readline())
        assert self.attached["event"] == "attached", self.attached

    def send(self, data):
        self.process.stdin.write(data)
        return self

    def expect(self, line):
        got = self.process.stdout.readline()
        assert got == line + b"\n", got
        return self

    def kill(self):
        self.process.kill()
        self.process.communicate()
        self.status.close()

    def finish(self):
        """Gives the rest of its stdout, and its last event."""
        stdout, self.stderr = self.process.communicate(timeout=120)
        with self.status:
            self.events = [json.loads(line) for line in self.status]
        return stdout, self.events[-1]
