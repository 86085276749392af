"""Rows of traffic, put where the broker keeps them."""

import pwd
import time

import world
from brokering import ACCOUNT, STATE

FOLDER = STATE / "traffic"


def path_of(member, verdict="allowed"):
    return FOLDER / f"{pwd.getpwnam(member).pw_uid}.{verdict}"


def row(member="alice", host="forge.test", age=0, verdict="allowed", id="", port=443):
    """`age` is in seconds."""
    when = int((time.time() - age) * 1000)
    fields = [when, member, "00000000000a", id, "forge", host, "GET", port, verdict, 200, 1, 22]
    return "\n" + "".join(f"{field}\t" for field in fields)


def store(path, *rows):
    return world.write(path, "".join(rows), 0o600, ACCOUNT)
