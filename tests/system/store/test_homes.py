"""The binary and the wrapper in a home: launches, provision and verify."""

import json
import os
import pwd
import re
from pathlib import Path

import pexpect
import pytest

import homes
import stored
import world
from stored import BINARY, EVERY_KIND, SHARE, STORE, WRAPPER
from stored import admin, as_alice, faults, install, launched, results
from world import USHER, assert_refused, sh, snapshot, usher, write


@pytest.fixture(autouse=True)
def store():
    stored.empty_store()


def states(rows):
    return [(row["member"], row["harness"], row["state"]) for row in rows]


def events_of_a_launch():
    result = usher("run", "-u", "alice", "--status-fd", "2", "tool")
    return [json.loads(line)["event"] for line in result.stderr.splitlines()]


@EVERY_KIND
def test_the_first_launch_provisions_and_the_next_writes_nothing(tree, copy):
    install("v1", tree, copy)
    assert events_of_a_launch() == ["provisioned", "started", "exited"]
    before = snapshot("/home")
    assert events_of_a_launch() == ["started", "exited"]
    assert faults() == [] and results("provision", "-u", "alice")[0]["state"] == "ok"
    assert world.run([WRAPPER], user="alice").stdout == "v1 v1\n"
    assert snapshot("/home") == before
    real = BINARY.resolve()
    assert BINARY.is_symlink() == (tree or not copy) and real.stat().st_nlink == 1
    assert real.is_relative_to(SHARE if copy else STORE)
    alice = pwd.getpwnam("alice").pw_uid
    assert {path.lstat().st_uid for path in Path("/home/alice").rglob("*")} == {alice}


@EVERY_KIND
def test_forty_first_launches_at_once(tree, copy):
    install("v1", tree, copy)
    runs = [world.spawn([USHER, "run", "-u", "alice", "tool"]) for _ in range(40)]
    assert {(*run.communicate(), run.returncode) for run in runs} == {("v1 v1\n", "", 0)}
    assert faults() == [] and sorted(os.listdir(SHARE)) == [".tool", "tool"]


@pytest.mark.parametrize(
    "script,found",
    [
        (f"rm {BINARY}", ["missing"]),
        (f"rm {WRAPPER}", ["missing"]),
        ("rm -r .local", ["missing", "missing"]),
        (f"chmod -x {WRAPPER}", ["stale"]),
        (f"chmod o+w {WRAPPER}", ["stale"]),
        (f"ln -sf /nowhere {BINARY}", ["dangling"]),
        (f"rm {BINARY}; ln -s tool {BINARY}", ["looping"]),
        (f"ln -sf /bin/true {BINARY}", ["foreign-binary"]),
        (f"rm {BINARY}; cp /bin/true {BINARY}", ["foreign-binary"]),
    ],
)
@pytest.mark.parametrize("mend", [launched, lambda: results("provision", "-u", "alice")])
def test_verify_names_the_fault_and_changes_nothing(script, found, mend):
    install("v1")
    launched()
    as_alice(script)
    before = snapshot("/home")
    assert faults() == found and snapshot("/home") == before
    mend()
    assert faults() == [] and launched() == "v1"


@EVERY_KIND
def test_a_stale_binary(tree, copy):
    install("v1", tree, copy)
    launched()
    install("v2", tree)
    assert faults() == ["stale"]


@pytest.mark.parametrize("tree", [False, True])
def test_a_change_between_link_and_copy_and_between_file_and_tree(tree):
    for version, is_tree, how in (
        ("a", tree, "copy"),
        ("a", tree, "link"),
        ("b", not tree, "copy"),
        ("c", tree, "copy"),
    ):
        install(version, is_tree)
        world.profile("tool", f"provision = {how}")
        assert launched() == version and faults() == []
    assert not list(SHARE.glob("*~*"))


@pytest.mark.parametrize("tree", [False, True])
def test_a_same_size_rewrite_with_the_old_mtime_is_noticed(tree):
    install("v1", tree, copy=True)
    launched()
    path = BINARY.resolve().parents[1] / "lib/data" if tree else BINARY
    before = path.stat()
    path.write_text(path.read_text().replace("v1", "xx"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert faults() == ["changed"]
    assert launched() == "v1" and faults() == []
    assert "xx" in as_alice(f"grep -rh xx {BINARY}~1")


@pytest.mark.parametrize("tree", [False, True])
def test_a_home_restored_from_a_backup_keeps_its_copy(tree):
    install("v1", tree, copy=True)
    launched()
    as_alice("cp -a .local backup; rm -r .local; mv backup .local")
    inode = BINARY.stat().st_ino
    assert faults() == [] and launched() == "v1" and BINARY.stat().st_ino == inode


def test_what_is_moved_aside_cannot_fill_the_disk():
    install("v1", copy=True)
    for _ in range(10):
        launched()
        as_alice(f"echo >>{BINARY}")
    assert_refused(usher("run", "-u", "alice", "tool"), "delete some")


@pytest.mark.parametrize("tree", [False, True])
def test_a_damaged_store_entry_is_hashed_once_and_named_for_every_member(tree):
    install("v1", tree)
    results("provision", "--all")
    path = BINARY.resolve().parents[1] / "lib/data" if tree else BINARY.resolve()
    path.write_text(path.read_text().replace("v1", "xx"))
    assert faults("alice") == faults("bob") == ["damaged-store"]
    trace = ["strace", "-f", "-y", "-o", "/run/trace", "-e", "trace=read"]
    assert world.run([*trace, USHER, "verify", "--all"], user="root").returncode == 1
    assert len(re.findall(rf'<{path}>, "[^"]', Path("/run/trace").read_text())) == 1


@pytest.mark.parametrize("folder", [".local", ".local/share", ".local/share/usher"])
def test_a_folder_that_the_member_does_not_own(folder):
    install("v1")
    launched()
    sh(f"chown bob /home/alice/{folder}; chmod 777 /home/alice/{folder}")
    assert faults() == ["not-owned"]
    assert_refused(usher("run", "-u", "alice", "tool"), f"/home/alice/{folder} ", "chown")
    sh(f"chown alice /home/alice/{folder}")
    assert faults() == ["world-writable"]
    assert_refused(usher("run", "-u", "alice", "tool"), "chmod o-w")


def test_a_copied_tree_that_writes_beside_itself():
    install("v1", tree=True, copy=True)
    for _ in range(12):
        result = usher("run", "-u", "alice", "tool", 'echo precious >"${0%/*}/$$"')
        assert (result.stdout, result.stderr) == ("v1 v1\n", "")
    assert launched() == "v1" and faults() == ["changed"]
    results("provision", "-u", "alice", "--remove")
    assert as_alice(f"grep -rl precious {BINARY}~1 | wc -l") == "12\n"


def test_a_wrapper_that_cannot_be_written_stops_provision_and_not_a_run():
    install("v1")
    as_alice("mkdir .local; touch .local/bin")
    result = usher("run", "-u", "alice", "tool")
    assert result.stdout == "v1 v1\n" and "not a folder" in result.stderr
    assert faults() == ["not-a-folder"]
    assert results("provision", "-u", "alice", status=125)[0]["error"]["code"] == "bad-home"


@pytest.mark.parametrize("own", ["echo mine >{}", "ln -s /bin/true {}", "mkdir {}", "mkfifo {}"])
def test_a_members_own_wrapper_is_left_until_force(own):
    install("v1")
    as_alice("mkdir -p .local/bin; " + own.format(WRAPPER))
    inode = WRAPPER.lstat().st_ino
    result = usher("run", "-u", "alice", "tool")
    assert result.stdout == "v1 v1\n" and f"{WRAPPER} is not usher's" in result.stderr
    before = snapshot("/home")
    assert launched() == "v1" and snapshot("/home") == before
    assert faults() == ["foreign-wrapper"]
    assert results("provision", "-u", "alice")[0]["findings"][0]["fault"] == "foreign-wrapper"
    results("provision", "-u", "alice", "--remove")
    assert WRAPPER.lstat().st_ino == inode
    results("provision", "-u", "alice", "--force")
    assert faults() == [] and Path(f"{WRAPPER}~1").lstat().st_ino == inode


@EVERY_KIND
def test_remove_deletes_only_what_usher_made(tree, copy):
    install("v1", tree, copy)
    install("v1", name="other")
    results("provision", "-u", "alice")
    assert states(results("provision", "-u", "alice", "--remove", "tool"))[0][2] == "removed"
    assert (sorted(os.listdir(SHARE)), os.listdir(WRAPPER.parent)) == (
        [".other", "other"],
        ["other"],
    )
    as_alice(f"echo mine >{BINARY}")
    results("provision", "-u", "alice", "--remove", "tool", "other")
    assert results("provision", "-u", "alice", "--remove", "tool")[0]["state"] == "ok"
    assert os.listdir(SHARE) == ["tool"] and BINARY.read_text() == "mine\n"
    assert states(results("provision", "-u", "bob", "--remove", "tool"))[0][2] == "ok"
    assert os.listdir("/home/bob") == []


STRAYS = {
    "file": "echo precious >{}",
    "folder": "mkdir {0}; echo precious >{0}/inside",
    "fifo": "mkfifo {}",
    "link to own file": "ln -s ~/mine/file {}",
    "link to own folder": "ln -s ~/mine {}",
    "link to root's": "ln -s /srv/roots {}",
    "link to bob's": "ln -s /home/bob {}",
    "link to nothing": "ln -s /srv/roots/new {}",
}


@EVERY_KIND
@pytest.mark.parametrize("stray", STRAYS)
def test_a_stray_on_any_path_reaches_nothing_and_destroys_nothing(stray, tree, copy):
    digest = install("v1", tree, copy)
    write("/srv/roots/file", "root's")
    own = ["lock", "file.stamp", digest, f"{digest}.stamp"]
    paths = [".cache", ".local", ".local/share", ".local/bin", SHARE, BINARY, WRAPPER]
    for path in [*paths, SHARE / ".tool", *(SHARE / ".tool" / name for name in own)]:
        world.empty_home("alice")
        as_alice(f"mkdir -p mine $(dirname {path}); echo precious >mine/file")
        as_alice(STRAYS[stray].format(path))
        count = "find . -type f -exec grep -l precious {} + | wc -l"
        outside = [snapshot(each) for each in ("/srv/roots", "/home/bob", STORE)], as_alice(count)
        run = admin("run", "-u", "alice", "tool")
        assert (run.returncode, run.stdout) in ((0, "v1 v1\n"), (125, "")), run.stderr
        for args in (["verify"], ["provision", "--force"], ["provision", "--remove"]):
            assert admin(*args, "-u", "alice").returncode in (0, 1, 125)
        after = [snapshot(each) for each in ("/srv/roots", "/home/bob", STORE)], as_alice(count)
        assert after == outside, path


@EVERY_KIND
def test_sigkill_at_any_point_of_provision(tree, copy):
    """As the owner, so that the calls that are counted are the driver's."""
    old = install("v1", tree, copy)
    launched()
    install("v2", tree)
    sh("rm -rf /srv/before; cp -a /home/alice/.local /srv/before; rm /srv/before/bin/tool")
    driver = [world.DRIVER, "owner", "provision", "tool", *world.DRIVER_GETS_NOTHING]
    seen = set()
    sh("rm -r /home/alice/.local; cp -a /srv/before /home/alice/.local")
    for killed in stored.killed_at_each_change(["-u", "alice", "-E", "HOME=/home/alice", *driver]):
        seen.add((killed, as_alice(str(BINARY))))
        assert launched() == "v2" and faults() == [] and not list(SHARE.glob("*~*")), old
        sh("rm -r /home/alice/.local; cp -a /srv/before /home/alice/.local")
    assert seen == {(True, "v1 v1\n"), (True, "v2 v2\n"), (False, "v2 v2\n")}


def test_a_full_home():
    uid = pwd.getpwnam("alice").pw_uid
    sh(f"mount -t tmpfs -o size=256k,mode=700,uid={uid} full /home/alice")
    try:
        install("v1", copy=True)
        launched()
        big = write("/srv/source/big", "#!/bin/sh\necho big big; exit\n" + "#" * 500_000)
        sh(f"usher install tool {big}")
        result = usher("run", "-u", "alice", "tool")
        assert result.stdout == "big big\n" and "from the store" in result.stderr
        (row,) = results("provision", "-u", "alice", status=125)
        assert "No space" in result.stderr and "No space" in row["error"]["message"]
        assert as_alice(str(BINARY)) == "v1 v1\n" and not (SHARE / ".tool/.draft").exists()
        sh("mount -o remount,size=2m /home/alice")
        assert launched() == "big"
    finally:
        sh("umount /home/alice")


def test_a_copy_is_a_reflink_where_the_file_system_has_them():
    if "xfs" not in Path("/proc/filesystems").read_text():
        pytest.skip("kernel: no XFS")
    homes.need_loop_devices()
    sh(
        f"""truncate -s 400m /srv/xfs; mkfs.xfs -q /srv/xfs; mount -o loop /srv/xfs /mnt
        mkdir /mnt/store; install -d -o alice /mnt/alice
        mount --bind /mnt/store {STORE}; mount --bind /mnt/alice /home/alice"""
    )
    try:
        big = write("/srv/source/big", "#!/bin/sh\necho big big; exit\n" + "#" * 50_000_000)
        sh(f"usher install tool {big}")
        world.profile("tool", "provision = copy")
        free = os.statvfs("/mnt")
        assert launched() == "big" and not BINARY.is_symlink()
        assert (free.f_bfree - os.statvfs("/mnt").f_bfree) * free.f_frsize < 5_000_000
    finally:
        sh(f"umount /home/alice {STORE} /mnt; rm /srv/xfs")


def test_whom_and_what_provision_reaches():
    install("v1")
    install("v1", name="other")
    sh("useradd -m -N -g chat-members primary; useradd -m -G chat-members,sudo boss")
    try:
        assert states(results("provision", "-u", "bob", "-u", "bob", "tool", user="chat")) == [
            ("bob", "tool", "provisioned")
        ]
        assert states(results("provision", "-u", "%chat-members", "tool", status=125)) == [
            ("alice", "tool", "provisioned"),
            ("bob", "tool", "ok"),
            ("boss", "tool", "failed"),
            ("primary", "tool", "provisioned"),
        ]
        assert [state for *_, state in states(results("provision", "--all"))] == [
            *["provisioned", "ok"] * 2,
            *["skipped"] * 2,
            *["provisioned", "ok"],
        ]
        assert len(results("verify", "--all")) == 8
    finally:
        sh("userdel -r primary; userdel -r boss")


def test_the_owner_provisions_their_own_home_and_root_none():
    install("v1")
    assert states(results("verify", user="owner", status=1)) == [("owner", "tool", "faulty")]
    assert states(results("provision", user="owner")) == [("owner", "tool", "provisioned")]
    before = snapshot("/root"), snapshot("/home")
    assert "from the store" in results("provision")[0]["notes"][0]
    assert "names a program" in results("verify", "-u", "bob", "shell")[0]["notes"][0]
    for user, home in (("root", "/root"), ("root", "/home/bob"), ("owner", "/tmp")):
        result = usher("run", "tool", "echo $0", user=user, env={"HOME": home})
        assert result.stdout.startswith(f"{STORE}/objects/")
    assert (snapshot("/root"), snapshot("/home")) == before and not os.path.exists("/tmp/.local")


def test_a_caller_needs_the_action_and_the_harness():
    install("v1")
    install("v1", name="other")
    world.policy(world.POLICY.replace("provision ", "").replace("*", "tool"))
    (row,) = results("provision", "-u", "alice", "tool", user="chat", status=125)
    assert row["error"]["code"] == "not-allowed" and os.listdir("/home/alice") == []
    rows = results("verify", "-u", "alice", user="chat", status=1)
    assert [row["state"] for row in rows] == ["skipped", "faulty"]
    rows = results("verify", "-u", "alice", "-u", "missing", user="stranger", status=125)
    assert len({row["error"]["message"] for row in rows}) == 1


def test_one_members_failure_does_not_stop_the_rest():
    install("v1")
    sh("chage -E 1 alice; rm -r /home/bob")
    try:
        assert faults("bob") == ["bad-home"] and not os.path.exists("/home/bob")
        result = admin("provision", "-u", "alice", "-u", "bob", "-u", "a\x1b[2J")
    finally:
        sh("chage -E -1 alice")
    assert result.returncode == 125 and "\x1b" not in result.stdout
    assert re.fullmatch(
        r"MEMBER +HARNESS +STATE +DETAIL\n.* failed .*\nalice +tool +failed +the account alice has "
        r"expired; .*\nbob +tool +provisioned\n1 provisioned, 2 failed\n",
        result.stdout,
    )


def test_progress_shows_on_a_terminal():
    install("v1")
    shown = pexpect.run(f"{USHER} provision --all").decode()
    assert "\rprovision: 0 of 2" in shown and shown.endswith("2 provisioned\r\n")


@pytest.mark.parametrize(
    "args,cause,status",
    [
        (["provision", "--all"], "for root", 125),
        (["verify", "-u", ""], "empty", 125),
        (["verify", "-u", "%missing"], "no group", 125),
        (["verify", "-u", "%tape"], "no such members", 125),
        (["verify", "--force"], "--force", 125),
        (["verify", "a/b"], "cannot be a harness", 125),
        (["verify"], "store is empty", 127),
    ],
)
def test_bad_usage(args, cause, status):
    assert_refused(usher(*args), cause, status=status)


def test_a_harness_that_is_not_installed():
    assert_refused(usher("run", "-u", "alice", "codex"), "usher install codex", status=127)
    assert results("provision", "-u", "bob", "codex", status=127)[0]["state"] == "failed"
    assert os.listdir("/home/alice") == os.listdir("/home/bob") == []
