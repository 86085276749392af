"""docs/developers.md as it is printed, with the real git, gh, npm and CLIs."""

import json
from pathlib import Path

import pytest

import brokering
import checked
import forge
import outside
import recipes
import world
from test_brokered import CLIS, QUIET

GUIDE = world.SOURCE / "docs/developers.md"
TOKENS = {name: f"made-up-token-of-{name}" for name in ("github", "packages", "tickets", "alice")}
IDENTITY = "".join(
    f"GIT_{role}_NAME=Alice\nGIT_{role}_EMAIL=alice@example.com\n"
    for role in ("AUTHOR", "COMMITTER")
)
TURN = """set -e; site=https://github.com/acme/site
git clone -q --filter=blob:none $site partial
git clone -q --depth 1 --recurse-submodules $site; cd site; git fetch -q
git commit -q --allow-empty -m turn; git push -q origin HEAD:refs/heads/agents/alice/turn
git push origin HEAD:main 2>&1 | grep -o 'may push only'; cat library/README"""


def step(name):
    return recipes.recipe(name, GUIDE).replace("m-alice", "alice")


@pytest.fixture(scope="module")
def api(accounts):
    net, pulls = outside.Outside(), forge.Api()
    net.host("github.com", forge.behind(forge.basic(TOKENS["alice"]), forge.git))
    net.host("api.github.com", forge.behind(forge.basic(TOKENS["alice"]), pulls))
    for name, answer in ("packages", forge.Registry()), ("tickets", forge.mcp):
        net.host(f"{name}.example.com", forge.behind(f"Bearer {TOKENS[name]}", answer))
    return pulls


@pytest.fixture(autouse=True)
def broker(api, upstream, clean_slate):
    forge.make_repositories()
    world.policy(f"{world.POLICY}pass_env = {' '.join(QUIET)}\n")
    world.protect("network = listed")
    world.write(world.ETC / "secrets/alice.env", IDENTITY, 0o600)
    for name, token in TOKENS.items():
        world.write(f"/srv/chat/{name}.token", f"{token}\n", 0o600, "chat")
    with brokering.Broker(upstream.url, upstream.key, upstream.ca_file) as running:
        world.sh('sudo() { "$@"; }\n' + step("keys"), cwd="/srv/chat")
        recipes.save("services", brokering.DROP_INS / "60-developers.conf", page=GUIDE)
        result = world.run(["sh", "-ec", step("own-key")], cwd="/srv/chat")
        assert result.returncode == 0, result.stderr
        yield running


def as_alice(script):
    result = outside.run(f"exec 2>&1; set -e\n{script}", env=QUIET, timeout=300)
    assert result.returncode == 0, result.stdout
    assert "made-up-token" not in result.stdout
    found = world.run(["grep", "-rl", "made-up-token", "/home", world.OWN_TMP], user="root")
    assert found.stdout == ""
    return result.stdout


def test_a_branch_and_a_pull_request(api):
    assert [each for each in checked.findings("-u", "alice") if "60-developers" in each] == []
    out = as_alice(step("branch") + "! git push origin HEAD:main\n! gh api graphql -f query=a")
    assert step("refused") in out and "may not write to https://api.github.com/graphql" in out
    assert api.pulls == [{"title": "Fix the greeting", "head": "agents/alice/typo", "base": "main"}]
    author = world.sh(f"git -C {forge.ROOT}/acme/site.git log -1 --format=%an agents/alice/typo")
    assert author == "Alice\n"


def test_a_private_package_and_an_mcp_server():
    out = as_alice(f'claude() {{ {world.CLAUDE} "$@"; }}\n{step("tools")}claude mcp list')
    manifest = Path("/home/alice/node_modules/@acme/ui/package.json")
    assert json.loads(manifest.read_text()) == forge.Registry.MANIFEST
    assert "Connected" in out.splitlines()[-1], out


@pytest.mark.parametrize("cli", CLIS)
def test_git_in_a_turn_of(cli, broker):
    """Left alone, codex and grok would offer the provider's search, and be refused."""
    api, args = CLIS[cli]
    world.sh(f"usher install {cli} {recipes.NPM}/bin/{cli}")
    world.write("/home/alice/project/turn", TURN, owner="alice")
    model = ["-m", "grok-4.8"] if cli == "grok" else []
    options = "-u", "alice", "-C", "project", "--broker", api
    argv = cli, *model, *args.split(), "RUN<<sh turn>>"
    result = world.usher("run", *options, *argv, env=QUIET, timeout=300)
    said = result.stdout + result.stderr
    assert result.returncode == 0 and "may push only" in said and "library" in said, said
    assert "refs/heads/agents/alice/turn" in forge.refs()
    assert broker.sql("SELECT model FROM requests WHERE status = 400") == []
