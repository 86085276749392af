"""Backends die in the middle of a turn of the real claude, and their successors join it."""

import signal
import subprocess
from pathlib import Path

import pytest

import world
from detached import assert_nothing_left, await_state
from recipes import recipe
from world import eventually, processes

RAN = Path("/home/alice/ran")
PROMPT = "RUN<<echo once | tee -a ran; until [ -e go ]; do sleep 0.1; done; echo finished>>"


@pytest.fixture
def backend(clean_slate, mock):
    world.sh(f"usher install claude {world.CLAUDE}")
    world.policy(world.POLICY + f"pass_env = {' '.join(mock.claude_env)}\n")
    script = world.SOURCE / "tests/lib/successor.mjs"
    return lambda *args: world.spawn(
        ["node", script, *args], env=mock.claude_env, stderr=subprocess.STDOUT
    )


def end(backend, how):
    backend.send_signal(how)
    assert backend.communicate(timeout=60)[0] == ""
    await_state("detached")


def test_the_command_runs_once_through_deaths_at_an_approval_and_in_the_tool_call(backend):
    first = backend("start", "ignore", PROMPT)
    assert first.stdout.readline() == "asked\n"
    end(first, signal.SIGKILL)
    second = backend("join", "ignore")
    assert second.stdout.readline() == "asked\n"
    end(second, signal.SIGTERM)
    assert not RAN.exists()

    third = backend("join", "approve")
    assert third.stdout.readline() == "asked\n"
    eventually(RAN.exists, "the tool call", seconds=120)
    end(third, signal.SIGKILL)

    last = backend("join", "approve")
    await_state("attached")
    world.write("/home/alice/go", "", owner="alice")
    assert last.communicate(timeout=120)[0] == "RESULT: once\nfinished\n"
    assert RAN.read_text() == "once\n" and processes("alice") == []
    assert_nothing_left()
    assert backend("join", "approve").communicate(timeout=60)[0] == "failed: no-such-run\n"


def test_a_second_start_is_told_and_a_successors_abort_ends_the_run(backend):
    first = backend("start", "ignore", PROMPT)
    assert first.stdout.readline() == "asked\n"
    assert backend("start", "ignore", PROMPT).communicate(timeout=60)[0] == "failed: id-taken\n"
    second = backend("join", "ignore")
    assert second.stdout.readline() == "asked\n"
    assert first.communicate(timeout=60)[0] == "failed: taken-over\n"
    second.send_signal(signal.SIGUSR2)
    assert second.communicate(timeout=60)[0] == "stopped\n"
    assert processes("alice") == []
    assert_nothing_left()


def test_the_guides_dev_server_lasts_between_turns_on_the_members_own_localhost():
    world.protect("network = listed")
    package = '{"scripts": {"dev": "python3 -m http.server --bind 127.0.0.1 3000"}}'
    world.write("/home/alice/site/package.json", package, owner="alice")
    fetch = "curl -sS http://127.0.0.1:3000/package.json"
    for _ in ("start", "restart"):
        result = world.run(["sh", "-ec", recipe("dev-server")], env={"member": "alice"})
        assert result.returncode == 0, result.stderr
        eventually(lambda: world.run(world.shell(fetch)).stdout == package, "the server")
    assert world.run(world.shell(fetch, member="bob")).returncode == 7
    assert world.usher("stop", "--forget", "-u", "alice").returncode == 0
    assert processes("alice") == []
    assert_nothing_left()


def test_the_guides_lines_are_the_shipped_units():
    unit = world.SOURCE / "packaging/isolation/backend.service"
    assert recipe("detach-unit") in unit.read_text()
