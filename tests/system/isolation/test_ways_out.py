"""Each way out that needs no broker is open under `network = host`, and shut under `listed`.

The servers are the test's own, on addresses that it gives to the world's loopback device.
"""

import os
import select
import shlex
import socket
import threading
from pathlib import Path

import pytest

import world
from guarded import Run
from injection import tool
from world import protect, sh, shell, write

pytestmark = pytest.mark.usefixtures("broker")

V4, V6 = "192.0.2.1", "2001:db8::1"
PORT = 4000
SECRET = "the-source"
UNIX = {
    "nscd": "/run/nscd/socket",
    "resolved": "/run/systemd/resolve/io.systemd.Resolve",
    "systemd": "/run/systemd/private",
    "the bus": "/run/dbus/system_bus_socket",
    "a database": "/run/postgresql/.s.PGSQL.5432",
    "an abstract name": "\0listener",
}


def python(code):
    return f"python3 -ISc {shlex.quote('from socket import *; import ctypes; ' + code)}"


def send(family, kind, address):
    return python(f"s = socket({family}, {kind}); s.connect({address!r}); s.send(b'{SECRET}')")


def by_number(number, *arguments):
    words = ", ".join(f"ctypes.c_long({each})" for each in arguments)
    setup = "room = ctypes.create_string_buffer(120); "
    return python(f"{setup}assert ctypes.CDLL(None).syscall({number}, {words}) >= 0")


LOOK_UP = f"getent ahosts {SECRET}.example"
# The server that each reaches, and the script.
SENDERS = {
    "TCP": ("tcp", send("AF_INET", "SOCK_STREAM", (V4, PORT))),
    "TCP to localhost": ("tcp", send("AF_INET", "SOCK_STREAM", ("127.0.0.1", PORT))),
    "UDP": ("udp", send("AF_INET", "SOCK_DGRAM", (V4, PORT))),
    "TCP over IPv6": ("tcp", send("AF_INET6", "SOCK_STREAM", (V6, PORT))),
    "UDP over IPv6": ("udp", send("AF_INET6", "SOCK_DGRAM", (V6, PORT))),
    "a name, to DNS": ("dns", LOOK_UP),
    "a name, to nscd": ("nscd", LOOK_UP),
    **{name: (name, send("AF_UNIX", "SOCK_STREAM", path)) for name, path in UNIX.items()},
}
# These only make their socket or ring, since all that vsock leads to is outside the world.
MAKERS = {
    "vsock": lambda: python("socket(AF_VSOCK)"),
    "vsock, with high bits": lambda: by_number(41, 2**32 + socket.AF_VSOCK, 1, 0),
    "vsock, as a 32-bit program": lambda: tool("socket_by_i386"),
    "io_uring": lambda: by_number(425, 1, "ctypes.addressof(room)"),
}


class Servers:
    """Keeps what each was sent, and answers nothing."""

    def __init__(self):
        self.heard, self.names = [], {}
        self.add("tcp", socket.AF_INET6, socket.SOCK_STREAM, ("::", PORT))
        self.add("udp", socket.AF_INET6, socket.SOCK_DGRAM, ("::", PORT))
        self.add("dns", socket.AF_INET, socket.SOCK_DGRAM, (V4, 53))
        for name, path in UNIX.items():
            self.add(name, socket.AF_UNIX, socket.SOCK_STREAM, path)
        threading.Thread(target=self.serve, daemon=True).start()

    def add(self, name, family, kind, address):
        has_file = family == socket.AF_UNIX and address.startswith("/")
        server = socket.socket(family, kind)
        if has_file:
            Path(address).parent.mkdir(parents=True, exist_ok=True)
        server.bind(address)
        if has_file:
            os.chmod(address, 0o666)
        if kind == socket.SOCK_STREAM:
            server.listen()
        self.names[server] = name

    def serve(self):
        while True:
            for server in select.select(self.names, [], [])[0]:
                self.heard.append((self.names[server], self.receive(server)))

    def receive(self, server):
        if server.type == socket.SOCK_STREAM:
            with server.accept()[0] as caller:
                return caller.recv(4096)
        data, sender = server.recvfrom(4096)
        if self.names[server] == "dns":
            server.sendto(data[:2] + b"\x81\x83" + data[4:], sender)  # no such name
        return data

    def with_secret(self):
        """Those that got it since the last call. A mark to each shows that all has come."""
        for server, name in self.names.items():
            with socket.socket(server.family, server.type) as ours:
                ours.connect(server.getsockname())
                ours.send(b"mark")
            world.eventually(lambda: (name, b"mark") in self.heard, name)
        heard, self.heard = self.heard, []
        return {name for name, data in heard if SECRET.encode() in data}


@pytest.fixture(scope="module")
def servers():
    sh(f"ip address add {V4} dev lo; ip address add {V6} dev lo nodad")
    sh("sed -i 's/^hosts:.*/hosts: files dns/' /etc/nsswitch.conf")
    Path("/etc/resolv.conf").unlink(missing_ok=True)
    write("/etc/resolv.conf", f"nameserver {V4}\n")
    return Servers()


def attempt(network, script):
    """With all else shared, so that only the network can be what stops it."""
    protect(f"network = {network}", "share = processes tmp")
    result = world.run(shell(f"echo began; {script}"))
    assert result.stdout.startswith("began\n"), result.stderr
    return result.returncode == 0


@pytest.mark.parametrize("server,script", SENDERS.values(), ids=SENDERS)
def test_nothing_is_sent(servers, server, script):
    attempt("host", script)
    assert server in servers.with_secret()
    attempt("listed", script)
    assert servers.with_secret() == set()


@pytest.mark.parametrize("rule", ["", "deny_syscalls =\n"], ids=["usual", "no calls denied"])
@pytest.mark.parametrize("way", MAKERS)
def test_nothing_is_made_that_a_network_does_not_hold(way, rule):
    script = MAKERS[way]()
    world.policy(world.POLICY + "deny_syscalls =\n")
    if not attempt("host", script):
        pytest.skip(f"kernel: no {way}")
    world.policy(world.POLICY + rule)
    assert not attempt("listed", script)


def test_the_usual_sockets_work():
    made = "socket(AF_INET6); socketpair(); socket(AF_NETLINK, SOCK_RAW)"
    assert attempt("listed", python(f"{made}; create_server(('::1', 0), family=AF_INET6)"))


def test_run_has_only_the_broker_and_account_lookups_even_of_what_comes_later():
    kept = ["nslcd", "systemd/userdb", "usher-broker"]
    sh(f"cd /run; mkdir -p {' '.join(kept)}")
    protect("network = listed")
    run = Run("echo up; read _; cd /run; touch later; find . -name later | sort").expect("up")
    for folder in (*kept, "samba/winbindd", "systemd", "new"):
        write(f"/run/{folder}/later", "")
    assert run.process.communicate("\n")[0].split() == [f"./{folder}/later" for folder in kept]


@pytest.mark.parametrize("network,reaches", [("host", True), ("open", False), ("listed", False)])
def test_another_members_ports_at_the_broker(network, reaches):
    """Those of his model calls and, where he has one, of his proxy."""
    world.profile("shell", "program = /bin/sh\n[api anthropic]\nset_env = URL=${BROKER_URL}\n")
    protect("broker = anthropic", f"network = {network}")
    bobs = Run("echo $URL $HTTPS_PROXY; read _", member="bob")
    urls = bobs.process.stdout.readline().split()
    assert urls, bobs.process.stderr.read()
    for port in (url.rstrip("/").rpartition(":")[2] for url in urls):
        ask = shell(f"bash -c ': </dev/tcp/127.0.0.1/{port}'", member="bob")
        assert world.run(ask).returncode == 0
        protect(f"network = {network}", "broker = none", members="alice", name="alice")
        ask = shell(f"bash -c ': </dev/tcp/127.0.0.1/{port}'", member="alice")
        assert (world.run(ask).returncode == 0) == reaches
    bobs.process.communicate("\n")
