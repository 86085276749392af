"""Where a member's TMPDIR is, runs on a home that is full or read-only, and old files."""

import json
import os
import pwd
import socket
import subprocess
from pathlib import Path

import pytest

import homes
import stored
import world
from homes import HOME, TMP, small_home, spare_tmp
from stored import EVERY_KIND, as_alice, faults, install, launched
from world import sh, shell, usher, write

# All that a program may expect of /tmp. It ends by printing TMPDIR.
USE = """set -e; top=$TMPDIR; cd "$(mktemp -d)"
head -c 100000 /dev/zero >data; mkfifo fifo; ln -s data link
printf '#!/bin/sh\\n' >program; chmod +x program; ./program
/usr/bin/python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' \
    "$PWD/a-socket-with-a-name-of-some-length.sock"
rm -r "$PWD"; echo "$top"
"""
MISHAPS = {
    "no inodes": (homes.use_up_inodes, "no-space"),
    "no space": (homes.use_up_space, "no-space"),
    "read-only": (homes.make_read_only, "read-only"),
    "noexec": (homes.make_noexec, None),
}
EVERY_MISHAP = pytest.mark.parametrize("mishap,fault", MISHAPS.values(), ids=MISHAPS)


@pytest.fixture(autouse=True)
def nothing_left(clean_slate):
    world.protect("share = tmp")  # as in a container, where finding a spare takes the most care
    stored.empty_store()
    homes.forget_spares()


def working_tmp(*options):
    result = world.run(shell(USE, *options))
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.strip())


def named_tmp():
    return Path(world.run(shell("echo $TMPDIR")).stdout.strip())


def test_it_stays_in_a_sound_home():
    assert working_tmp() == working_tmp("--confine", "-C", "/mnt") == TMP
    assert not spare_tmp().parent.exists()


@EVERY_MISHAP
@pytest.mark.parametrize("used_before", [False, True])
def test_it_moves_out_of_a_home_that_fails(mishap, fault, used_before):
    world.profile("shell", "program = /bin/sh\nstate_dir = ${HOME}/.state/deep\n")
    with small_home():
        if used_before:
            assert working_tmp() == TMP
        mishap()
        assert working_tmp() == working_tmp("--confine", "-C", "/mnt") == spare_tmp()
        said = world.run(shell("true")).stderr
        assert (f"TMPDIR is {spare_tmp()}" in said) if fault else said == ""
    for path in (spare_tmp(), spare_tmp().parent):
        assert (path.owner(), path.lstat().st_mode & 0o7777) == ("alice", 0o700)


def test_it_comes_back_once_the_member_has_cleaned_up():
    with small_home():
        homes.use_up_inodes()
        assert world.run(shell("mktemp && rm -r junk")).returncode == 0
        assert working_tmp() == TMP


@pytest.mark.parametrize("call", ["write", "openat"], ids=["blocks", "inodes"])
def test_a_member_over_quota(call):
    """The file system has room, and only a write shows the limit. strace plays the quota."""
    working_tmp()
    trace = ["strace", "-y", "-u", "chat", "-o", "/run/trace", "-e", f"trace={call}"]
    argv = shell("echo $TMPDIR", "--exec")
    world.run([*trace, *argv], user="root")
    calls = [line for line in Path("/run/trace").read_text().splitlines() if f"{call}(" in line]
    nth = next(n for n, line in enumerate(calls, 1) if f"{TMP}/" in line)
    result = world.run([*trace, "-e", f"inject={call}:error=EDQUOT:when={nth}", *argv], "root")
    assert result.stdout == f"{spare_tmp()}\n" and "Disk quota exceeded" in result.stderr


@pytest.mark.parametrize(
    "script",
    ["mkdir .cache", "touch .cache", "ln -s /gone .cache", f"mkdir -pm 777 {TMP}"]
    + [f"install -d -o alice -m 500 {TMP}"],
)
def test_it_moves_where_the_folder_is_not_the_members_to_use(script):
    sh(script, cwd=HOME)
    assert working_tmp() == spare_tmp()


@pytest.mark.parametrize("options,stays", [("", True), ("--perms=a-x,a+D", False)])
def test_a_file_system_of_unknown_abilities_is_tried(options, stays):
    with homes.fuse_home(options):
        assert working_tmp() == (TMP if stays else spare_tmp())
        assert os.listdir("/srv/real/.cache/usher/tmp") == []


@pytest.mark.parametrize("call", ["/mknod", "/symlink"])
def test_a_file_system_without_fifos_or_links(call):
    trace = ["strace", "-f", "-u", "chat", "-o", "/dev/null", "-e", f"inject={call}:error=EPERM"]
    with homes.fuse_home():
        assert world.run([*trace, *shell("echo $TMPDIR")], "root").stdout == f"{spare_tmp()}\n"


def test_a_home_whose_path_leaves_no_room_for_a_sockets_name():
    home = "/home/ad.example.com/departments/engineering/alice.longname"
    sh(f"install -d -o alice {home}; usermod -d {home} alice")
    try:
        assert working_tmp() == spare_tmp()
    finally:
        sh(f"usermod -d {HOME} alice; rm -r /home/ad.example.com")


def test_it_stays_where_tmp_is_no_better():
    with small_home(), homes.mounted("-t tmpfs -o noexec,mode=1777 tmp", "/tmp"):
        homes.make_noexec()
        assert named_tmp() == TMP and os.listdir("/tmp") == []


@pytest.mark.parametrize("options", ["ro,mode=1777", "mode=777", "mode=1777,uid=4242"])
def test_a_tmp_that_is_unusable_or_unsafe_is_passed_over(options):
    with small_home(), homes.mounted(f"-t tmpfs -o {options} tmp", "/tmp"):
        homes.use_up_inodes()
        assert working_tmp() == spare_tmp("/var/tmp")


@pytest.mark.parametrize("taken", ["mkdir -pm 777 {0} {0}/tmp", "ln -s /home/alice {}", "touch {}"])
def test_a_name_that_another_member_has_taken_is_not_used(taken):
    name = spare_tmp().parent
    assert world.run(["sh", "-c", taken.format(name)], user="bob").returncode == 0
    before = world.snapshot(name) if not name.is_symlink() else None
    with small_home():
        homes.use_up_inodes()
        first, second = working_tmp(), working_tmp("--confine", "-C", "/mnt")
    assert first == second and str(first).startswith(f"{name}-") and first.parent.owner() == "alice"
    assert world.run(["ls", first], user="bob").returncode != 0
    assert name.is_symlink() or world.snapshot(name) == before


def test_each_launch_renews_the_spare_and_passes_over_one_that_is_spoilt():
    with small_home():
        homes.make_read_only()
        os.utime(named_tmp(), (0, 0))
        assert named_tmp().stat().st_mtime > 0
        spare_tmp().chmod(0o500)
        assert working_tmp() == spare_tmp("/var/tmp")


def test_a_dry_run_names_the_spare_and_makes_nothing():
    with small_home():
        homes.make_read_only()
        plan = world.run(shell("", "-n", "--json", "--confine", "-C", "/mnt")).stdout
    assert json.loads(plan)["writable"] == ["/mnt", str(spare_tmp())]
    assert not spare_tmp().parent.exists()


def test_a_tmpdir_from_the_profile_is_left_alone():
    world.profile("shell", "program = /bin/sh\nset_env = TMPDIR=/var/tmp\n")
    with small_home():
        homes.use_up_inodes()
        assert working_tmp() == Path("/var/tmp")


def test_a_file_size_limit_of_zero_stops_no_launch():
    limits = write("/etc/security/limits.d/test.conf", "alice - fsize 0\n")
    try:
        assert named_tmp() == TMP
    finally:
        limits.unlink()


@EVERY_KIND
@EVERY_MISHAP
def test_an_upgrade_reaches_a_home_that_fails(mishap, fault, tree, copy):
    install("v1", tree, copy)
    with small_home():
        assert launched() == "v1"
        mishap()
        assert launched() == "v1"
        install("v2", tree)
        assert launched() == launched() == "v2"
        assert [name for name in faults() if name != "stale"] == ([fault] if fault else [])
        assert not list(stored.SHARE.glob("*~*"))


@EVERY_MISHAP
@pytest.mark.parametrize("caller,member", [("chat", ["-u", "alice"]), ("alice", [])])
def test_a_first_launch_on_a_home_that_fails(mishap, fault, caller, member):
    install("v1", copy=True)
    with small_home():
        mishap()
        result = usher("run", *member, "tool", user=caller)
    assert result.stdout == "v1 v1\n" and ("from the store" in result.stderr) == bool(fault)


def files(*names):
    for name in names:
        write(TMP / name, "data", owner="alice")


def left():
    return sorted(str(path.relative_to(TMP)) for path in TMP.rglob("*"))


def launch_and_let_it_sweep(*options, args=()):
    """The sweep ends by renewing the time of the folder above TMPDIR."""
    before = TMP.parent.stat().st_mtime
    run = world.spawn([*shell("read line", *options), *args], stdin=subprocess.PIPE)
    world.eventually(lambda: TMP.parent.stat().st_mtime != before, "the sweep")
    assert run.communicate("\n") == ("", "") and run.returncode == 0


@pytest.mark.parametrize("options", [[], ["--exec"], ["--confine", "-C", "/mnt"]])
def test_old_files_age_out(options):
    files("old", "gone/a/b", "mixed/old", "mixed/young", "young")
    as_alice(f"mkfifo {TMP}/fifo")
    with homes.aged_home(young=[TMP / "young", TMP / "mixed/young"]):
        launch_and_let_it_sweep(*options)
        assert left() == ["mixed", "mixed/young", "young"]


def test_a_file_that_was_read_moved_in_or_unpacked_is_young():
    files("read", "old")
    write(HOME / "moved", "data", owner="alice")
    with homes.aged_home():
        as_alice(f"touch -a {TMP}/read; mv moved {TMP}; touch -d 2020-01-01 {TMP}/unpacked")
        launch_and_let_it_sweep()
        assert left() == ["moved", "read", "unpacked"]


def test_ageing_follows_no_link_and_enters_no_mount():
    write(HOME / "project/file", "data", owner="alice")
    files("mount/hidden")
    as_alice(f"ln -s ~/project {TMP}/link; ln -s ~/project/file {TMP}/file")
    with homes.aged_home(), homes.mounted(f"--bind {HOME}/project", TMP / "mount"):
        launch_and_let_it_sweep()
        assert left() == ["mount", "mount/file"] and (HOME / "project/file").exists()


def test_a_tmpdir_that_is_a_link_is_not_aged():
    write(HOME / "project/file", "data", owner="alice")
    as_alice(f"mkdir -p {TMP.parent}; ln -s ~/project {TMP}")
    with homes.aged_home():
        launch_and_let_it_sweep()
        assert (HOME / "project/file").exists()


def test_what_a_process_is_using_stays():
    files("open", "cwd/deep/file", "cwd/beside", "argument", "variable/file", "own/file", "old")
    with homes.aged_home():
        script = f"exec 7<{TMP}/open; echo up; read line"
        how = {"cwd": TMP / "cwd/deep", "env": {"X": f"{TMP}/variable"}, "stdin": subprocess.PIPE}
        user = world.spawn(["sh", "-s", TMP / "argument"], user="alice", **how)
        print(script, file=user.stdin, flush=True)
        assert user.stdout.readline() == "up\n"
        before = left()
        launch_and_let_it_sweep("-C", TMP / "own")
        assert left() == [name for name in before if name != "old"]
        user.communicate("\n")


def test_a_socket_that_is_listened_on_stays():
    files("listening/old", "old")
    with homes.aged_home(), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(TMP / "listening/socket"))
        launch_and_let_it_sweep()
        assert left() == ["listening", "listening/old", "listening/socket"]


def test_a_launch_starts_no_sweep_within_a_day_of_the_last():
    files("old")
    with homes.aged_home(young=[TMP.parent]):
        trace = ["strace", "-f", "-u", "chat", "-o", "/run/trace", "-e", "trace=process"]
        assert world.run([*trace, *shell("true", "--exec")], user="root").returncode == 0
        after_pam = Path("/run/trace").read_text().split(str(world.DRIVER), 1)[1]
        pids = {line.split()[0] for line in after_pam.splitlines()[1:]}
        assert len(pids) == 1 and left() == ["old"]


def test_a_launch_does_not_wait_for_the_sweep():
    """The sweep is held at its first deletion, and the run ends all the same."""
    files("old")
    hold = ["-e", "trace=unlinkat", "-e", "inject=unlinkat:error=EINTR:signal=STOP"]
    with homes.aged_home():
        argv = ["strace", "-f", "-u", "chat", "-o", "/run/trace", *hold, *shell("read x; echo ran")]
        write("/run/trace", "")
        run = world.spawn(argv, user="root", stdin=subprocess.PIPE)
        sweeper = world.await_injected_stop(Path("/run/trace"))
        assert world.status_of(sweeper)["Uid"].split()[0] == str(pwd.getpwnam("alice").pw_uid)
        assert run.communicate("\n") == ("ran\n", "") and left() == ["old"]
        launch_and_let_it_sweep()
        assert left() == []
