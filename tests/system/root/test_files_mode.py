"""What usher-root allows, logs and hands to the driver for a file operation."""

import contextlib
import os
import re
import socket
import struct

import pytest

import world
from injection import edited
from world import DRIVER, ROOT, usher, write

RULE = "[allow chat]\ncallers = chat\nmembers = %chat-members\n"
KEEPER_START = struct.pack("4i", 0, 0, 0, 0)
ECHOING_DRIVER = b'#!/bin/sh\necho "$@"; env; cat\n'


@contextlib.contextmanager
def echoing_driver():
    """A script must be readable, so a program that is not stands in front of it."""
    script = write("/run/echoing-driver", ECHOING_DRIVER, 0o755)
    source = f'#include <unistd.h>\nint main(int n, char **v) {{ execv("{script}", v); }}'
    world.sh("cc -x c -o /run/echoing -", input=source)
    with edited(world.Path(DRIVER), lambda _: world.Path("/run/echoing").read_bytes()):
        yield


def operate(*words, harness="files"):
    """Calls usher-root as `usher` does. Gives stdout and the records."""
    reader, writer = os.pipe()
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    moves = f'exec "$@" 20>&{writer} 21<&{theirs.fileno()} 3>&20 4<&21'
    argv = ["bash", "-c", moves, "-", ROOT, "files", "alice", harness, "r-1", "KEY", *words]
    with ours, theirs, open(reader) as reports:
        ours.send(KEEPER_START)
        how = {"env": {"KEY": "k", "LANG": "C"}, "pass_fds": [writer, theirs.fileno()]}
        result = world.run(argv, input="from stdin", **how)
        os.close(writer)
        return result.stdout, reports.read().split("\0")


@pytest.mark.parametrize("rest", ["harnesses = claude\n", "actions = Files\n"])
def test_run_or_files_allows_it_with_stdio_and_nothing_else(rest, syslog):
    protect = "[protect all]\nmembers = alice\nbroker = anthropic\n"
    world.policy(RULE + rest + "pass_env = KEY\n" + protect)
    write(world.ETC / "secrets/alice.env", "SECRET=1\n", 0o600)
    with echoing_driver():
        out, _ = operate("--root=x", "--", "read", "private-name")
    words, *variables, given = out.split("\n")
    assert re.fullmatch(
        r"member files files 3 -1 -1 \d+ [0-9a-f]{12}  host 6 -1 --root=x -- read .*", words
    )
    assert given == "from stdin" and "HOME=/home/alice" in variables
    assert not {"KEY=k", "LANG=C"} & set(variables)
    (line,) = syslog.decisions()
    assert re.search("allowed .* action=files .* id=r-1 run=[0-9a-f]{12} operation=read$", line)


def test_no_other_action_allows_it(syslog):
    world.policy(RULE + "harnesses = *\nactions = provision verify secrets\n")
    _, records = operate("--", "remove")
    assert records[-2].startswith("Enot-allowed no rule lets chat reach files as alice; ")
    assert syslog.decisions()[0].endswith(" run=- operation=remove")


def test_files_allows_no_harness():
    world.policy(RULE + "harnesses = *\nactions = files\n")
    world.assert_refused(usher("run", "-u", "alice", "probe"), "no rule lets")
    assert operate("--", "read", harness="probe")[1][-2].startswith("Eusage this operation has ")


def test_the_audit_line_names_the_program_of_the_harness_command(syslog):
    assert usher("run", "-u", "alice", "--cwd", "/", "command", "echo", "private").returncode == 0
    assert re.search(" run=[0-9a-f]{12} program=echo$", syslog.decisions()[0])
