"""provider_tools, and what --dry-run and check say about services and tunnels."""

import json

import pytest

import brokering
import checked
import outside
import world
from outside import service, tunnel

ASKS = {
    "anthropic": ("web_fetch", {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
    "openai": ("urls", {"input": [{"role": "user", "content": [{"image_url": "https://a.test"}]}]}),
    "gemini": ("web_search", {"tools": [{"google_search": {}}]}),
}
GIT = "read = https://git.test/acme/", "push = agents/${USER}/*"


@pytest.mark.parametrize("api", ASKS)
def test_the_provider_reaches_out_only_as_allowed(upstream, api):
    tool, body = ASKS[api]
    upstream.forget()
    world.protect("network = listed", members="alice")
    with brokering.Broker(upstream.url, upstream.key, upstream.ca_file) as broker:
        broker.configure(each="provider_tools = mcp code other")
        alice = broker.run("alice", api)
        brokering.assert_refusal(
            alice.call(body), 400, f"add {tool} to the provider_tools of {api}"
        )
        assert upstream.requests() == [] and alice.answer["no_search"]
        assert alice.call().status == broker.run("bob", api).call(body).status == 200
        broker.configure(each=f"provider_tools = {tool}")
        assert alice.call(body).status == 200


def test_a_dry_run_shows_what_the_member_can_reach(broker):
    broker.configure(each="provider_tools = MCP, web_search")
    world.profile("model", "program = /bin/true\n[api openai]\nset_env = T=${BROKER_TOKEN}\n")
    outside.configure(
        service("git", *GIT, "write = https://API.test:443/%61/*")
        + service("bobs", "read = https://bob.test/", members="bob")
        + tunnel("db", "to = db.test:5432", "local_port = 6000")
    )
    expected = [
        "git read https://git.test/acme/",
        "git write https://api.test/a/*",
        "git push agents/alice/*",
        "db to db.test:5432",
        "db local_port 6000",
        "openai provider_tools web_search",
        "openai provider_tools mcp",
    ]
    asked = "run", "-u", "alice", "--broker", "openai", "--dry-run"
    lines = world.usher(*asked, "model").stdout.splitlines()
    assert [line.split(None, 1)[1] for line in lines if line.startswith("reach ")] == expected
    plan = json.loads(world.usher(*asked, "--json", "model").stdout)
    assert ["{name} {key} {value}".format(**each) for each in plan["reach"]] == expected
    assert "USHER_NO_SEARCH" not in plan["env"]["kept"]


FAULTS = {
    "opens /graphql": service("a", *GIT, "write = https://api.git.test/graphql"),
    "opens /repos/*/*/git/refs": service("b", "write = https://api.git.test/repos/acme/"),
    "opens /api/v3/repos/*/*/pulls/*/merge": service(
        "c", "write = https://git.test/api/v3/repos/a/b/pulls/"
    ),
    "set auth = basic": service("d", "read = https://github.com/a/", "push = a"),
    "/no/key": service("e", "read = https://e.test/", "key_file = /no/key"),
    "'nobody-here' is no account": service("f", "read = https://f.test/", members="nobody-here"),
    "nobody may use g": tunnel("g", "to = g.test:1", members=""),
    "lets bob past the limits of the service a": tunnel("h", "to = git.test:22", members="bob"),
    "the tunnel i has this local_port": "".join(
        tunnel(name, "to = i.test:1", "local_port = 6000") for name in "ij"
    ),
    "do nothing for bob": "",
    "cannot read /etc/usher/policy.d/test.conf": "",
}
SOUND = service("k", "write = https://api.git.test/repos/acme/*/pulls https://tickets.test/graphql")


def test_check_names_each_fault_once(broker):
    world.protect("network = listed", members="alice").chmod(0o600)
    outside.configure("".join(FAULTS.values()) + SOUND)
    found = checked.findings()
    for words in FAULTS:
        checked.assert_one([each for each in found if words in each])
    assert len(found) == len(FAULTS), found


def test_with_a_member_check_tries_each_host(net, broker):
    good, db = net.host("good.test"), net.host("db.test", port=5432, tls=False)
    net.host("other-name.test", tls="good.test")
    net.name("here.test", address="127.0.0.1")
    hosts = "good", "other-name", "here", "unknown"
    outside.configure(
        service("a", *(f"read = https://{name}.test/" for name in hosts))
        + tunnel("b", "to = db.test:5432 here.test:8080 localhost:8081 *.any.test:1")
    )
    assert checked.findings() == [] and (good.connections, net.lookups) == (0, [])
    found = [each for each in checked.findings("-u", "alice") if "outside.conf" in each]
    assert len(found) == 4, found
    for words in (
        "certificate of other-name.test;",
        "here.test leads to this machine",
        "here.test:8080 leads to this machine",
        "cannot reach unknown.test",
    ):
        checked.assert_one([each for each in found if words in each])
    assert (good.connections, good.requests, db.connections) == (1, [], 0)
