"""--give: private copies of the caller's files."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import world
from checked import altered
from guarded import EITHER, Run
from world import USHER, assert_refused, probed, sh, usher, write

FILES = Path("/srv/chat/files")
HOLDER = Path("/home/alice/.cache/usher/tmp/usher-given")
MIB = 1024 * 1024


@pytest.fixture(autouse=True)
def no_files():
    shutil.rmtree(FILES, ignore_errors=True)


def private(name="secret.json", text="for alice alone"):
    return str(write(FILES / name, text, 0o600, "chat"))


def give(file, *program, options=()):
    return usher("run", "-u", "alice", *options, "--give", file, "command", *program, file)


def holding(file, *options):
    """A run that waits for a line before it reads its copy, and the path of that copy."""
    script = 'echo "$0"; read line; cat "$0"'
    argv = [*world.shell(script, "--give", file, *options), file]
    process = world.spawn(argv, stdin=subprocess.PIPE)
    return process, Path(process.stdout.readline().strip())


@pytest.mark.parametrize("mode", ["--guard", "--exec"])
@pytest.mark.parametrize("caller,who", [("chat", ["-u", "alice"]), ("chat", []), ("root", [])])
def test_the_run_gets_a_copy_of_its_own(caller, who, mode):
    file = private()
    script = 'cat "$0"; echo changed >"$0"; stat -c " %U %a" "$0"; basename "$0"'
    result = usher("run", *who, mode, "--give", file, "shell", "-c", script, file, user=caller)
    account = who[1] if who else caller
    assert result.stdout == f"for alice alone {account} 600\nsecret.json\n", result.stderr
    assert Path(file).read_text() == "for alice alone"


def test_which_arguments_name_the_copy():
    for name in ("f", "a=f", "sub/f"):
        private(name)
    world.profile("probe", f"program = {world.PROBE}\narg = f\n")
    options = ["--give=f", "--give=a=f", "--give=sub/f", "--give=f"]
    args = ["f", "--x=f", "k=v=f", "a=f", "--y=a=f", "sub/f", "./f", "of", "f=", "f f", ""]
    seen = probed(usher("run", "-u", "alice", "--exec", *options, "probe", *args, cwd=FILES))
    (folder,) = HOLDER.iterdir()
    one, two, three = (f"{folder}/{name}" for name in ("1/f", "2/a=f", "3/f"))
    changed = [one, f"--x={one}", f"k=v={one}", two, f"--y={two}", three]
    assert seen["argv"][1:] == ["f", *changed, *args[6:]] and seen["fds"] == [0, 1, 2]


def test_as_many_files_as_allowed_may_share_a_name():
    files = [private(f"{n}/same", f"{n} ") for n in range(33)]
    run = ["run", "-u", "alice", *(f"--give={file}" for file in files[:32])]
    assert usher(*run, "command", "cat", *files[:32]).stdout.split() == list(map(str, range(32)))
    assert_refused(usher(*run, "--give", files[32], "probe"), "over 32")


@pytest.mark.parametrize("name", ["a b", "-dash", "two\nlines", "\udcff\udcfe", "x" * 255])
def test_any_file_name(name):
    assert give(private(name), "cat", options=["--exec"]).stdout == "for alice alone"
    assert [path.name for path in HOLDER.glob("*/1/*")] == [name]


@pytest.mark.parametrize("size", [0, 16 * MIB])
def test_any_bytes_up_to_the_limit(size):
    data = os.urandom(size)
    assert give(private(text=data), "test", "-f", options=["--exec"]).returncode == 0
    assert [path.read_bytes() == data for path in HOLDER.glob("*/1/*")] == [True]


def test_a_program_stays_executable_and_a_link_is_followed():
    write(FILES / "script", "#!/bin/sh\necho ran\n", 0o700, "chat")
    (FILES / "link").symlink_to("script")
    assert give(str(FILES / "link")).stdout == "ran\n"


def test_no_other_member_can_read_a_copy():
    world.policy(world.POLICY + "umask = 000\n")
    sh(
        "install -d -o alice -m 755 /home/alice /home/alice/.cache{,/usher{,/tmp}}",
        executable="bash",
    )
    process, copy = holding(private())
    for path in (copy, copy.parent, copy.parent.parent, HOLDER):
        assert path.stat().st_mode & 0o077 == 0
    assert usher("run", "-u", "bob", "command", "ls", HOLDER.parent).stdout == "usher-given\n"
    assert "Permission denied" in usher("run", "-u", "bob", "command", "cat", copy).stderr
    for pid in world.processes("alice") + world.processes("chat"):
        for name in ("cmdline", "environ"):
            assert b"for alice alone" not in Path(f"/proc/{pid}/{name}").read_bytes()
    assert process.communicate("\n", timeout=60)[0] == "for alice alone"


def test_a_holder_that_is_not_private_is_mended_or_refused():
    file = private()
    give(file, "cat")
    HOLDER.chmod(0o777)
    assert give(file, "cat").returncode == 0 and HOLDER.stat().st_mode & 0o777 == 0o700
    shutil.chown(HOLDER, "bob")
    assert_refused(give(file, "cat"), "another account's")
    sh(f"rm -r {HOLDER}; ln -s /tmp {HOLDER}")
    assert_refused(give(file, "cat"), "a link")


@pytest.mark.parametrize(
    "make,words",
    [
        (":", "No such file"),
        ("ln -s nowhere bad", "No such file"),
        ("install -m 600 /dev/null bad", "Permission denied"),
        ("mkdir bad", "each file in the folder"),
        ("mkfifo bad", "not a regular file"),
        ("ln -s /dev/zero bad", "not a regular file"),
        (f"truncate -s {16 * MIB + 1} bad", "over 16 MiB"),
        ("truncate -s 1T bad", "over 16 MiB"),
    ],
)
def test_a_bad_file_is_refused_before_anything_starts(make, words, syslog):
    good = private()
    sh(make, cwd=FILES)
    run = Run("echo started", "--give", good, "--give", f"{FILES}/bad")
    event = run.finish()
    assert (event["code"], run.process.returncode) == ("cannot-give", 125)
    assert words in event["message"] and f"{FILES}/bad" in event["message"]
    assert syslog.decisions() == [] and os.listdir("/home/alice") == []


def test_an_empty_name():
    assert_refused(give("", "cat"), "empty name")


def test_a_limit_on_file_size_is_an_error_and_leaves_no_part():
    file = private(text=bytes(9 * MIB))
    limited = ["prlimit", f"--fsize={8 * MIB}", USHER, "run", "--give", file, "probe"]
    assert_refused(world.run(limited), "in memory", "fsize")
    limits = write("/etc/security/limits.d/small.conf", "alice - fsize 8192\n")
    try:
        assert_refused(give(file, "cat"), "cannot copy", "File too large")
    finally:
        limits.unlink()
    assert list(HOLDER.iterdir()) == []


def test_a_harness_that_cannot_start_leaves_no_copy():
    world.profile("broken", f"program = {write('/usr/local/bin/broken', '#!/missing', 0o755)}\n")
    assert usher("run", "-u", "alice", "--give", private(), "broken").returncode == 126
    assert list(HOLDER.iterdir()) == []


def test_a_home_that_cannot_be_written_and_then_no_place_at_all():
    world.protect("share = tmp")
    file = private()
    os.chmod("/home/alice", 0o500)
    uid = pwd.getpwnam("alice").pw_uid
    assert give(file, "ls").stdout.startswith(f"/tmp/usher-tmp-{uid}/tmp/usher-given/")
    assert os.listdir(f"/tmp/usher-tmp-{uid}/tmp/usher-given") == []
    sh("chmod 755 /tmp /var/tmp /dev/shm")
    try:
        assert_refused(give(file, "cat"), "nowhere to keep")
        assert_refused(give(file, "cat", options=["-n"]), "nowhere to keep")
    finally:
        sh("chmod 1777 /tmp /var/tmp /dev/shm")


def test_runs_with_no_guard_leave_no_pile():
    file = private()
    for _ in range(10):
        assert give(file, "cat", options=["--exec"]).stdout == "for alice alone"
        assert len(list(HOLDER.iterdir())) == 1


@EITHER
@pytest.mark.parametrize("stopped", [False, True])
def test_a_guarded_run_deletes_its_copies_before_its_last_event(member, stopped):
    holder = Path(f"/home/{member or 'owner'}/.cache/usher/tmp/usher-given")
    run = Run("read line; exit 7", "--give", "/etc/passwd", member=member)
    run.started()
    assert len(list(holder.glob("*/1/passwd"))) == 1
    if stopped:
        run.process.terminate()
    else:
        run.process.stdin.close()
    last = json.loads(run.status.readline())
    assert last["event"] == "exited" and list(holder.iterdir()) == []
    assert run.process.wait(timeout=60) == (-signal.SIGTERM if stopped else 7)
    run.assert_nothing_left()


def test_only_a_run_that_gave_a_file_has_a_second_launch(syslog):
    usher("run", "-u", "alice", "command", "true")
    give(private(), "cat", options=["--id=r-1"])
    give(private(), "cat", options=["-C", "missing"])
    lines = syslog.decisions()
    actions = [line.partition(" action=")[2].split()[0] for line in lines]
    assert actions == ["run", "run", "delete-copies", "run"]
    assert " id=r-1 " in lines[2]


def test_a_refused_deletion_is_told_of_and_changes_no_status():
    process, copy = holding(private())
    world.policy(world.POLICY.replace("harnesses = *", "harnesses = probe"))
    said, complaint = process.communicate("\n", timeout=60)
    assert (said, process.returncode, copy.exists()) == ("for alice alone", 0, True)
    assert "the copies of --give stay" in complaint


def test_a_copy_that_the_harness_moved_away_is_its_own():
    file = private()
    usher("run", "-u", "alice", "--give", file, "command", "mv", file, "kept")
    assert Path("/home/alice/kept").read_text() == "for alice alone"
    assert list(HOLDER.iterdir()) == []


def test_copies_go_from_a_home_that_the_run_made_unusable():
    result = give(private(), "sh", "-c", 'chmod 500 "$TMPDIR"')
    assert (result.returncode, result.stderr, list(HOLDER.iterdir())) == (0, "", [])


def test_the_deletion_follows_no_link():
    old = write("/home/alice/project/old", "", owner="alice")
    os.utime(old, (0, 0))
    result = give(private(), "sh", "-c", f"rm -r {HOLDER} && ln -s {old.parent} {HOLDER}")
    assert result.returncode == 0 and old.exists()


def test_copies_stay_for_a_background_process_only_if_one_is_kept():
    file = private()
    assert give(file, "cat", options=["--keep-background"]).returncode == 0
    assert list(HOLDER.iterdir()) == []
    script = 'exec 3<&0; (read line; cat "$0" >read) <&3 >/dev/null 2>&1 &'
    argv = [*world.shell(script, "--keep-background", "--give", file), file]
    process = world.spawn(argv, stdin=subprocess.PIPE)
    assert process.wait(timeout=60) == 0
    process.stdin.close()
    world.eventually(lambda: not world.processes("alice"), "the background's end")
    assert Path("/home/alice/read").read_text() == "for alice alone"


@pytest.mark.parametrize("mode", ["--guard", "--exec"])
def test_a_copy_stays_while_its_harness_lives_and_goes_after_sigkill(mode):
    file = private()
    process, copy = holding(file, mode)
    assert give(file, "cat").returncode == 0 and copy.exists()
    process.send_signal(signal.SIGKILL)
    process.communicate(timeout=60)
    world.eventually(lambda: not world.processes("alice"), "the harness's end")
    assert give(file, "cat").returncode == 0 and not copy.exists()
    assert list(HOLDER.iterdir()) == []


def test_runs_at_once_keep_each_others_copies():
    argvs = [
        [*world.shell('cat "$0"', "--give", file), file]
        for file in (private(f"{n}/f", str(n)) for n in range(20))
    ]
    runs = [world.spawn(argv) for argv in argvs]
    assert [run.communicate(timeout=120) for run in runs] == [(str(n), "") for n in range(20)]
    assert list(HOLDER.iterdir()) == []


def test_hidepid_does_not_make_a_live_run_look_ended():
    """A process that cannot be traced, as a driver cannot, is hidden from its own account too."""
    file = private()
    script = "import ctypes, sys; ctypes.CDLL(None).prctl(4, 0); print(sys.argv[1]); input()"
    argv = [USHER, "run", "-u", "alice", "--give", file, "command", "python3", "-uc", script, file]
    with altered("mount -o remount,hidepid=invisible /proc", "mount -o remount,hidepid=off /proc"):
        process = world.spawn(argv, stdin=subprocess.PIPE)
        copy = Path(process.stdout.readline().strip())
        pid = copy.parent.parent.name.split(".")[0]
        assert world.run(world.shell(f"test -e /proc/{pid}")).returncode == 1
        assert give(file, "cat").returncode == 0 and copy.exists()
        process.communicate("\n", timeout=60)
        assert give(file, "cat").returncode == 0 and not copy.exists()


def test_which_folders_a_sweep_takes():
    file = private()
    process, copy = holding(file)
    pid, start, place, _ = copy.parent.parent.name.split(".")
    kept = write("/home/alice/kept/file", "", owner="alice")
    names = {
        "reused": f"{pid}.{int(start) - 1}.{place}.aaaaaa",
        "elsewhere": "999999.1.other.aaaaaa",
        "elsewhere-old": "999999.1.other.bbbbbb",
    }
    for name in names.values():
        write(HOLDER / name / "1/f", "", owner="alice")
    (HOLDER / names["reused"] / "link").symlink_to(kept.parent)
    (HOLDER / names["reused"] / "1").chmod(0o500)
    two_days_ago = (time.time() - 2 * 24 * 3600,) * 2
    for folder in (HOLDER / names["elsewhere-old"], copy.parent.parent):
        os.utime(folder, two_days_ago)
    give(file, "cat")
    assert [why for why, name in names.items() if (HOLDER / name).exists()] == ["elsewhere"]
    assert kept.exists() and process.communicate("\n", timeout=60)[0] == "for alice alone"


def test_under_confine():
    write("/home/alice/project/file", "", owner="alice")
    assert (
        give(private(), "cat", options=["--confine", "-C", "project"]).stdout == "for alice alone"
    )


def test_a_job():
    file = private()
    job = ["job", "-u", "alice", "--give", file, "--test", "true", "command", "cat", file]
    report = json.loads(usher(*job).stdout)
    assert (report["ok"], report["summary"]) == (True, "for alice alone")
    assert list(HOLDER.iterdir()) == []
    assert_refused(usher("job", "-u", "alice", "--give", FILES / "missing", "probe"), "No such")


def test_a_staged_file_is_read_when_the_line_is_run():
    line = usher("stage", "-u", "alice", "--give", "late", "command", "cat", "late").stdout
    private("late", "written later")
    assert world.run(["sh", "-c", line], cwd=FILES).stdout == "written later"
    assert_refused(usher("stage", "--give", "/dev/stdin", "probe"), "--give", "real file")


@EITHER
def test_a_dry_run_shows_the_copy_and_makes_none(member):
    account = member or "owner"
    file = "/etc/passwd"
    dry = ["run", "-n", *(["-u", member] if member else []), "--give", file]
    how = {"user": "chat" if member else "owner"}
    plan = json.loads(usher(*dry, "--json", "probe", f"--x={file}", **how).stdout)
    assert plan["argv"][1] == f"--x=/home/{account}/.cache/usher/tmp/usher-given/XXXXXX/1/passwd"
    assert plan["given"] == [file] and f"\ngiven    {file}\n" in usher(*dry, "probe", **how).stdout
    assert os.listdir(f"/home/{account}") == []
    assert_refused(usher(*dry, "--give", "/missing", "probe", **how), "/missing")
