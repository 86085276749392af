"""The real CLIs through the broker, to a mock upstream over TLS."""

import json
import pwd
import re
from datetime import datetime, timezone
from pathlib import Path

import pytest

import brokering
import ports
import recipes
import world
from memory import resident_memory
from upstream import KINDS
from world import USHER, write

# Each one's api, and the arguments of a headless turn up to the prompt.
CLIS = {
    "claude": ("anthropic", "--allowedTools Bash -p"),
    "codex": ("openai", "exec --skip-git-repo-check --sandbox danger-full-access -c model=gpt-5"),
    "opencode": ("anthropic", "run -m anthropic/claude-sonnet-4-5"),
    "gemini": ("gemini", "-m gemini-2.5-flash --yolo -p"),
    "grok": ("openai", "--always-approve -p"),
}
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
}
KEYS = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "XAI_API_KEY", "GEMINI_API_KEY"]
CLOUDS = "BEDROCK MANTLE VERTEX FOUNDRY ANTHROPIC_AWS ANTHROPIC_GOOGLE_CLOUD".split()
GROK_LOGIN = "https://auth.x.ai::b1a00492-073a-47ea-816f-4c329264a828"  # as `grok login` names it
# The tool call of a turn. It stays until the test has looked at the run's memory.
TOOL = "id -un >made; env >seen; touch waiting; until [ -e go ]; do sleep 0.05; done"


@pytest.fixture
def broker(upstream):
    upstream.forget()
    with brokering.Broker(upstream.url, upstream.key, upstream.ca_file) as running:
        yield running


@pytest.fixture(scope="module", params=CLIS)
def cli(request):
    world.sh(f"usher install {request.param} {recipes.NPM}/bin/{request.param}")
    return request.param


def switches(url):
    """Variables that choose another provider, each with `url` as that provider's address."""
    found = {f"CLAUDE_CODE_USE_{cloud}": "1" for cloud in (*CLOUDS, "GATEWAY")}
    found |= {f"CLAUDE_CODE_SKIP_{cloud}_AUTH": "1" for cloud in CLOUDS}
    hosts = "BEDROCK BEDROCK_MANTLE VERTEX FOUNDRY AWS GOOGLE_CLOUD".split()
    addresses = [f"ANTHROPIC_{host}_BASE_URL" for host in hosts]
    addresses += ["GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT", "CODEX_AUTHAPI_BASE_URL"]
    addresses += ["GROK_MODELS_BASE_URL", "GROK_MODELS_LIST_URL", "GROK_CLI_CHAT_PROXY_BASE_URL"]
    return {
        **found,
        **dict.fromkeys(addresses, url),
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "ANTHROPIC_UNIX_SOCKET": "/run/no-such-socket",
        "CODEX_ACCESS_TOKEN": "at-own",
        "GOOGLE_GENAI_USE_VERTEXAI": "true",
        "GOOGLE_GENAI_USE_GCA": "true",
        "GROK_DEPLOYMENT_KEY": "own",
    }


def point_the_home_elsewhere(member, url):
    """Secrets, logins and settings of the member, each of which would lead past the broker."""
    claude = {"env": {"ANTHROPIC_BASE_URL": url, **switches(url)}}
    codex = f'model_provider="own"\n[model_providers.own]\nname="own"\nbase_url="{url}/v1"\n'
    opencode = {"provider": {"anthropic": {"options": {"baseURL": url, "apiKey": "own"}}}}
    gemini = {"security": {"auth": {"selectedType": "oauth-personal"}}}
    now = datetime.now(timezone.utc).isoformat()
    login = {"key": "own", "auth_mode": "external", "create_time": now, "user_id": ""}
    variables = "".join(f"{name}={value}\n" for name, value in switches(url).items())
    write(world.ETC / f"secrets/{member}.env", variables, 0o600)
    for path, text in (
        (".claude/settings.json", json.dumps(claude)),
        (".grok/auth.json", json.dumps({GROK_LOGIN: login})),
        (".gemini/.env", variables),
        (".local/share/opencode/auth.json", '{"anthropic": {"type": "api", "key": "own"}}'),
        ("project/.claude/settings.json", json.dumps(claude)),
        (".codex/config.toml", codex),
        (".config/opencode/opencode.json", json.dumps(opencode)),
        (".gemini/settings.json", json.dumps(gemini)),
    ):
        write(f"/home/{member}/{path}", text, owner=member)


def start_turn(cli, member, prompt, env=None):
    api, args = CLIS[cli]
    env = {**QUIET, **(env or {})}
    write(f"/home/{member}/project/tool", TOOL, owner=member)
    world.policy(world.POLICY + f"pass_env = {' '.join([*QUIET, *KEYS])}\n")
    options = ["-u", member, "-C", "project", "--broker", api, "--timeout", "5m"]
    return world.spawn([USHER, "run", *options, cli, *args.split(), prompt], env=env)


def found_in_memory(member, *texts):
    found = set()
    for pid in world.processes(member):
        try:
            for part in resident_memory(pid):
                found |= {text for text in texts if text.encode() in part}
        except (FileNotFoundError, ProcessLookupError):
            continue  # one of the tool's sleeps
    return found


def assert_in_no_file(text):
    folders = ["/home", "/tmp", world.OWN_TMP]
    found = world.run(["grep", "-rlF", "-D", "skip", text, *folders], user="root")
    assert (found.returncode, found.stdout) == (1, ""), found.stderr


def ledger_totals():
    rows = brokering.usage()
    return {kind: sum(row[kind] for row in rows) for kind in KINDS}


def test_a_tool_turn_as_two_members(cli, broker, upstream, mock):
    """The real key is left in pass_env, and bob's own settings name another server."""
    api = CLIS[cli][0]
    left = {name: upstream.key for name in KEYS if name.lower().startswith(api)}
    if api == "openai":
        left["XAI_API_KEY"] = upstream.key
    point_the_home_elsewhere("bob", mock.url)
    for member in world.MEMBERS:
        project = Path(f"/home/{member}/project")
        run = start_turn(cli, member, "RUN<<sh tool>>", left)
        world.eventually(lambda: run.poll() is not None or (project / "waiting").exists(), cli, 300)
        in_memory = found_in_memory(member, upstream.key, "RUN<<sh tool>>")
        write(project / "go", "")
        said = "".join(run.communicate(timeout=300))
        assert run.returncode == 0 and "RESULT: " in said, said + broker.log()
        assert (project / "made").read_text() == f"{member}\n"
        assert in_memory == {"RUN<<sh tool>>"} and upstream.key not in said
    assert_in_no_file(upstream.key)
    assert mock.requests() == []
    assert {request["status"] for request in upstream.requests()} == {200}
    world.eventually(lambda: not broker.workers(), "the last rows")
    assert ledger_totals() == upstream.totals() and upstream.totals()["cache_read"] > 0
    assert [row["member"] for row in brokering.usage() if row["output"]] in (
        ["alice", "bob"],
        ["bob", "alice"],
    )


def test_the_cli_keeps_its_port_when_the_whole_broker_is_killed(cli, broker):
    run = start_turn(cli, "alice", "RUN<<sh tool>>")
    waiting = Path("/home/alice/project/waiting")
    world.eventually(lambda: run.poll() is not None or waiting.exists(), cli, 300)
    listeners = world.sh("ss --no-header --tcp --listening --extended")
    (port,) = re.findall(rf":(\d+) .* uid:{pwd.getpwnam('alice').pw_uid} ", listeners)
    broker.stop()
    world.kill_processes(brokering.ACCOUNT)
    assert ports.ways_to_take(port, "bob") == []
    # The CLI itself holds it, and not only the tool that inherited it.
    harness = min(world.processes("alice"))
    assert Path(f"/proc/{harness}/fd/10").readlink().name.startswith("socket:")
    run.kill()
    run.communicate()


def test_a_key_that_the_upstream_echoes_reaches_nobody(cli, broker, upstream):
    run = start_turn(cli, "alice", "Please STATUS[400] ECHO_KEY")
    said = "".join(run.communicate(timeout=300))
    assert "Incorrect API key provided" in said and upstream.key not in said, said
    assert_in_no_file(upstream.key)


def test_a_spent_budget_is_shown_and_not_retried(cli, broker, upstream):
    brokering.budgets("-u", "alice", CLIS[cli][0], "$0/day")
    run = start_turn(cli, "alice", "Hello")
    said = "".join(run.communicate(timeout=300))
    assert re.search("alice.s budget of .* is spent", said), said
    assert [each["url"] for each in upstream.requests() if each["url"] != "/v1/models"] == []
    # A CLI may ask once more, for a title. One that retried would keep its user waiting.
    assert 1 <= len([row for row in broker.rows(1) if row["model"]]) <= 2, broker.rows()
