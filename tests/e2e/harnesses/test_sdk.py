"""The main job: the Agent SDK, as a service account, drives the real claude as members."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import world
from world import eventually, processes

BACKEND = ["node", world.SOURCE / "tests/lib/backend.mjs"]


@pytest.fixture(autouse=True)
def claude(clean_slate, mock):
    world.sh(f"usher install claude {world.CLAUDE}")
    world.policy(world.POLICY + f"pass_env = {' '.join(mock.claude_env)}\n")


def backend(mock, member, prompt):
    env = {**mock.claude_env, "DATABASE_URL": "backend-only", "AWS_SECRET": "backend-only"}
    return world.spawn([*BACKEND, member, prompt], env=env, stderr=subprocess.STDOUT)


def test_a_tool_call_runs_as_each_of_two_members(mock):
    prompt = "RUN<<id -Gn >groups; env >env; pwd; ls /home/*/groups /srv/chat/ 2>&1; true>>"
    turns = {member: backend(mock, member, prompt) for member in world.MEMBERS}
    for member, groups in (("alice", "chat-members design"), ("bob", "chat-members")):
        answer = turns[member].communicate(timeout=120)[0]
        home = Path("/home", member)
        assert answer.startswith(f"RESULT: {home}\n"), answer
        assert "/srv/chat/': Permission denied" in answer and answer.count("/groups") == 1
        assert (home / "groups").read_text() == f"{member} {groups}\n"
        seen = (home / "env").read_text()
        assert f"\nHOME={home}\n" in f"\n{seen}"
        assert "backend-only" not in seen and "/srv/chat" not in seen
        assert home.stat().st_mode & 0o777 == 0o700
        assert {path.lstat().st_uid for path in home.rglob("*")} == {home.stat().st_uid}
        assert processes(member) == []


@pytest.mark.parametrize("number", [signal.SIGUSR2, signal.SIGKILL], ids=["abort", "sigkill"])
def test_no_process_of_the_member_is_left(mock, number):
    process = backend(
        mock, "alice", "LOOP RUN<<(setsid tail -f /dev/null &); touch up; tail -f /dev/null>>"
    )
    eventually(lambda: os.path.exists("/home/alice/up"), "the tool call", seconds=120)
    assert len(processes("alice")) >= 3
    process.send_signal(number)
    assert process.communicate(timeout=60)[0] == ("stopped\n" if number == signal.SIGUSR2 else "")
    eventually(lambda: not processes("alice") + processes("chat"), "the tree's end")
