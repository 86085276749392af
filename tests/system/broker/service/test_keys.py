"""`usher key`, and members' own keys for models."""

import json
import os
import pty
import pwd

import pytest

import enrolled
import world
from brokering import CONFIG, DROP_INS, STATE, ask, assert_refusal, budgets, usage
from scripted_upstream import KEY, stream_until
from world import assert_refused, usher

OWN = "sk-own-made-up-key-of-alice"
SECTIONS = """
[service forge]
members = alice
managers = owner
read = https://forge.test/
[service plain]
members = alice
managers = chat
read = http://plain.test/
[tunnel db]
members = alice
managers = chat
to = db.test:5432
"""


def key(verb, member="alice", name="anthropic", input=OWN, **how):
    return usher("key", verb, "-u", member, name, input=input, **how)


def listed(*words, user="root"):
    rows = json.loads(usher("key", "list", "--json", *words, user=user).stdout)["keys"]
    return [(row["member"], row["name"], row["own"]) for row in rows]


def folder_of(member):
    return STATE / f"keys/{pwd.getpwnam(member).pw_uid}"


def key_used(run, upstream):
    assert run.call().status == 200
    return upstream.requests[-1].headers["x-api-key"]


def test_a_change_holds_from_the_next_request_and_for_one_member(broker, upstream, syslog):
    alice, bob, elsewhere = broker.run(), broker.run("bob"), broker.run(api="openai")
    assert key_used(alice, upstream) == KEY
    assert key("set").stdout == "alice: anthropic: set\n"
    assert (key_used(alice, upstream), key_used(bob, upstream)) == (OWN, KEY)
    elsewhere.call()
    assert upstream.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    key("set", input=OWN + "-2")
    assert key_used(alice, upstream) == OWN + "-2"
    assert [key("unset").stdout.split()[-1] for _ in range(2)] == ["unset", "absent"]
    assert key_used(alice, upstream) == KEY
    first, *_, last = lines = syslog.decisions()
    assert "allowed" in first and "caller=chat" in first and "action=key-unset" in last
    assert first.endswith("member=alice action=key-set name=anthropic")
    assert OWN not in "".join(lines) + broker.log()


def test_an_own_key_is_recorded_and_counts_against_no_budget(broker, upstream):
    broker.configure("budget = $0.01/day 2k/day\ntotal_budget = $0.02/day")
    alice = broker.run()
    alice.call()
    assert_refusal(alice.call(), 402, "spent")
    before = budgets("anthropic")
    key("set")
    for _ in range(3):
        assert key_used(alice, upstream) == OWN
    at_once, upstream.script = upstream.script, stream_until(upstream.gate)
    streaming = alice.send(stream=True).getresponse()
    assert budgets("anthropic") == before  # not even as a hold
    upstream.gate.set()
    streaming.read()
    upstream.script = at_once
    assert key_used(broker.run("bob"), upstream) == KEY
    (line,) = usage("-u", "alice")
    assert line["requests"] == 5 and line["own_key_cost"] == pytest.approx(4 * 0.0138)
    assert "$0.0552 on own keys" in usher("usage").stdout
    broker.configure("budget = $1/day", prices="")
    assert key_used(alice, upstream) == OWN  # though its model has no price
    key("unset")
    assert_refusal(alice.call(), 402, "no price")


def test_a_key_that_fails_is_no_reason_to_use_the_teams(broker, upstream):
    alice = broker.run()
    key("set")
    upstream.script = lambda request: request.answer(401, {"error": f"bad key {OWN}"})
    assert_refusal(alice.call(), 401, "alice's own key")
    stored = folder_of("alice") / "anthropic"
    for text, mode in [(f"alice\n{OWN}\n", 0), ("", 0o600), (f"earlier\n{OWN}\n", 0o600)]:
        stored.write_text(text)
        stored.chmod(mode)
        assert_refusal(alice.call(), 503, "alice's own key for anthropic cannot be used")
    assert "own key" in broker.run().answer["message"]
    assert [request.headers["x-api-key"] for request in upstream.requests] == [OWN]


def test_an_upstream_may_have_own_keys_alone(broker, upstream):
    CONFIG.write_text(CONFIG.read_text().replace("key_file", "# key_file"))
    alice = broker.run()
    assert_refusal(alice.call(), 403, "alice has no key for anthropic")
    key("set")
    assert key_used(alice, upstream) == OWN


def test_key_files_as_people_save_them(broker, upstream):
    alice = broker.run()
    for form in ("{}", "{}\n", "{}\r\n", "\ufeff{}\r\n", "\n  {} \t\n\n"):
        key("unset")
        assert key("set", input=form.format(OWN).encode(), text=False).returncode == 0
        assert key_used(alice, upstream) == OWN
    other = "sk-another-made-up-key"
    for text, words in [
        ("", "fewer than"),
        (f"API_KEY={other}\n", "NAME=VALUE"),
        (f'"{other}"', "a quote"),
        (f"Bearer {other}", "a space"),
        (f"{other}\r\nX-Header: 1", "a second line"),
        (other.encode("utf-16-le").decode(), "UTF-8"),
        (other * 1000, "over 4096 bytes"),
    ]:
        result = key("set", input=text)
        assert_refused(result, words)
        assert other not in result.stderr
    assert key_used(alice, upstream) == OWN


def test_no_command_shows_a_key(broker, syslog):
    key("set")
    assert oct((folder_of("alice") / "anthropic").stat().st_mode) == "0o100600"
    assert world.run(["cat", folder_of("alice") / "anthropic"]).returncode != 0
    results = [usher("key", "list", *more, user="root") for more in ([], ["--json"])]
    for user in ("root", "chat"):  # typed in the place of a name
        results += [key(verb, name=OWN, user=user) for verb in ("set", "unset")]
    results += [usher("key", OWN), usher("key", "set", "-u", "alice", "anthropic", OWN)]
    assert all(result.returncode == 125 for result in results[2:])
    assert OWN not in repr([(each.stdout, each.stderr) for each in results]) + repr(syslog.take())
    master, terminal = pty.openpty()
    assert_refused(usher("key", "set", "-u", "alice", "anthropic", stdin=terminal), "terminal")
    os.close(master)
    os.close(terminal)


def test_who_may_change_which_key(broker, syslog):
    world.write(DROP_INS / "more.conf", SECTIONS)
    for user, member, name, words in [
        ("alice", "alice", "anthropic", "only root and the managers"),
        ("stranger", "nobody-here", "anthropic", "only root and the managers"),
        ("chat", "alice", "forge", "only root and the managers"),
        ("chat", "alice", "../anthropic", "only root and the managers"),
        ("chat", "stranger", "anthropic", "not among the members"),
        ("owner", "bob", "forge", "not among the members"),
        ("root", "bob", "forge", "not among the members"),
        ("chat", "nobody-here", "anthropic", "no account"),
        ("chat", "alice", "plain", "plain http"),
        ("chat", "alice", "db", "a tunnel"),
        ("root", "alice", "../ledger.db", "no service or upstream"),
    ]:
        assert_refused(key("set", member, name, user=user), words)
        assert "verdict=refused" in syslog.decisions()[0]
    assert listed() == []
    assert key("set", name="forge", user="owner").returncode == 0
    for user in ("alice", "chat"):
        assert_refused(key("unset", name="forge", user=user), "only root and the managers")
    assert_refused(key("unset", name="../../ledger.db", user="root"), "no service, upstream or key")
    request = {"version": 1, "ask": "key-set", "member": "alice", "name": "forge"}
    assert ask({**request, "key": "made-up\r\nX-Header: 1"})["error"] == "usage"
    assert ask(request)["error"] == "broker-refused"
    assert ask({**request, "ask": "key-erase"})["error"] == "not-allowed"
    assert listed() == [("alice", "forge", True)]


def test_the_agent_of_a_manager_changes_no_key(broker):
    key("set", "bob")
    CONFIG.write_text(CONFIG.read_text().replace("managers = chat", "managers = alice stranger"))
    world.policy(world.POLICY.replace("%chat-members", "%chat-members stranger"))
    for member in ("alice", "stranger"):  # the second is a member in the policy alone
        for verb in ("set", "unset"):
            script = f"echo {OWN} | usher key {verb} -u bob anthropic"
            assert_refused(world.run(world.shell(script, member=member)), "an agent may be asking")
    assert listed() == [("bob", "anthropic", True)]


def test_the_list(broker):
    world.write(DROP_INS / "more.conf", SECTIONS)
    for member, name in [("alice", "forge"), ("alice", "openai"), ("bob", "gemini")]:
        key("set", member, name, user="root")
    assert listed(user="chat") == [("alice", "openai", True), ("bob", "gemini", True)]
    assert listed("-u", "alice", user="owner") == [("alice", "forge", True)]
    assert listed(user="bob") == [("bob", "gemini", True)] and listed(user="stranger") == []
    assert_refused(usher("key", "list", "-u", "alice", user="bob"), "only root and managers")
    key("unset", name="forge", user="root")
    table = usher("key", "list", "-u", "alice", user="root").stdout.splitlines()
    assert [line.split()[:4] for line in table] == [
        ["MEMBER", "NAME", "KIND", "KEY"],
        ["alice", "anthropic", "upstream", "team"],
        ["alice", "forge", "service", "none"],
        ["alice", "gemini", "upstream", "team"],
        ["alice", "openai", "upstream", "own"],
    ]


def test_an_erasure_is_done_only_once_the_keys_are_gone(broker):
    with enrolled.host():
        enrolled.must("member add m-carol")
        folder = folder_of("m-carol")
        key("set", "m-carol")
        key("set", "alice")
        enrolled.must("member suspend m-carol")
        assert_refused(key("set", "m-carol", "openai"), "suspended")
        broker.stop()
        assert enrolled.ask("member", "erase", "m-carol") == "broker-unavailable"
        assert enrolled.states()["m-carol"] == "erasing" and folder.exists()
        for verb in ("add", "suspend", "erase"):  # one who has no key needs no broker
            enrolled.must(f"member {verb} m-dave")
        broker.start()
        assert enrolled.ask("member", "erase", "m-carol") == "erased"
        assert not folder.exists() and listed() == [("alice", "anthropic", True)]
        assert_refused(key("set", "m-carol"))


def test_a_later_account_with_the_uid_gets_no_key(broker, upstream):
    with enrolled.host():
        world.sh("useradd -u 20500 -G chat-members earlier")
        key("set", "earlier")
        world.sh("userdel earlier")
        assert listed() == [("20500", "anthropic", True)]
        world.sh("useradd -u 20500 -G chat-members later")
        assert "cannot be used" in broker.run("later").answer["message"]
        world.sh("userdel --force later")
        assert key("unset", "20500").returncode == 0 and listed() == []
