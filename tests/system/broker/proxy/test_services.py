"""A service's requests: what passes, what the key does, and bodies of any size."""

import base64
import gzip
import hashlib
import json
import threading
from pathlib import Path

import pytest

import brokering
import outside
import world
from outside import run, service

KEY = "made-up-key-of-the-team"
KEYED = f"key_file = {brokering.KEY_FILE}"
MIB = 1 << 20
BLOCK = bytes(range(256)) * 4096
LARGE = 48  # MiB
may_go_on = threading.Event()


def events():
    yield b"data: first"  # it ends in what could begin a key
    assert may_go_on.wait(brokering.SECONDS)
    yield b"\n\ndata: second\n\n"


def answer(request):
    _, _, what, *rest = request.path.split("/")
    sent = request.headers["Authorization"] or request.headers["X-Key"] or ""
    if what == "hash":
        digest = hashlib.sha256()
        for piece in request.pieces():
            digest.update(piece)
        request.reply(digest.hexdigest())
    elif what == "large":
        request.stream([BLOCK] * LARGE)
    elif what == "events":
        request.stream(events(), headers={"Content-Type": "text/event-stream"})
    elif what == "echo":
        headers = {"X-Seen": sent, "Set-Cookie": "session=1", "Location": "https://other.test/"}
        body = f"<{sent}> <{KEY}>".encode()
        if rest[1:]:
            body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
        request.reply(body, int(rest[0]), headers)
    elif what == "packed":
        request.reply(gzip.compress(b"text", mtime=0), headers={"Content-Encoding": "gzip"})
    elif what == "early":
        request.reply("too large", 413, {"Connection": "close"})
        request.body()
    elif what == "cut":
        request.begin(200, {"Transfer-Encoding": "chunked"})
        request.wfile.write(b"4\r\nhalf\r\n")
        request.close_connection = True
    else:
        outside.greet(request)


@pytest.fixture(scope="module")
def api(net):
    return net.host("api.test", answer, private=True)


@pytest.fixture(scope="module")
def other(net):
    return net.host("other.test")


@pytest.fixture(autouse=True)
def allowed(api, broker):
    allow(KEYED)


def allow(*lines):
    urls = "read = https://api.test/read/", "write = https://api.test/write/"
    outside.configure(service("api", *urls, *lines))


def curl(words):
    result = run(f"curl -sS {words}")
    assert result.returncode == 0, result.stderr
    return result.stdout


def traffic():
    rows = brokering.report("traffic")
    return [(row["method"], row["verdict"], row["status"], row["sent"]) for row in rows]


def test_a_request_gets_the_key_and_a_row(api):
    assert curl("https://api.test/read/x?q=1") == "hello from api.test\n"
    assert [(each.target, each.headers["Authorization"]) for each in api.requests] == [
        ("/read/x?q=1", f"Bearer {KEY}")
    ]
    (row,) = brokering.report("traffic")
    assert (row["member"], row["host"], row["service"]) == ("alice", "api.test", "api")
    assert (row["verdict"], row["status"], row["received"]) == ("allowed", 200, 20)


def test_the_members_credentials_and_overrides_are_dropped(api):
    allow(KEYED, "auth = header X-Key", "header = X-Team: a")
    dropped = "Authorization Cookie X-HTTP-Method-Override x_http_method X-Original-URL "
    dropped += "X-Forwarded-Host x-key X_Key X-Team Proxy-Authorization Content_Type"
    given = " ".join(f"-H '{name}: mine'" for name in dropped.split())
    curl(f"{given} -H 'X-Kept: yes' -H 'X-Empty;' -H User-Agent: https://api.test/read/x")
    seen = dict(api.requests[0].headers.items())
    usual = {"Host": "api.test", "Accept": "*/*", "Accept-Encoding": "identity"}
    assert seen == {**usual, "X-Kept": "yes", "X-Empty": "", "X-Team": "a", "X-Key": KEY}


def test_each_method_keeps_its_shape_on_one_connection(api):
    asks = ["-I", "-X DELETE", "-X POST", "-X PUT -d ab -H Content-Type:", ""]
    out = curl(" --next -sS ".join(f"{ask} https://api.test/write/x" for ask in asks))
    assert "Content-Length: 20" in out and out.count("hello") == 4
    shapes = [(each.method, each.headers["Content-Length"]) for each in api.requests]
    assert shapes == [("HEAD", None), ("DELETE", None), ("POST", "0"), ("PUT", "2"), ("GET", None)]
    assert not any(each.headers["Content-Type"] for each in api.requests)
    assert api.connections == 1


@pytest.mark.parametrize("auth", ["bearer", "basic x-access-token"])
def test_an_echoed_key_is_masked_and_a_redirect_is_not_followed(other, auth):
    allow(KEYED, f"auth = {auth}")
    paths = "302", "403", "500", "500/packed"
    out = curl("-i --compressed " + " ".join(f"https://api.test/read/echo/{x}" for x in paths))
    assert out.count(f"<{'*' * len(KEY)}>") == len(paths) == out.count("X-Seen: B")
    assert KEY not in out and base64.b64encode(f"x-access-token:{KEY}".encode()).decode() not in out
    assert "session" not in out and other.connections == 0


def test_a_rejected_key_is_explained():
    out = curl("-i https://api.test/read/echo/401")
    assert "403 Forbidden" in out and "api.test answers 401" in out and KEY not in out
    allow()
    assert "has none of alice's for the service api" in curl("https://api.test/read/echo/401")


def test_other_bodies_pass_unread():
    out = curl("-H 'Accept-Encoding: gzip' https://api.test/read/packed | base64")
    assert base64.b64decode(out) == gzip.compress(b"text", mtime=0)


def test_a_refusal_has_the_form_that_the_tool_shows(api):
    text = curl("-d x https://api.test/read/x")
    assert text.startswith("usher: alice may not") and "api.test" in text
    as_json = json.loads(curl("-d x -H 'Accept: application/json' https://api.test/read/x"))
    assert as_json == {"error": text.strip(), "message": text.strip()}
    assert api.connections == 0 and traffic() == [("POST", "refused", 403, 0)] * 2


def test_read_allows_gits_post_only_at_a_git_server(api):
    fetch = "-H 'Content-Type: application/x-git-upload-pack-request' -d '{}'"
    post = f"{fetch} https://api.test/read/x/git-upload-pack"
    refs = "https://api.test/read/x/info/refs?service=git-upload-pack"
    out = curl(" --next -sS ".join((post, refs, post)))
    assert out.count("no git server has listed the refs of https://api.test/read/x ") == 2
    assert [each.method for each in api.requests] == ["GET"]


def test_a_client_that_leaves_before_its_verdict_is_not_recorded_as_allowed(api):
    allow("push = mine")
    script = """if 1:
        import os, socket
        proxy = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"][17:])))
        head = ("POST https://api.test/read/x/git-receive-pack HTTP/1.1", "Host: api.test",
            "Content-Type: application/x-git-receive-pack-request", "Content-Length: 99",
            "Expect: 100-continue", "", "")
        proxy.sendall("\\r\\n".join(head).encode())
        proxy.recv(99)
        proxy.close()
        input()"""
    client = world.spawn(world.shell(f"python3 -c '{script}'"), stdin=-1)
    (row,) = world.eventually(lambda: brokering.report("traffic"))
    assert (row["host"], row["verdict"], api.connections) == ("api.test", "refused", 0)
    client.communicate("\n")


def test_a_lookup_that_its_client_gave_up_holds_nothing_up(net):
    allow("read = https://slow.test/")
    script = """curl -s https://slow.test/ & read _; kill $!; wait
        curl -sS https://api.test/read/x; curl -sS https://api.test/read/x; read _"""
    with net.resolver_lock:
        client = world.spawn(world.shell(script), stdin=-1, bufsize=1)
        world.eventually(lambda: net.lookups, "the lookup")
        client.stdin.write("\n")
        assert [client.stdout.readline() for _ in range(2)] == ["hello from api.test\n"] * 2
        assert [row["host"] for row in brokering.report("traffic")] == ["api.test"] * 2
    world.eventually(lambda: len(traffic()) == 3, "the end of the slow request")
    client.communicate("\n")


def test_a_server_is_verified(net):
    impostor = net.host("impostor.test", tls="api.test")
    outside.configure(service("api", "read = https://impostor.test/", KEYED))
    assert "no answer from impostor.test: SSL" in curl("https://impostor.test/")
    assert impostor.connections > 0 and impostor.requests == []


def test_events_arrive_one_by_one():
    may_go_on.clear()
    client = world.spawn(world.shell("curl -sSN https://api.test/read/events"))
    assert client.stdout.read(len("data: first")) == "data: first"
    may_go_on.set()
    assert client.communicate()[0] == "\n\ndata: second\n\n"


def test_a_silent_answer_ends_with_its_client():
    may_go_on.clear()
    script = "curl -sSN https://api.test/read/events & read _; kill $!; read _"
    client = world.spawn(world.shell(script), stdin=-1, bufsize=1)
    assert client.stdout.read(len("data: first")) == "data: first"
    client.stdin.write("\n")
    assert world.eventually(traffic) == [("GET", "allowed", 200, 0)]
    may_go_on.set()
    client.communicate("\n")


def test_a_cut_answer_does_not_look_whole():
    result = run("curl -sS https://api.test/read/cut")
    assert result.returncode in (18, 56), result.stderr


@pytest.mark.parametrize("path, words", [("write/early", "too large"), ("read/x", "may not")])
def test_a_client_that_is_still_sending_gets_the_answer(path, words):
    assert words in run(f"head -c 8M /dev/zero | curl -sS -T - https://api.test/{path}").stdout


def peak_kb(broker):
    return sum(
        int(world.status_of(pid)["VmHWM"].split()[0])
        for pid in {*broker.workers(), *broker.fronts()}
    )


def test_large_bodies_stream_in_bounded_memory(broker):
    """The reader starts late, so the server has to be made to wait."""
    script = """curl -sS https://api.test/read/x; read _
        curl -sS https://api.test/read/large | (read _ <&3; tee large | sha256sum | cut -c-64)
        curl -sS -T large https://api.test/write/hash; echo
        curl -sS -T - https://api.test/write/hash <large; echo; read _"""
    client = world.spawn(world.shell("exec 3<&0; " + script), stdin=-1, bufsize=1)
    assert client.stdout.readline() == "hello from api.test\n"
    before = peak_kb(broker)
    client.stdin.write("\n\n")
    digest = hashlib.sha256(BLOCK * LARGE).hexdigest()
    assert [client.stdout.readline().strip() for _ in range(3)] == [digest] * 3
    if b"__asan_init" not in Path(brokering.PROGRAM).read_bytes():  # which keeps what is freed
        assert peak_kb(broker) - before < 4096
    client.communicate("\n")
    assert traffic()[-2:] == [("PUT", "allowed", 200, LARGE * MIB)] * 2


def test_many_requests_at_once(api):
    out = curl("-Z --parallel-immediate --parallel-max 40 'https://api.test/read/[1-200]'")
    assert out.count("hello") == len(api.requests) == 200


def test_a_fault_in_the_policy_is_logged_again_when_it_comes_back(broker):
    for times in (1, 2):
        world.protect("network = listed")
        for _ in range(2):  # the first process reads the policy after each connection
            world.usher("traffic")
        before = broker.log().count("cannot read the policy")
        world.protect("network = nonsense")
        for _ in range(3):
            world.usher("traffic")
        assert broker.log().count("cannot read the policy") == before + 1, times
    world.protect("network = listed")


def test_changes_hold_from_the_next_request_on_an_open_connection(api):
    script = """if 1:
        import http.client, os, sys
        proxy = http.client.HTTPSConnection(os.environ["https_proxy"].split("/")[2])
        proxy.set_tunnel("api.test")
        for _ in sys.stdin:
            proxy.request("GET", "/read/x")
            print(proxy.getresponse().read().decode().strip(), flush=True)"""
    client = world.spawn(world.shell(f"python3 -c '{script}'"), stdin=-1, bufsize=1)

    def ask():
        client.stdin.write("\n")
        return client.stdout.readline()

    brokering.write_key("another-made-up-key")
    assert "hello" in ask()
    brokering.write_key("a-third-made-up-key")
    assert "hello" in ask()
    assert [each.headers["Authorization"][7:12] for each in api.requests] == ["anoth", "a-thi"]
    outside.configure(service("api", "read = https://api.test/read/", members="bob"))
    assert "ask an admin" in ask()
    allow()
    world.protect("network = host")
    assert "network = host" in ask()
    world.protect("network = nonsense")
    assert "cannot read usher's policy" in ask()
    world.protect("network = listed")
    assert "hello" in ask()
    world.write(brokering.SUSPENDED / world.sh("id -u alice").strip(), "")
    assert "suspended" in ask()
    client.communicate()
    assert len(api.requests) == 3


def test_clients_that_stall_or_speak_nonsense_hold_nothing_up(broker):
    """They stop inside a CONNECT's head, before a handshake, and in the middle of one."""
    script = """if 1:
        import os, socket
        port, kept = int(os.environ["http_proxy"][17:]), []
        head = b"CONNECT api.test:443 HTTP/1.1\\r\\n\\r\\n"
        for sent in b"CONN", head, head + bytes([22, 3, 1, 2]), head + bytes([22] * 99):
            kept.append(socket.create_connection(("127.0.0.1", port)))
            kept[-1].sendall(sent)
        os.system("curl -sS --tls-max 1.2 https://api.test/read/x")
        input()"""
    client = world.spawn(world.shell(f"python3 -c '{script}'"), stdin=-1)
    assert client.stdout.readline() == "hello from api.test\n"
    (front,) = broker.fronts()
    world.eventually(lambda: world.state(front) == "S", "the front's rest")
    client.communicate("\n")
