"""The real claude reads its MCP config and its system prompt from the backend's private files."""

import json
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import world
from world import usher, write

# An MCP server with one tool. It notes the token that its config gave it.
MCP_SERVER = """
import json, os, sys
open("token", "w").write(os.environ["TOKEN"])
for line in sys.stdin:
    request = json.loads(line)
    result = {"tools": [{"name": "look_up", "inputSchema": {"type": "object"}}]}
    if request.get("method") == "initialize":
        result = {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "crm", "version": "1"},
        }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
def recorder(mock):
    """Stands in front of the mock model, and keeps the body of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            self.server.bodies.append(json.loads(body))
            with urllib.request.urlopen(mock.url + self.path, body) as answer:
                self.send_response(answer.status)
                self.send_header("content-type", answer.headers["content-type"])
                self.end_headers()
                self.wfile.write(answer.read())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_claude_reads_an_mcp_config_and_a_system_prompt(mock, recorder):
    world.sh(f"usher install claude {world.CLAUDE}")
    world.policy(world.POLICY + f"pass_env = {' '.join(mock.claude_env)}\n")
    env = {**mock.claude_env, "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{recorder.server_port}"}
    crm = {"command": "python3", "args": ["-c", MCP_SERVER], "env": {"TOKEN": "made-up-token"}}
    config = write("/srv/chat/mcp.json", json.dumps({"mcpServers": {"crm": crm}}), 0o600, "chat")
    prompt = write("/srv/chat/prompt.txt", "Answer as a lighthouse keeper.", 0o600, "chat")
    claude = ["claude", "-p", "RUN<<true>>", "--allowedTools=Bash", f"--mcp-config={config}"]
    claude += ["--append-system-prompt-file", prompt]

    assert usher("run", "-u", "alice", *claude, env=env).returncode == 1 and recorder.bodies == []

    result = usher("run", "-u", "alice", "--give", config, "--give", prompt, *claude, env=env)
    assert result.returncode == 0 and "RESULT: " in result.stdout, result.stderr
    assert any("lighthouse keeper" in json.dumps(body.get("system")) for body in recorder.bodies)
    assert "mcp__crm__look_up" in json.dumps(recorder.bodies)
    assert Path("/home/alice/token").read_text() == "made-up-token"
