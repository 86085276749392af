"""Checks of the root phase that no other test needs: scripts/mutate finds them."""

import errno
import itertools
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

import world
from injection import PAM_FILE, careless_modules, drivers_process, edited, launch
from injection import telling_driver, with_failed_call
from world import DRIVER, ETC, ROOT, assert_refused, probed, sh, usher, write

SECRETS = ETC / "secrets/alice.env"
NO_RAISING = ["prlimit", "--nofile=100:200", "setpriv", "--bounding-set", "-sys_resource"]


def find(calls, route):
    """The call at the end of a route such as "clone prctl:4": the first prctl(4, ...) after the
    first clone. "child" turns to the keeper's child, and "stat" is any call of that family."""
    steps = route.split()
    process = drivers_process(calls) if steps[0] == "child" else 0
    rest = (call for call in calls if call.process == process)
    for name, _, argument in (step.partition(":") for step in steps if step != "child"):
        names = ("fstat", "newfstatat", "statx") if name == "stat" else (name,)
        found = next(x for x in rest if x.name in names and argument in ("", str(x.argument)))
    return found


def with_fault(argv, route, cause=errno.EIO, **how):
    result, calls = with_failed_call(argv, **how)
    assert result.returncode == 0, result.stderr
    return with_failed_call(argv, find(calls, route), cause, **how)[0]


def with_fault_on(path, call, cause="EIO", nth=1):
    """A launch in which the nth such call on a path fails."""
    strace = ["strace", "-o", "/dev/null", "-b", "execve", "-u", "chat", "-P", path]
    argv = [ROOT, "exec", "alice", "probe", "", "", "--"]
    result = world.run([*strace, "-e", f"inject={call}:error={cause}:when={nth}", *argv], "root")
    result.stderr = "".join(x for x in result.stderr.splitlines(True) if x[:7] != "strace:")
    return result


@pytest.mark.parametrize(
    "route,cause",
    [
        ("close_range prctl:4", "inherited state"),
        ("close_range prctl:36", "inherited state"),
        ("setitimer:0", "inherited state"),
        ("setitimer:1", "inherited state"),
        ("setitimer:2", "inherited state"),
        ("personality", "inherited state"),
        ("chdir", "inherited state"),
        ("chdir rt_sigprocmask", "reset signals"),
        ("chdir prlimit64 prlimit64:0", "hard limit"),
    ],
)
def test_a_reset_that_fails(route, cause):
    assert_refused(with_fault(launch("--exec"), route), cause)


def test_each_limit_that_cannot_be_set():
    calls = with_failed_call(launch("--exec"))[1]
    rest = calls[
        calls.index(find(calls, "chdir prlimit64")) + 1 :
    ]  # the first only asks what root may
    for call in itertools.takewhile(lambda call: call.name == "prlimit64", rest):
        assert_refused(with_failed_call(launch("--exec"), call)[0], "hard limit")


@pytest.mark.parametrize("step", [1, 2], ids=["reading it", "lowering it"])
def test_a_high_limit_of_the_callers_that_cannot_be_lowered(step):
    argv = ["prlimit", "--nproc=9000", *NO_RAISING[2:], *launch("--exec")[1:]]
    calls = with_failed_call(argv)[1]
    last = max(at for at, call in enumerate(calls) if call.name == "prlimit64")
    assert_refused(with_failed_call(argv, calls[last - 2 + step])[0], "cannot lower")


@pytest.mark.parametrize("steps", [2, 3], ids=["reading it", "raising its soft limit"])
def test_a_low_limit_that_cannot_be_made_the_best_of(steps):
    argv = [*NO_RAISING, *launch("--exec")[1:]]
    assert_refused(with_fault(argv, "chdir" + " prlimit64" * steps), "nofile")


@pytest.mark.parametrize(
    "route,cause",
    [
        ("setgroups", "CAP_SETGID"),
        ("keyctl", "keyring"),
        ("clone execve", "cannot run " + world.KEEPER),
        ("child setresuid", "CAP_SETUID"),
        ("child execve", "cannot run " + DRIVER),
    ],
)
def test_a_step_that_fails(route, cause):
    assert_refused(with_fault(launch("--guard"), route), cause)


@pytest.mark.parametrize(
    "route",
    [
        "getsid prctl:36",
        "getsid rt_sigprocmask",
        "getsid pipe2",
        "getsid clone",
        "child setpgid",
        "child prctl:1",
    ],
)
def test_a_step_of_the_fork_that_fails(route):
    cause = "tie the run" if route.endswith("prctl:1") else "start the guard"
    assert_refused(with_fault(launch("--guard"), route), cause)


def test_a_step_of_the_fork_that_fails_for_want_of_a_session():
    """`usher` starts usher-root in a session of its own, and a direct caller need not."""
    leading_a_group = called_directly("guard", process_group=0)
    assert "cannot start the guard" in leading_a_group.stdout
    master, slave = os.openpty()
    with open(master), open(slave):
        result = with_fault(launch("--guard"), "getsid ioctl:5", stdin=slave)
    assert_refused(result, "start the guard")


@pytest.mark.parametrize("route", ["prctl:38", "prctl:22"])
@pytest.mark.parametrize("mode", ["--exec", "--guard"])
def test_a_filter_that_the_driver_cannot_load(mode, route):
    assert_refused(with_fault(launch(mode), route, program=DRIVER), "seccomp")


@pytest.mark.parametrize("cause", [errno.EPERM, errno.ENOSYS])
def test_a_keyring_is_not_needed_where_there_are_none(cause):
    assert probed(with_fault(launch("--exec"), "keyctl", cause))["cwd"] == "/home/alice"


@pytest.mark.parametrize(
    "route,cause",
    [("fstatfs:5", "caller's pty"), ("fstatfs:5 stat:5", "caller's pty"), ("fchown", "CAP_CHOWN")],
)
def test_a_terminal_that_cannot_be_given(route, cause):
    master, slave = os.openpty()
    with open(master), open(slave):
        assert_refused(with_fault(launch("--guard"), route, stdin=slave), cause)


@pytest.mark.parametrize("cause", ["EIO", "ESPIPE", "ENOMEM", "EMFILE", "ENFILE"])
def test_groups_that_cannot_be_read(cause):
    assert_refused(with_fault_on("/etc/group", "openat", cause), "cannot look up 'alice'")


@pytest.mark.parametrize("nth", [1, 2], ids=["the caller", "the member"])
def test_an_account_that_cannot_be_read_is_not_taken_for_missing(nth):
    assert_refused(with_fault_on("/etc/passwd", "openat", nth=nth), "cannot look up")


def test_a_failed_lookup_of_a_name_does_not_turn_to_the_uid():
    """A directory may have an account whose name is another's number."""
    strace = ["strace", "-o", "/dev/null", "-u", "chat", "-P", "/etc/passwd"]
    argv = [ROOT, "exec", sh("id -u alice").strip(), "probe", "", "", "--"]
    result = world.run([*strace, "-e", "inject=openat:error=EIO:when=2", *argv], "root")
    assert_refused(result, "cannot look up")


def test_a_group_that_lists_the_member_bars_them_though_initgroups_does_not_know():
    world.policy("never = %design\n" + world.POLICY.replace("%chat-members", "alice bob"))
    with edited("/etc/nsswitch.conf", lambda text: text + b"initgroups: none\n"):
        assert_refused(usher("run", "-u", "alice", "probe"), "never list")
        assert usher("run", "-u", "bob", "probe").returncode == 0


def test_a_profile_that_cannot_be_looked_at_is_not_taken_for_missing():
    assert_refused(with_fault_on(ETC / "harness.d/probe.conf", "%%stat"), "cannot use")


def test_a_link_that_cannot_be_read():
    assert_refused(with_fault_on("/usr/share/usher/pam.d/usher", "/readlink"), "cannot follow")


def test_a_profile_is_judged_before_the_member_is_become(syslog):
    for text, mode in (("pass_env = *_KEY\n", 0o644), ("", 0o666)):
        write(ETC / "harness.d/probe.conf", text, mode)
        assert_refused(usher("run", "-u", "alice", "probe"), "probe.conf")
        assert "verdict=refused code=bad-config" in syslog.decisions()[0]


@pytest.mark.parametrize("step", [0, 1], ids=["open", "fstat"])
def test_secrets_that_cannot_be_opened(step):
    write(SECRETS, "A=1\n", 0o600)
    calls = with_failed_call(launch("--exec"))[1]
    opening = [(call.name, call.path) for call in calls].index(("openat", str(SECRETS)))
    result = with_failed_call(launch("--exec"), calls[opening + step])[0]
    assert_refused(result, "cannot open", "Input/output error")


def test_secrets_that_cannot_be_copied():
    write(SECRETS, "A=1\n", 0o600)
    assert_refused(with_fault_on(SECRETS, "sendfile"), "cannot copy", "Input/output error")


def test_secrets_that_are_no_file():
    os.mkfifo(SECRETS, 0o600)
    assert_refused(usher("run", "-u", "alice", "probe"), "not a file for root alone")


@pytest.mark.parametrize(
    "text,cause",
    [
        ("never = a/b\n" + world.POLICY, "accounts and %groups"),
        ("min_uid = 1\nmin_uid = 2\n" + world.POLICY, "twice"),
        (world.POLICY + "callers = -x\n", "accounts and %groups"),
        (world.POLICY + "path = /bin\npath = /usr/bin\n", "twice"),
    ],
    ids=["never", "min_uid", "callers", "path"],
)
def test_a_policy_fault(text, cause):
    world.policy(text)
    assert_refused(usher("run", "-u", "alice", "probe"), "policy.conf:", cause)


def test_a_good_drop_in_does_not_make_up_for_a_bad_one():
    write(ETC / "policy.d/1.conf", "nonsense\n")
    write(ETC / "policy.d/2.conf", "")
    assert_refused(usher("run", "-u", "alice", "probe"), "1.conf:1")


def test_an_empty_drop_in_folder_that_others_could_have_emptied():
    (ETC / "policy.d").chmod(0o777)
    assert_refused(usher("run", "-u", "alice", "probe"), "policy.d is writable")


@pytest.mark.parametrize("expiry", ["-1", "2999-01-01"])
def test_an_account_that_pam_refuses_is_not_called_expired(expiry):
    sh(f"chage -E {expiry} alice")
    with edited(PAM_FILE, lambda text: b"account requisite pam_deny.so\n" + text):
        assert_refused(usher("run", "-u", "alice", "probe"), "PAM refuses")
        with edited("/etc/shadow", lambda text: b""):
            assert_refused(usher("run", "-u", "alice", "probe"), "PAM refuses")


def test_an_account_that_pam_alone_calls_expired():
    line = b"account requisite pam_debug.so acct=acct_expired\n"
    with edited(PAM_FILE, lambda text: line + text):
        assert_refused(usher("run", "-u", "alice", "probe"), "has expired")


def test_a_pam_file_that_cannot_be_read():
    assert_refused(with_fault_on(PAM_FILE, "read"), "PAM")


def test_a_module_gets_no_answer_to_a_question():
    with careless_modules("ask"):
        assert_refused(usher("run", "-u", "alice", "probe", input="password\n"), "PAM refuses")


def test_a_module_sees_nothing_of_the_caller():
    with careless_modules():
        probed(usher("run", "-u", "alice", "probe", umask=0, cwd="/tmp"))
    assert Path("/run/module-notes").read_text() == "uid=0 gid=0 umask=22 cwd=/ variables=none"


def descriptors(pid):
    return [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]


def test_the_keeper_holds_no_file_of_the_callers_and_no_secrets(syslog):
    write(SECRETS, "A=1\n", 0o600)
    with open("/etc/passwd") as extra:
        argv = ["bash", "-c", f'exec "$@" 9<&{extra.fileno()}', "-"]
        argv += world.shell("echo $PPID; read x")
        process = world.spawn(argv, stdin=subprocess.PIPE, pass_fds=[extra.fileno()])
    held = descriptors(int(process.stdout.readline()))
    process.communicate("\n")
    assert not {"/etc/passwd", str(SECRETS)} & set(held)
    assert sum(name.startswith("socket:") for name in held) == 1  # to usher, and none to syslog


def called_directly(mode, redirections="3>&1 4<&0", **how):
    """Plays usher's part, with stdout for the report pipe."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, theirs:
        ours.send(bytes(16))  # KEEPER_START
        argv = [ROOT, mode, "alice", "probe", "", "", "--"]
        return world.run(["sh", "-c", f'exec "$@" {redirections}', "-", *argv], stdin=theirs, **how)


@pytest.mark.parametrize(
    "mode,redirections",
    [("guard", "3>&1 4</dev/null"), ("guard", "3>&1"), ("terminal", "3>&1 4<&0 5</etc/passwd")],
)
def test_descriptors_of_the_wrong_kind(mode, redirections):
    assert_refused(called_directly(mode, redirections), "descriptors are missing")


def test_a_device_of_the_callers_that_is_no_pty_is_not_given_away():
    sh("cp -a /dev/null /dev/callers; chown chat /dev/callers")
    assert "caller's pty" in called_directly("terminal", "3>&1 4<&0 5</dev/callers").stdout
    assert Path("/dev/callers").owner() == "chat"


@pytest.mark.parametrize("mode", ["provision", "verify"])
def test_provision_and_verify_get_nothing_of_the_callers(mode):
    write(SECRETS, "A=1\n", 0o600)
    with telling_driver():
        told = called_directly(mode, env={"TERM": "vt100"}).stdout.split()
    assert told.count("/dev/null") == 3 and "HOME" in told
    assert "TERM" not in told and str(SECRETS) not in told


@pytest.mark.parametrize("mode", ["exec", "guard"])
@pytest.mark.parametrize("has_secrets", [False, True])
def test_the_driver_gets_no_file_that_a_module_left_open(mode, has_secrets):
    if has_secrets:
        write(SECRETS, "A=1\n", 0o600)
    with careless_modules(), telling_driver():
        told = called_directly(mode).stdout.split()
    assert "HOME" in told and "/etc/shadow" not in told
    assert ("/memfd:secrets" in told) == has_secrets


def test_closed_stdio_that_cannot_be_repaired():
    sh("mv /dev/null /dev/hidden")
    try:
        argv = ["sh", "-c", 'exec "$@" <&-', "-", ROOT, "exec", "alice", "probe", "", "", "--"]
        result = world.run(argv, user="root", input="")
    finally:
        os.rename("/dev/hidden", "/dev/null")
    assert_refused(result, "/dev/null")


def test_a_helper_that_cannot_be_executed():
    census = "/usr/libexec/usher/usher-census"
    sh(f"chmod 600 {census}")
    try:
        assert_refused(usher("ps"), "cannot run " + census)
    finally:
        sh(f"chmod 700 {census}")


def test_root_too_needs_a_rule_for_a_new_projects_name():
    assert_refused(usher("project", "add", "p-site", user="root"), "no rule lets root add")


def test_a_driver_that_cannot_be_looked_at():
    assert_refused(with_fault_on(DRIVER, "%%stat", nth=2), "could trace")


def test_each_step_that_can_hang_is_announced():
    told = [x for x in called_directly("verify").stdout.split("\0") if x.startswith("S")]
    assert [step.split()[0] for step in told] == ["Slooking", "Sasking"]


def test_nothing_is_sent_to_the_caller_between_the_decision_and_its_audit_line(syslog):
    """A caller who had closed or filled the report pipe could otherwise stop root there."""
    calls = with_failed_call(launch("--guard"))[1]
    after_pam = calls[calls.index(find(calls, "keyctl")) :]
    before_log = after_pam[: after_pam.index(find(after_pam, "getrandom sendto"))]
    assert [call for call in before_log if (call.name, call.argument) == ("write", 3)] == []


def traced(member, *options):
    argv = [ROOT, "exec", member, "probe", "", "", "--"]
    return world.run(["strace", "-b", "execve", "-u", "chat", *options, *argv], "root")


def test_each_wait_has_a_time_limit():
    """Lookups, PAM, registering and syslog, and then none."""
    trace = traced("alice", "--trace=alarm").stderr
    assert re.findall(r"alarm\((\d+)\)", trace) == ["30", "30", "30", "5", "0"]


def test_ctrl_c_cannot_keep_a_refusal_from_the_log():
    trace = traced("stranger", "--trace=alarm,rt_sigprocmask").stderr
    assert re.search(r"SIG_BLOCK, \[HUP INT QUIT TSTP TTIN TTOU\].*\nalarm\(5\)", trace), trace


def test_a_run_that_cannot_be_registered_does_not_start():
    result = traced("alice", "-o", "/dev/null", "--inject=getrandom:error=EIO")
    assert (result.returncode, result.stdout) == (125, "") and "register" in result.stderr


def test_a_protection_that_cannot_be_looked_up_refuses():
    world.policy(world.POLICY + "[protect some]\nmembers = %design\n")
    calls = with_failed_call(launch("--exec"))[1]
    before_pam = calls[: calls.index(find(calls, "keyctl"))]
    last = [call for call in before_pam if (call.name, call.path) == ("openat", "/etc/group")][-1]
    assert_refused(with_failed_call(launch("--exec"), last, errno.EIO)[0], "design")
