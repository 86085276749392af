"""--setup, with the real account tools."""

import grp
import json
import os
import pwd
from pathlib import Path

import pytest

import world
from entering import ENTER, assert_warned, enter, identity, mounted, owner
from world import PROBE, assert_refused, probed, snapshot, variables

HOME = Path("/home/agent")
ANYONE = {"user": 54321, "group": 0, "extra_groups": []}


def start(spec="agent", **env):
    return enter("--setup", spec, PROBE, env=env)


def start_as_anyone(gid=0, **env):
    options = {**world.as_user("root", {"HOME": "/", **env}), **ANYONE, "group": gid}
    return world.subprocess.run([ENTER, "--setup", "agent", PROBE], **options)


def entry(name="agent"):
    account = pwd.getpwnam(name)
    return account.pw_uid, account.pw_gid, account.pw_dir


def system_files():
    """/etc itself changes when a tool takes a lock in it."""
    return snapshot("/etc"), snapshot("/home")


@pytest.fixture(autouse=True)
def fresh_image(clean_slate):
    files = "passwd group shadow gshadow localtime"
    world.sh(f"tar -C /etc -cf /run/etc.tar --ignore-failed-read {files}")
    yield
    world.sh(f"tar -C /etc -xf /run/etc.tar; rm -rf {HOME} /tmp/usher-home-*")


def test_it_makes_the_account_once():
    env = {"PUID": "501", "PGID": "2345", "TZ": "Asia/Tokyo"}
    first = start(**env)
    assert (identity(first), first.stderr) == ((501, 2345, {2345}, str(HOME)), "")
    assert entry() == (501, 2345, str(HOME)) and grp.getgrnam("agent").gr_gid == 2345
    assert (owner(HOME), HOME.stat().st_mode & 0o777) == ((501, 2345), 0o700)
    before = system_files()
    assert identity(start(**env)) == identity(start()) == identity(first)
    assert system_files() == before


def test_the_default_ids():
    assert identity(start())[:2] == (1000, 1000)
    assert identity(start("alice")) == identity(enter("alice", PROBE))


def test_ids_that_someone_else_has_are_shared_and_their_groups_are_not():
    alice, users = entry("alice"), grp.getgrnam("users")
    result = start(PUID=str(alice[0]), PGID=str(users.gr_gid))
    assert identity(result) == (alice[0], users.gr_gid, {users.gr_gid}, str(HOME))
    assert variables(probed(result))["USER"] == "agent"
    start(PUID="2000", PGID="2000")
    assert entry() == (2000, 2000, str(HOME))
    assert entry("alice") == alice and grp.getgrnam("users") == users


def test_new_ids_take_the_home_along_but_not_what_is_mounted_in_it():
    start(PUID="2000", PGID="2000")
    world.sh("usermod -aG design agent")
    world.write(HOME / "mount/file", "", owner="agent")
    hosts = world.write("/mnt/host/file", "", owner="agent")
    with mounted(hosts.parent, HOME / "mount"):
        result = start(PUID="3000", PGID="3001")
    assert identity(result) == (3000, 3001, {3001, grp.getgrnam("design").gr_gid}, str(HOME))
    assert entry() == (3000, 3001, str(HOME)) and grp.getgrnam("agent").gr_gid == 3001
    assert owner(HOME) == (3000, 3001) and owner(hosts) == (2000, 2000)


def test_a_home_from_an_earlier_container_is_handed_over():
    state = world.write(HOME / ".claude/state", "", owner="bob")
    start(PUID="2000")
    assert owner(state) == owner(HOME) == (2000, 1000)


def test_without_puid_anothers_folder_at_the_home_is_left_alone():
    world.sh(f"mkdir {HOME}; touch {HOME}/file; chown -R 1500:1500 {HOME}")
    before = snapshot(HOME)
    result = start()
    assert "uid 1500" in result.stderr and variables(probed(result))["HOME"] != str(HOME)
    assert start(PUID="1500").stderr == "" and snapshot(HOME) == before


@pytest.mark.parametrize("place", [".local/share/tool", ".config/a b/c\\d/e", ".claude/settings"])
@pytest.mark.parametrize("source", ["/mnt/roots", "/mnt/roots/file"])
def test_the_folders_that_the_runtime_made_for_a_mount_are_handed_over(place, source):
    start(PUID="2000", PGID="2000")
    hosts = world.write("/mnt/roots/file", "")
    point = HOME / place
    beside = world.write(point.with_name("beside"), "")
    point.mkdir() if Path(source).is_dir() else point.touch()
    with mounted(source, point):
        assert start().stderr == ""
    assert {owner(HOME / folder) for folder in Path(place).parents} == {(2000, 2000)}
    assert owner(hosts) == owner(hosts.parent) == owner(beside) == (0, 0)


def test_only_an_empty_volume_of_roots_is_handed_over_with_them():
    start(PUID="2000", PGID="2000")
    world.sh(
        f"""mkdir -p {HOME}/.local {HOME}/bobs {HOME}/shared {HOME}/project {HOME}2/a/b
        mkdir -p /mnt/empty /mnt/bobs /mnt/shared /mnt/project/a/b
        chown bob /mnt/bobs; chmod 1777 /mnt/shared"""
    )
    before = snapshot("/mnt/project"), snapshot("/mnt/bobs"), snapshot("/mnt/shared")
    with (
        mounted("/mnt/empty", HOME / ".local"),
        mounted("/mnt/bobs", HOME / "bobs"),
        mounted("/mnt/shared", HOME / "shared"),
        mounted("/mnt/project", HOME / "project"),
        mounted("/mnt/bobs", HOME / "project/a/b"),
        mounted("/mnt/bobs", f"{HOME}2/a/b"),
    ):
        assert start().stderr == ""
    assert owner("/mnt/empty") == (2000, 2000) and owner(f"{HOME}2/a") == (0, 0)
    assert (snapshot("/mnt/project"), snapshot("/mnt/bobs"), snapshot("/mnt/shared")) == before


def test_parents_that_cannot_be_handed_over_are_a_warning():
    start(PUID="2000", PGID="2000")
    (HOME / ".local/share").mkdir(parents=True)
    argv = ["setpriv", "--bounding-set=-chown", ENTER, "--setup", "agent", "true"]
    with mounted("/opt", HOME / ".local/share"):
        assert_warned(world.run(argv, user="root"), f"{HOME}/.local'", "CAP_CHOWN")


@pytest.mark.parametrize("group", ["root", "users"])
def test_a_group_that_is_not_the_accounts_own_keeps_its_gid(group):
    before = system_files()
    assert_refused(start(f"agent:{group}", PGID="4321"), group, "PGID")
    assert system_files() == before
    staff = grp.getgrnam("staff").gr_gid
    assert identity(start("staff", PUID="4321", PGID="4321"))[:2] == (4321, 4321)
    world.sh("rm -r /home/staff")
    assert grp.getgrnam("staff").gr_gid == staff


def test_a_change_that_was_cut_short_is_finished():
    start(PUID="2000")
    world.sh(f"usermod -u 3000 -d /dev/null{HOME} agent")
    assert identity(start(PUID="3000"))[3] == entry()[2] == str(HOME)
    assert owner(HOME)[0] == 3000


def test_a_group_can_be_named():
    design = grp.getgrnam("design").gr_gid
    assert identity(start("agent:design"))[1:3] == (design, {design})
    assert identity(start("agent:crew", PGID="2222"))[1] == grp.getgrnam("crew").gr_gid == 2222


@pytest.mark.parametrize("name", ["PUID", "PGID", "UMASK"])
def test_what_is_not_a_plain_number_changes_nothing(name):
    before = system_files()
    for value in ("", "abc", "-1", "+7", " 7", "7 ", "0x7", "1e3", '"7"', "4294967295", "9" * 30):
        assert_refused(start(**{name: value}), name, "plain")
    assert system_files() == before


def test_the_umask_is_the_commands_alone():
    assert probed(start(UMASK="0777"))["status"]["Umask"] == "0777"
    assert HOME.stat().st_mode & 0o777 == 0o700
    assert probed(enter("--setup", "agent", PROBE, umask=0o027))["status"]["Umask"] == "0027"
    for value in ("8", "1000"):
        assert_refused(start(UMASK=value), "UMASK")


@pytest.mark.parametrize("spec", ["", "1000", "../x", "-o", "agent:-o"])
def test_it_needs_a_name(spec):
    assert_refused(enter("--setup", "--", spec, "id"), "an account's name")


def test_root_is_neither_renumbered_nor_given_a_twin():
    before = system_files()
    assert_refused(start("root", PUID="2000"), "uid 0")
    assert identity(start("root")) == (0, 0, {0}, "/root")
    result = start("bob", PUID="0", PGID="0")
    assert identity(result)[:2] == (0, 0)
    assert_warned(result, "PUID is root's")
    assert system_files() == before


@pytest.mark.parametrize("name", ["daemon", "nobody"])
def test_a_system_accounts_home_is_left_alone(name):
    assert identity(start(name))[3] == f"/tmp/usher-home-{entry(name)[0]}"
    assert owner("/usr/sbin") == (0, 0) and not os.path.exists("/nonexistent")


@pytest.mark.parametrize("path", ["/etc", "/etc/passwd"])
def test_read_only_accounts_give_numeric_ids(path):
    with mounted(path, path, "ro"):
        result = start(PUID="2000", PGID="2001", TZ="Asia/Tokyo")
    assert identity(result) == (2000, 2001, {2001}, str(HOME)) and owner(HOME) == (2000, 2001)
    assert_warned(result, "2000:2001", "read-only")
    assert "agent" not in Path("/etc/passwd").read_text() + Path("/etc/group").read_text()


def test_a_shadow_file_of_mode_0000_takes_dac_override():
    os.chmod("/etc/shadow", 0)
    argv = ["setpriv", "--bounding-set=-dac_override", ENTER, "--setup", "agent", PROBE]
    assert_warned(world.run(argv, user="root"), "/etc/shadow", "CAP_DAC_OVERRIDE")
    assert "agent" not in Path("/etc/group").read_text()
    assert start().stderr == "" and entry() == (1000, 1000, str(HOME))


def test_a_tool_that_fails_stops_the_start():
    assert_refused(start("a,b", PGID="2000"), "groupadd failed", "a,b")


def test_the_tools_ignore_the_containers_path():
    world.write("/opt/own/useradd", "#!/bin/sh\nexit 1\n", 0o755)
    assert identity(start(PATH="/opt/own"))[:2] == entry()[:2]


def test_the_zone_holds_without_the_variable():
    timezone = world.write("/etc/timezone", "Etc/UTC\n")
    assert start(TZ=":Asia/Tokyo").stderr == ""
    assert (world.sh("date +%z"), timezone.read_text()) == ("+0900\n", "Asia/Tokyo\n")
    with mounted(timezone, timezone):
        assert_warned(start(TZ="Europe/Paris"), "cannot record the zone")
    assert not list(Path("/etc").glob("*usher-new"))


@pytest.mark.parametrize("zone", ["Mars/Base", "Asia", "zone.tab", "../zoneinfo/UTC", "localtime"])
def test_a_wrong_zone_is_a_warning(zone):
    before = os.path.realpath("/etc/localtime")
    assert_warned(start(TZ=zone), zone, "not a zone")
    assert os.path.realpath("/etc/localtime") == before


def test_an_arbitrary_uid_gets_a_private_home():
    before = system_files()
    for _ in range(2):
        result = start_as_anyone(PUID="1000", UMASK="002")
        assert identity(result) == (54321, 0, {0}, "/tmp/usher-home-54321")
    assert_warned(result, "PUID and PGID do not apply")
    assert_warned(result, "HOME is '/tmp/usher-home-54321'")
    assert os.stat("/tmp/usher-home-54321").st_mode & 0o777 == 0o700
    assert probed(result)["status"]["Umask"] == "0002" and system_files() == before


@pytest.mark.parametrize("ending", ["\n", ""], ids=["", "no-last-newline"])
def test_an_arbitrary_uid_adds_itself_to_a_writable_passwd(ending):
    passwd = Path("/etc/passwd")
    before = passwd.read_text()
    passwd.write_text(before.rstrip("\n") + ending)
    world.sh(f"chmod g+w /etc/passwd; mkdir -m 770 {HOME}")
    for _ in range(2):
        result = start_as_anyone()
        assert (variables(probed(result))["USER"], result.stderr) == ("agent", "")
    assert passwd.read_text() == f"{before}agent:*:54321:0::{HOME}:/bin/bash\n"
    script = "JSON.stringify(os.userInfo())"
    seen = json.loads(world.subprocess.check_output(["node", "-p", script], **ANYONE))
    assert (seen["username"], seen["homedir"]) == ("agent", str(HOME))


def test_an_arbitrary_uid_leaves_the_images_account_and_records_the_home_in_use():
    start(PUID="2000", PGID="2000")
    world.sh("chmod o+w /etc/passwd /etc/group")
    seen = variables(probed(start_as_anyone(gid=54322)))
    assert (seen["USER"], seen["LOGNAME"]) == ("agent-54321", "agent-54321")
    assert entry("agent-54321") == (54321, 54322, "/tmp/usher-home-54321")
    assert grp.getgrgid(54322).gr_name == "agent-54322"
    assert entry() == (2000, 2000, str(HOME)) and grp.getgrnam("agent").gr_gid == 2000


@pytest.mark.parametrize("home", ["/mnt/a:b", "/mnt/a\nb"])
def test_a_home_that_passwd_cannot_hold_adds_no_entry(home):
    world.sh("chmod g+w /etc/passwd")
    os.mkdir(home)
    os.chmod(home, 0o770)
    before = system_files()
    assert_warned(start_as_anyone(HOME=home), "no account", "HOME")
    assert system_files() == before


def test_an_entry_that_does_not_fit_is_not_half_written():
    world.sh("chmod g+w /etc/passwd")
    before = Path("/etc/passwd").read_text()
    limited = ["env", "--ignore-signal=XFSZ", "prlimit", f"--fsize={len(before) + 9}"]
    options = {**world.as_user("root"), **ANYONE}
    result = world.subprocess.run([*limited, ENTER, "--setup", "agent", "true"], **options)
    assert_warned(result, "no account", "File too large")
    assert Path("/etc/passwd").read_text() == before


def test_an_arbitrary_uid_is_told_when_it_can_have_no_entry():
    assert_warned(start_as_anyone(), "54321 has no account", "/etc/passwd writable")


def test_a_home_that_works_is_preferred():
    world.sh(f"mkdir -m 770 {HOME} /mnt/given")
    assert identity(start_as_anyone())[3] == str(HOME)
    assert identity(start_as_anyone(HOME="/mnt/given"))[3] == "/mnt/given"
    seen = variables(probed(enter("--setup", "agent", PROBE, user="bob", env={"HOME": "/"})))
    assert (seen["USER"], seen["HOME"]) == ("bob", "/home/bob")


@pytest.mark.parametrize("make", ["mkdir -m 777", "ln -s /tmp"])
def test_a_spare_home_that_is_someone_elses_is_refused(make):
    world.sh(f"{make} /tmp/usher-home-54321")
    assert_refused(start_as_anyone(), "mount a writable volume")
