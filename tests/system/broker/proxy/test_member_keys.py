"""Members' own keys for services, and the traffic that real requests leave."""

import contextlib
import http.client
import os
import pwd
import socket
import subprocess
import urllib.parse

import pytest

import brokering
import enrolled
import outside
import world
from outside import run, service
from stored_traffic import FOLDER, path_of, row, store

TEAM, ALICE, BOB = "made-up-key-of-the-team", "made-up-key-of-alice", "made-up-key-of-bob"
# For each line, one request on the same connection.
CLIENT = """if 1:
    import http.client, os, sys
    proxy = http.client.HTTPSConnection(os.environ["https_proxy"].split("/")[2])
    proxy.set_tunnel("forge.test")
    for path in sys.stdin:
        proxy.request("GET", path.strip(), headers={"Authorization": "Bearer the-agents-own"})
        answer = proxy.getresponse()
        print(answer.status, answer.read().decode().strip(), flush=True)"""


def answer(request):
    if request.path.endswith("/echo"):
        sent = request.headers["Authorization"]
        location = "/login?auth=" + urllib.parse.quote(sent, safe="")
        body = sent.replace("/", "\\/").replace("=", "\\u003d")
        return request.reply(body, 302, {"Location": location})
    request.reply("hello", 401 if request.path.endswith("/401") else 200)


@pytest.fixture(scope="module")
def forge(net):
    return net.host("forge.test", answer)


@pytest.fixture(scope="module")
def other(net):
    return net.host("other.test", answer)


@pytest.fixture(autouse=True)
def allowed(forge, broker):
    keyed = f"key_file = {brokering.KEY_FILE}"
    outside.configure(
        service("forge", "read = https://forge.test/acme/", "managers = chat", keyed)
        + service("docs", "read = https://forge.test/docs/ https://other.test/acme/")
    )


def key(verb, member, text=""):
    result = world.usher("key", verb, "-u", member, "forge", input=text)
    assert result.returncode == 0, result.stderr


def keys_sent(host):
    """Since the last call."""
    sent = [each.headers.get_all("Authorization", []) for each in host.requests]
    host.requests.clear()
    return [" ".join(values).removeprefix("Bearer ") for values in sent]


@contextlib.contextmanager
def client_of(member):
    argv = world.shell(f"python3 -c '{CLIENT}'", member=member)
    with world.spawn(argv, stdin=subprocess.PIPE) as client:

        def ask(path="/acme/x"):
            print(path, file=client.stdin, flush=True)
            return client.stdout.readline()

        yield ask


def test_each_request_gets_its_own_members_key_as_it_is_now(forge):
    with client_of("alice") as alice, client_of("bob") as bob:
        for change, keys in [
            (("set", "alice", ALICE), [ALICE, TEAM]),
            (("set", "bob", BOB), [ALICE, BOB]),
            (("set", "alice", ALICE + "-2"), [ALICE + "-2", BOB]),
            (("unset", "alice"), [TEAM, BOB]),
        ]:
            key(*change)
            assert alice() == bob() == "200 hello\n"
            assert keys_sent(forge) == keys
    assert forge.connections == 2


def test_a_key_goes_to_no_url_outside_its_service(forge, other):
    key("set", "alice", ALICE)
    urls = "forge.test/acme/x", "forge.test/docs/x", "forge.test/acme2/x", "other.test/acme/x"
    script = "curl -sS " + " ".join(f"https://{url}" for url in urls)
    run(script)
    assert (keys_sent(forge), keys_sent(other)) == ([ALICE, ""], [""])
    world.protect("network = open")  # where the third goes too
    run(script)
    assert (keys_sent(forge), keys_sent(other)) == ([ALICE, "", ""], [""])


def test_an_own_key_that_fails_is_no_reason_to_use_the_teams(forge):
    key("set", "alice", ALICE)
    with client_of("alice") as alice:
        assert "alice's own key for forge" in alice("/acme/401")
        (brokering.STATE / f"keys/{pwd.getpwnam('alice').pw_uid}/forge").chmod(0)
        assert alice().startswith("503 usher: alice's own key for forge cannot be used")
    assert keys_sent(forge) == [ALICE]


@pytest.mark.parametrize("auth", ["bearer", "basic me"])
def test_a_key_is_masked_where_a_server_has_escaped_it(forge, auth):
    lines = "read = https://forge.test/acme/", "managers = chat", f"auth = {auth}"
    outside.configure(service("forge", *lines))
    key("set", "alice", "madeUpFirstPart/madeUpSecondPart+madeUpThirdPart1=")
    out = run("curl -sSi https://forge.test/acme/echo").stdout
    sent = keys_sent(forge)[0].removeprefix("Basic ")
    assert "%3D" in out and "\\u003d" in out
    assert not any(sent[at:][:10] in out for at in range(len(sent) - 10))


def test_an_agent_changes_no_key(forge):
    key("set", "alice", ALICE)
    for verb in ("set", "unset"):
        result = run(f"echo {BOB} | usher key {verb} -u alice forge")
        world.assert_refused(result, "only root and the managers")
    run("curl -sS https://forge.test/acme/x")
    assert keys_sent(forge) == [ALICE]


def test_a_suspension_and_an_erasure_hold_for_a_process_that_outlives_them(broker, forge):
    """The process is root's again by then, so it is not among those that they end."""

    def become_root(_listener):
        os.setresuid(0, 0, 0)

    def ask():
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", survivor.port)) as proxy:
            proxy.request("GET", "https://forge.test/acme/x")
            return proxy.getresponse().status

    with enrolled.host():
        enrolled.must("member add m-carol")
        key("set", "m-carol", ALICE)
        survivor = broker.run("m-carol", proxy=True, afterwards=become_root)
        for change, status in [("suspend", 403), ("resume", 200), ("suspend", 403), ("erase", 403)]:
            enrolled.must(f"member {change} m-carol")
            assert ask() == status, change
    assert keys_sent(forge) == [ALICE] and not list(brokering.STATE.glob("keys/*"))


def test_a_row_has_the_members_text_as_text_and_no_secret(broker):
    port = broker.run(proxy=True, id="turn\t1\n\\x41").port
    targets = [b"me:hidden@a.test:443/?hidden", b"\x1b[2J\t\\x41\xff:1", b"x" * 3000]
    for target in targets:
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(b"CONNECT %s HTTP/1.1\r\n\r\n" % target)
            assert client.recv(12) == b"HTTP/1.1 403"
    run("curl -sS -H 'X-Note: hidden' 'https://forge.test/acme/hidden?hidden'")
    rows = brokering.report("traffic", "--id", "turn\t1\n\\x41")
    assert [each["host"] for each in rows] == ["a.test:443", "\x1b[2J\t\\x41\ufffd:1", "x" * 255]
    assert "\x1b" not in world.usher("traffic").stdout
    assert [b"hidden" in path.read_bytes() for path in FOLDER.iterdir()] == [False, False]


def test_a_members_rows_push_out_only_their_own_of_that_verdict():
    store(f"{path_of('alice')}.old", row(host="oldest", age=60))
    store(path_of("alice"), row(host="older") * (4 * 2**20 // len(row(host="older"))))
    store(path_of("alice", "refused"), row(verdict="refused", age=60))
    store(path_of("bob"), row("bob", age=60))
    run("curl -sS https://forge.test/acme/1 https://forge.test/acme/2")
    assert path_of("alice").read_text().count("\n") == 1
    assert "oldest" not in (FOLDER / f"{path_of('alice').name}.old").read_text()
    assert [each["host"] for each in brokering.report("traffic")[-2:]] == ["forge.test"] * 2
    assert len(brokering.report("traffic", "--refused") + brokering.report("traffic", "-ubob")) == 2


def test_a_full_disk_stops_no_request(broker):
    with enrolled.mounted("-t tmpfs -o size=4k,mode=777 full", FOLDER):
        world.write(FOLDER / "filler", "x" * 4096)
        assert run("curl -sS https://forge.test/acme/[1-3]").stdout == "hello" * 3
    assert broker.log().count("goes unrecorded") == 1
