"""docs/network.md: on Debian's kernel and from a unit, nothing leaks until it is shared."""

import json
import shlex
from contextlib import contextmanager

import pytest

import guest
import served
import world
from served import follow, launch

# The guest has no network. These are addresses that the tests give to its own interfaces.
HOST = "192.0.2.1"
LINK_LOCAL = ["169.254.77.1", "fe80::77%lo"]
LOCAL = ["127.0.0.1", "::1", HOST, "::ffff:127.0.0.1"]
ALICES, BACKENDS, DATABASE, DNS = 3000, 8080, 5432, 53
LISTED = "[protect network]\nmembers = %chat-members\nnetwork = listed\n"
SHARED_FOLDERS = "/tmp /var/tmp /dev/shm"

# Answers "hello" over TCP and UDP, at each port, on every address. Its queue is short.
LISTEN = """\
import select, socket, sys
listeners = []
for port in sys.argv[1:]:
    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        listeners.append(socket.socket(socket.AF_INET6, kind))
        listeners[-1].setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listeners[-1].bind(("::", int(port)))
for listener in listeners[::2]:
    listener.listen(2)
print("up", flush=True)
while True:
    for ready in select.select(listeners, [], [])[0]:
        if ready.type == socket.SOCK_DGRAM:
            ready.sendto(b"hello", ready.recvfrom(99)[1])
        else:
            with ready.accept()[0] as caller:
                caller.send(b"hello")
"""
# Tries all its targets at once. The kernel completes a local handshake within the call, so a
# connection that is not there after a second is one that was stopped.
CONNECT = """\
import json, socket, sys, threading
def attempt(at, address, port, source=0, udp=False):
    kind = socket.SOCK_DGRAM if udp else socket.SOCK_STREAM
    family, _, _, _, target = socket.getaddrinfo(address, port, type=kind)[0]
    with socket.socket(family, kind) as ours:
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        ours.bind(("", source))
        try:
            ours.settimeout(1)
            ours.connect(target)
            ours.settimeout(udp or 60)
            udp and ours.send(b"?")
            results[at] = ours.recv(99).decode()
        except OSError as error:
            results[at] = "silence" if isinstance(error, TimeoutError) else "refused"
targets = json.loads(sys.argv[1])
results = [None] * len(targets)
threads = [threading.Thread(target=attempt, args=(at, *x)) for at, x in enumerate(targets)]
for thread in threads: thread.start(); thread.join(0.2)
for thread in threads: thread.join()
print(*results)
"""
# Under a socket of AF_SMC lies a TCP socket that the kernel opens, and that has no owner.
# Python knows no address of that family, so it calls the C library.
CONNECT_BY_KERNEL = """\
import ctypes, socket, struct, sys
AF_SMC = 43
address, port, seconds = socket.inet_aton(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
target = struct.pack("HH4s8x", socket.AF_INET, socket.htons(port), address)
with socket.socket(AF_SMC) as ours:
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", seconds, 0))
    if ctypes.CDLL(None).connect(ours.fileno(), target, len(target)) == 0:
        print(ours.recv(99).decode())
    else:
        print("stopped")
"""
# Takes the answer from any address, and prints that too.
ASK_BY_UDP = """\
import socket, sys
with socket.socket(type=socket.SOCK_DGRAM) as ours:
    ours.settimeout(60)
    ours.sendto(b"?", (sys.argv[1], int(sys.argv[2])))
    answer, (address, _) = ours.recvfrom(99)
print(answer.decode(), address)
"""
# A chain of processes in sessions of their own, which hidepid hides even from their own account.
HIDDEN_TREE = """\
import ctypes, os, signal, sys, time
PR_SET_DUMPABLE = 4
ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
for _ in range(10):
    if os.fork(): time.sleep(9999)
    os.setsid()
print("visible" if os.path.exists(f"/proc/{os.getppid()}") else "hidden", flush=True)
time.sleep(9999)
"""
PROGRAMS = {
    "listen": LISTEN,
    "connect": CONNECT,
    "connect-by-kernel": CONNECT_BY_KERNEL,
    "ask-by-udp": ASK_BY_UDP,
    "hidden-tree": HIDDEN_TREE,
}


@pytest.fixture(scope="module")
def backend(server):
    """The firewall is on, and has lasted through a reboot."""
    server.sh(guest.INSTALL)
    served.add_accounts(server)
    for name, text in PROGRAMS.items():
        server.write(f"/usr/local/bin/{name}", "#!/usr/bin/python3 -IS\n" + text, 0o755)
    backend = served.Backend(server)
    follow(server, "firewall-copy", "firewall-on")
    backend.as_member("alice", "touch /tmp/before-boot /var/tmp/before-boot")
    server.reboot()
    for address in (HOST, *LINK_LOCAL):
        server.sh(f"ip address add {address.removesuffix('%lo')} dev lo")
    return backend


@pytest.fixture(scope="module")
def database(server, backend):
    """An account that is neither a member's nor the backend's, with a name server too."""
    unit = "-p User=daemon -p AmbientCapabilities=CAP_NET_BIND_SERVICE"
    server.sh(f"systemd-run {unit} listen {DATABASE} {DNS}")
    server.eventually(f"ss -Hltn sport {DNS} | grep .")


@pytest.fixture(scope="class")
def listeners(server, backend, database):
    backend.start(launch(f"listen {ALICES}"))
    backend.start(f"listen {BACKENDS}")
    yield
    server.sh("systemctl restart backend")


@contextmanager
def without(server, step):
    follow(server, f"{step}-off")
    try:
        yield
    finally:
        follow(server, f"{step}-on")


@contextmanager
def protecting(server, *lines):
    path = "/etc/usher/policy.d/test.conf"
    server.write(path, "\n".join(["[protect test]", "members = alice bob", *lines, ""]))
    try:
        yield
    finally:
        server.sh(f"rm {path}")


def connect(backend, who, targets):
    script = f"connect '{json.dumps(targets)}'"
    return backend.sh(script if who == "chat" else launch(script, member=who)).split()


def on_port(port, addresses=LOCAL):
    return [[address, port] for address in addresses]


def test_usher_check_is_content(server, backend):
    said = server.sh("usher check")
    assert said.endswith("0 findings\n") and "each other's ports" not in said
    with without(server, "firewall"):
        assert "each other's ports" in server.sh("usher check")


class TestArguments:
    LOOKS = {
        "proc": "ps -e -ww -o args",
        "systemd": "systemctl status --full --lines=0 backend 2>&1; true",
    }

    def seen_by(self, backend, member):
        """The ways of looking that show alice's argument, and those that show the backend's."""
        backend.start(launch("echo up; sleep 9999; : alices-argument"))
        views = {way: backend.as_member(member, look) for way, look in self.LOOKS.items()}
        words = ("alices-argument", "/opt/backend/server")
        return [[way for way in views if word in views[way]] for word in words]

    def test_a_member_sees_only_their_own(self, backend):
        assert self.seen_by(backend, "bob") == [[], []]
        assert self.seen_by(backend, "alice") == [["proc"], []]

    def test_with_share_both_ways_show_all(self, server, backend):
        with protecting(server, "share = processes"):
            assert self.seen_by(backend, "bob") == [list(self.LOOKS)] * 2


class TestTheGuardUnderHidepid:
    """In a unit that hides processes itself, and so also from the keeper."""

    @pytest.fixture(scope="class", autouse=True)
    def hiding_unit(self, backend):
        backend.restart_with("ProtectProc=invisible", "InaccessiblePaths=-/run/dbus")
        yield
        backend.restart_with()

    def start(self, backend, script, *options):
        job = backend.start("exec " + launch(script, "--status-fd=2", *options))
        assert backend.server.sh(f"cat {job}.out") == "hidden\n"
        return job

    def last_event(self, server, job):
        server.eventually(f"test -s {job}.status")
        return json.loads(server.sh(f"tail -n 1 {job}.err"))

    def test_a_stop_ends_processes_that_are_not_dumpable(self, server, backend):
        job = self.start(backend, "exec hidden-tree", "--grace=0.1")
        server.sh("pkill -TERM -U chat -x usher")
        end = self.last_event(server, job)
        assert (end["reason"], end["leftovers"], end["survivors"]) == ("stopped", 10, 0)
        assert server.run("pgrep -U alice").returncode == 1

    def test_so_does_the_harness_exiting(self, server, backend):
        job = self.start(backend, "hidden-tree & until rm go 2>/dev/null; do sleep 0.2; done")
        server.sh("touch ~/go", user="alice")
        end = self.last_event(server, job)
        assert (end["reason"], end["leftovers"], end["survivors"]) == ("exit", 11, 0)
        assert server.run("pgrep -U alice").returncode == 1

    def test_so_does_killing_usher(self, server, backend):
        self.start(backend, "exec hidden-tree")
        server.sh("pkill -KILL -U chat -x usher")
        server.eventually("! pgrep -U alice")


@pytest.mark.usefixtures("listeners")
class TestPorts:
    def test_only_its_owner_and_the_backend_reach_a_dev_server(self, backend):
        assert connect(backend, "bob", on_port(ALICES)) == ["silence"] * 4
        # Bob's attempts were more than the queue holds, and must have left nothing in it.
        assert connect(backend, "alice", on_port(ALICES)) == ["hello"] * 4
        assert connect(backend, "chat", on_port(ALICES)) == ["hello"] * 4

    @pytest.mark.full
    def test_the_source_port_that_the_owner_has_just_used_is_no_way_in(self, backend):
        target = [["127.0.0.1", ALICES, 20000]]
        assert connect(backend, "alice", target) == ["hello"]
        assert connect(backend, "bob", target) == ["silence"]

    @pytest.mark.full
    def test_udp_answers_from_the_address_that_was_asked_go_to_the_owner_alone(self, backend):
        def targets(seconds):
            return [[address, ALICES, 0, seconds] for address in ("127.0.0.1", "::1")]

        assert connect(backend, "bob", targets(2)) == ["silence"] * 2
        assert connect(backend, "alice", targets(60)) == ["hello"] * 2

    @pytest.mark.full
    def test_as_the_rules_warn_a_udp_answer_from_another_address_gets_through(self, backend):
        assert backend.as_member("bob", f"ask-by-udp 127.0.0.2 {ALICES}") == "hello 127.0.0.1\n"

    @pytest.mark.full
    def test_a_socket_of_the_kernels_reaches_only_what_every_member_can(self, server, backend):
        def by_kernel(address, port, seconds=60):
            return backend.as_member("bob", f"connect-by-kernel {address} {port} {seconds}").strip()

        server.sh("modprobe smc")
        assert by_kernel("127.0.0.1", BACKENDS) == "hello"
        assert by_kernel("127.0.0.1", ALICES, seconds=2) == "stopped"
        assert by_kernel("127.0.0.1", DATABASE) == "stopped"
        assert by_kernel(LINK_LOCAL[0], BACKENDS) == "stopped"

    @pytest.mark.full
    def test_syn_cookies_let_no_member_in(self, server, backend):
        server.sh("sysctl net.ipv4.tcp_syncookies=2")
        try:
            for member in ("bob", "alice"):
                assert connect(backend, member, on_port(ALICES)) == ["silence"] * 4
            assert connect(backend, "chat", on_port(ALICES)) == ["hello"] * 4
            with without(server, "firewall"):
                assert connect(backend, "bob", on_port(ALICES)) == ["hello"] * 4
        finally:
            server.sh("sysctl net.ipv4.tcp_syncookies=1")

    def test_members_reach_the_backend_and_dns(self, backend):
        targets = on_port(BACKENDS) + on_port(DNS, LINK_LOCAL)
        assert connect(backend, "bob", targets) == ["hello"] * 6

    def test_the_database_and_link_local_addresses_are_the_backends_alone(self, backend):
        targets = on_port(DATABASE) + on_port(BACKENDS, LINK_LOCAL)
        assert connect(backend, "bob", targets) == ["refused"] * 6
        assert connect(backend, "chat", targets) == ["hello"] * 6

    @pytest.mark.full
    def test_an_edited_list_takes_the_old_ones_place(self, server, backend):
        edit = f"s/5432, //; s|169.254.0.0/16|&, {HOST}|"
        server.sh(f"sed '{edit}' /etc/usher/members.nft >/run/edited; nft -f /run/edited")
        try:
            targets = [["127.0.0.1", DATABASE], [HOST, BACKENDS]]
            assert connect(backend, "bob", targets) == ["hello", "refused"]
        finally:
            server.sh("nft -f /etc/usher/members.nft")

    def test_without_the_firewall_all_are_open(self, server, backend):
        targets = on_port(ALICES) + on_port(DATABASE) + on_port(BACKENDS, LINK_LOCAL)
        with without(server, "firewall"):
            assert connect(backend, "bob", [*targets, ["::1", ALICES, 0, 60]]) == ["hello"] * 11


class TestFileNames:
    def seen_by_bob(self, backend):
        """While a run of alice's lasts, since its /dev/shm does no longer."""
        make = f"for folder in {SHARED_FOLDERS}; do touch $folder/secret-$(id -un); done"
        backend.sh(make)
        backend.start(launch(f"{make}; echo up; sleep 9999"))
        found = backend.as_member("bob", f"find {SHARED_FOLDERS} -name 'secret-*' || true")
        return sorted(found.split())

    def test_a_member_sees_nobody_elses(self, backend):
        assert self.seen_by_bob(backend) == []
        assert "alice" not in backend.as_member("bob", "find /var/lib/usher-tmp")

    def test_a_members_own_last_between_runs_and_stay_out_of_the_backends(self, backend):
        backend.as_member("alice", "touch /tmp/mine /var/tmp/mine /dev/shm/mine")
        look = f"find {SHARED_FOLDERS} -name mine"
        assert backend.as_member("alice", look) == "/tmp/mine\n/var/tmp/mine\n"
        assert backend.sh(look) == ""

    def test_a_boot_empties_tmp_alone(self, backend):
        found = backend.as_member("alice", "find /tmp /var/tmp -name before-boot")
        assert found == "/var/tmp/before-boot\n"

    def test_a_confined_run_still_works(self, backend):
        backend.as_member("alice", "mkdir project")
        script = "touch here $TMPDIR/a /dev/shm/a && ! touch ~/a && echo confined"
        assert backend.as_member("alice", script, "-C", "project", "--confine") == "confined\n"

    def test_without_the_capability_they_are_shared_and_the_plan_says_so(self, server, backend):
        unit = "-p User=chat -p CapabilityBoundingSet=~CAP_SYS_ADMIN"
        plan = server.sh(f"systemd-run -qP {unit} {launch('id', '--dry-run', '--json')}")
        assert json.loads(plan)["shared"] == ["processes", "tmp", "ports"]

    def test_with_share_all_show(self, server, backend):
        with protecting(server, "share = tmp"):
            found = self.seen_by_bob(backend)
        folders = sorted(SHARED_FOLDERS.split())
        assert found == [f"{at}/secret-{name}" for at in folders for name in ("alice", "chat")]


class TestAListedNetwork:
    """The guide's policy and a service, with a host outside in a network of its own."""

    OUTSIDE = "203.0.113.2"
    SET_UP = f"""mkdir /run/outside; cd /run/outside; echo outside >page
        ip netns add outside; ip link add out type veth peer name in netns outside
        ip address add 203.0.113.1/24 dev out; ip link set out up
        ip -n outside address add {OUTSIDE}/24 dev in; ip -n outside link set in up
        echo {OUTSIDE} listed.test unlisted.test >>/etc/hosts
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \\
            -keyout key -out cert -addext subjectAltName=DNS:listed.test,DNS:unlisted.test
        cat cert >>/etc/ssl/certs/ca-certificates.crt
        systemd-run -u outside -d ip netns exec outside \\
            openssl s_server -WWW -key key -cert cert -port 443
        until ip netns exec outside ss -Hltn | grep 443; do sleep 0.2; done"""
    SERVICE = "[service pages]\nmembers = alice bob\nread = https://listed.test/\n"
    FETCH = "curl -sS https://listed.test/page"
    DIRECT = f"curl -sSk --noproxy '*' https://{OUTSIDE}/page"

    @pytest.fixture(scope="class", autouse=True)
    def listed(self, server, backend):
        server.sh("systemctl restart backend")
        server.sh(self.SET_UP)
        server.write("/etc/usher/policy.d/network.conf", LISTED)
        server.write("/etc/usher/broker.d/pages.conf", self.SERVICE)
        server.sh("systemctl start usher-broker")
        yield
        server.sh(
            """systemctl restart backend; systemctl stop usher-broker outside
            rm -f /etc/usher/policy.d/network.conf /etc/usher/broker.d/pages.conf"""
        )

    def test_only_the_service_leads_out(self, server, backend):
        ways = [
            self.DIRECT,
            "curl -f https://unlisted.test/page",
            "busctl list",
            "logger --socket-errors=on x",
        ]
        tries = "".join(f"{way} >/dev/null 2>&1 && echo open || echo shut\n" for way in ways)
        assert backend.as_member("alice", tries + self.FETCH).split() == ["shut"] * 4 + ["outside"]
        server.sh("mv /etc/usher/policy.d/network.conf /run")
        with protecting(server, "share = processes"):
            on_host = backend.as_member("alice", tries)
        server.sh("mv /run/network.conf /etc/usher/policy.d")
        assert on_host.split() == ["open"] * 4

    def test_each_has_port_3000_and_the_service_across_a_restart_of_the_broker(
        self, server, backend
    ):
        ask = f"nc 127.0.0.1 {ALICES} </dev/null || echo nobody"
        script = f"""listen {ALICES} & until rm restarted 2>/dev/null; do sleep 0.2; done
            {self.FETCH}; nc -zU /run/usher-broker/socket && echo broker"""
        hers = backend.start(launch(script))
        assert backend.as_member("bob", ask) == "nobody\n"
        backend.start(launch(f"listen {ALICES}", member="bob"))
        server.sh("systemctl restart usher-broker")
        assert backend.as_member("alice", f"{ask}; {self.FETCH}") == "hellooutside\n"
        server.sh("touch ~/restarted", user="alice")
        said = server.eventually(f"grep . {hers}.status; cat {hers}.out {hers}.err")
        assert said == "0\nup\noutside\nbroker\n"
        backend.sh("usher stop --all")

    def test_nothing_piles_up_and_a_lack_of_namespaces_is_a_refusal(self, server, backend, request):
        count = 1000 if request.config.getoption("--full") else 10
        state = "pgrep -c -u usher-broker; find /run/usher-broker /var/lib/usher-tmp | sort | cksum"
        runs = f"for _ in $(seq {count}); do {launch('true')}; done"
        limit = "sysctl -q user.max_net_namespaces"
        backend.as_member("alice", "true")
        server.eventually("! pgrep usher-front")
        before = server.sh(state)
        server.sh(runs, user="chat", seconds=600 + count)
        server.eventually(f"diff <({state}) - ", input=before)
        # The kernel counts them. Beside the outside's, one more fits only if all are gone.
        server.sh(f"{limit}=2")
        try:
            server.eventually("unshare --net true")
            server.sh(f"{limit}=1")
            world.assert_refused(backend.run(launch("true")), "max_net_namespaces")
        finally:
            server.sh(f"{limit}=1000")


class TestBroker:
    """Its package and its hardened unit."""

    UPSTREAM = """\
import signal, sys
sys.path.append("/usr/src/usher/tests/lib")
from scripted_upstream import ScriptedUpstream
print(ScriptedUpstream().server_port, flush=True)
signal.pause()
"""
    CONFIG = """\
[upstream team]
api = anthropic
url = http://localhost:{port}
key_file = /etc/usher/keys/team
members = %chat-members
managers = chat
"""
    PROFILE = """\
program = /bin/sh
[api anthropic]
set_env = URL=${BROKER_URL}
set_env = TOKEN=${BROKER_TOKEN}
"""
    # Prints the status of one call, and of a second one when the file `go` appears.
    HARNESS = r"""call() {
    printf '%s\r\n' 'POST /v1/messages HTTP/1.0' "x-api-key: $TOKEN" 'content-length: 15' '' \
        '{"model":"m"}' | nc 127.0.0.1 ${URL##*:} | sed -n '1s/[^ ]* \(...\).*/\1/p'
}
call; until [ -e go ]; do sleep 0.2; done; call"""

    def test_a_run_lasts_through_a_restart_and_the_ledger_through_a_purge(self, server, backend):
        state = "systemctl show --value -p UnitFileState -p ActiveState usher-broker"
        assert server.sh(state).split() == ["inactive", "enabled"]
        upstream = backend.start(f"python3 -ISB -c {shlex.quote(self.UPSTREAM)}")
        port = int(server.sh(f"cat {upstream}.out"))
        server.write("/etc/usher/broker.conf", self.CONFIG.format(port=port))
        server.write("/etc/usher/harness.d/client.conf", self.PROFILE)
        server.sh(
            """echo sk-made-up-key >/etc/usher/keys/team
            chgrp usher-broker /etc/usher/keys/team; chmod 640 /etc/usher/keys/team
            systemctl start usher-broker; usher check"""
        )

        job = backend.start(
            f"usher run -u alice --broker team client -c {shlex.quote(self.HARNESS)}"
        )
        server.sh("systemctl restart usher-broker; touch /home/alice/go")
        assert server.eventually(f"grep . {job}.status; cat {job}.out") == "0\n200\n200\n"
        (row,) = json.loads(backend.sh("usher usage --json"))["usage"]
        assert (row["member"], row["requests"], row["output"]) == ("alice", 2, 1800)

        assert "the ledger stays" in server.run("dpkg --purge usher-broker").stderr
        server.eventually("! pgrep -u usher-broker")
        server.sh("test -s /var/lib/usher-broker/ledger.db; test -s /etc/usher/keys/team")
