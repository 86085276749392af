"""The root phase on hosts as they are: stock PAM files, large directories, services that hang."""

import contextlib
import os
import resource
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import world
from injection import PAM_FILE, careless_modules, edited, tool
from world import ROOT, assert_refused, probed, sh, usher, variables, write

WITHOUT_RAISING = ["setpriv", "--bounding-set", "-sys_resource"]
WITHOUT_RAISING += ["--reuid", "chat", "--regid", "chat", "--init-groups"]
PROBE_RUN = [world.USHER, "run", "-u", "alice", "probe"]


def pam_line(line):
    return edited(PAM_FILE, lambda text: f"{line}\n".encode() + text)


@pytest.mark.parametrize("mode", ["--exec", "--guard"])
@pytest.mark.parametrize("on_terminal", [False, True])
@pytest.mark.parametrize("origin,refused", [("usher", True), ("LOCAL", True), ("cron", False)])
def test_pam_access_gives_one_verdict_on_pipes_and_terminals(origin, refused, on_terminal, mode):
    rules = write("/run/access.conf", f"-:alice:{origin}\n")
    master, slave = os.openpty()
    how = {"stdin": slave} if on_terminal else {}
    with open(master), open(slave), pam_line(f"account required pam_access.so accessfile={rules}"):
        result = world.run(world.shell("true", mode), **how)
    assert (result.returncode, "PAM refuses" in result.stderr) == (125 * refused, refused)


@pytest.mark.parametrize("key", ["", "path = /opt/${USER}/${UID}:${HOME}/bin\n"])
def test_what_usher_sets_is_not_lost_to_etc_environment(key):
    world.policy(world.POLICY + key)
    before = variables(probed(world.run(PROBE_RUN)))
    text = b'PATH="/snap/bin"\nSHELL=/x\nTMPDIR=/tmp\nUSER=x\nLOGNAME=x\nHOME=/x\nOTHER=1\n'
    with edited("/etc/environment", lambda _: text):
        assert variables(probed(world.run(PROBE_RUN))) == {**before, "OTHER": "1"}
    assert "${" not in before["PATH"] and "/home/alice/" in before["PATH"]


def test_the_shell_is_the_members_own():
    with edited("/etc/passwd", lambda text: text.replace(b"alice:/bin/bash", b"alice:/bin/dash")):
        assert variables(probed(world.run(PROBE_RUN)))["SHELL"] == "/bin/dash"


def nproc(conf, callers=9000):
    """The member's soft and hard limit, where root may not raise the caller's."""
    with edited("/etc/security/limits.conf", lambda _: conf.encode()):
        argv = ["prlimit", f"--nproc={callers}", *WITHOUT_RAISING, *PROBE_RUN]
        limits = probed(world.run(argv, user="root"))["limits"]
    return [int(word) for word in limits.partition("Max processes")[2].split()[:2]]


@pytest.mark.parametrize(
    "conf,expected",
    [
        ("", [4096, 4096]),
        ("alice - nproc 8192\n", [8192, 8192]),
        ("alice - nproc 9000\n", [9000, 9000]),
        ("alice soft nproc 100\nalice hard nproc 8192\n", [100, 8192]),
        ("alice - nproc 100\n", [100, 100]),
        ("bob - nproc 8192\n", [4096, 4096]),
    ],
)
def test_pam_may_raise_a_limit_as_far_as_the_callers_own(conf, expected):
    assert nproc(conf) == expected


def test_a_soft_limit_alone_leaves_the_usual_hard_one():
    """Debian's pam_limits takes the half that is not given from PID 1, so the caller has that."""
    hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    assert nproc("alice soft nproc 100\n", hard) == [100, 4096]


def group_opens(member="alice"):
    """The launch's umask, which tells the rule, and how often it opened /etc/group."""
    trace = Path("/run/trace")
    strace = ["strace", "-o", trace, "-b", "execve", "-u", "chat", "-P", "/etc/group"]
    argv = [ROOT, "exec", member, "shell", "", "", "--", "-c", "umask"]
    umask = world.run([*strace, "-e", "trace=openat", *argv], "root").stdout.strip()
    return umask, trace.read_text().count("openat")


def group_rules(count, last="%chat-members"):
    rule = "[allow {}]\ncallers = %chat\nmembers = {}\nharnesses = *\numask = {}\n"
    early = "".join(rule.format(number, f"%team{number}", "0") for number in range(count))
    world.policy(early + rule.format("last", last, "027"))


@contextlib.contextmanager
def teams(extra=""):
    lines = "".join(f"team{number}:x:{30000 + number}:bob\n" for number in range(1000))
    with edited("/etc/group", lambda text: text + (lines + extra).encode()):
        yield


def test_a_launch_costs_the_same_however_many_rules_name_groups():
    with teams():
        group_rules(100)
        few = group_opens()
        group_rules(1000)
        assert group_opens() == few and few[0] == "0027" and few[1] < 20
        assert group_opens("bob")[0] == "0000"


@pytest.mark.parametrize(
    "lines",
    ["late:x:{design}:\n", "late:x:40000:alice\nlate:x:40001:\n"],
    ids=["a second name for a gid", "a name that comes twice"],
)
def test_a_late_rule_reads_its_group_as_an_early_one_does(lines):
    with teams(lines.format(design=sh("getent group design | cut -d: -f3").strip())):
        for count in (0, 100):
            group_rules(count, "%late")
            assert group_opens()[0] == "0027"


def test_a_member_of_a_directorys_group_is_not_judged_by_the_local_file():
    """The directory comes first, and has a group of the same name with another gid."""
    sh(f"ln -sf {tool('directory_module', '-shared', '-fPIC')} /usr/lib/libnss_directory.so.2")
    group_rules(100, "%shared")
    with teams("shared:x:40000:\n"):
        assert group_opens()[0] == ""
        with edited("/etc/nsswitch.conf", lambda x: x.replace(b"group:", b"group: directory")):
            assert group_opens()[0] == "0027"


@contextlib.contextmanager
def stalled_log():
    world.sh("[ ! -e /dev/log ] || mv /dev/log /dev/log.aside")  # scripts/mutate mixes test files
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind("/dev/log")
        os.chmod("/dev/log", 0o666)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as filler:
            with contextlib.suppress(BlockingIOError):
                while True:
                    filler.sendto(b"x", socket.MSG_DONTWAIT, "/dev/log")
        try:
            yield
        finally:
            world.sh("rm /dev/log; [ ! -e /dev/log.aside ] || mv /dev/log.aside /dev/log")


def root_phases():
    pids = (pid for pid in os.listdir("/proc") if pid.isdigit())
    found = filter(None, map(world.status_of, pids))
    return [x for x in found if x["Name"] == "usher-root" and x["State"][0] != "Z"]


def assert_stalls(step, *commands):
    """All at once, since each waits for usher-root's own limit."""
    processes = [world.spawn(argv) for argv in commands]
    for process in processes:
        out, err = process.communicate(timeout=120)
        assert_refused(subprocess.CompletedProcess([], process.returncode, out, err), step)
    world.eventually(lambda: not root_phases(), "the end of usher-root")


def test_a_log_that_nobody_reads_refuses_the_launch():
    refused = world.shell("echo ran", member="stranger")
    with stalled_log():
        dry_run = world.spawn(world.shell("echo ran", "--dry-run", "--timeout", "3"))
        launches = [world.shell("echo ran", mode) for mode in ("--exec", "--guard")]
        assert_stalls("stuck while writing the audit line", *launches, refused)
        assert "syslog" in dry_run.communicate()[1] and dry_run.returncode == 125


def test_a_lookup_or_a_pam_module_that_hangs_ends_by_itself():
    with careless_modules("hang"):
        lookup = world.spawn(world.shell("echo ran", "--exec", member="hanging"))
        launches = [world.shell("echo ran", mode) for mode in ("--exec", "--guard")]
        assert_stalls("stuck while asking PAM", *launches)
    assert "stuck while looking up" in lookup.communicate()[1] and lookup.returncode == 125


def test_root_does_not_wait_for_a_caller_who_reads_no_message():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    with open(reader), open(writer), stalled_log():
        stalled = world.spawn(world.shell("true", "--exec"), stderr=writer)
        misused = world.spawn([ROOT], stderr=writer)
        assert [stalled.wait(30), misused.wait(30)] == [-signal.SIGALRM] * 2


def test_the_limit_on_the_root_phase_does_not_reach_the_run():
    for mode in ("--exec", "--guard"):
        assert probed(usher("run", "-u", "alice", mode, "probe"))["timer"] == 0


def test_the_keeper_holds_nothing_of_a_modules_and_runs_none_of_its_code():
    Path("/run/module-destructor").unlink(missing_ok=True)
    write("/run/module-destructor", "", 0o666)
    with careless_modules():
        process = world.spawn(world.shell("echo $PPID; read x"), stdin=subprocess.PIPE)
        keeper = int(process.stdout.readline())
    held = sorted(os.readlink(x).split(":")[0] for x in Path(f"/proc/{keeper}/fd").iterdir())
    process.communicate("\n")
    # For the run's id, signals, the gate, and usher.
    assert held == ["/usr/libexec/usher/runs", "anon_inode", "pipe", "socket"]
    assert Path("/run/module-destructor").read_text() == ""


def test_a_long_name_does_not_push_the_reason_out_of_a_message():
    world.policy(world.POLICY + "deny_syscalls = " + "x" * 3000)
    assert_refused(world.run(PROBE_RUN), "policy.conf:7", "...", "give system calls' names")
