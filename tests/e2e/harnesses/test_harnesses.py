"""The real CLIs, installed by the commands of docs/harnesses.md."""

import json
import os
import pwd
import re
from pathlib import Path

import pytest

import world
from world import USHER, sh, usher, write

GUIDE = (world.SOURCE / "docs/harnesses.md").read_text()
TESTED = ["claude", "codex", "opencode", "gemini"]


def commands(name):
    return re.search(rf"\n## {name}\n\n```sh\n(.*?)```", GUIDE, re.S)[1].splitlines()


@pytest.fixture(scope="module")
def harness(request, accounts):
    """scripts/setup has run the guide's npm command, as there is no network here."""
    name = request.param
    fetched = world.SOURCE / "tests/.cache/harnesses"
    npm, *rest = commands(name)
    assert npm in (fetched / "fetched").read_text().splitlines()
    sh(f"mkdir -p /srv/fetched/{name}; cd /srv/fetched/{name}; ln -s {fetched}/{name}/* .")
    sh("\n".join(rest), cwd="/srv/fetched")
    return name


def turn(name, url, prompt, confined):
    """The variables and the arguments of one headless turn."""
    if name == "claude":
        env = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return {**env, "ANTHROPIC_API_KEY": "made-up"}, ["-p", prompt, "--allowedTools", "Bash"]
    if name == "codex":
        provider = f'{{name="mock",base_url="{url}/v1",env_key="MOCK_KEY",wire_api="responses"}}'
        sandbox = "danger-full-access" if confined else "workspace-write"
        args = ["exec", "--skip-git-repo-check", "--sandbox", sandbox, "-c", "model_provider=mock"]
        return {"MOCK_KEY": "made-up"}, [*args, "-c", f"model_providers.mock={provider}", prompt]
    if name == "opencode":
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1"}, "models": {"mock": {}}}}
        env = {"ANTHROPIC_API_KEY": "made-up", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"provider": provider})
        return env, ["run", "-m", "anthropic/mock", prompt]
    env = {"GEMINI_API_KEY": "made-up", "GOOGLE_GEMINI_BASE_URL": url}
    env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    return env, ["-m", "gemini-2.5-flash", "--yolo", "-p", prompt]


def start_turn(name, mock, member, command, *options):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    write(f"/home/{member}/.gemini/settings.json", json.dumps(settings), owner=member)
    write(f"/home/{member}/project/README", "", owner=member)
    env, args = turn(name, mock.url, f"RUN<<{command}>>", "--confine" in options)
    world.policy(world.POLICY + f"pass_env = {' '.join(env)}\n")
    return world.spawn(
        [USHER, "run", "-u", member, "-C", "project", *options, name, *args], env=env
    )


@pytest.mark.parametrize("harness", TESTED, indirect=True)
def test_a_tool_call_as_two_members(harness, mock):
    for member in world.MEMBERS:
        run = start_turn(harness, mock, member, "(id -un; printenv HOME) >made")
        said = run.communicate(timeout=300)
        made = Path(f"/home/{member}/project/made")
        assert run.returncode == 0 and made.exists(), said
        assert made.read_text() == f"{member}\n/home/{member}\n"
        assert made.stat().st_uid == pwd.getpwnam(member).pw_uid
        assert world.processes(member) == []


@pytest.mark.parametrize("harness", TESTED, indirect=True)
def test_a_confined_turn_writes_in_the_project_and_not_to_the_shell_profile(harness, mock):
    profile = write("/home/alice/.profile", "# mine\n", owner="alice")
    write("/home/alice/project/attempt", "exec 2>made; echo bad >>~/.profile", owner="alice")
    run = start_turn(harness, mock, "alice", "sh attempt; true", "--confine")
    out, err = run.communicate(timeout=300)
    assert run.returncode == 0 and os.path.exists("/home/alice/project/made"), out + err
    assert "Permission denied" in Path("/home/alice/project/made").read_text()
    assert profile.read_text() == "# mine\n"
    assert ("own sandbox" in err) == (harness in ("claude", "codex"))


@pytest.mark.parametrize("harness", ["claude"], indirect=True)
def test_a_confined_claude_with_its_state_in_the_old_place(harness, mock):
    write("/home/alice/.claude.json", "{}", 0o600, "alice")
    run = start_turn(harness, mock, "alice", "touch made", "--confine")
    said = run.communicate(timeout=300)
    assert run.returncode == 0 and os.path.exists("/home/alice/project/made"), said
    assert Path("/home/alice/.claude.json").read_text() == "{}"


@pytest.mark.parametrize("harness", [*TESTED, "grok"], indirect=True)
def test_it_starts_through_the_wrapper(harness):
    version = commands(harness)[0].rpartition("@")[2]
    assert usher("provision", "-u", "bob", harness).returncode == 0
    result = world.run([f"/home/bob/.local/bin/{harness}", "--version"], user="bob")
    assert result.returncode == 0 and version in result.stdout, result.stderr
    assert f"| {harness} | {version} |" in GUIDE
