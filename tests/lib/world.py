"""What the system tests and the benchmarks share. It works only inside scripts/world."""

import json
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

SOURCE = Path("/var/world/src")
BUILD = Path("/run/world/build")
if not SOURCE.is_dir():
    raise SystemExit("this changes accounts and /etc, so it runs only through scripts/world")

USHER = "/usr/bin/usher"
ROOT = "/usr/libexec/usher/usher-root"
DRIVER = "/usr/libexec/usher/usher-driver"
KEEPER = "/usr/libexec/usher/usher-keeper"
# Its words after the harness.
DRIVER_GETS_NOTHING = ["-1", "-1", "-1", "-1", "", "", "host", "0", "-1", "--"]
PROBE = "/usr/local/bin/probe"
ETC = Path("/etc/usher")
OWN_TMP = Path("/var/lib/usher-tmp")
CLAUDE = SOURCE / "tests/lib/node_modules/@anthropic-ai/claude-code-linux-x64/claude"
PATH = "/usr/local/bin:/usr/bin:/bin"
MEMBERS = ("alice", "bob")

POLICY = """\
never = %sudo %wheel %admin
[allow chat]
callers = chat
members = %chat-members
harnesses = *
actions = run provision verify
"""


def sh(script, **options):
    """Runs a script as root, which must succeed, and gives its output."""
    result = run(["sh", "-ec", script], user="root", **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def add_accounts():
    """A backend (chat), two members, someone whom no rule names, and an owner."""
    sh(
        """groupadd chat-members; groupadd design
        useradd --system --create-home --home-dir /srv/chat chat
        useradd -m -s /bin/bash -G chat-members,design alice
        useradd -m -s /bin/bash -G chat-members bob
        useradd -m -s /bin/bash stranger
        useradd -m -s /bin/bash owner
        chmod 700 /home/* /srv/chat"""
    )
    shutil.copy(BUILD / "tests/probe", PROBE)


def write(path, text, mode=0o644, owner="root"):
    """Writes a file, and makes the folders above it for the same owner."""
    path = Path(path)
    account = pwd.getpwnam(owner)
    made = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    for each in [path, *made]:
        os.chown(each, account.pw_uid, account.pw_gid)
    path.chmod(mode)
    return path


def policy(text=POLICY):
    return write(ETC / "policy.conf", text)


def profile(name, text):
    return write(ETC / f"harness.d/{name}.conf", text)


def reset_config():
    for folder in ("policy.d", "harness.d", "secrets", "claude"):
        shutil.rmtree(ETC / folder, ignore_errors=True)
    for folder, mode in (("policy.d", 0o755), ("harness.d", 0o755), ("secrets", 0o700)):
        (ETC / folder).mkdir(mode)
    (ETC / "policy.conf").unlink(missing_ok=True)
    policy()
    profile("probe", f"program = {PROBE}\n")


def empty_home(name):
    account = pwd.getpwnam(name)
    shutil.rmtree(account.pw_dir, ignore_errors=True)
    os.mkdir(account.pw_dir, 0o700)
    os.chown(account.pw_dir, account.pw_uid, account.pw_gid)


def own_tmp(name, kind="tmp"):
    """Where root finds what is the member's /tmp, or with "var-tmp" their /var/tmp."""
    folder = OWN_TMP / kind / f"{name}:{pwd.getpwnam(name).pw_uid}"
    if not folder.exists():
        OWN_TMP.mkdir(0o700, exist_ok=True)
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    return folder


def protect(*lines, members="%chat-members", name="test"):
    """Adds a [protect] section, with lines such as "share = tmp" or "network = host"."""
    text = "\n".join((f"[protect {name}]", f"members = {members}", *lines, ""))
    return write(ETC / f"policy.d/{name}.conf", text)


def as_user(user, env=None, **options):
    """Arguments for subprocess: the account's ids, a small environment plus `env`, and no stdin."""
    account = pwd.getpwnam(user)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return {
        "user": account.pw_uid,
        "group": account.pw_gid,
        "extra_groups": os.getgrouplist(user, account.pw_gid),
        "env": {
            "PATH": os.environ["PATH"] if user == "root" else PATH,
            "HOME": account.pw_dir,
            **(env or {}),
        },
        "cwd": "/",
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
        **options,
    }


def run(argv, user="chat", timeout=120, **options):
    return subprocess.run(argv, timeout=timeout, **as_user(user, **options))


def spawn(argv, user="chat", **options):
    return subprocess.Popen(argv, **as_user(user, **options))


def usher(*args, user="chat", **options):
    return run([USHER, *args], user=user, **options)


def shell(script, *run_options, member="alice"):
    """The argv that runs a script through the shell harness. The member None is the owner."""
    who = ["-u", member] if member else []
    return [USHER, "run", *who, *run_options, "shell", "-c", script]


def probed(result):
    """What the probe saw, with /proc/self/status as a dict."""
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout)
    lines = (line.split(":", 1) for line in seen["status"].splitlines())
    seen["status"] = {key: value.strip() for key, value in lines}
    return seen


def variables(seen):
    """The probe's environment as a dict, in which no name may have come twice."""
    found = dict(entry.split("=", 1) for entry in seen["env"])
    assert len(found) == len(seen["env"]), seen["env"]
    return found


def assert_refused(result, *words, status=125):
    """One line on stderr with a cause and a way out, and nothing on stdout."""
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert result.stderr.startswith("usher: ") and result.stderr.count("\n") == 1, result.stderr
    assert "; " in result.stderr, result.stderr
    for word in words:
        assert word in result.stderr, result.stderr


def eventually(condition, what="the condition", seconds=30):
    """Waits for a true value and gives it. The limit is against hangs, and measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def with_time_to_begin(attempt):
    """A timeout counts from the launch, so on a busy machine it can come before what it is meant to
    cut short. `attempt` takes the timeout, gives None for such a run, and then gets a longer one.
    """
    for seconds in (1, 3, 9, 27):
        if (result := attempt(str(seconds))) is not None:
            return result
    raise AssertionError("it never began before its timeout")


def status_of(pid):
    """A process's /proc/PID/status as a dict, or None once it has gone."""
    try:
        text = Path(f"/proc/{pid}/status").read_text(errors="replace")
    except OSError:
        return None
    return {key: value.strip() for key, _, value in (x.partition(":") for x in text.split("\n"))}


def state(pid):
    """Its letter, such as S for sleeping or T for stopped."""
    return status_of(pid)["State"][0]


def await_injected_stop(trace):
    """The pid that strace, writing to this file, has stopped."""
    return int(eventually(lambda: re.search(r"(\d+) +--- stopped by", trace.read_text()))[1])


def processes(user):
    """The pids, zombies too, whose real uid is the account's."""
    uid = str(pwd.getpwnam(user).pw_uid)
    found = ((pid, status_of(pid)) for pid in os.listdir("/proc") if pid.isdigit())
    return [int(pid) for pid, status in found if status and status["Uid"].split()[0] == uid]


def process_names(user):
    """The account's processes, as {pid: name}."""
    return {pid: status["Name"] for pid in processes(user) if (status := status_of(pid))}


def kill_until_gone(find, what):
    def none_left():
        pids = find()
        for pid in pids:
            try:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, os.WNOHANG)
            except (ProcessLookupError, ChildProcessError):
                pass
        return not pids

    eventually(none_left, f"the end of {what}")


def kill_processes(user):
    """Ends what a test has left. In the world, all of an account's processes are the test's."""
    kill_until_gone(lambda: processes(user), f"{user}'s processes")


def parents():
    """Every process of the world, as {pid: its parent's}."""
    found = ((pid, status_of(pid)) for pid in os.listdir("/proc") if pid.isdigit())
    return {int(pid): int(status["PPid"]) for pid, status in found if status}


def kill_all_but(earlier):
    """Ends what a failed test has started, in any account. The processes in `earlier` stay, and so
    do their children: they are the servers of fixtures. Orphans come to pid 1, and go in turn."""

    def started_since():
        tops = (1, os.getpid())
        return [pid for pid, parent in parents().items() if parent in tops and pid not in earlier]

    kill_until_gone(started_since, "the failed test's processes")


def snapshot(folder):
    """Every path below a folder, with enough of its inode to show any change."""
    paths = [Path(folder), *Path(folder).rglob("*")]
    return {str(path): (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in paths}


class Syslog:
    """Listens on the world's /dev/log."""

    def __init__(self):
        self.received = []
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("/dev/log")
        os.chmod("/dev/log", 0o666)
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        while True:
            self.received.append(self.socket.recv(65536).decode(errors="surrogateescape"))

    def take(self):
        """All that was logged since the last call."""
        self.socket.sendto(b"mark", "/dev/log")
        eventually(lambda: "mark" in self.received, "syslog")
        at = self.received.index("mark")
        taken = self.received[:at]
        del self.received[: at + 1]
        return taken

    def decisions(self):
        return [line for line in self.take() if " verdict=" in line]


class MockModel:
    """The loopback model server."""

    def __init__(self):
        self.log = write("/run/mock-model.log", "", 0o600)
        script = SOURCE / "tests/lib/mock-model-api.mjs"
        self.process = spawn(["node", script, "0"], user="root", env={"MOCK_LOG": str(self.log)})
        self.url = f"http://127.0.0.1:{int(self.process.stdout.readline())}"
        self.claude_env = {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "made-up-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def requests(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def close(self):
        self.process.kill()
        self.process.wait()
