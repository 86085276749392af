"""The real CLIs, installed by the commands of docs/install.md."""

import base64
import http.client
import json
import os
import pwd
import subprocess
from pathlib import Path

import pytest

import enrolled
import recipes
import world
from world import USHER, sh, usher, write

FETCHED = world.SOURCE / "tests/.cache/npm"
NAMES = ["claude", "codex", "opencode", "gemini", "grok"]
EACH = pytest.mark.parametrize("harness", NAMES, indirect=True)


def commands(name):
    pairs = recipes.recipe("clis", recipes.INSTALL).split("\n\n")
    return next(pair for pair in pairs if f"usher install {name} " in pair).splitlines()


def package_and_version(name):
    return commands(name)[0].split()[-1].rsplit("@", 1)


def current(name):
    rows = json.loads(usher("list", "--json").stdout)["harnesses"]
    return next(row["current"] for row in rows if row["name"] == name)


def install_by_the_guide(name, prefix):
    """scripts/setup has run the guide's npm command, as there is no network here."""
    npm, install = commands(name)
    assert npm in (FETCHED / "fetched").read_text().splitlines()
    sh(f"PATH={prefix}/bin:$PATH; {install}")


@pytest.fixture
def harness(request):
    if not current(request.param):
        install_by_the_guide(request.param, FETCHED)
    return request.param


@pytest.fixture
def prefix():
    """npm's global folder, as a copy that a test may change."""
    sh(
        f"""mkdir -p /opt/npm /srv/changes/upper /srv/changes/work
        mount -t overlay npm /opt/npm \\
            -o lowerdir={FETCHED},upperdir=/srv/changes/upper,workdir=/srv/changes/work"""
    )
    yield Path("/opt/npm")
    sh("umount /opt/npm; rm -r /srv/changes")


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
    if name == "grok":
        env = {"XAI_API_KEY": "made-up", "GROK_XAI_API_BASE_URL": f"{url}/v1"}
        return env, ["--always-approve", "-p", prompt]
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


@EACH
def test_a_tool_call_as_two_members(harness, mock):
    for member in world.MEMBERS:
        run = start_turn(harness, mock, member, "(id -un; printenv HOME) >made")
        said = run.communicate(timeout=300)
        made = Path(f"/home/{member}/project/made")
        assert run.returncode == 0 and made.exists(), said
        assert "RESULT: " in said[0]
        assert sh(f"find /tmp {world.own_tmp(member)} -user {member} ! -type d") == ""
        assert made.read_text() == f"{member}\n/home/{member}\n"
        assert made.stat().st_uid == pwd.getpwnam(member).pw_uid
        assert world.processes(member) == []


@EACH
def test_git_works_in_a_project_that_another_member_began(harness, mock):
    site = "/srv/projects/p-site"
    commit = "git add . && git -c user.name=$(id -un) -c user.email=a@localhost commit -qm edit"
    # codex's own sandbox keeps every .git read-only, in a project or not.
    options = ["-C", site, *(["--confine"] if harness == "codex" else [])]
    with enrolled.host():
        enrolled.must("project add p-site")
        enrolled.must("project grant p-site alice bob")
        enrolled.as_member("bob", f"git init -q; id -un >page; {commit}", "-C", site)
        run = start_turn(harness, mock, "alice", f"id -un | tee -a page && {commit}", *options)
        said = run.communicate(timeout=300)
        seen = enrolled.as_member("bob", "cat page; git log --format=%an", "-C", site)
        assert seen.split() == ["bob", "alice", "alice", "bob"], said


@EACH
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


@EACH
def test_no_push_holds_in_a_tool_call(harness, mock):
    """The remote has a pushurl. The last push shows that only the option stopped the others."""
    attempt = """exec >made 2>&1; git push split main; git push --no-verify split main
        echo "branches: $(git -C remote.git branch)"; git log --format='log: %s'"""
    write("/home/alice/project/attempt", attempt, owner="alice")
    setup = """cd project; git init -q -b main; git init -q --bare remote.git
        git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m first
        git remote add split /nowhere; git remote set-url --push split $PWD/remote.git"""
    assert world.run(world.shell(setup)).returncode == 0
    said = start_turn(harness, mock, "alice", "sh attempt", "--no-push").communicate(timeout=300)
    made = Path("/home/alice/project/made").read_text()
    assert made.endswith("branches: \nlog: first\n"), (made, said)
    assert made.count("usher has turned pushing off") == 2
    assert world.run(world.shell("git -C project push split main")).returncode == 0


@EACH
def test_it_starts_through_the_wrapper_and_list_shows_its_version(harness):
    _, version = package_and_version(harness)
    assert usher("provision", "-u", "bob", harness).returncode == 0
    result = world.run([f"/home/bob/.local/bin/{harness}", "--version"], user="bob")
    assert result.returncode == 0 and version in result.stdout, result.stderr
    assert current(harness)["version"] == result.stdout.strip()


@pytest.mark.parametrize("harness", ["claude", "opencode", "grok"], indirect=True)
def test_the_same_program_is_found_once_the_install_scripts_have_run(harness, prefix):
    """These three have a script that replaces the command."""
    package, version = package_and_version(harness)
    command = prefix / "bin" / harness
    assert command.stat().st_size < 10_000
    sh(f"cd {prefix}/lib/node_modules/{package}; npm run postinstall")
    assert command.stat().st_size > 100_000_000
    install_by_the_guide(harness, prefix)
    assert version in current(harness)["version"]
    assert current(harness)["sha256"] == sh(f"sha256sum {command}").split()[0]


@pytest.mark.parametrize(
    "harness,damage,cause",
    [
        ("claude", "rm -r node_modules/*", "came without its program"),
        ("codex", "find . -name bwrap -delete", "without codex-resources/bwrap"),
        ("gemini", "rm bundle/chunk-*", "ERR_MODULE_NOT_FOUND"),
        ("grok", "truncate -s 1M node_modules/*/*/bin/grok.br", "cut short"),
    ],
    indirect=["harness"],
)
def test_a_damaged_package_is_refused_and_the_current_version_stays(harness, damage, cause, prefix):
    package, version = package_and_version(harness)
    before = current(harness)
    sh(damage, cwd=prefix / "lib/node_modules" / package)
    result = usher("install", harness, prefix / "bin" / harness, user="root")
    assert result.returncode in (125, 126) and cause in result.stderr, result.stderr
    assert current(harness) == before
    assert version in usher("run", "-u", "alice", harness, "--version").stdout


@pytest.mark.parametrize("harness", ["claude"], indirect=True)
class TestClaudesState:
    ADD = ["mcp", "add", "-s", "user", "kept", "/bin/true"]

    @staticmethod
    def through_usher(*args):
        return usher("run", "-u", "alice", "claude", *args)

    @staticmethod
    def directly(*args, **env):
        argv = [current("claude")["path"], *args]
        assert world.run(argv, user="alice", cwd="/home/alice", env=env).returncode == 0

    def has_the_server(self):
        return "/bin/true" in self.through_usher("mcp", "get", "kept").stdout

    def another_claude_runs(self):
        self.directly("mcp", "list")
        assert os.path.exists("/home/alice/.claude.json")

    def test_it_outlasts_a_claude_that_usher_did_not_start(self, harness):
        assert not self.has_the_server()
        assert self.through_usher(*self.ADD).returncode == 0
        self.another_claude_runs()
        assert self.has_the_server()

    def test_a_home_from_0_1_with_its_state_in_the_folder(self, harness):
        self.directly(*self.ADD, CLAUDE_CONFIG_DIR="/home/alice/.claude")
        assert self.has_the_server()
        self.another_claude_runs()
        assert self.has_the_server()

    @pytest.mark.parametrize("has_both", [False, True])
    def test_a_home_from_0_1_with_its_state_in_the_file(self, harness, has_both):
        if has_both:
            write("/home/alice/.claude/.claude.json", "{}", owner="alice")
        self.directly(*self.ADD)
        assert self.has_the_server() and self.has_the_server()

    def test_a_launch_that_stores_nothing_chooses_nothing(self, harness):
        assert self.through_usher("--version").returncode == 0
        self.directly(*self.ADD)
        assert self.has_the_server()


def status_of_sessions(password=None):
    """How opencode's own port answers a request for the conversations."""
    login = base64.b64encode(f"opencode:{password}".encode()).decode()
    connection = http.client.HTTPConnection("127.0.0.1", 4096, timeout=120)
    try:
        connection.request(
            "GET", "/session", headers={"Authorization": f"Basic {login}"} if password else {}
        )
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize("harness", ["opencode"], indirect=True)
@pytest.mark.parametrize("password", [None, "the backend's own"])
def test_opencodes_port_needs_a_password_and_acp_does_not(harness, password, mock):
    env, _ = turn(harness, mock.url, "", False)
    if password:
        env["OPENCODE_SERVER_PASSWORD"] = password
    world.policy(world.POLICY + f"pass_env = {' '.join(env)}\n")
    argv = [USHER, "run", "-u", "alice", harness, "acp"]
    run = world.spawn(argv, env=env, stdin=subprocess.PIPE)

    def ask(method, **params):
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        print(json.dumps(request), file=run.stdin, flush=True)
        return next(each for each in map(json.loads, run.stdout) if each.get("id") == method)

    assert "result" in ask("initialize", protocolVersion=1)
    assert ask("session/new", cwd="/home/alice", mcpServers=[])["result"]["sessionId"]
    assert status_of_sessions() == 401
    assert status_of_sessions("the backend's own") == (200 if password else 401)
    run.terminate()
    run.wait()
