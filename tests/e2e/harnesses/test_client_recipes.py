"""The recipes of docs/backends.md that are built on the client for Node, with the real CLIs."""

import http.client
import http.server
import json
import signal
import threading
import types
from pathlib import Path

import pytest

import proxy
import recipes
import world
from browser import Browser
from guarded import root_phases, stuck_pam
from recipes import recipe, script
from world import eventually, processes, write

SIGN_IN_HOST = "platform.claude.com"
WHO = "RUN<<echo I am $(id -un)>>"
SDK = """
import { query } from "@anthropic-ai/claude-agent-sdk";
import { claudeOptions, files, output, run } from "usher-client";
async function turn(prompt, options, usherOptions, member = "alice") {
  options = claudeOptions(member, { allowedTools: ["Bash"], ...options }, usherOptions);
  let last;
  for await (const message of query({ prompt, options })) last = message;
  return last;
}
"""


class Recorder(http.server.BaseHTTPRequestHandler):
    """Keeps each body. It gives a token for the right code, and passes the rest to the mock."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.bodies.append(body.decode())
        status, kind, answer = self.token(body) if "oauth" in self.path else self.model(body)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def token(self, body):
        token = {"access_token": "made-up-login", "refresh_token": "made-up", "expires_in": 86400}
        answer = json.dumps({**token, "scope": "user:inference user:profile"}).encode()
        return 200 if b"right-code" in body else 400, "application/json", answer

    def model(self, body):
        connection = http.client.HTTPConnection(self.server.mock.url.removeprefix("http://"))
        connection.request("POST", self.path, body)
        response = connection.getresponse()
        return response.status, response.headers["Content-Type"], response.read()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def upstream(accounts, mock):
    """The recorder, and a proxy that leads to it for the sign-in's host and nowhere else."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Recorder)
    server.mock, server.url = mock, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(proxy, "CERTIFICATES", proxy.CERTIFICATES.replace(proxy.HOST, SIGN_IN_HOST))
        patch.setattr(proxy, "HOST", SIGN_IN_HOST)
        with proxy.running(server) as address:
            yield types.SimpleNamespace(server=server, url=server.url, proxy=f"http://{address}")


@pytest.fixture(autouse=True)
def sent(upstream, clean_slate):
    """The bodies of this test's requests."""
    give_alice(upstream, ANTHROPIC_API_KEY="made-up")
    upstream.server.bodies = []
    yield upstream.server.bodies
    world.kill_processes("chat")


def give_alice(upstream, **variables):
    variables |= {
        "ANTHROPIC_BASE_URL": upstream.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "HTTP_PROXY": upstream.proxy,
        "HTTPS_PROXY": upstream.proxy,
        "NO_PROXY": "127.0.0.1,localhost",
        "NODE_EXTRA_CA_CERTS": proxy.FOLDER / "proxy-ca.pem",
    }
    lines = "".join(f"{name}='{value}'\n" for name, value in variables.items())
    write(world.ETC / "secrets/alice.env", lines, 0o600)


def install(name):
    if not Path("/var/lib/usher/harnesses", name).exists():
        world.sh(f"usher install {name} {recipes.NPM}/bin/{name}")


@pytest.fixture
def claude():
    install("claude")


@pytest.fixture
def codex(upstream):
    install("codex")
    provider = f'name = "mock"\nbase_url = "{upstream.url}/v1"\nwire_api = "responses"\n'
    config = f'model_provider = "mock"\n[model_providers.mock]\n{provider}'
    write("/home/alice/.codex/config.toml", config, owner="alice")
    return recipes.save("codex-member", "/usr/local/bin/codex-member", 0o755)


def printed(text, *modules):
    result = world.run(script(text, *modules), timeout=300)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    assert processes("alice") == []
    return result.stdout


def private(name, text):
    return write(f"/srv/chat/{name}", text, 0o600, "chat")


def mcp_servers():
    """A server that only shows that it was started with its token."""
    note = {"command": "sh", "args": ["-c", "echo $TOKEN >~/started"]}
    return {"note": {**note, "env": {"TOKEN": "mcp-token"}}}


def test_a_private_mcp_config(claude):
    private("mcp.json", json.dumps({"mcpServers": mcp_servers()}))
    done = world.run(["sh", "-c", recipe("private-config")], input="hi", env={"member": "alice"})
    assert done.returncode == 0, done.stderr
    assert Path("/home/alice/started").read_text() == "mcp-token\n"


@pytest.mark.parametrize("inline", [False, True], ids=["settings file", "inline settings"])
def test_the_sdks_file_options_arrive_and_are_in_no_argument(claude, sent, inline):
    settings = {"env": {"FROM_SETTINGS": "settings-token"}}
    options = {
        "settings": settings if inline else str(private("settings.json", json.dumps(settings))),
        "mcpServers": mcp_servers(),
        "mcpServersDelivery": "argv" if inline else "initialize",
        "extraArgs": {"append-system-prompt-file": str(private("prompt", "a private prompt"))},
    }
    prompt = "RUN<<printenv FROM_SETTINGS; ps -eww -o args >arguments>>"
    said = printed(f"{SDK} console.log((await turn('{prompt}', {json.dumps(options)})).result)")
    assert said == "RESULT: settings-token\n"
    assert any("a private prompt" in body for body in sent)
    assert Path("/home/alice/started").read_text() == "mcp-token\n"
    arguments = Path("/home/alice/arguments").read_text()
    assert ("--mcp-config" in arguments) == inline and "-token" not in arguments
    assert list(Path("/tmp").glob("usher-client-*")) == []


def test_the_sdks_caller_learns_the_code_of_a_refusal(claude):
    text = """
    let running;
    const options = { settings: { model: "any" } };
    await turn("hi", options, { id: "mine", onRun: (run) => (running = run) }, "stranger").catch(
      () => running.exited.catch((error) => console.log(error.code)),
    );"""
    assert printed(SDK + text) == "not-allowed\n"
    assert list(Path("/tmp").glob("usher-client-*")) == []


def test_the_sdk_throws_ushers_own_error(claude):
    text = """
    async function* later() {
      yield await new Promise(() => {});
    }
    for (const prompt of ["hi", later()]) {
      await turn(prompt, { cwd: "none" }).catch((error) => console.log(error.code, error.message));
    }"""
    lines = printed(SDK + text).splitlines()
    assert [line.partition(":")[0] for line in lines] == ["bad-cwd alice cannot enter 'none'"] * 2


def test_the_sdks_managed_settings_apply_and_are_in_no_argument(claude):
    options = {"managedSettings": {"permissions": {"deny": ["Bash(echo private-word:*)"]}}}
    text = f"""
    for (const prompt of ["RUN<<ps -eww -o args >arguments>>", "RUN<<echo private-word>>"]) {{
      console.log((await turn(prompt, {json.dumps(options)})).permission_denials.length);
    }}"""
    assert printed(SDK + text) == "0\n1\n"
    arguments = Path("/home/alice/arguments").read_text()
    assert "--input-format" in arguments and "private-word" not in arguments


def test_the_sdks_abort_controller_stops_the_run(claude):
    text = """
    const abortController = new AbortController();
    process.on("SIGUSR2", () => abortController.abort());
    const onEvent = ({ reason }) => reason && console.log(reason);
    const busy = "RUN<<(setsid tail -f /dev/null &); touch up; tail -f /dev/null>>";
    await turn(busy, { abortController }, { onEvent }).catch(() => {});"""
    backend = world.spawn(script(SDK + text))
    eventually(Path("/home/alice/up").exists, "the tool call", seconds=120)
    backend.send_signal(signal.SIGUSR2)
    assert backend.communicate(timeout=60) == ("stopped\n", "")
    assert processes("alice") == []


def test_the_codex_sdk_with_an_output_schema(codex, sent):
    schema = {"type": "object", "properties": {"my_field": {"type": "string"}}}
    text = f'console.log(await ask("alice", "{WHO}", {json.dumps(schema)}))'
    assert "I am alice" in printed(text, "codex.mjs")
    assert json.loads(sent[0])["text"]["format"]["schema"] == schema


@pytest.mark.parametrize("env", [{}, {"MEMBER": ""}, {"MEMBER": "chat"}], ids=str)
def test_the_launcher_never_runs_as_the_backend(codex, env):
    result = world.run([codex, "--version"], env=env)
    assert result.returncode != 0 and result.stdout == ""
    assert ("usher: chat" if env.get("MEMBER") else "name the member") in result.stderr


def test_codex_app_server(codex):
    text = f'for await (const text of ask("alice", "{WHO}")) console.log(text)'
    assert "I am alice" in printed(text, "app-server.mjs")


@pytest.mark.parametrize("harness", ["gemini", "opencode"])
def test_acp(harness, upstream):
    install(harness)
    provider = {"options": {"baseURL": f"{upstream.url}/v1"}, "models": {"mock": {}}}
    config = {"provider": {"anthropic": provider}, "model": "anthropic/mock"}
    give_alice(
        upstream,
        ANTHROPIC_API_KEY="made-up",
        OPENCODE_DISABLE_MODELS_FETCH="1",
        OPENCODE_CONFIG_CONTENT=json.dumps({**config, "permission": {"bash": "ask"}}),
        GEMINI_API_KEY="made-up",
        GEMINI_MODEL="gemini-2.5-flash",
        GOOGLE_GEMINI_BASE_URL=upstream.url,
        GEMINI_CLI_TRUST_WORKSPACE="true",
    )
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    write("/home/alice/.gemini/settings.json", json.dumps(settings), owner="alice")
    write("/home/alice/project/README", "", owner="alice")
    text = f"""
    function choose({{ options }}) {{
      console.log("asked");
      return options.find(({{ kind }}) => kind === "allow_once");
    }}
    const prompt = "RUN<<id -un | tee made>>";
    console.log(await ask("alice", "{harness}", "/home/alice/project", prompt, choose));"""
    said = printed(text, "acp.mjs")
    assert said.startswith("asked\n") and "RESULT: " in said
    assert Path("/home/alice/project/made").read_text() == "alice\n"


TERMINAL_SERVER = """
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { WebSocketServer } from "ws";
const page = `<!doctype html><meta charset="utf-8"><body><script src="/xterm"></script><script>
  var terminal = new Terminal({ cols: 101, rows: 31 });
  terminal.open(document.body);
  var socket = new WebSocket(location.href.replace("http", "ws"));
  socket.onopen = () => { ${readFileSync("/srv/app/page.js")} terminal.focus(); };
</script>`;
const xterm = readFileSync("/srv/app/node_modules/@xterm/xterm/lib/xterm.js");
const server = createServer(({ url }, response) => response.end(url === "/" ? page : xterm));
new WebSocketServer({ server }).on("connection", (socket) => attach(socket, "alice"));
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
"""


def test_a_terminal_in_the_browser():
    def enter(line, answer):
        tab.call("type", "textarea", f"{line}\n")
        tab.wait_for(f".xterm-rows >> text={answer}")

    write(recipes.APP / "page.js", recipe("terminal-page.js"))
    server = world.spawn(script(TERMINAL_SERVER, "terminal.mjs"), stderr=None)
    browser = Browser()
    try:
        tab = browser.open(f"http://127.0.0.1:{int(server.stdout.readline())}/", ready=".xterm")
        tab.wait_for(".xterm-rows >> text=alice@")
        enter("echo $(id -un):$(stty size)", "alice:31 101")
        tab.call("evaluate", "terminal.resize(90, 20)")
        resized = "until stty size | grep -q 90; do :; done; setsid tail -f /dev/null &"
        enter(f"{resized} echo $(stty size)!", "20 90!")
        tab.call("evaluate", "socket.send(new Uint8Array(1))")
        eventually(lambda: not processes("alice"), "the shell's end")
        assert server.poll() is None
    finally:
        browser.close()


@pytest.mark.parametrize("works", [True, False])
def test_signing_in_on_plain_pipes(claude, upstream, works):
    give_alice(upstream)
    text = f"""
    const {{ url, finish }} = await beginSignIn("alice");
    console.log(new URL(url).pathname.endsWith("/oauth/authorize"), await finish("half a code"));
    console.log(await finish(" {"right" if works else "wrong"}-code#state\\r\\n"));"""
    assert printed(text, "sign-in.mjs") == f"true false\n{json.dumps(works)}\n"
    login = Path("/home/alice/.claude/.credentials.json")
    assert (login.exists() and "made-up-login" in login.read_text()) == works


def test_saving_a_page_and_following_its_folder():
    def save(name, sent="text"):
        env = {"member": "alice", "name": name, "size": "4"}
        return world.run(["sh", "-ec", recipe("save-page")], input=sent, env=env)

    assert save("-first").returncode == 0
    world.assert_refused(save("-first", sent="te"), "without its --end-mark", status=1)
    assert Path("/home/alice/site/-first").read_text() == "text"
    world.assert_refused(save("../.bashrc"), "leads out of --root", status=1)
    text = """
    const stop = new AbortController();
    function show(entries) {
      if (entries.length === 1) return console.log("listed");
      console.log(entries.map(({ name }) => name).join());
      stop.abort();
    }
    await follow("alice", "site", show, stop.signal).catch(({ name }) => console.log(name));"""
    page = world.spawn(script(text, "follow.mjs"))
    assert page.stdout.readline() == "listed\n"
    assert save("second").returncode == 0
    assert page.communicate(timeout=60) == ("-first,second\nAbortError\n", "")


def test_a_session_that_a_deploy_cut_short_is_listed_and_resumed(claude, sent):
    assert printed('console.log(await sessions("alice"))', "sessions.mjs") == "[]\n"
    old = world.spawn(script(SDK + 'await turn("first words RUN<<touch up; tail -f up>>")'))
    eventually(Path("/home/alice/up").exists, "the tool call", seconds=120)
    old.kill()
    eventually(lambda: not processes("alice"), "the run's end")
    text = """
    const [{ id, path }, ...others] = await sessions("alice");
    console.log(others.length, (await files("alice").readAll(path)).includes("first words"));
    console.log((await turn("RUN<<echo again>>", { resume: id })).result);"""
    assert printed(SDK + text, "sessions.mjs") == "0 true\nRESULT: again\n"
    assert "first words" in sent[-1]


def test_at_a_deploy_the_next_backend_joins_the_turn(claude):
    """Backends die before the prompt is sent, in the tool call, and at the result."""
    text = """
    const prompt = "RUN<<echo once | tee -a ran; until [ -e go ]; do sleep 0.1; done>>";
    const id = "5b0c7f0e-3d1a-4c56-9a7b-2e8f6d4c1a90";
    for await (const message of turn("alice", id, prompt, { allowedTools: ["Bash"] })) {
      if (message.type === "result") console.log(message.result);
    }"""
    with stuck_pam():
        old = world.spawn(script(text, "deploy.mjs"))
        eventually(root_phases, "the launch")
        old.kill()
    eventually(lambda: processes("alice"), "claude")
    old = world.spawn(script(text, "deploy.mjs"))
    eventually(Path("/home/alice/ran").exists, "the tool call", seconds=120)
    old.kill()
    write("/home/alice/go", "", owner="alice")
    dying = text.replace("console.log(message.result)", "process.exit(3)")
    assert world.run(script(dying, "deploy.mjs"), timeout=300).returncode == 3
    assert printed(text, "deploy.mjs") == "RESULT: once\n"
    assert Path("/home/alice/ran").read_text() == "once\n"
