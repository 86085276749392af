"""Runs, as `usher ps` and `usher stop` see them."""

import json

import world
from guarded import Run

# `owner` is a second backend here.
TWO_CALLERS = world.POLICY.replace("callers = chat", "callers = chat owner")
IDLE = "echo up; read x"


def idle(*options, member="alice", script=IDLE):
    """A run that has begun. Its run id is in `.id`."""
    run = Run(script, *options, member=member).expect("up")
    run.id = run.started()["run"]
    return run


def ask(command, *words, user="chat", status=0):
    result = world.usher(command, "--json", *words, user=user)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)["runs"]


def ids(rows):
    return {row["run"] for row in rows}
