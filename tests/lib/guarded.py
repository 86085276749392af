"""A guarded run with its events, for the tests of the guard."""

import contextlib
import fcntl
import json
import os
import subprocess

import pytest

import world

# The member None is the owner, whose account has the name "owner".
EITHER = pytest.mark.parametrize("member", ["alice", None], ids=["member", "owner"])


def full_pipe():
    """Its two ends, and how many bytes fill it."""
    reader, writer = os.pipe()
    return reader, writer, os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))


def root_phases():
    return [pid for pid, name in world.process_names("root").items() if name == "usher-root"]


@contextlib.contextmanager
def stuck_pam():
    """Launches wait in PAM's account check until the block ends."""
    pam = world.Path("/etc/pam.d/usher")
    original = pam.read_text()
    gate = world.write("/run/stuck", "")
    wait = world.write("/run/wait", f"#!/bin/sh\nwhile [ -e {gate} ]; do sleep 0.05; done\n", 0o755)
    world.write(pam, f"account required pam_exec.so {wait}\n{original}")
    try:
        yield
    finally:
        gate.unlink()
        world.write(pam, original)


class Run:
    def __init__(self, script, *options, member="alice", pass_fds=(), **how):
        self.account = member or "owner"
        ours, theirs = os.pipe()
        how.setdefault("stdin", subprocess.PIPE)
        self.process = world.spawn(
            world.shell(script, "--status-fd", str(theirs), *options, member=member),
            user="chat" if member else "owner",
            pass_fds=[theirs, *pass_fds],
            **how,
        )
        os.close(theirs)
        self.status = os.fdopen(ours)
        self.events = []

    def started(self):
        self.events.append(json.loads(self.status.readline()))
        assert self.events[-1]["event"] == "started", self.events
        return self.events[-1]

    def expect(self, line):
        assert self.process.stdout.readline() == line + "\n"
        return self

    def finish(self):
        """Waits for the end, checks that just one event ends the run, and gives that one."""
        self.process.wait(timeout=120)
        with self.status:
            self.events += [json.loads(line) for line in self.status]
        names = [event["event"] for event in self.events]
        assert [name for name in names if name in ("exited", "error")] == names[-1:] != []
        return self.events[-1]

    def has_started(self):
        """After finish."""
        return any(event["event"] == "started" for event in self.events)

    def assert_nothing_left(self):
        """Straight after usher has exited, with no waiting."""
        assert world.processes(self.account) + world.processes("chat") == []

    def await_nothing_left(self):
        world.eventually(
            lambda: not world.processes(self.account) + world.processes("chat"), "the tree's end"
        )
