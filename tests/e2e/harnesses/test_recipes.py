"""The recipes of docs/backends.md and for credentials, run as printed with the real claude."""

import json
import signal
from pathlib import Path

import pytest

import clients
import enrolled
import recipes
import world
from recipes import APP, point_at, recipe
from world import eventually, processes

PYTHON = ["env", f"PYTHONPATH={clients.PYTHON}", "/usr/bin/python3", "-B", APP / "ask.py"]
WHO = "RUN<<id -un; pwd>>"
ALICE_ANSWERS = "RESULT: alice\n/home/alice\n"
BUSY = "RUN<<(setsid tail -f /dev/null &); touch up; tail -f /dev/null>>"
MORE_TYPES = """
import type { Options } from "@anthropic-ai/claude-agent-sdk";
const narrow = claudeOptions(member, {
  permissionMode: "plan",
  settingSources: ["user"],
  systemPrompt: { type: "preset", preset: "claude_code" },
  abortController: new AbortController(),
});
export const typed: Options[] = [narrow, claudeOptions(member, {} as Options)];
// @ts-expect-error
export const wrong: Options = claudeOptions(member, { permissionMode: "none" });
"""


@pytest.fixture(scope="module")
def config(accounts):
    recipes.set_up()
    return {path: path.read_text() for path in world.ETC.glob("**/*.conf")}


@pytest.fixture(autouse=True)
def host(config, clean_slate, mock):
    for path, text in config.items():
        world.write(path, text)
    world.write(APP / "ask.py", recipe("ask.py"))
    for member in world.MEMBERS:
        point_at(mock.url, member)
    yield
    world.kill_processes("chat")


def turn(name, prompt, member="alice", **env):
    """Runs a recipe that is one turn of a member's, as the backend."""
    script = recipe(name)
    env = {"member": member, "prompt": prompt, **env}
    result = world.run(["sh", "-c", script], input=prompt, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def add_to_rule(lines):
    with open(world.ETC / "policy.d/50-chat.conf", "a") as rule:
        rule.write(lines)


def test_the_set_up_makes_members_whose_passwords_do_not_age():
    world.sh("useradd --create-home --groups chat-members carol")
    for member in ("alice", "carol"):
        recipes.age_by_a_year(member)
    assert turn("turn", WHO) == ALICE_ANSWERS
    world.assert_refused(world.usher("run", "-u", "carol", "claude", "--version"), "carol")


@pytest.fixture(scope="module")
def typescript():
    return ["node", recipes.compile_typescript(recipe("ask.mts") + MORE_TYPES)]


def test_typescript_compiles_and_runs_a_turn(typescript):
    result = world.run([*typescript, "alice", WHO])
    assert result.stdout == ALICE_ANSWERS, result.stderr


@pytest.mark.parametrize("cwd", ["/home/alice/my project", "my project"])
def test_typescript_uses_the_sdks_cwd(typescript, cwd):
    world.write("/home/alice/my project/README", "", owner="alice")
    result = world.run([*typescript, "alice", WHO, cwd])
    assert result.stdout == "RESULT: alice\n/home/alice/my project\n", result.stderr


def test_python_takes_a_prompt_that_no_argument_could_hold():
    result = world.run([*PYTHON, "alice"], input=f"--version {'word ' * 30_000}{WHO}")
    assert result.stdout == f"{ALICE_ANSWERS}ended by: exit\n", result.stderr


def test_python_raises_a_refusal():
    result = world.run([*PYTHON, "stranger"], input="word " * 30_000)
    assert result.returncode == 1 and "UsherError: " in result.stderr.splitlines()[-1]
    assert "stranger" in result.stderr.splitlines()[-1]


def test_python_stops_the_run_when_it_is_cancelled():
    with world.write("/run/prompt", BUSY).open() as prompt:
        process = world.spawn([*PYTHON, "alice"], stdin=prompt)
    eventually(Path("/home/alice/up").exists, "the tool call", seconds=120)
    process.send_signal(signal.SIGINT)
    process.wait(timeout=60)
    assert processes("alice") == []


def test_a_session_from_before_the_move_from_sudo_can_be_resumed():
    world.sh(f"ln -sf {world.CLAUDE} /usr/local/bin/claude")
    sudoers = recipes.save("sudoers", "/etc/sudoers.d/chat", 0o440)
    assert turn("with-sudo", WHO) == "RESULT: alice\n/\n"
    (session,) = Path("/home/alice/.claude/projects").glob("*/*.jsonl")
    sudoers.unlink()
    assert turn("with-usher", WHO) == ALICE_ANSWERS
    resume = ["claude", "-p", "--allowedTools=Bash", "--resume", session.stem]
    world.usher("run", "-u", "alice", "--cwd", "/", *resume, input="RUN<<echo moved>>")
    assert "RESULT: moved" in session.read_text()


def test_each_kind_of_credential_and_which_one_wins(mock):
    def used(**env):
        before = len(mock.requests())
        assert turn("with-usher", WHO, **env) == ALICE_ANSWERS
        calls = (each for each in mock.requests()[before:] if "/messages" in each["url"])
        return {each.get("key") or each["auth"] for each in calls}

    point_at(mock.url, "alice", key=False)
    login = {"accessToken": "made-up-login", "expiresAt": 2**42, "scopes": ["user:inference"]}
    stored = json.dumps({"claudeAiOauth": login})
    world.write("/home/alice/.claude/.credentials.json", stored, 0o600, "alice")
    assert used(ANTHROPIC_API_KEY="made-up-shared") == {"Bearer made-up-login"}

    add_to_rule(recipe("shared-key", recipes.MODELS))
    assert used(ANTHROPIC_API_KEY="made-up-shared") == {"made-up-shared"}

    world.sh(recipe("own-key", recipes.MODELS), env={"key": "made-up-own"})
    assert used(ANTHROPIC_API_KEY="made-up-shared") == {"made-up-own"}
    assert "denied" in world.run(["cat", world.ETC / "secrets/alice.env"]).stderr


@pytest.fixture
def project(host):
    """The first steps of docs/members.md, after the recipe for a shared key."""
    text = world.ETC.joinpath("policy.conf").read_text()
    with enrolled.host():
        world.policy(text)
        world.write(world.ETC / "policy.d/50-chat.conf", enrolled.GUIDES_RULE)
        add_to_rule(recipe("shared-key", recipes.MODELS))
        for step in ("sign-up", "project"):
            assert world.run(["sh", "-ec", recipe(step, enrolled.GUIDE)]).returncode == 0
        yield


def test_two_new_members_edit_and_commit_in_a_project_with_the_shared_key(project, mock):
    commit = "git add . && git -c user.email=$USER@localhost commit -qm edit"
    append = "mkdir -p pages && id -un | tee -a pages/index >/dev/null"
    edit = f"RUN<<{append} && {commit} && git log --format=%an>>"
    script = ["sh", "-c", recipe("in-project", enrolled.GUIDE)]
    for member, authors in (("m-alice", "m-alice\n"), ("m-bob", "m-bob\nm-alice\n")):
        point_at(mock.url, member, key=False)
        env = {"member": member, "ANTHROPIC_API_KEY": "made-up"}
        assert world.run(script, input=edit, env=env).stdout == f"RESULT: {authors}"
    assert Path("/srv/projects/p-site/pages/index").read_text() == "m-alice\nm-bob\n"
    in_worktree = ["sh", "-c", f"{script[2].strip()} --worktree fix"]
    said = world.run(in_worktree, input="RUN<<pwd; git log --format=%an>>", env=env)
    assert (
        said.stdout == f"RESULT: /srv/projects/p-site/.claude/worktrees/fix\n{authors}"
    ), said.stderr
