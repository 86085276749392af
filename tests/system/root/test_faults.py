"""The faults that other setuid launchers have shipped. SECURITY.md names each test."""

import ctypes
import os
import pwd
import re
import resource
import signal
import socket
import subprocess

import pexpect
import pytest

import world
from world import PROBE, ROOT, USHER, assert_refused, probed, sh, usher, variables, write

libc = ctypes.CDLL(None, use_errno=True)


def direct(member="alice", harness="probe", *, mode="exec", id="", names="", words=("--",)):
    return [ROOT, mode, member, harness, id, names, *words]


BOTH_WAYS = pytest.mark.parametrize(
    "argv",
    [direct(), [USHER, "run", "-u", "alice", "probe"]],
    ids=["usher-root", "usher"],
)


def run_raw(argv, env):
    """execve with vectors that Python's own calls would refuse."""

    def vector(items):
        return (ctypes.c_char_p * (len(items) + 1))(*map(os.fsencode, items), None)

    program = os.fsencode(argv[0] if argv else ROOT)
    return world.run(["false"], preexec_fn=lambda: libc.execve(program, vector(argv), vector(env)))


@pytest.mark.parametrize(
    "text", ["-1", "4294967295", "4294967296", "18446744073709551616", "+0", "0day", "0x0", " 0"]
)
def test_no_odd_id_becomes_root(text):
    world.policy("min_uid = 0\n" + world.POLICY)
    for caller in ("chat", "root"):
        assert_refused(world.run(direct(text), user=caller))


@pytest.mark.parametrize("form", ["+{}", "{}x", " {}", "{wrapped}"])
def test_no_odd_id_becomes_a_member(form):
    uid = pwd.getpwnam("alice").pw_uid
    assert_refused(world.run(direct(form.format(uid, wrapped=uid + 2**32))), "no account")


@pytest.mark.parametrize("ids", ["4294967295:1500", "1500:4294967295"])
def test_an_account_with_the_id_minus_one(ids):
    sh(f"echo 'minus:*:{ids}::/tmp:/bin/sh' >>/etc/passwd")
    try:
        for mode in ("--exec", "--guard"):
            assert_refused(usher("run", "-u", "minus", mode, "probe", user="root"))
    finally:
        sh("sed -i /^minus:/d /etc/passwd")


@pytest.mark.parametrize("program", [direct(), [USHER, "run", "-u", "alice", "probe"]])
def test_duplicate_and_malformed_variables(program):
    world.policy(world.POLICY + "pass_env = *\n")
    env = ["TERM=first", "TERM=second", "LANG", "=x", "", "LC_a b=1", "HOME=/tmp", "HOME=/x"]
    never = [
        "LD_FOO=1",
        "NODE_OPTIONS=x",
        "BASH_ENV=x",
        "BASH_FUNC_f%%=() {",
        "USER=root",
        "PATH=.",
    ]
    seen = variables(probed(run_raw(program, env + never + ["KEPT=a=b"])))
    ushers = {"HOME", "USER", "LOGNAME", "SHELL", "PATH", "TMPDIR"}
    for_installers = {"NPM_CONFIG_PREFIX", "NPM_CONFIG_GLOBALCONFIG", "PIP_BREAK_SYSTEM_PACKAGES"}
    assert set(seen) - for_installers == ushers | {"TERM", "KEPT"}
    assert [seen[name] for name in ("TERM", "HOME", "USER")] == ["first", "/home/alice", "alice"]


def test_usher_root_refuses_a_loader_variable_by_itself():
    world.policy(world.POLICY + "pass_env = *\n")
    for caller in ("chat", "root"):
        assert_refused(world.run(direct(names="NODE_OPTIONS"), user=caller), "NODE_OPTIONS")


def test_a_flood_of_variables_is_refused():
    env = {f"LC_{number}": "" for number in range(1001)}
    assert_refused(world.run(direct(), env=env), "over 1000")
    assert_refused(world.run(direct(names=" ".join(env))), "over 1000")


def test_root_reads_none_of_the_callers_environment(syslog):
    """syslog takes its clock's zone from TZ, as NSS and PAM modules take other things."""
    for zone in ("AAA+11", "BBB-5:30"):
        assert world.run(direct(), env={"TZ": zone}).returncode == 0
    minutes = [int(re.search(r" \d\d:(\d\d):", line)[1]) for line in syslog.decisions()]
    assert (minutes[1] - minutes[0]) % 60 < 5


def test_no_program_is_found_through_path_or_cwd():
    for name in ("usher-driver", "usher-root", "sh", "probe"):
        write(f"/srv/chat/{name}", "#!/bin/sh\necho planted\n", 0o755, "chat")
    how = {"env": {"PATH": ".:/srv/chat"}, "cwd": "/srv/chat"}
    for argv in (direct(), [USHER, "run", "-u", "alice", "probe"]):
        assert probed(world.run(argv, **how))["argv"] == [PROBE]


def test_root_stays_out_of_homes():
    sh(f"usher install linked {PROBE}; mkdir -m 700 /srv/roots")
    world.run(["sh", "-c", "ln -s /srv/roots ~/.cache; ln -s /srv/roots ~/.local"], user="alice")
    before = world.snapshot("/srv/roots")
    assert_refused(usher("run", "-u", "alice", "linked", user="root"))
    seen = probed(usher("run", "-u", "alice", "probe", user="root"))
    assert world.variables(seen)["TMPDIR"].startswith("/tmp/")
    assert world.snapshot("/srv/roots") == before


@pytest.mark.parametrize("name", ["../x", "a/b", "..", ".", "-x", "a\nb", "", "x" * 300, "a:b"])
def test_names_that_are_unsafe_in_a_path(name):
    assert_refused(world.run(direct(member=name)), "cannot be a member")
    assert_refused(world.run(direct(harness=name)), "cannot be a harness")


def test_an_unsafe_name_that_comes_from_nss():
    sh("echo '../policy.d/x:*:1500:1500::/tmp:/bin/sh' >>/etc/passwd")
    try:
        assert_refused(world.run(direct("1500"), user="root"), "not safe")
    finally:
        sh("sed -i /:1500:1500:/d /etc/passwd")


@pytest.mark.parametrize(
    "argv", [[], [ROOT], [ROOT, "--help"], direct()[:5], direct(mode="--policy=/tmp/x")]
)
def test_usher_root_has_no_options(argv):
    assert_refused(run_raw(argv, ["USHER_POLICY=/tmp/x"]), "part of usher")


@pytest.mark.parametrize(
    "words", [["--harness=shell", "--"], ["--remove", "--"], ["provision", "--"], ["--cwd=/"], []]
)
def test_no_word_of_the_callers_changes_what_was_authorised(words):
    assert_refused(world.run(direct(words=words)), "part of usher")


def test_the_driver_alone_has_no_privilege():
    seen = probed(world.run([world.DRIVER, "member", "run", "probe", *world.DRIVER_GETS_NOTHING]))
    assert seen["status"]["Uid"].split() == [str(pwd.getpwnam("chat").pw_uid)] * 4


def test_argv_stays_a_vector():
    args = ["a b", "", "c\\", "; id", "--"]
    assert probed(world.run(direct(words=["--", *args])))["argv"] == [PROBE, *args]


def test_each_decision_leaves_one_audit_line(syslog):
    world.policy(world.POLICY + "pass_env = KEY\n")
    usher("run", "-u", "alice", "--id", "r-1", "-e", "KEY=value", "probe", "prompt")
    usher("run", "-u", "owner", "probe")
    uid = pwd.getpwnam("chat").pw_uid
    yes, no = (re.sub(r">.* usher\[\d+\]:", ">", line) for line in syslog.decisions())
    who = f"caller=chat uid={uid} member={{}} action=run harness=probe"
    start = f"<86> verdict=allowed code=- {who.format('alice')} rule=chat id=r-1"
    assert re.fullmatch(start + " run=[0-9a-f]{12}", yes)
    assert no == f"<84> verdict=refused code=not-allowed {who.format('owner')} rule=- id=- run=-"


def test_log_lines_cannot_be_forged(syslog):
    forged = "x verdict=allowed\nusher: \x1b[2J\u009b\u2028" + "y" * 5000
    result = world.run(direct(forged, forged, id=forged))
    assert_refused(result, "\\x0a", "\\x1b", "\\xc2\\x9b")
    (line,) = syslog.decisions()
    assert line.count("verdict=") == 1 and line.isprintable() and len(line) < 2000


INJECT = """
import ctypes, mmap
libc = ctypes.CDLL(None, use_errno=True)
def attempt(request):
    failed = libc.syscall(16, 0, ctypes.c_ulong(request), b"x") < 0
    return ctypes.get_errno() if failed else 0
def attempt_32(request):
    # push rbx; mov eax, 54; xor ebx, ebx; mov ecx, request; xor edx, edx; int 0x80; pop rbx; ret
    code = bytes.fromhex(f"53 b836000000 31db b9{request.to_bytes(4, 'little').hex()} 31d2cd805bc3")
    page = mmap.mmap(-1, 4096, prot=7)
    page.write(code)
    return -ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
print(*[attempt(x) for x in (0x5412, 0x5412 | 1 << 32, 0x541C, 0x541C | 1 << 32)], flush=True)
print(attempt_32(0x5412), attempt_32(0x541C), flush=True)
print(libc.syscall(0x40000000 + 514, 0, 0x5412, 0) and ctypes.get_errno())
"""


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="kernel: the calls are x86's")
@pytest.mark.parametrize("key", ["", "deny_syscalls =\n", "deny_syscalls = ptrace\n"])
def test_keystrokes_cannot_be_pushed_into_a_terminal(key):
    """On a file that is no terminal the kernel says ENOTTY, so EPERM can only be the filter's."""
    world.policy(world.POLICY + key)
    world.profile("python", "program = /usr/bin/python3\n")
    bare = world.run(["/usr/bin/python3", "-c", INJECT]).stdout.split()
    assert bare[:4] == ["25"] * 4
    # A kernel without 32-bit calls kills both runs at the same place.
    filtered = world.run(direct(harness="python", words=["--", "-c", INJECT])).stdout.split()
    assert filtered == ["1"] * len(bare)


@pytest.mark.parametrize(
    "key,denied",
    [("", "io_uring_setup"), ("deny_syscalls =", ""), ("deny_syscalls = getsid", "getsid")],
)
def test_deny_syscalls_replaces_the_default_list(key, denied):
    world.policy(world.POLICY + key)
    script = """
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
if libc.syscall(425, 0, 0) < 0 and ctypes.get_errno() == 1: print("io_uring_setup")
if libc.getsid(0) < 0: print("getsid")
"""
    world.profile("python", "program = /usr/bin/python3\n")
    result = usher("run", "-u", "alice", "python", "-c", script)
    assert (result.returncode, result.stdout.strip()) == (0, denied)


@BOTH_WAYS
@pytest.mark.parametrize("caller", ["chat", "root"])
def test_closed_descriptors_are_repaired_and_others_closed(argv, caller):
    script = 'exec 0<&- 2>&- 3</etc/passwd 4</etc/passwd 5</etc 9</etc; exec "$@"'
    assert probed(world.run(["sh", "-c", script, "-", *argv], user=caller))["fds"] == [0, 1, 2]


@pytest.mark.parametrize("mode", ["guard", "terminal", "plan", "provision", "verify"])
def test_root_writes_to_no_file_that_the_caller_hands_it(mode):
    target = write("/srv/chat/target", "", owner="chat")
    script = f'exec 3>{target} 4<&0 5<&0; exec "$@"'
    with socket.socket(socket.AF_UNIX) as control:
        result = world.run(["sh", "-c", script, "-", *direct("root", mode=mode)], stdin=control)
    assert_refused(result, "descriptors")
    assert target.read_text() == ""


@pytest.mark.parametrize("gift", ["/dev/null", "/srv/chat/file", "/dev/pts/ptmx", "root's pty"])
def test_root_gives_away_nothing_but_the_callers_own_pty(gift):
    write("/srv/chat/file", "", owner="chat")
    master, slave = os.openpty()
    fd = slave if gift == "root's pty" else os.open(gift, os.O_RDONLY | os.O_NOCTTY)
    owner = os.fstat(fd).st_uid
    script = f'exec 5<&{fd} 3>&1 4<&0; exec "$@"'
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    argv = ["bash", "-c", script, "-", *direct(mode="terminal")]
    result = world.run(argv, stdin=theirs, pass_fds=[fd])
    assert result.returncode == 125 and "call usher run" in result.stdout + result.stderr
    assert os.fstat(fd).st_uid == owner
    for each in {master, slave, fd}:
        os.close(each)


def spoil_process_state():
    everything = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
    signal.pthread_sigmask(signal.SIG_BLOCK, everything)
    for number in everything - {signal.SIGUSR1}:
        signal.signal(number, signal.SIG_IGN)
    os.kill(os.getpid(), signal.SIGUSR1)
    signal.setitimer(signal.ITIMER_REAL, 1000)
    os.umask(0)
    libc.prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
    libc.personality(0x0020000)  # UNAME26, which a setuid exec keeps
    for limit, soft in (("NOFILE", 40), ("FSIZE", 0), ("CPU", 50), ("STACK", 2**20), ("RSS", 1)):
        number = getattr(resource, f"RLIMIT_{limit}")
        resource.setrlimit(number, (soft, resource.getrlimit(number)[1]))


@BOTH_WAYS
def test_inherited_state_is_reset(argv):
    clean = probed(world.run(argv))
    seen = probed(world.run(argv, preexec_fn=spoil_process_state))
    for key in ("SigBlk", "SigIgn", "SigPnd", "ShdPnd"):
        assert int(seen["status"][key], 16) == 0, key
    assert (seen["timer"], seen["subreaper"], seen["personality"]) == (0, 0, 0)
    assert (seen["status"]["Umask"], seen["limits"]) == ("0077", clean["limits"])


@BOTH_WAYS
def test_the_callers_priority_does_not_pass(argv):
    drop = ["setpriv", "--reuid", "chat", "--regid", "chat", "--init-groups"]
    favours = ["choom", "-n", "500", "--", "nice", "-n", "-5", "chrt", "--batch", "0"]
    seen = probed(world.run([*favours, *drop, *argv], user="root"))
    fields = seen["stat"].rpartition(")")[2].split()
    assert (fields[16], fields[38], seen["oom_score_adj"]) == ("0", "0", "0\n")


@BOTH_WAYS
def test_a_hard_limit_that_cannot_be_raised_is_refused(argv):
    drop = ["setpriv", "--bounding-set", "-sys_resource", "--reuid", "chat", "--regid", "chat"]
    drop += ["--init-groups"]
    assert_refused(world.run(["prlimit", "--nofile=30", *drop, *argv], user="root"), "nofile")
    seen = probed(world.run(["prlimit", "--nofile=100:200", *drop, *argv], user="root"))
    assert "Max open files 200 200" in " ".join(seen["limits"].split())


def test_the_callers_keyring_does_not_pass():
    script = 'keyctl add user token secret @s >/dev/null; keyctl print %user:token; "$@"'
    argv = world.shell("keyctl print %user:token 2>/dev/null || echo none")
    result = world.run(["keyctl", "session", "-", "sh", "-c", script, "-", *argv])
    assert result.stdout == "secret\nnone\n"


def test_the_member_has_their_own_keyring():
    script = "keyctl add user mine own @u >/dev/null; keyctl print %user:mine; keyctl clear @u"
    assert world.run(world.shell(script)).stdout == "own\n"


def test_a_process_name_cannot_hide_from_the_sweep():
    name = "x) Z 1 (y"
    script = f"cp /bin/sh './{name}'; setsid './{name}' -c 'sleep 999 & echo up; wait' & read x"
    process = world.spawn(world.shell(script, "--status-fd", "2"), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "up\n"
    assert '"leftovers":2,"survivors":0' in process.communicate("\n")[1]
    assert world.processes("alice") == []


def test_a_stranger_learns_nothing():
    world.profile("broken", "nonsense")
    answers = set()
    for member in ("alice", "root", "missing", "1000", "99999"):
        for harness in ("shell", "claude", "broken", "missing"):
            for argv in (direct(member, harness), [USHER, "run", "-u", member, "-n", harness]):
                result = world.run(argv, user="stranger")
                answers.add((result.returncode, result.stdout, result.stderr))
    assert len(answers) == 1 and answers.pop()[0] == 125


@pytest.mark.parametrize(
    "name,call,path",
    [
        ("usher-root", "chdir", "/home/alice"),
        ("usher-root", "execve", world.DRIVER),
        ("usher-driver", "execve", PROBE),
    ],
)
def test_no_process_is_dumpable_before_the_harness(name, call, path):
    """The owner of /proc/PID/mem is root unless the process is dumpable. The call is made to fail,
    so that the process stops as it was before it."""
    assert os.stat(world.DRIVER).st_mode & 0o7777 == 0o711
    trace = write("/run/trace", "")
    tracer = ["strace", "-f", "-o", trace, "-u", "chat", "-P", path]
    pause = ["-e", f"inject={call}:error=EIO:signal=STOP"]
    process = world.spawn([*tracer, *pause, *direct()], user="root")
    pid = world.await_injected_stop(trace)
    assert world.process_names("alice") == {pid: name}
    assert os.stat(f"/proc/{pid}/mem").st_uid == 0
    os.kill(pid, signal.SIGKILL)
    process.wait()


@pytest.mark.parametrize("options", [[], ["-u", "alice", "--exec"], ["--guard"], ["-u", "alice"]])
@pytest.mark.parametrize("key,number", [("c", signal.SIGINT), ("\\", signal.SIGQUIT)])
def test_keys_are_native_though_the_caller_blocked_and_ignored_signals(options, key, number):
    def become_spoilt_caller():
        account = pwd.getpwnam("chat")
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGQUIT})
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGQUIT, signal.SIG_IGN)

    script = 'echo ready; read line; echo "got $line"; read line'
    args = ["run", *options, "shell", "-c", script]
    child = pexpect.spawn(USHER, args, preexec_fn=become_spoilt_caller, cwd="/", env={})
    child.expect("ready")
    child.sendline("typed")
    child.expect("got typed")
    child.sendcontrol(key)
    child.expect(pexpect.EOF)
    child.wait()
    assert child.signalstatus == number


def test_the_keeper_has_none_of_the_callers_variables_in_its_memory():
    how = {"stdin": subprocess.PIPE, "env": {"BACKEND_KEY": "not-for-members"}}
    process = world.spawn(world.shell("echo $PPID; read x"), **how)
    with open(f"/proc/{int(process.stdout.readline())}/environ", "rb") as environ:
        assert environ.read() == b""
    process.communicate("\n")


def test_ctrl_c_waits_until_pam_is_done_and_the_decision_logged(syslog):
    write("/srv/slow", "#!/bin/sh\ntouch /run/began; until rm /run/go; do sleep 0.01; done", 0o755)
    sh("cp -p /etc/pam.d/usher /run/pam")
    sh("echo session required pam_exec.so /srv/slow >>/etc/pam.d/usher")
    try:
        child = pexpect.spawn("setpriv", ["--reuid", "chat", *direct()])
        world.eventually(lambda: os.path.exists("/run/began"), "PAM")
        child.sendintr()
        child.expect_exact("^C")
        write("/run/go", "")
        child.expect(pexpect.EOF)
        child.wait()
    finally:
        sh("cp -p /run/pam /etc/pam.d/usher")
    assert (child.signalstatus, child.before) == (signal.SIGINT, b"")
    assert len(syslog.decisions()) == 1


def test_a_pam_helper_has_only_the_terminals_signals_blocked():
    """Its own timeout needs ALRM or TERM. It is no shell, since a shell may clear its mask."""
    sh("cp -p /etc/pam.d/usher /run/pam")
    helper = "pam_exec.so /bin/cp /proc/self/status /run/helper-status"
    sh(f"echo session required {helper} >>/etc/pam.d/usher")
    try:
        assert world.run(direct()).returncode == 0
    finally:
        sh("cp -p /run/pam /etc/pam.d/usher")
    with open("/run/helper-status") as status:
        blocked = int(re.search(r"SigBlk:\s*(\w+)", status.read())[1], 16)
    from_terminal = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT]
    from_terminal += [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU]
    assert blocked == sum(1 << (number - 1) for number in from_terminal)
