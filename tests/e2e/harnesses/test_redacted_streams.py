"""--redact on the deltas in which the real CLIs stream an answer that quotes a secret."""

import json
import subprocess

import pytest

import recipes
import world
from world import ETC, USHER, usher, write

SECRET = "sk-made-up-0123456789abcdefghij"
PROMPT = "RUN<<echo PIECES $DEPLOY end>>"
# "RESULT: PIECES " is three whole pieces, so the secret's first has five characters.
SHOWN = f"RESULT: PIECES {SECRET[:5]}**** end"


@pytest.fixture(autouse=True)
def secrets(clean_slate, mock):
    entries = {"DEPLOY": SECRET, "MOCK_KEY": "made-up-key", **mock.claude_env}
    write(ETC / "secrets/alice.env", "".join(f"{k}={v}\n" for k, v in entries.items()), 0o600)


def test_claude():
    world.sh(f"usher install claude {world.CLAUDE}")
    stream = ["--output-format=stream-json", "--verbose", "--include-partial-messages"]
    done = usher(
        "run", "-u", "alice", "--redact", "claude", "-p", PROMPT, *stream, "--allowedTools=Bash"
    )
    events = [json.loads(line).get("event", {}) for line in done.stdout.splitlines()]
    assert "".join(each.get("delta", {}).get("text", "") for each in events) == SHOWN


def test_codex(mock):
    def send(method, **params):
        request = {"id": method, "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)

    world.sh(f"usher install codex {recipes.NPM}/bin/codex")
    provider = f'{{name="mock",base_url="{mock.url}/v1",env_key="MOCK_KEY",wire_api="responses"}}'
    config = ["-c", "model_provider=mock", "-c", f"model_providers.mock={provider}"]
    argv = [
        USHER,
        "run",
        "-u",
        "alice",
        "--redact",
        "--timeout=100",
        "codex",
        *config,
        "app-server",
    ]
    server = world.spawn(argv, stdin=subprocess.PIPE, stderr=None)
    send("initialize", clientInfo={"name": "test", "version": "1"})
    send("thread/start", sandbox="danger-full-access", approvalPolicy="never")
    said = ""
    for message in map(json.loads, server.stdout):
        if message.get("id") == "thread/start":
            thread = message["result"]["thread"]["id"]
            send("turn/start", threadId=thread, input=[{"type": "text", "text": PROMPT}])
        elif message.get("method") == "item/agentMessage/delta":
            said += message["params"]["delta"]
        elif message.get("method") == "turn/completed":
            break
    server.communicate()
    shown = said.partition("PIECES ")[2].partition("**** end")
    assert shown[1] and len(shown[0]) <= 5, said
