"""--no-push with real git, --confine, and the passwords that a profile asks for."""

import json
import os
import re
from pathlib import Path

import pytest

import world
from guarded import EITHER
from world import assert_refused, probed, shell, usher, variables

REPOSITORY = """
git config --global user.name A; git config --global user.email a@example.com
git init -q --bare remote.git; git init -q -b main work; cd work; git commit -q --allow-empty -m 1
git remote add named ~/remote.git
git remote add split /nowhere; git remote set-url --push split ~/remote.git
"""
PUSHES = [
    "named",
    "--no-verify named",
    "file://$HOME/remote.git",
    "--no-verify ../remote.git",
    "split",
    "--no-verify split",
    "--recurse-submodules=no --no-signed split",
]
CREDENTIALS = "GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN SSH_AUTH_SOCK"


def as_either(member, script, *options, **how):
    name = member or "owner"
    how = {"user": "chat" if member else name, "cwd": "/" if member else "/home/owner", **how}
    return world.run(shell(script, *options, member=member), **how)


@EITHER
@pytest.mark.parametrize("where", PUSHES)
def test_no_push_gets_through(member, where):
    assert as_either(member, REPOSITORY).returncode == 0
    script = f"git push {where} main; echo $?; git -C ../remote.git branch"
    stopped = as_either(member, script, "-C", "work", "--no-push")
    assert stopped.stdout in ("1\n", "128\n") and "usher" in stopped.stderr
    assert as_either(member, script, "-C", "work").stdout == "0\n  main\n"
    assert as_either(member, "git fetch named", "-C", "work", "--no-push").returncode == 0


@pytest.mark.parametrize(
    "push",
    [
        "git -c core.hooksPath= push split",
        "git -c push.recurseSubmodules=no push split",
        "git -c push.recurseSubmodules=no -c push.gpgSign=no push named",
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0= git push split",
        "env -u GIT_CONFIG_PARAMETERS git push split",
        "git -c alias.up=push up split",
        "git send-pack ../remote.git",
    ],
)
def test_no_push_holds_when_a_harness_has_git_settings_of_its_own(push):
    assert as_either("alice", REPOSITORY).returncode == 0
    script = f"{push} main; git -C ../remote.git branch"
    assert as_either("alice", script, "-C", "work", "--no-push").stdout == ""
    assert as_either("alice", script, "-C", "work").stdout == "  main\n"


@pytest.mark.parametrize("given", ["", "'user.name=Own'", "'user.name'='Own'"])
def test_no_push_comes_after_the_users_own_git_parameters(given):
    world.policy(world.POLICY + "pass_env = GIT_*\n")
    helper = " 'credential.helper=!echo password=x; :'" if given else ""
    script = "git config user.name; echo url=https://a@b | git credential fill"
    result = as_either("alice", script, "--no-push", env={"GIT_CONFIG_PARAMETERS": given + helper})
    assert result.stdout == ("Own\n" if given else "") and "prompts disabled" in result.stderr


@EITHER
def test_the_users_own_git_entries_survive(member):
    world.policy(world.POLICY + "pass_env = GIT_*\n")
    own = {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": "user.name", "GIT_CONFIG_VALUE_0": "Own"}
    own |= {"GIT_CONFIG_KEY_1": "credential.helper", "GIT_CONFIG_VALUE_1": "!echo password=x; :"}
    script = "git config user.name; echo url=https://a@b | git credential fill"
    assert "password=x" in as_either(member, script, env=own).stdout
    result = as_either(member, script, "--no-push", env=own)
    assert result.stdout == "Own\n" and "prompts disabled" in result.stderr
    bad = as_either(member, "true", "--no-push", env={"GIT_CONFIG_COUNT": "two"})
    assert_refused(bad, "GIT_CONFIG_COUNT")


@pytest.mark.parametrize("folder", [".git/hooks", "husky"])
def test_the_repositorys_other_hooks_still_run(folder):
    hook = (
        f"mkdir -p {folder}; echo 'echo checked; false' >{folder}/pre-commit; chmod +x {folder}/*"
    )
    choose = "git config core.hooksPath husky" if folder == "husky" else ":"
    assert as_either("alice", f"{REPOSITORY}{hook}; {choose}").returncode == 0
    result = as_either("alice", "git commit --allow-empty -m 2", "-C", "work", "--no-push")
    assert (result.returncode, result.stderr) == (1, "checked\n")


def test_no_push_changes_no_hook_but_pre_push():
    """The same work is done with and without the option, and each hook logs that it ran."""
    names = "reference-transaction post-index-change pre-commit post-commit post-checkout my-own"
    hooks = f"""for name in {names}; do
        printf '#!/bin/sh\\necho ${{0##*/}} >&2\\n' >.git/hooks/$name; done
        chmod +x .git/hooks/*"""
    work = """set -e; git checkout -qb topic; echo >file; git add file; git commit -qm 2
        git hook run my-own; git rev-parse --git-path hooks; git checkout -q main
        git branch -qD topic"""
    assert as_either("alice", REPOSITORY + hooks).returncode == 0
    usual = as_either("alice", work, "-C", "work")
    assert set(usual.stderr.split()) == set(names.split())
    result = as_either("alice", work, "-C", "work", "--no-push")
    assert (result.returncode, result.stdout, result.stderr) == (0, usual.stdout, usual.stderr)


def test_no_push_by_the_profile_removes_credentials_and_gives_gh_an_empty_folder():
    names = [*CREDENTIALS.split(), "GIT_ASKPASS", "SSH_ASKPASS"]
    world.profile("probe", f"program = {world.PROBE}\nno_push = Yes\n")
    env = variables(probed(usher("run", "probe", env=dict.fromkeys(names, "x"))))
    assert not set(names) & set(env) and os.listdir(env["GH_CONFIG_DIR"]) == []


@pytest.fixture
def project(clean_slate):
    for name in ("alice", "owner"):
        for path in ("project/file", "extra/file", "other/file", ".profile"):
            world.write(f"/home/{name}/{path}", "before", owner=name)


ALLOWED = """set -e; mkdir a b; echo >a/f; mv a/f b/f; ln b/f a/f; : >file; rm -r a b
mktemp >/dev/null
echo >~/extra/new; echo >~/.state/new; echo >/dev/shm/$$; rm /dev/shm/$$; echo out >/dev/stdout
script -qec true /dev/null </dev/null; cat ~/other/file"""
DENIED = [
    "echo >>~/.profile",
    "rm ~/.profile",
    "mv ~/.profile .",
    "ln ~/.profile hard && echo >hard",
    "ln -s ~/.profile soft && echo >soft",
    "mkdir ~/new",
    "mkfifo ~/other/new",
    "echo >/var/tmp/new",
]


@EITHER
def test_confine_allows_writes_only_where_it_says(member, project):
    world.profile("shell", "program = /bin/sh\nstate_dir = ${HOME}/.state\n")
    options = ["-C", "project", "--guard", "--confine", "--writable", "extra"]
    result = as_either(member, ALLOWED, *options)
    assert (result.stdout, result.stderr) == ("out\nbefore", "")
    for script in DENIED:
        assert as_either(member, script, *options).returncode != 0, script
    assert Path(f"/home/{member or 'owner'}/.profile").read_text() == "before"
    assert as_either(member, DENIED[0], "-C", "project").returncode == 0


@pytest.mark.parametrize("how", ["profile", "--writable"])
def test_other_ways_to_turn_it_on(how, project):
    if how == "profile":
        world.profile("shell", "program = /bin/sh\nconfine = yes\n")
    options = ["-C", "project", *(["--writable", "~/extra/file"] if how != "profile" else [])]
    result = as_either("alice", "echo >~/extra/file && echo wrote; echo >~/other/file", *options)
    assert result.returncode != 0 and result.stdout == ("" if how == "profile" else "wrote\n")


@EITHER
@pytest.mark.parametrize("cwd", ["~", "/home", "/", "project/up"])
def test_a_cwd_at_or_above_the_home_is_refused(member, cwd, project):
    os.symlink("..", f"/home/{member or 'owner'}/project/up")
    assert_refused(as_either(member, "true", "--confine", "-C", cwd), "--cwd")


def test_other_refusals(project):
    options = ["--confine", "-C", "project"]
    assert_refused(as_either("alice", "true", *options, "--writable", "missing"), "missing")
    assert_refused(as_either(None, "true", *options, env={"TMPDIR": "/home"}), "TMPDIR")
    assert_refused(as_either(None, "true", *options, env={"TMPDIR": "/missing"}), "/missing")


@pytest.mark.parametrize(
    "inject",
    [
        "landlock_create_ruleset:error=ENOSYS",
        "landlock_create_ruleset:retval=1:when=1",
        "landlock_create_ruleset:error=ENOMEM:when=3",
        "landlock_add_rule:error=EINVAL",
        "landlock_restrict_self:error=EPERM",
    ],
)
def test_it_fails_closed(inject, project):
    trace = ["strace", "-f", "-u", "chat", "-o", "/dev/null", "-e", f"inject={inject}"]
    argv = shell("echo ran", "--confine", "-C", "project")
    assert_refused(world.run([*trace, *argv], user="root"))


@pytest.mark.parametrize("abi,truncated", [(2, True), (3, False)])
def test_older_kernels(abi, truncated, project):
    """The kernel is made to give an older number. Before ABI 3 it cannot stop truncate(2)."""
    inject = f"inject=landlock_create_ruleset:retval={abi}:when=1..2"
    script = "echo >>~/.profile || perl -e 'truncate(\"$ENV{HOME}/.profile\", 0)'"
    argv = shell(script, "--confine", "-C", "project")
    world.run(["strace", "-f", "-u", "chat", "-o", "/dev/null", "-e", inject, *argv], user="root")
    assert Path("/home/alice/.profile").read_text() == ("" if truncated else "before")


def test_a_dry_run_shows_the_restrictions(project):
    options = ["-n", "-C", "project", "--no-push", "--writable", "extra"]
    plan = json.loads(as_either("alice", "", *options, "--json").stdout)
    folders = [f"/home/alice/{name}" for name in ("project", ".cache/usher/tmp", "extra")]
    assert (plan["restrictions"], plan["writable"]) == (["no-push", "confine"], folders)
    assert "\nunder    no-push confine\nwritable /home" in as_either("alice", "", *options).stdout


@EITHER
def test_random_env_is_new_for_each_run_unless_a_value_was_given(member):
    world.policy(world.POLICY + "pass_env = A\n")
    world.profile("shell", "program = /bin/sh\nrandom_env = A B\n")
    runs = [as_either(member, "echo $A $B", env=env) for env in ({}, {}, {"A": ""})]
    values = [value for run in runs for value in run.stdout.split()]
    assert len(set(values)) == 6 and all(re.fullmatch("[0-9a-f]{32}", each) for each in values)
    assert as_either(member, "echo $A", env={"A": "mine"}).stdout == "mine\n"
    world.profile("shell", "program = /bin/sh\nunset_env = A\nrandom_env = A\n")
    assert len(as_either(member, "echo $A", env={"A": "mine"}).stdout) == 33


@pytest.mark.parametrize("options", [["-n"], ["-n", "--json"]])
def test_a_dry_run_names_a_random_variable_and_never_shows_a_value(options):
    world.profile("shell", "program = /bin/sh\nrandom_env = PASSWORD\n")
    shown = as_either("alice", "", *options).stdout
    assert "PASSWORD" in shown and not re.search("[0-9a-f]{32}", shown)


def test_a_harness_never_starts_without_its_random_value():
    world.profile("shell", "program = /bin/sh\nrandom_env = PASSWORD\n")
    trace = ["strace", "-f", "-u", "chat", "-o", "/dev/null", "-e", "inject=getrandom:error=EPERM"]
    assert_refused(world.run([*trace, *shell("echo ran", member=None)], user="root"), "PASSWORD")
    assert_refused(world.run([*trace, *shell("echo ran")], user="root"), "cannot register")
