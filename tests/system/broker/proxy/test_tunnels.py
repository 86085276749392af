"""Tunnels, local ports, a company's proxy, and what a run is given to find them."""

import hashlib
import os
import signal
import socket
import socketserver
from pathlib import Path

import pytest

import brokering
import outside
import proxy
import world
from outside import run, service, tunnel

TRUST = Path("/run/usher-broker/trust")
# Keeps one connection to the local port, and passes each line of its input through that.
CLIENT = """if 1:
    import socket, sys
    sockets = [socket.create_connection(("localhost", 5432)) for _ in range(12)]
    for line in sys.stdin:
        for each in sockets:
            each.sendall(line.encode())
        print(*{each.recv(99).decode().strip() for each in sockets}, flush=True)"""

# Leaves a process behind, with a tunnel open.
LEFTOVER = """if 1:
    import os, socket, subprocess
    proxy = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"][17:])))
    proxy.sendall(b"CONNECT db.test:5000 HTTP/1.1\\r\\n\\r\\n")
    proxy.recv(99)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.Popen("cat", stdin=proxy, start_new_session=True, **quiet)"""


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(1 << 20):
            self.request.sendall(data)
        self.request.sendall(b"bye")


class CompanyProxy(outside.Handler):
    """The only one that knows where far.test is: at site.test."""

    def serve(self):
        self.server.requests.append((self.command, self.path))
        with socket.create_connection(("site.test", 443)) as site:
            self.begin(200, {})
            self.close_connection = True
            proxy.relay(self.connection, site)


@pytest.fixture(scope="module")
def site(net):
    return net.host("site.test")


@pytest.fixture(scope="module")
def db(net):
    return net.host("db.test", port=5000, tls=False, handler=Echo, private=True)


def python(script, *options):
    return world.spawn(world.shell(f"exec python3 -c '{script}'", *options), stdin=-1, bufsize=1)


def test_a_tunnel_shows_the_servers_own_certificate(broker, site):
    outside.configure(tunnel("site", "to = *.test:443"))
    result = run("curl -sSv -H 'Authorization: mine' https://site.test/")
    assert result.stdout == "hello from site.test\n" and "issuer: CN=outside" in result.stderr
    assert site.requests[0].headers["Authorization"] == "mine"
    (row,) = world.eventually(lambda: brokering.report("traffic"))
    assert (row["method"], row["service"], row["verdict"]) == ("CONNECT", "site", "allowed")
    assert row["sent"] > 0 and row["received"] > 0


def test_a_host_that_does_not_answer_fails_the_connect(broker, site):
    outside.configure(tunnel("site", "to = site.test:1 unknown.test:443"))
    result = run("curl -sS https://site.test:1/; curl -sS https://unknown.test/")
    assert result.stderr.count("502") == 2, result.stderr
    assert "site.test" not in broker.log()


def test_bytes_pass_whole_both_ways_with_early_data_and_a_half_close(broker, db):
    outside.configure(tunnel("db", "to = db.test:5000"))
    script = """if 1:
        import hashlib, os, socket, threading
        proxy = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"][17:])))
        def send():
            proxy.sendall(b"CONNECT db.test:5000 HTTP/1.1\\r\\n\\r\\n" + bytes(range(256)) * 99999)
            proxy.send(b"!", socket.MSG_OOB)
            proxy.sendall(b"end")
            proxy.shutdown(socket.SHUT_WR)
        threading.Thread(target=send).start()
        head, _, rest = proxy.makefile("rb").read().partition(b"\\r\\n\\r\\n")
        print(head.split()[1].decode(), hashlib.sha256(rest).hexdigest())"""
    digest = hashlib.sha256(bytes(range(256)) * 99999 + b"endbye").hexdigest()
    assert python(script).communicate() == (f"200 {digest}\n", "")


def say(client, word):
    client.stdin.write(f"{word}\n")
    return client.stdout.readline().strip()


def test_a_local_port_lasts_while_any_run_does(broker, db):
    outside.configure(tunnel("db", "to = db.test:5000", "local_port = 5432"))
    first = world.spawn(world.shell("echo up; read _"), stdin=-1)
    assert first.stdout.readline() == "up\n"
    client = python(CLIENT)
    assert say(client, "one") == "one"
    assert first.communicate("\n") == ("", "")
    # A leftover loses its tunnel, and by then the first run's would have ended too.
    assert run(f"python3 -c '{LEFTOVER}'", "--keep-background").stderr == ""
    world.eventually(lambda: brokering.report("traffic"), "the third run's tunnel")
    assert say(client, "two") == "two"
    assert client.communicate() == ("", "")
    world.eventually(lambda: not broker.workers(), "the end of the backs")
    assert len(brokering.report("traffic")) == 13


def test_localhost_is_the_members_own_but_for_a_tunnels_port(broker, net):
    backend = net.host("localhost", port=8080, tls=False, address="127.0.0.1")
    outside.configure(tunnel("backend", "to = localhost:8080", members="alice"))
    assert run("curl -sS localhost:8080").stdout == "hello from localhost\n"
    assert run("curl -sS --noproxy '' localhost:8080").stdout == "hello from localhost\n"
    assert "connect" in run("curl -sS localhost:8080", member="bob").stderr
    assert backend.connections == 2


def test_a_local_port_that_is_taken_is_named(broker):
    server = python('import socket; s = socket.create_server(("", 5432)); print(); input()')
    server.stdout.readline()
    outside.configure(tunnel("db", "to = db.test:5000", "local_port = 5432"))
    result = run("echo ran")
    assert result.stdout == "ran\n" and "port 5432 leads to no tunnel" in result.stderr
    server.communicate("\n")


def test_behind_a_companys_proxy_names_alone_are_judged(broker, net, site):
    company = net.host("proxy.test", port=3128, tls=False, handler=CompanyProxy, private=True)
    near = net.host("near.corp.test", private=True)
    broker.stop()
    broker.start({"https_proxy": "http://proxy.test:3128", "no_proxy": "x.test, .corp.test"})
    reads = "read = https://site.test/ https://near.corp.test/"
    outside.configure(service("site", reads) + tunnel("far", "to = far.test:443"))
    result = run(
        "curl -sS https://site.test/ https://near.corp.test/ https://else.test/;"
        "curl -sS --connect-to ::far.test https://site.test/"
    )
    said = [line.split(" is ")[0].split()[-1] for line in result.stdout.splitlines()]
    assert said == ["site.test", "near.corp.test", "else.test", "site.test"], result.stderr
    assert company.requests == [("CONNECT", "site.test:443"), ("CONNECT", "far.test:443")]
    assert net.lookups == [] and near.connections == 1


def variables(**options):
    return world.variables(world.probed(world.usher("run", "-u", "alice", "probe", **options)))


def test_its_variables_win_over_every_other_source(broker):
    outside.configure(service("a", "read = https://site.test/", "placeholder = GH_TOKEN"))
    others = "HTTPS_PROXY=http://x\nALL_PROXY=http://x\nNO_PROXY=*\nNPM_CONFIG_CAFILE=/x\n"
    world.write(world.ETC / "secrets/alice.env", others + "GH_TOKEN=mine\n", 0o600)
    world.profile("probe", f"program = {world.PROBE}\nset_env = SSL_CERT_FILE=/x\n")
    seen = variables()
    assert not {"http://x", "*", "/x", "mine"} & set(seen.values())
    assert seen["HTTPS_PROXY"].startswith("http://127.0.0.1:") and "localhost" in seen["NO_PROXY"]
    assert seen["GH_TOKEN"] == "usher-placeholder"
    world.protect("network = host")
    assert "http_proxy" not in variables() and variables()["GH_TOKEN"] == "mine"


def test_each_run_has_an_authority_of_its_own_until_it_ends(broker, site):
    outside.configure(service("site", "read = https://site.test/"))
    run("cp $SSL_CERT_FILE earlier")
    assert "certificate" in run("curl -sS --cacert earlier https://site.test/").stderr
    world.eventually(lambda: not list(TRUST.iterdir()), "the files' end")


def test_the_files_of_a_back_that_was_killed_are_swept(broker):
    client = world.spawn(world.shell("echo up; read _"), stdin=-1)
    client.stdout.readline()
    (back,) = broker.workers()
    os.kill(back, signal.SIGKILL)
    world.eventually(lambda: not world.status_of(back), "the back's end")
    assert len(list(TRUST.glob(f"{back}-*"))) == 2
    broker.stop()
    broker.start()
    assert not list(TRUST.glob(f"{back}-*"))
    client.communicate("\n")


def test_a_run_keeps_its_way_out_over_a_restart_and_a_new_one_needs_the_broker(broker, site):
    outside.configure(service("site", "read = https://site.test/"))
    client = world.spawn(world.shell("echo up; read _; curl -sS https://site.test/"), stdin=-1)
    client.stdout.readline()
    broker.stop()
    world.assert_refused(run("true"), "start usher-broker")
    broker.start()
    assert client.communicate("\n") == ("hello from site.test\n", "")


def test_a_policy_that_the_broker_cannot_read_refuses_the_launch(broker):
    world.protect("network = listed").chmod(0o600)
    world.assert_refused(run("true"), "let the account usher-broker read")
