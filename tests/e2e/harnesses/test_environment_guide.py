"""The real CLIs on odd hosts and homes, and the printed recipes for PATH and proxies."""

import types
from pathlib import Path

import pytest
from test_harnesses import NAMES, harness, start_turn, turn  # noqa: F401

import homes
import proxy
import recipes
import world
from homes import HOME
from recipes import recipe
from world import sh, shell, usher, write

DEVELOPERS = world.SOURCE / "docs/developers.md"
NETWORK = world.SOURCE / "docs/network.md"
MADE = HOME / "project/made"
PROXIED = types.SimpleNamespace(url=f"https://{proxy.HOST}")
NODE_BIN = HOME / ".nvm/versions/node/v22.0.0/bin"


def with_harness(*names):
    def mark(test):
        test = pytest.mark.usefixtures("harness")(test)
        return pytest.mark.parametrize("harness", names, indirect=True)(test)

    return mark


def finish(run):
    out, err = run.communicate(timeout=300)
    assert run.returncode == 0, out + err
    return out + err


def claude_runs(command, mock, name="claude", env=None, rule=""):
    """The prompt comes on stdin, so that whatever stands before claude must leave that alone.

    The exit status is not looked at: it is 1 where claude could not save the transcript."""
    needed, _ = turn("claude", mock.url, "", False)
    world.policy(world.POLICY + f"pass_env = {' '.join(needed)}\n{rule}")
    args = ["run", "-u", "alice", name, "-p", "--allowedTools", "Bash"]
    result = usher(*args, env={**needed, **(env or {})}, input=f"RUN<<{command}>>")
    assert result.stdout.startswith("RESULT: "), result.stdout + result.stderr
    return result.stdout


@with_harness("opencode")
def test_opencode_runs_tools_for_a_member_who_cannot_log_in(mock):
    sh("usermod -s /usr/sbin/nologin alice")
    try:
        said = finish(start_turn("opencode", mock, "alice", "id -un >made"))
    finally:
        sh("usermod -s /bin/bash alice")
    assert MADE.exists() and MADE.read_text() == "alice\n", said


@with_harness("claude")
@pytest.mark.parametrize("mishap", [homes.use_up_inodes, homes.use_up_space])
def test_claude_cleans_up_a_full_home(mishap, mock):
    with homes.small_home():
        mishap()
        said = claude_runs("rm -r ~/junk", mock)
        assert not (HOME / "junk").exists(), said


@with_harness("claude")
def test_claude_works_on_a_read_only_home(mock):
    with homes.small_home():
        homes.make_read_only()
        assert claude_runs("id -un", mock) == "RESULT: alice\n"


@with_harness("claude")
def test_looking_at_the_environment():
    result = world.run(["sh", "-ec", recipe("look")], env={"DATABASE_URL": "x", "member": "alice"})
    assert "dropped  DATABASE_URL" in result.stdout and f"TMPDIR={homes.TMP}\n" in result.stdout


@pytest.fixture
def own_tool(clean_slate):
    """Debian's .bashrc, and after it what nvm's lines do, and some chatter."""
    write(NODE_BIN / "own-tool", "#!/bin/sh\necho mine\n", 0o755, "alice")
    added = f"export NVM_BIN={NODE_BIN}\nPATH=$NVM_BIN:$PATH\necho welcome\nread -r ignored\n"
    write(HOME / ".bashrc", Path("/etc/skel/.bashrc").read_text() + added, owner="alice")
    assert world.run(shell("own-tool")).returncode == 127


@with_harness("claude")
def test_tools_by_the_rules_path(own_tool, mock):
    assert world.run(["bash", "-ic", recipe("nvm", DEVELOPERS)], user="alice").returncode == 0
    assert claude_runs("own-tool", mock, rule=recipe("path", DEVELOPERS)) == "RESULT: mine\n"


@with_harness("claude")
def test_tools_by_the_members_shell(own_tool, mock):
    for path, mode in (
        ("/usr/local/bin/with-bashrc-path", 0o755),
        ("/etc/usher/harness.d/claude-bashrc.conf", 0o644),
    ):
        recipes.save(Path(path).stem, path, mode, DEVELOPERS)
    assert claude_runs("own-tool", mock, "claude-bashrc") == "RESULT: mine\n"


@pytest.fixture(scope="module")
def proxy_lines(accounts, mock):
    with proxy.running(mock) as address:
        sh(recipe("trust", NETWORK), cwd=proxy.FOLDER)
        yield recipe("proxy", NETWORK).replace("proxy.example.com:3128", address)


@pytest.fixture
def proxied_host(proxy_lines):
    write("/etc/environment", proxy_lines)
    yield
    write("/etc/environment", "")


@pytest.mark.parametrize("harness", NAMES, indirect=True)
def test_a_turn_through_the_proxy(harness, proxied_host):  # noqa: F811
    said = finish(start_turn(harness, PROXIED, "alice", "id -un >made"))
    assert MADE.exists() and MADE.read_text() == "alice\n", said


@with_harness("claude")
def test_the_proxy_from_the_backends_environment_serves_tools_too(proxy_lines):
    env = dict(line.split("=", 1) for line in proxy_lines.splitlines())
    fetch = f"curl -sS -o /dev/null -w '%{{http_connect}} %{{ssl_verify_result}}' {PROXIED.url}"
    rule = recipe("pass-proxy", NETWORK)
    assert claude_runs(fetch, PROXIED, env=env, rule=rule) == "RESULT: 200 0\n"
