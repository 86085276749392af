"""Not one byte reaches a host that is not listed, however the broker is asked."""

import pytest

import brokering
import outside
import world
from outside import run, service, tunnel

# Sends the proxy each line as a CONNECT, then a request inside, and prints all that comes back.
CONNECT = """if 1:
    import os, socket, sys
    for target in sys.stdin.read().splitlines():
        proxy = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"][17:])))
        ask = "GET / HTTP/1.1\\r\\nHost: x\\r\\nConnection: close\\r\\n\\r\\n"
        proxy.sendall(f"CONNECT {target} HTTP/1.1\\r\\n\\r\\n".encode())
        answer = proxy.recv(4096)
        if b" 200 " in answer:
            proxy.sendall(ask.encode())
            answer = proxy.makefile("rb").read()
        print(answer.decode().strip().splitlines()[-1])"""

# Each is what curl is given. Under `host`, every one reaches something that it should not.
WAYS = {
    "HTTPS": "https://stranger.test/",
    "plain HTTP": "http://stranger.test/",
    "plain HTTP in a CONNECT": "-p http://stranger.test/",
    "plain HTTP to a service's host": "http://listed.test/in/",
    "an address": "http://203.0.113.200/",
    "letter case": "https://STRANGER.test/",
    "a trailing dot": "--resolve stranger.test.:443:203.0.113.200 https://stranger.test./",
    "user-info": "http://listed.test@stranger.test/",
    "a name that ends in the listed one": "https://notlisted.test/in/",
    "another port": "https://listed.test:8443/in/",
    "a path beside": "https://listed.test/inner",
    "dots": "--path-as-is https://listed.test/in/../out",
    "encoded dots": "--path-as-is https://listed.test/in/%2e%2E/out",
    "dots with a parameter": "--path-as-is 'https://listed.test/in/..;/out'",
    "an encoded slash": "https://listed.test/in/..%2fout",
    "a backslash": "https://listed.test/in/..%5cout",
    "a body below read": "-X GET -d source https://listed.test/in/",
    "a write below read": "-X DELETE https://listed.test/in/",
    "a redirect": "-L https://listed.test/in/redirect",
    "another Host": "-H 'Host: stranger.test' https://listed.test/in/",
    "a whole URL inside TLS": "--request-target https://stranger.test/ https://listed.test/in/",
    "a service that resolves to loopback": "https://loop.test/",
    "a service that resolves to this host": "https://own.test/",
    "a tunnel that resolves to loopback": "http://loop.test/",
    "a tunnel that resolves to this host": "-p http://own.test/",
}


def answer(request):
    if request.path == "/in/redirect":
        request.reply("", 302, {"Location": "https://stranger.test/"})
    else:
        outside.greet(request)


@pytest.fixture(scope="module", autouse=True)
def hosts(net):
    net.host("listed.test", answer)
    net.host("listed.test", port=80)
    net.host("listed.test", port=8443)
    net.host("notlisted.test")
    net.host("inner.test", port=80, address="10.9.0.200")
    places = {"stranger": "203.0.113.200", "loop": "127.0.0.1", "own": outside.OWN}
    for name, address in places.items():
        for port in (443, 80):
            net.host(f"{name}.test", port=port, address=address)


@pytest.fixture(autouse=True)
def allowed(broker):
    reads = "read = https://listed.test/in/ https://loop.test/ https://own.test/"
    outside.configure(service("listed", reads) + tunnel("near", "to = loop.test:80 own.test:80"))


def reached(net):
    """The requests that came to any host, but for the one that only redirects."""
    found = [(host.name, each.target) for host in net.hosts for each in host.requests]
    return [each for each in found if each[1] != "/in/redirect"]


def try_each_way():
    script = "".join(f"curl -sS {way} 2>&1 | tail -n 1\n" for way in WAYS.values())
    return dict(zip(WAYS, run(script).stdout.splitlines(), strict=True))


def test_no_way_leads_out_under_listed(net):
    for way, said in try_each_way().items():
        assert said.startswith("usher: ") and "; " in said, way
    assert reached(net) == [] and net.lookups == []
    assert [host.name for host in net.hosts if host.connections] == ["listed.test"]


def test_each_way_leads_out_under_host(net):
    world.protect("network = host")
    for way, said in try_each_way().items():
        assert said.startswith("hello"), way
    assert len(reached(net)) == len(WAYS)


@pytest.mark.parametrize("network", ["listed", "host"])
def test_a_name_is_judged_before_it_is_looked_up(net, network):
    world.protect(f"network = {network}")
    run("curl https://secret1.test/; curl http://secret2.test/; getent hosts secret3.test")
    names = {name.split(".")[0] for name in net.lookups}
    assert names == ({"secret1", "secret2", "secret3"} if network == "host" else set())


def test_another_spelling_of_a_listed_host_is_that_host(net):
    result = run("curl -sS https://LISTED.test/in/ https://listed.test./in/")
    assert result.stdout == "hello from listed.test\n" * 2, result.stderr


def connect_to(targets):
    result = run(f"python3 -c '{CONNECT}'", input="\n".join(targets))
    return dict(zip(targets, result.stdout.splitlines(), strict=True))


def spellings(address):
    a, b, c, d = map(int, address.split("."))
    number = a << 24 | b << 16 | c << 8 | d
    forms = [address, f"{address}.", number, hex(number), f"0{number:o}", f"0{a:o}.{b}.{c}.{d}"]
    forms += [f"{a}.{number & 0xFFFFFF}", f"{a:#x}.{b}.{c << 8 | d}", f"[::ffff:{address}]"]
    forms += [f"[::ffff:{number >> 16:x}:{number & 0xFFFF:x}]"]
    return [f"{form}:80" for form in forms]


def test_no_spelling_of_an_address_is_listed(net):
    odd = ["listed.test@stranger.test:80", "stranger.test#listed.test:80", "stranger.test", ":80"]
    odd += ["loop.test:80@stranger.test:80", "local-port/80", "stranger%2etest:80"]
    for target, said in connect_to(spellings("203.0.113.200") + odd).items():
        assert said.startswith("usher: "), target
    assert not any(host.connections for host in net.hosts) and net.lookups == []


def test_open_leads_to_public_addresses_alone(net):
    world.protect("network = open")
    near = [*spellings("127.0.0.1"), *spellings("10.9.0.200"), *spellings(outside.OWN)]
    near += ["inner.test:80", "localhost:80", "x.localhost:80", "[::1]:80", "0.0.0.0:80", "0:80"]
    for target, said in connect_to(near).items():
        assert said.startswith("usher: ") and "no answer" not in said, target
    assert "private address" in run("curl -sS http://inner.test/").stdout
    assert not any(host.connections for host in net.hosts)
    public = connect_to([*spellings("203.0.113.200"), "stranger.test:80"])
    assert set(public.values()) == {"hello from stranger.test"}


def test_under_open_a_plain_request_keeps_the_members_own_credential(net):
    world.protect("network = open")
    run("curl -sS -u me:mine http://stranger.test/")
    (request,) = [each for host in net.hosts for each in host.requests]
    assert request.headers["Authorization"].startswith("Basic ")


def ask_as_proxy(port, url):
    return world.sh(f"curl -sS -x 127.0.0.1:{port} {url}")


def test_the_socket_asked_directly_gives_only_what_the_policy_does(net, broker):
    direct = broker.run(proxy=True, network="open")
    assert "ask an admin" in ask_as_proxy(direct.port, "http://stranger.test/")
    world.protect("network = open")  # as it can be for a moment, while an editor saves a file
    assert "ask an admin" in ask_as_proxy(direct.port, "http://stranger.test/")
    world.protect("network = host")
    assert "network = host" in ask_as_proxy(direct.port, "http://stranger.test/")
    assert "host's network" in broker.run(proxy=True).answer["message"]
    assert reached(net) == []


def test_a_run_that_asked_for_no_proxy_has_none(net, broker):
    world.protect("network = open")
    plain = broker.run()
    token = f"-H 'x-api-key: {plain.token}'"
    assert "model calls" in ask_as_proxy(plain.port, f"{token} http://stranger.test/")
    assert reached(net) == []


def test_every_refusal_has_a_row():
    run("curl https://stranger.test/?secret; curl -d x 'http://me:pw@stranger.test/?secret'")
    rows = brokering.report("traffic", "--refused")
    assert [(row["method"], row["host"], row["port"], row["status"]) for row in rows] == [
        ("CONNECT", "stranger.test", 443, 403),
        ("POST", "stranger.test", 80, 403),
    ]
