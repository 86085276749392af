"""Launches in which one of usher-root's system calls fails."""

import collections
import errno
from pathlib import Path

import world
from world import ROOT, USHER

CALLS = Path("/run/calls")
AS_CHAT = ["setpriv", "--reuid", "chat", "--regid", "chat", "--init-groups"]

# Process 0 is the first and 1 its child; `nth` counts calls of one name; `argument` is the first.
Call = collections.namedtuple("Call", "process name nth argument")
NO_CALL = Call(0, "", 0, 0)


def tool(name, *flags):
    """Builds a file of tests/lib/tools, the first time, and gives the result's path."""
    path = Path("/usr/local/bin", name)
    if not path.exists():
        source = world.SOURCE / f"tests/lib/tools/{name}.c"
        world.sh(f"cc -D_GNU_SOURCE -Wall -Werror -o {path} {source} {' '.join(flags)}")
    return str(path)


def launch(mode, member="alice"):
    return [*AS_CHAT, USHER, "run", "-u", member, mode, "probe"]


def with_failed_call(argv, call=NO_CALL, cause=errno.EIO, program=ROOT, **how):
    """Runs `argv` as root. Gives the result, and the calls that `program` made."""
    fault = [tool("fail_call", "-lseccomp"), program, CALLS, *map(str, (*call[:3], cause))]
    result = world.run([*fault, *argv], user="root", **how)
    lines = map(str.split, CALLS.read_text().splitlines())
    return result, [Call(int(a), name, int(b), int(c)) for a, name, b, c in lines]
