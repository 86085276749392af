"""usher project repair and erase."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

import checked
import enrolled
import recipes
import world
from enrolled import as_member, ask, entry, must, refused
from injection import other_driver, tool
from world import assert_refused, sh, shell, usher, write

ROOT = "/home/projects"  # on the homes' file system, so that hard links and renames reach it
SITE = f"{ROOT}/p-site"
PRIVATE = "mkdir -p tree/in; echo a >tree/in/page; echo a >notes"
REPOSITORY = "git init -q own; cd own; echo a >page; git add .; git commit -qm a"
# What alice does in her home, and a file that bob must then be able to change.
AFTER_REPAIR = {
    "cp": (f"cp notes {SITE}/copied", "copied"),
    "cp -a": (f"cp -a tree {SITE}/archived", "archived/in/page"),
    "tar": (f"mkdir {SITE}/tar; tar -c tree | tar -xpC {SITE}/tar", "tar/tree/in/page"),
    "mv": (f"cp -a tree x; chmod 1500 x/in; mv x {SITE}/moved", "moved/in/page"),
    "mktemp": (f"mv $(mktemp -p {SITE}) {SITE}/temporary", "temporary"),
    "clone": (f"({REPOSITORY}); git clone -q own {SITE}/loose", "loose/page"),
    "packed clone": (f"git -C own gc -q; git clone -q own {SITE}/packed", "packed/page"),
}


@pytest.fixture(autouse=True)
def site(host):
    world.policy(enrolled.POLICY.replace("/srv/projects", ROOT))
    must("project add p-site")
    must("project grant p-site alice bob")


def repair(user="chat"):
    (result,) = json.loads(must("project repair p-site --json", user))["results"]
    assert result["state"] == "repaired"
    return result["skipped"]


def assert_bob_changes(*files):
    for file in files:
        script = f"set -e; echo b >>{file}; echo b >{file}.new; mv {file}.new {file}"
        as_member("bob", script, "-C", SITE)


def modes(folder):
    return sh(f"find {folder} -name .cache -prune -o -printf '%p %m %g\\n' | sort")


def test_whatever_one_member_brings_another_can_change_after_repair():
    sh("usermod -c alice alice; usermod -c bob bob")  # git needs a name
    steps = "\n".join(script for script, _ in AFTER_REPAIR.values())
    as_member("alice", f"set -e; {PRIVATE}\n{steps}")
    home = modes("/home/alice")
    assert "denied" in world.run(shell(f"cat {SITE}/copied", member="bob")).stderr
    assert repair() == []
    assert_bob_changes(*(file for _, file in AFTER_REPAIR.values()))
    for clone in ("loose", "packed"):
        as_member("bob", "git commit -qam b && git fsck && git gc -q", "-C", f"{SITE}/{clone}")
    as_member("alice", f"echo a >>{SITE}/moved/in/page")  # bob's new file is shared at once
    assert modes("/home/alice") == home
    before = world.snapshot(f"{SITE}/tar")
    assert repair() == [] and world.snapshot(f"{SITE}/tar") == before


def test_an_upload_and_a_rename_through_usher_files_need_no_repair():
    as_member("alice", PRIVATE)
    must(f"files -u alice write {SITE}/uploaded", input="a")
    must(f"files -u alice rename notes {SITE}/renamed")
    must(f"files -u alice rename tree {SITE}/tree")
    assert_bob_changes("uploaded", "renamed", "tree/in/page")


def test_a_rename_beside_a_project_shares_nothing():
    as_member("alice", f"{PRIVATE}; mkdir {SITE}/out; mv {SITE}/out ~")
    must("files -u alice rename notes out/notes")
    assert sh("stat -c '%a %G' /home/alice/out/notes") == "600 alice\n"


def nest():
    """Private folders of alice's, bob's and alice's again, one inside the other."""
    write(f"{SITE}/a/b/a/page", "a", 0o600, "alice")
    sh(f"cd {SITE}; chown bob: a/b; chmod 700 a a/b a/b/a")


def test_repair_reaches_the_files_of_the_revoked_and_the_suspended_at_any_depth():
    nest()
    must("project revoke p-site alice")
    must("member suspend alice")
    assert repair() == []
    assert_bob_changes("a/b/a/page")
    assert entry("group", "p-site")[3] == "bob"


def test_repair_leaves_and_names_what_is_not_the_projects_to_share():
    script = f"""{PRIVATE}; ln notes {SITE}/linked; ln -s ~/tree {SITE}/link
        mkfifo -m 600 {SITE}/fifo; cp /bin/true {SITE}/setuid; chmod 4700 {SITE}/setuid"""
    as_member("alice", script)
    write(f"{SITE}/roots", "a", 0o600)
    write(f"{SITE}/strangers/page", "a", 0o600, "stranger")
    sh(f"chmod 755 {SITE}/strangers")
    home = modes("/home/alice")
    with enrolled.mounted("--bind /home/alice/tree", f"{SITE}/mount"):
        names = ["linked", "mount", "roots", "strangers", "strangers/page"]
        assert repair() == [f"{SITE}/{name}" for name in names]
        said = usher("project", "repair", "p-site")
        assert f"skipped {SITE}/linked, of alice: it has another name" in said.stderr
        assert repair("root") == [f"{SITE}/{name}" for name in names[:3]]
    assert modes("/home/alice") == home
    assert sh(f"stat -c %a {SITE}/setuid {SITE}/fifo {SITE}/roots") == "770\n600\n600\n"


def test_a_project_that_was_restored_without_its_acls_is_found_and_repaired():
    as_member("alice", PRIVATE, "-C", SITE)
    assert checked.findings() == []
    sh(f"cd {ROOT}; tar -cf /run/backup.tar p-site; rm -r p-site; tar -xf /run/backup.tar")
    checked.assert_one(checked.findings(), SITE, "usher project repair p-site")
    assert repair() == [] and checked.findings() == []
    as_member("alice", "echo a >new; echo a >tree/in/new", "-C", SITE)
    assert_bob_changes("new", "tree/in/new")


def test_the_guides_steps_for_a_project():
    def follow(*steps):
        script = "".join(recipes.recipe(step, enrolled.GUIDE) for step in steps)
        done = world.run(["sh", "-ec", script.replace("/srv/projects", ROOT)])
        assert done.returncode == 0, done.stderr

    must("project revoke p-site alice bob")
    follow("sign-up", "git-identity", "project")
    as_member("m-alice", f"echo a >notes; cp notes {SITE}; cd {SITE}; git add .; git commit -qm a")
    follow("repair")
    assert as_member("m-bob", "cat notes; git log --format=%an", "-C", SITE) == "a\nAlice\n"
    follow("revoke", "erase-project")
    assert os.listdir(ROOT) == []


def test_only_root_takes_another_folder_for_the_projects():
    sh(f"rmdir {SITE}")
    assert refused("project repair p-site") == "system"
    assert repair("root") == []
    sh(f"chown root: {SITE}; chmod 700 {SITE}")
    assert refused("project repair p-site") == "not-allowed"
    assert repair("root") == [] and sh(f"stat -c '%G %a' {SITE}") == "p-site 2770\n"
    sh(f"rmdir {SITE}; ln -s /home/alice {SITE}")
    assert refused("project repair p-site", "root") == "bad-config"


def test_only_the_rule_that_made_it_repairs_or_erases():
    must("project revoke p-site alice bob")
    for verb in ("repair", "erase"):
        assert refused(f"project {verb} p-site", "owner") == "no-such-project"
        assert refused(f"project {verb} p-none") == "no-such-project"
        assert refused(f"project {verb} ../p-site") == "bad-name"


def test_erase_deletes_all_members_files_and_nothing_outside():
    nest()
    script = f"""{PRIVATE}; ln notes {SITE}/linked; ln -s ~/tree {SITE}/link; cd {SITE}
        mkdir -p shut/in "$(printf 'deep/%.0s' $(seq 300))"; touch shut/in/a
        chmod 0 shut/in shut"""
    as_member("alice", script)
    home = modes("/home/alice")
    assert refused("project erase p-site") == "project-in-use"
    must("project revoke p-site alice bob")
    assert must("project erase p-site") == "p-site: erased\n"
    assert os.listdir(ROOT) == [] and modes("/home/alice") == home
    assert json.loads(must("project list --json"))["projects"] == [] == checked.findings()


def test_an_erased_name_and_gid_never_come_back():
    must("project revoke p-site alice bob")
    must("project erase p-site")
    assert refused("project erase p-site") == "erased"
    assert refused("project add p-site") == "name-taken"
    assert refused("project grant p-site bob") == "no-such-project"
    assert refused("project repair p-site", "root") == "no-such-project"
    must("project add p-next")
    assert (entry("group", "p-site")[2], entry("group", "p-next")[2]) == ("59999", "59998")


def test_erase_names_what_is_left_and_finishes_once_that_is_gone():
    as_member("bob", PRIVATE, "-C", SITE)
    write(f"{SITE}/kept/file", "root's")
    sh(f"chmod 755 {SITE}/kept")
    must("project revoke p-site alice bob")
    assert_refused(usher("project", "erase", "p-site"), f"{SITE}/kept/file: Permission denied")
    assert os.listdir(SITE) == ["kept"]
    assert json.loads(must("project list --json"))["projects"][0]["state"] == "erasing"
    assert refused("project grant p-site bob") == "no-such-project"
    with enrolled.mounted("--bind /home/bob", f"{SITE}/kept"):
        assert ask("project", "erase", "p-site", user="root") == "files-left"
    assert Path("/home/bob/.cache").exists()
    sh(f"rm -r {SITE}/kept")
    assert ask("project", "erase", "p-site") == "erased"


@pytest.mark.parametrize("verb", ["repair", "erase"])
def test_a_walk_that_its_member_stops_does_not_hang_the_caller(verb):
    if verb == "erase":
        must("project revoke p-site alice bob")
    with other_driver(tool("stop_self")):
        done = usher("project", verb, "p-site", "--json")
    error = json.loads(done.stdout)["results"][0]["error"]
    os.kill(int(re.match(r"process (\d+) was stopped", error["message"])[1]), signal.SIGKILL)
    assert (done.returncode, error["code"]) == (125, "stalled")
    must(f"project {verb} p-site")
