"""usher project, for a caller who may."""

import json
import os
import shlex
from pathlib import Path
from subprocess import PIPE

import pytest

import enrolled
import world
from enrolled import POLICY, as_member, ask, entry, must, refused
from world import assert_refused, sh, shell, usher

SITE = "/srv/projects/p-site"
BARE = f"{SITE}/shared.git"
COMMIT = "git add . && git -c user.name=$USER -c user.email=$USER@localhost commit -qm edit"
TRUSTED = "git config --get-all safe.directory | cut -d/ -f1-4 | sort -u"


def site():
    assert must("project add p-site") == "p-site: added\n"
    assert must("project grant p-site alice bob") == "alice: granted\nbob: granted\n"


@pytest.mark.parametrize("umask", ["077", "022", "277"])
def test_members_change_each_others_files_and_commit_at_any_umask(umask):
    site()
    edit = f"umask {umask}; mkdir -p a/b && id -un >>a/b/page && {COMMIT}"
    as_member("alice", f"umask {umask}; git init -q; {edit}; git gc -q", "-C", SITE)
    as_member("bob", f"{edit}; git checkout -qb next; git mv a/b a/c; {COMMIT}", "-C", SITE)
    seen = as_member("alice", f"{edit}; cat a/c/page; git log --format=%an", "-C", SITE)
    assert seen.split() == ["alice", "bob", "alice", "bob", "bob", "alice"]


def test_the_folder_is_for_those_granted_and_their_homes_stay_private():
    site()
    assert sh(f"stat -c '%U %G %a' {SITE} /srv/projects") == "root p-site 2770\nroot root 755\n"
    assert as_member("alice", f"touch {SITE}/a ~/b; stat -c %a {SITE}/a ~/b") == "660\n600\n"
    assert world.run(shell(f"chmod 777 {SITE}")).returncode != 0
    for outsider in ("chat", "stranger"):
        assert "denied" in world.run(["ls", SITE], outsider).stderr


def test_git_trusts_exactly_the_granted_folders():
    site()
    must("project add p-docs")
    assert as_member("alice", TRUSTED) == f"{SITE}\n"
    must("project grant p-docs alice")
    assert sorted(as_member("alice", TRUSTED, "--no-push").split()) == [
        "/srv/projects/p-docs",
        SITE,
    ]
    assert world.run(shell(TRUSTED, member=None), "bob").stdout == f"{SITE}\n"
    sh(f"chgrp users {SITE}")
    assert as_member("bob", TRUSTED) == ""


def test_a_root_with_a_link_and_odd_characters():
    sh("""mkdir -p "/srv/projects/it's here"; ln -s "it's here" /srv/projects/link""")
    world.policy(POLICY.replace("/srv/projects", "/srv/projects/link/"))
    site()
    as_member("alice", "git init -q", "-C", "/srv/projects/link/p-site")
    assert as_member("bob", "git status -s", "-C", "/srv/projects/link/p-site") == ""


@pytest.mark.parametrize("place", [".", "apps/web", 'a "b"\\c'])
def test_another_member_clones_a_repository_and_works_in_its_worktrees(place):
    site()
    sh("usermod -c alice alice; usermod -c bob bob")
    top = shlex.quote(f"{SITE}/{place}")
    tree = f"{SITE}/.claude/worktrees/fix"
    start = f"git init -q {top}; cd {top}; touch a; git add a; git commit -qm a"
    as_member("alice", f"set -e; {start}; git worktree add -q {tree}; git clone -q --bare . {BARE}")
    script = f"""set -e; git clone -q {top} one; git clone -q {tree} two; git clone -q {BARE}/ three
        git clone -q {top}/ four; git -C {top} clone -q . ~/five
        git -C three push -q origin HEAD:bobs; git -C {top} worktree add -q ~/mine
        cd {tree}; touch b; git add b; git commit -qm b; git log --format='%an %ae'"""
    assert as_member("bob", script) == "bob bob@localhost\nalice alice@localhost\n"


def test_the_repository_around_the_cwd_is_trusted_however_it_hides():
    site()
    deep = f"{SITE}/.hidden/node_modules/repository"
    as_member("alice", f"git init -q {deep}; mkdir {deep}/src")
    assert as_member("bob", "GIT_CONFIG_GLOBAL=/dev/null git status -s", "-C", f"{deep}/src") == ""


def test_a_worktrees_record_earns_no_trust_outside_the_project():
    site()
    sh("git init -q /srv/projects/roots")
    record = f"{SITE}/.git/worktrees/x"
    as_member("alice", f"git init -q {SITE}; mkdir -p {record}")
    as_member("alice", f"echo {SITE}/../roots/.git >{record}/gitdir")
    assert as_member("bob", TRUSTED) == f"{SITE}\n"


def test_the_members_own_git_config_stays_and_no_variable_is_needed():
    site()
    as_member("alice", f"git init -q {SITE}")
    own = world.write("/home/bob/.config/git/config", "[user]\r\n\tname = Bob", owner="bob")
    script = f"env -i HOME=$HOME git -C {SITE} status -s && git config user.name"
    assert as_member("bob", script) == as_member("bob", script) == "Bob\n"
    assert own.read_text().count("[include]") == 1


def test_the_backends_git_identity_beats_the_repositorys():
    site()
    as_member(
        "alice", "git init -q; git config user.name Al; git config user.email a@b", "-C", SITE
    )
    names = [f"GIT_{who}_{what}" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")]
    must("member secrets bob --part git", input="".join(f"{name}=bob.builder\n" for name in names))
    commit = "git commit -q --allow-empty -m a; git log --format='%an %ae %cn %ce'"
    assert as_member("bob", commit, "--redact", "-C", SITE).split() == ["bob.builder"] * 4


def in_a_run(member):
    run = world.spawn(shell(f"echo; read _; touch {SITE}/late", member=member), stdin=PIPE)
    run.stdout.readline()
    return run


def test_a_revoke_ends_the_runs_that_would_keep_access():
    site()
    alices, bobs = in_a_run("alice"), in_a_run("bob")
    (listed,) = json.loads(must("ps -u bob --json"))["runs"]
    (result,) = json.loads(must("project revoke p-site bob --json"))["results"]
    assert (result["state"], result["runs"]) == ("revoked", [listed["run"]])
    bobs.communicate("\n")
    assert not Path(SITE, "late").exists()
    later = in_a_run("bob")
    assert must("project revoke p-site bob") == "bob: revoked\n"
    assert "denied" in later.communicate("\n")[1]
    kept = usher("project", "revoke", "--keep-runs", "p-site", "alice")
    assert "keeps its access; to end it, run usher stop " in kept.stderr
    assert "ended the run" in usher("project", "revoke", "p-site", "alice").stderr
    alices.communicate("\n")
    assert not Path(SITE, "late").exists()


def test_a_revoke_leaves_a_run_that_began_before_the_grant():
    earlier = in_a_run("bob")
    site()
    must("project revoke p-site bob")
    assert "denied" in earlier.communicate("\n")[1]


def test_a_revoke_holds_from_the_next_launch():
    site()
    as_member("bob", f"echo bobs >{SITE}/page")
    assert must("project revoke p-site bob") == "bob: revoked\n"
    assert "denied" in world.run(shell(f"cat {SITE}/page", member="bob")).stderr
    assert as_member("bob", TRUSTED) == ""
    assert as_member("alice", f"echo more >>{SITE}/page; cat {SITE}/page") == "bobs\nmore\n"


def test_repeats_change_nothing():
    site()
    assert refused("project add p-site") == "exists"
    assert refused("project grant p-site bob") == "granted"
    must("project revoke p-site bob")
    assert refused("project revoke p-site bob") == "revoked"
    assert enrolled.complaints() == ""


def test_a_rule_may_have_a_projects_members_as_its_own():
    rule = "[allow site]\ncallers = stranger\nmembers = %p-site\nharnesses = shell\n"
    world.policy(POLICY + rule)
    assert_refused(world.run(shell("true"), "stranger"), "no rule")
    site()
    assert world.run(shell("id -un"), "stranger").stdout == "alice\n"
    assert usher("check", user="root").returncode == 0


def test_the_list_shows_the_callers_projects():
    site()
    must("project add p-other", "owner")
    must("project add p-gone")
    sh("groupdel p-gone")
    assert must("project list").splitlines() == [
        "PROJECT  GID    RULE  FOLDER                MEMBERS",
        "p-site   59999  chat  /srv/projects/p-site  alice bob",
    ]
    rows = json.loads(must("project list --json", "root"))["projects"]
    folder = "/srv/projects/p-other"
    assert rows[0] == dict(
        project="p-other", gid=59998, state="active", folder=folder, rule="the other", members=[]
    )
    assert len(rows) == 2


def test_a_file_system_without_acls_is_named_and_the_add_can_be_finished():
    with enrolled.mounted("-t ramfs -o mode=755 none", "/srv/projects"):
        assert_refused(usher("project", "add", "p-site"), "default ACL", "not supported")
        assert refused("project grant p-site alice") == "no-such-project"
    assert ask("project", "add", "p-site") == "added"
    assert (entry("group", "p-site")[2], os.stat(SITE).st_gid) == ("59999", 59999)


def test_an_unfinished_project_does_not_adopt_a_folder_with_files():
    with enrolled.mounted("-t ramfs -o mode=755 none", "/srv/projects"):
        assert ask("project", "add", "p-site") == "system"
    world.write(f"{SITE}/private", "root's")
    assert refused("project add p-site") == "name-taken"
    assert Path(SITE).stat().st_gid == 0
