"""One network for all of a member's runs at one time, which nobody else is in."""

import contextlib
import json
import os
import pty
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import world
from checked import altered
from guarded import Run
from world import assert_refused, eventually, protect, sh, shell, usher

WHERE = "readlink /proc/self/ns/net"
HOSTS = os.readlink("/proc/self/ns/net")
REGISTRY = "/usr/libexec/usher/runs"
# Perl, which starts in a tenth of Python's time.
SERVE = """exec perl -MSocket -e 'socket L, AF_INET, SOCK_STREAM, 0;
    bind L, sockaddr_in 3000, INADDR_ANY or die $!; listen L, 9; syswrite STDOUT, "up\\n";
    while (accept C, L) { print C $ENV{USER}; close C }'"""
FETCH = "bash -c 'cat </dev/tcp/127.0.0.1/3000'"
# Root's, since nobody else can open the registry. Then it moves to a network of another owner.
FORGER = """\
import ctypes, fcntl, os, sys
registry = os.open(sys.argv[1], os.O_RDONLY)
container = os.stat("/proc/self/ns/pid").st_ino % 2**30
fcntl.lockf(registry, fcntl.LOCK_SH, 1, 2**48 + (container << 32) + int(sys.argv[2]))
CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
print(ctypes.CDLL(None).unshare(CLONE_NEWUSER | CLONE_NEWNET), flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def own_networks(broker):
    protect("network = open")


def where(*options, member="alice"):
    result = world.run(shell(WHERE, *options, member=member))
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@contextlib.contextmanager
def waiting(*options, script=WHERE, member="alice"):
    """The network of a run that lasts as long as the block."""
    argv = shell(f"{script}; read _", *options, member=member)
    with world.spawn(argv, stdin=subprocess.PIPE) as run:
        yield run.stdout.readline().strip()


def runs():
    return json.loads(usher("ps", "--json").stdout)["runs"]


@pytest.mark.parametrize(
    "lines,options,network",
    [
        ([], [], "host"),
        ([], ["--broker=anthropic"], "host"),
        (["broker = anthropic"], [], "open"),
        (["broker = None"], [], "host"),
        (["broker = anthropic", "network = host"], [], "host"),
        (["broker = anthropic", "network = Listed"], [], "listed"),
    ],
)
def test_the_policy_alone_chooses(lines, options, network):
    protect("share = none", *lines)
    world.profile("shell", "program = /bin/sh\n[api anthropic]\nset_env = TOKEN=${BROKER_TOKEN}\n")
    assert (where(*options) == HOSTS) == (network == "host")
    assert json.loads(where("--dry-run", "--json", *options))["network"] == network


def test_a_default_gives_way_where_the_kernel_forbids_it():
    protect("broker = anthropic")
    argv = ["setpriv", "--bounding-set=-sys_admin", *shell(WHERE)]
    assert world.run(argv, user="root").stdout.strip() == HOSTS


def serve_on_a_terminal(member):
    keyboard, terminal = pty.openpty()
    shutil.chown(os.ttyname(terminal), "chat")
    run = world.spawn(shell(SERVE, member=member), stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    return run, keyboard


def test_twenty_members_serve_port_3000_each_to_their_own_runs_alone():
    members = [f"member{number}" for number in range(20)]
    add = "".join(f"useradd -m -G chat-members {member}\n" for member in members)
    with altered(add, "rm -r /home/member*"):
        servers = [serve_on_a_terminal(member) for member in members]
        assert [os.read(keyboard, 99)[:2] for _, keyboard in servers] == [b"up"] * 20
        assert [world.run(shell(FETCH, member=member)).stdout for member in members] == members
        assert "refused" in world.run(shell(FETCH, member="bob")).stderr
        assert "refused" in world.run(["sh", "-c", FETCH]).stderr
        for run, keyboard in servers:
            run.terminate()
            run.wait()
            os.close(keyboard)


def test_fifty_first_launches_at_once_make_one_network():
    gate, opener = os.pipe()
    argv = ["sh", "-c", 'read _ <&2; exec "$@"', "sh", *shell(f"{WHERE}; read _")]
    launches = [world.spawn(argv, stdin=subprocess.PIPE, stderr=gate) for _ in range(50)]
    os.close(opener)
    networks = {each.stdout.readline() for each in launches}
    for each in launches:
        each.communicate("\n")
    os.close(gate)
    assert len(networks) == 1 and networks.pop().startswith("net:")


def test_it_lasts_while_any_run_does_and_is_nobody_elses():
    with contextlib.ExitStack() as first:
        hers = first.enter_context(waiting())
        with waiting() as second:
            first.close()
            assert where() == second == hers
            assert len({hers, where(member="bob"), HOSTS}) == 3


def test_exec_joins_a_network_or_gets_one_that_nobody_joins():
    with waiting("--exec") as alone, waiting() as guarded:
        assert where("--exec") == guarded and len({alone, guarded, HOSTS}) == 3


class TestLeftovers:
    def leave(self, script=f"({SERVE}) >up 2>&1 &"):
        run = Run(f"{script} until [ -s up ]; do sleep 0.01; done", "--keep-background")
        end = run.finish()
        assert end["status"] == 0 and end["leftovers"] > 0 and end["cpu_seconds"] > 0
        assert run.process.communicate() == ("", "")  # the keeper holds neither pipe
        return end["run"]

    def test_they_keep_the_network_until_the_last_has_gone(self):
        run = self.leave()
        assert world.run(shell(FETCH)).stdout == "alice"
        assert [row["run"] for row in runs()] == [run]
        world.kill_processes("alice")
        eventually(lambda: runs() == [] and not world.processes("chat"), "the keeper's end")

    def test_a_stop_sends_term_once_and_then_kills(self):
        trap = "trap 'echo term >>heard' TERM; echo up >up; while :; do sleep 0.01; done"
        self.leave(f'setsid sh -c "{trap}" >/dev/null 2>&1 &')
        heard = Path("/home/alice/heard")
        stop = world.spawn([world.USHER, "stop", "--all", "--grace=1h"])
        eventually(heard.exists, "the TERM")
        assert usher("stop", "--all", "--grace=0").returncode == stop.wait() == 0
        assert heard.read_text() == "term\n" and world.processes("alice") == []

    def test_a_stop_reaches_those_that_were_suspended(self):
        self.leave()
        for pid in world.processes("alice"):
            os.kill(pid, signal.SIGSTOP)
        assert usher("stop", "--all", "--grace=1h").returncode == 0
        assert world.processes("alice") == []


def test_a_member_can_put_no_later_run_into_a_network_of_their_own():
    theirs = f"exec unshare -rn sh -c '{WHERE}; flock -s {REGISTRY} true || read _'"
    with waiting() as real, waiting(script=theirs) as made:
        assert where() == real != made and made.startswith("net:")
    with waiting("--exec", script=theirs) as made:
        assert where() not in (made, HOSTS)


def test_a_network_that_another_user_namespace_owns_is_refused():
    argv = ["python3", "-c", FORGER, REGISTRY, str(pwd.getpwnam("alice").pw_uid)]
    with world.spawn(argv, user="root", stdin=subprocess.PIPE) as forger:
        assert forger.stdout.readline() == "0\n"
        assert_refused(world.run(shell("echo ran")), "a network of their own")


def test_containers_that_share_the_installation_do_not_meet():
    container = ["unshare", "--pid", "--fork", "--mount-proc", "tini", "--"]
    with waiting() as ours:
        theirs = world.run([*container, *shell(WHERE)], user="root")
    assert theirs.returncode == 0 and theirs.stdout.strip() not in (ours, HOSTS), theirs.stderr


def test_nothing_piles_up(broker, request):
    def state():
        ours = [line for line in Path("/proc/locks").read_text().splitlines() if inode in line]
        mounts = Path("/proc/self/mountinfo").read_text()
        files = sh(f"find {world.OWN_TMP} /run/usher-broker || true")
        return ours, mounts, set(world.parents()), files

    count = 1000 if request.config.getoption("--full") else 50
    inode = f":{os.stat(REGISTRY).st_ino} "
    protect("network = listed")
    where()
    eventually(lambda: not broker.workers() + broker.fronts(), "the run's end at the broker")
    before = state()
    launch = " ".join(shell("true"))
    result = world.run(["sh", "-ec", f"for _ in $(seq {count}); do {launch}; done"], timeout=900)
    assert (result.returncode, result.stderr) == (0, "")
    eventually(lambda: state() == before, "all to be as before")
