"""`usher backup` and `usher restore`. Wiping the world stands for a second host."""

import gzip
import io
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

import brokering
import enrolled
import recipes
import team_host
import world
from enrolled import ROSTER, as_member, must
from team_host import as_root, state, wipe
from world import ETC, assert_refused, sh, write

FILE = Path("/root/usher.tar.gz")
RELEASE = world.SOURCE / "tests/system/promises/0.2.0/stored.tar.gz"
GUIDE = world.SOURCE / "docs/operating.md"


def back_up(path=FILE):
    done = as_root("backup", path)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def restore():
    """The broker is not running yet, which `check` finds."""
    done = as_root("restore", FILE)
    assert done.returncode in (0, 1) and done.stderr == "", done.stdout + done.stderr
    return done.stdout


def ledger():
    with closing(sqlite3.connect(f"file:{brokering.LEDGER}?immutable=1", uri=True)) as database:
        return list(database.iterdump())


def small_team():
    team_host.set_up()
    must("member add m-ann m-ben")
    must("project add p-site")
    must("project grant p-site m-ann")
    must("member secrets m-ann --part git", input="A=b\n")
    must("member suspend m-ben")


def facts():
    """What must be the same on the next host, without the ids of the system's accounts."""
    files = {path: each[2:] for path, each in state().items() if path.startswith("/etc/usher")}
    lists = [as_root(noun, "list", "--json").stdout for noun in ("member", "project")]
    entries = sh("grep -h ^m- /etc/passwd; grep ^m- /etc/shadow | cut -d: -f1,2,5,8")
    groups = [sorted(sh(f"id -Gn {name}").split()) for name in ("m-ann", "m-ben")]
    return files, lists, entries, groups, sh(f"ls -R {ROSTER}")


def test_a_host_of_0_2_moves_whole():
    """It has a member made by hand, half-made and deleted ones, and each kind of suspension."""
    sh(
        "useradd --system chat; useradd --system usher-broker; tar -C / --acls -xpzf "
        + str(RELEASE)
    )
    sh("for file in *; do cat $file >>/etc/$file; done", cwd="/srv/accounts")
    sh("useradd --uid 3001 stranger; usermod -aG audio -p hash m-alice")
    brokering.prepare()
    sh(f"tar -C / -xpzf {RELEASE} var/lib/usher-broker")
    questions = ["member list", "project list", "budget", "usage --since 2020-01-01", "check"]

    def answers():
        with team_host.running_broker():
            return [as_root(*line.split(), "--json").stdout for line in questions]

    before = answers()
    assert "m-alice" in before[3]
    back_up()
    sh("tar -C / --acls -cf /root/files.tar srv/projects home")
    wipe()
    sh("useradd --system --uid 900 chat; tar -C / --acls --numeric-owner -xpf /root/files.tar")
    restore()
    assert answers() == before
    assert sh("id -Gn m-alice; id -u dora; id -u chat") == "m-alice p-site team\n3000\n900\n"
    assert enrolled.entry("shadow", "m-alice")[1] == "!" and not enrolled.entry(
        "passwd", "stranger"
    )
    assert enrolled.entry("shadow", "m-erin")[7] == "2"
    sh("rm -r /srv/accounts /srv/printed /home/dora")


def test_members_keys_come_back_and_no_other_account_can_read_the_file():
    small_team()
    with team_host.running_broker():
        must("key set -u m-ann anthropic", input="sk-ant-anns-own-0123456789")
        keys = must("key list")
        sh("mkdir -m 1777 /mnt/open; setfacl -d -m u:m-ann:rwx /mnt/open")
        for _ in ("new", "replaced"):
            sh("umask 0; usher backup /mnt/open/backup")
        assert sh("ls -A /mnt/open") == "backup\n"
        for user in ("m-ann", "chat", "usher-broker"):
            assert "denied" in world.run(["cat", "/mnt/open/backup"], user=user).stderr
    sh(f"mv /mnt/open/backup {FILE}")
    before = facts()
    wipe()
    team_host.set_up()
    with team_host.running_broker():
        assert_refused(as_root("restore", FILE), "the broker is running")
    assert "earlier ledger is now in" in restore()
    with team_host.running_broker():
        assert (must("key list"), facts()) == (keys, before) and "m-ann" in keys
        assert as_member("m-ann", "echo $A") == "b\n"
        assert "suspended" in world.run(world.shell("true", member="m-ben")).stderr


def test_a_killed_restore_is_finished_by_the_next(request):
    small_team()
    with team_host.running_broker():
        must("budget -u m-ann anthropic $1/day")
    back_up()
    before = facts()
    wipe()
    words = ["restore", str(FILE)]
    points = team_host.kill_points(words, request.config.getoption("--every-fault"))
    rows = ledger()
    assert any("INSERT" in row and "20000" in row for row in rows) and facts() == before
    for point in points:
        wipe()
        team_host.kill(point, words)
        if team_host.POLICY.exists():
            assert (ROSTER / "suspended/20001").exists() and ledger() == rows
        restore()
        assert (facts(), ledger()) == (before, rows), point
        assert enrolled.complaints() == "", point


def test_a_host_that_was_set_up_allows_no_launch_while_it_is_half_restored():
    small_team()
    back_up()
    wipe()
    team_host.set_up()
    before_suspensions = ["-P", f"{ROSTER}/.suspended.part", "-e", "inject=rename:signal=KILL"]
    team_host.kill(before_suspensions, ["restore", str(FILE)])
    assert enrolled.entry("passwd", "m-ann")
    assert_refused(world.run(world.shell("true", member="m-ann")), "policy.conf")


def test_a_backup_that_others_could_have_changed_is_refused():
    back_up()
    wipe()
    before = state()
    for script in [
        f"install -m 600 -o owner {FILE} backup",
        f"install -m 660 -g owner {FILE} backup",
        f"cp {FILE} backup; chown owner .",
        f"ln -s {FILE} backup; chmod 1777 .",
        f"install -o owner {FILE} theirs; ln -s theirs backup",
    ]:
        sh(f"rm -rf /mnt/moved; mkdir /mnt/moved; cd /mnt/moved; {script}")
        done = as_root("restore", "backup", cwd="/mnt/moved")
        assert_refused(done, "others than root can change")
        assert state() == before, script
    assert "restored" in as_root("restore", FILE.name, cwd=FILE.parent).stdout


def test_a_first_group_that_the_backup_cannot_make_is_named_beforehand():
    sh("useradd chat; groupadd --gid 4242 team; useradd --uid 3000 --gid team dora")
    sh("sed -i /^team:/d /etc/group /etc/gshadow")
    write(team_host.POLICY, "[allow a]\ncallers = chat\nmembers = dora\nharnesses = *\n")
    back_up()
    wipe()
    before = state()
    assert_refused(as_root("restore", FILE), "dora's group 4242 is not usher's")
    assert state() == before
    sh("groupadd --gid 4242 team; useradd --uid 3000 --gid team dora")
    restore()
    assert sh("id -gn dora") == "team\n"


@pytest.mark.parametrize("group", ["sudo", "design"], ids=["the-hosts", "a-later-packages"])
def test_a_first_group_that_is_not_ushers_is_never_given(group):
    sh(f"useradd --gid nogroup chat; groupadd --system design; useradd -u 3000 -g {group} dora")
    write(team_host.POLICY, "[allow a]\ncallers = chat\nmembers = dora\nharnesses = *\n")
    back_up()
    wipe()
    before = state()
    assert_refused(as_root("restore", FILE), f"dora's group {group} is not usher's", "uid 3000")
    assert state() == before
    sh("useradd --uid 3000 dora")
    restore()
    assert sh("id -Gn dora; id -Gn chat") == "dora\nnogroup\n"


def test_what_is_in_the_way_is_named_and_nothing_changes():
    small_team()
    uid = sh("id -u chat").strip()
    back_up()
    assert_refused(as_root("restore", FILE), "has members or projects")
    for script, words in [
        ("useradd --uid 20001 stranger", "stranger has uid 20001, which is m-ben's"),
        ("useradd --uid 1500 m-ann", "m-ann has uid 1500 here, not 20000"),
        ("useradd --uid 20000 m-ann", "another account m-ann"),
        ("groupadd --gid 59999 design", "design has gid 59999, which is p-site's"),
        ("groupadd --gid 1500 p-site", "p-site has gid 1500 here"),
        ("groupadd --gid 59999 --users owner p-site", "another group p-site"),
        (f"useradd --uid {uid} stranger", "add chat yourself"),
        (f"install -D /etc/hosts {ETC}/keys/anthropic", "keys/anthropic differs"),
        (f"echo '[allow mine]' >>{ETC}/policy.conf", "policy.conf differs"),
        (f"sed -i '/^never/s/$/ owner/' {ETC}/policy.conf", "policy.conf differs"),
        (f"echo '[allow chat]' >{ETC}/policy.d/a.conf", "a.conf has [allow chat]"),
        (f"echo '[service npm]' >{ETC}/broker.conf", "broker.conf has [service npm]"),
    ]:
        wipe()
        sh(script)
        before = state()
        assert_refused(as_root("restore", FILE), words)
        assert state() == before, script


def test_nobody_joins_a_group_that_means_something_here():
    sh("useradd chat; useradd -G audio m-ann")
    write(team_host.POLICY, "[allow a]\ncallers = chat\nmembers = %audio\nharnesses = *\n")
    back_up()
    sh("gpasswd --delete m-ann audio")
    wipe()
    assert "m-ann was in the group audio" in restore()
    assert sh("id -Gn m-ann") == "m-ann\n"


def with_entry(whole, name, content):
    changed = io.BytesIO(gzip.decompress(whole))
    with tarfile.open(fileobj=changed, mode="a") as archive:
        entry = tarfile.TarInfo(name)
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(changed.getvalue())


def test_a_file_that_is_no_whole_backup_changes_nothing():
    back_up()
    whole = FILE.read_bytes()
    wipe()
    before = state()
    for content, words in [
        (b"", "damaged"),
        (whole[:-4], "damaged"),
        (whole[:-8] + bytes(4) + whole[-4:], "damaged"),
        (RELEASE.read_bytes(), "no backup of usher's"),
        (with_entry(whole, "config/../motd", b""), "damaged"),
        (with_entry(whole, "usher.json", json.dumps({"format": 2}).encode()), "upgrade usher"),
    ]:
        write("/root/bad", content)
        assert_refused(as_root("restore", "/root/bad"), words)
    assert state() == before


def test_a_backup_replaces_only_a_backup_and_only_once_it_is_whole():
    write("/root/notes", "mine")
    sh("ln -s notes /root/link")
    for path in ("/root/notes", "/root/link", "/root"):
        assert_refused(as_root("backup", path), "not an earlier backup")
    assert_refused(as_root("backup", ETC / "backup"), "its own backup")
    assert_refused(as_root("backup", "/root/none/backup"), "not a folder")
    assert Path("/root/notes").read_text() == "mine"
    with enrolled.mounted("-t tmpfs -o size=16k small", "/mnt/small") as folder:
        back_up(folder / "backup")
        earlier = (folder / "backup").read_bytes()
        sh(f"head -c 100000 /dev/urandom >{ETC}/large")
        assert_refused(as_root("backup", folder / "backup"), "No space left")
        assert [path.read_bytes() for path in folder.iterdir()] == [earlier]


def test_the_guide_brings_back_what_an_agent_has_wrecked():
    def follow(name, **variables):
        steps = [recipes.recipe(step, GUIDE) for step in ("restic-settings", name)]
        sh("".join(steps), env=variables)

    team_host.set_up()
    for line in ("member add m-alice m-bob", "project add p-site", "project grant p-site m-alice"):
        must(line)
    must("project grant p-site m-bob")
    site = "/srv/projects/p-site"
    with team_host.running_broker():
        as_member("m-alice", f"mkdir work {site}/src; echo hers >work/a; echo ours >{site}/src/a")
        follow("restic-once")
        follow("restic-nightly")
        write("/mnt/kept/a", "root's")
        as_member(
            "m-alice", f"rm -r work {site}/*; ln -s /mnt/kept work; ln -s /mnt/kept {site}/src"
        )
        for folder in ("/home/m-alice/", site):
            follow("restic-restore", folder=folder, snapshot="latest")
        assert as_member("m-alice", f"cat work/a {site}/src/a") == "hers\nours\n"
        as_member("m-bob", f"echo more >>{site}/src/a; echo new >{site}/src/b")
        as_member("m-alice", f"echo more >>{site}/src/b")
        assert Path("/mnt/kept/a").read_text() == "root's"
        assert "denied" in world.run(["ls", "/home/m-alice"], user="m-bob").stderr
        assert as_root("check").returncode == 0
        assert sh("stat -c %a /home/.restore.* /srv/projects/.restore.*") == "700\n700\n"
    sh("rm -r /home/.restore.*")
    wipe()
    with pytest.raises(AssertionError, match="1 finding\n"):  # no systemd has started the broker
        follow("restic-move")
    with team_host.running_broker():
        assert as_member("m-alice", f"cat work/a {site}/src/a") == "hers\nours\n"
        assert as_root("check").returncode == 0
