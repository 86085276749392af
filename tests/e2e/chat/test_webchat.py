"""examples/webchat with the real claude: the page in Chromium, and the API behind it."""

import json
import shutil
import socket
from pathlib import Path

import pytest

import webchat
import world
from browser import Browser
from recipes import recipe
from webchat import Client, fields
from world import eventually, processes

# Leaves one process in a session of its own, and never returns.
BUSY = "RUN<<(setsid tail -f /dev/null &); touch up; tail -f /dev/null>>"


@pytest.fixture(scope="module", autouse=True)
def installed(accounts):
    webchat.install()
    world.sh(f"usher install claude {world.CLAUDE}")


@pytest.fixture(autouse=True)
def server(clean_slate, mock):
    world.empty_home("chat")
    world.policy(world.POLICY + f"pass_env = {' '.join(mock.claude_env)}\n")
    server = webchat.Server({**mock.claude_env, "DATABASE_URL": "backend-only"})
    yield server
    server.kill()
    world.kill_processes("chat")


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def open_tab(chromium):
    tabs = []

    def open_tab(client):
        tabs.append(chromium.open(client.link))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.call("close")


@pytest.fixture
def alice(server):
    return Client.invited("alice")


@pytest.fixture
def bob(server):
    return Client.invited("bob")


def wait_until_busy(member):
    eventually(Path("/home", member, "up").exists, "the tool call", seconds=120)
    assert len(processes(member)) >= 3


def test_two_members_chat_at_once_each_as_their_own_account(open_tab, alice, bob):
    tabs = {"alice": open_tab(alice), "bob": open_tab(bob)}
    pairs = (("alice", "bob"), ("bob", "alice"))
    for member, other in pairs:
        world.write(f"/home/{member}/notes", f"notes of {member}\n", owner=member)
    # Each tool call waits for the other, so neither turn can end unless both run together.
    for member, other in pairs:
        meet = f"touch /dev/shm/{member}; until [ -e /dev/shm/{other} ]; do sleep 0.1; done"
        look = f"id -un; cat notes /home/{other}/notes 2>&1; echo ${{DATABASE_URL:-unset}}"
        tabs[member].send(f"RUN<<{meet}; {look}>>")
    for member, other in pairs:
        tab = tabs[member]
        tab.wait_for_end()
        seen = f"{member}\nnotes of {member}\ncat: /home/{other}/notes: Permission denied\nunset"
        assert tab.texts(".output") == [seen]
        assert tab.texts(".text") == [f"RESULT: {seen}"]
        assert tab.texts("#member, .account") == [member, f"ran as {member}"]
        assert len(tab.texts("nav button")) == 1 and tab.texts(".error") == []
        assert processes(member) == []


def test_stop_ends_that_members_processes_and_no_others(open_tab, alice, bob):
    tab = open_tab(alice)
    tab.send(BUSY)
    bob.send(BUSY)
    wait_until_busy("alice")
    wait_until_busy("bob")
    tab.call("reload")
    assert "touch up" in tab.wait_for(".tool .input")
    tab.call("click", "#stop")
    tab.wait_for_end()
    assert tab.texts(".notice, .error") == ["Stopped."]
    assert processes("alice") == []
    assert len(processes("bob")) >= 3


def test_markup_stays_text(open_tab, alice):
    markup = "<img src=x onerror=\"document.title='ran'\"><b>bold</b><script>0</script>&amp;"
    world.write("/home/alice/page.html", markup, owner="alice")
    prompt = "<b>look</b> RUN<<cat page.html # <b>in a command</b> >>"
    tab = open_tab(alice)
    tab.ask(prompt)
    assert tab.texts("nav button, .prompt") == [prompt, prompt]
    assert tab.texts(".input") == ["cat page.html # <b>in a command</b> "]
    assert tab.texts(".output, .text") == [markup, f"RESULT: {markup}"]
    assert tab.texts("body :is(img, b, script)") == []
    assert tab.call("title") == "usher chat"


def test_a_token_reaches_only_its_members_conversations(open_tab, alice, bob):
    hers = alice.send(BUSY)
    wait_until_busy("alice")
    tab = open_tab(bob)
    assert tab.wait_for("#member") == "bob"
    tab.call("evaluate", f"sessionStorage.setItem('conversation', {json.dumps(hers)})")
    tab.call("reload")
    assert "no such conversation" in tab.wait_for("#problem")
    assert tab.texts("nav *, #transcript *") == []
    for name in (hers, f"..%2Falice%2F{hers}", f"../alice/{hers}"):
        assert bob.request("GET", f"/{name}").status == 404
        assert bob.post("hello", name).status == 404
        assert bob.request("POST", f"/{name}/stop").status == 404
    assert (alice.conversations(), bob.conversations()) == ([hers], [])
    assert len(processes("alice")) >= 3


def test_a_killed_backend_leaves_nothing_and_the_conversation_goes_on(open_tab, alice, server):
    tab = open_tab(alice)
    tab.ask("first RUN<<echo one>>")
    tab.send(BUSY)
    wait_until_busy("alice")
    server.kill()
    eventually(lambda: not processes("alice") + processes("chat"), "the tree's end")
    assert tab.wait_for("#problem") == "The server cannot be reached."

    server.start()
    assert tab.wait_for(".notice") == "The server stopped during this turn."
    tab.ask("third RUN<<echo three>>")
    answers = tab.texts(".text")
    assert (answers[0], answers[-1]) == ("RESULT: one", "RESULT: three")
    assert len(tab.texts(".notice, .error")) == 1
    (session,) = Path("/home/alice/.claude/projects").glob("*/*.jsonl")
    assert "first RUN" in session.read_text() and "third RUN" in session.read_text()


def test_a_session_that_claude_has_lost_starts_afresh(alice):
    conversation = alice.send("RUN<<echo one>>")
    list(alice.follow(conversation))
    shutil.rmtree("/home/alice/.claude/projects")
    entries = list(alice.follow(alice.send("RUN<<echo two>>", conversation)))
    assert fields(entries, "text") == ["RESULT: one", "RESULT: two"]
    assert "starts afresh" in fields(entries, "notice")[0] and not fields(entries, "error")


def test_a_harness_that_floods_is_stopped(alice):
    delta = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "x" * 9999}}
    line = json.dumps({"type": "stream_event", "event": delta})
    program = world.write("/srv/flood", f"#!/bin/sh\nexec yes '{line}'", 0o755)
    world.profile("claude", f"program = {program}")
    entries = list(alice.follow(alice.send("hello")))
    assert "too long" in fields(entries, "error")[0] and len(entries) < 500
    eventually(lambda: not processes("alice"), "the stop")


def test_a_command_that_needs_no_model_is_answered(alice):
    (answer,) = fields(alice.follow(alice.send("/cost")), "text")
    assert "cost" in answer


def test_a_request_cannot_name_the_member(alice, syslog):
    conversation = alice.send("RUN<<id -un>>", member="bob", user="bob")
    assert fields(alice.follow(conversation), "output") == ["alice"]
    (decision,) = syslog.decisions()
    assert conversation in decision


def test_a_refusal_shows_on_the_page(open_tab):
    tab = open_tab(Client.invited("stranger"))
    tab.ask("hello")
    assert tab.texts(".error") == [
        "Your account may not use this chat. Ask your admin to add you to its group."
    ]


@pytest.mark.parametrize(
    "fault, repair, advice",
    [
        ("chage -E 1 alice", "chage -E -1 alice", "Your account has expired"),
        ("chown bob /home/alice", ":", "Your home folder is missing or is not yours"),
        ("sed -i 's/ANTHROPIC_API_KEY//' /etc/usher/policy.conf", ":", "no working login"),
        ("echo nonsense >>/etc/usher/policy.conf", ":", 'tell your admin "bad-config"'),
        ("chmod -x /usr/bin/usher", "chmod +x /usr/bin/usher", "tell your admin"),
    ],
    ids=["expired", "home", "no-key", "bad-config", "no-usher"],
)
def test_a_failure_becomes_advice(alice, fault, repair, advice):
    world.sh(fault)
    try:
        entries = list(alice.follow(alice.send("hello")))
    finally:
        world.sh(repair)
    (error,) = fields(entries, "error")
    assert advice in error and "/etc" not in error


def test_a_new_link_or_a_revocation_ends_the_old_link(open_tab, alice):
    printed = world.sh(recipe("invite", webchat.EXAMPLE / "README.md"))
    renewed = Client(printed.replace("https://chat.example.com", "http://127.0.0.1:8080"))
    assert renewed.request("GET").status == 200
    assert "ask your admin for a new one" in open_tab(alice).wait_for("#problem")
    assert webchat.invite("--revoke", "alice").returncode == 0
    assert renewed.request("GET").status == 401
    assert renewed.request("GET", headers={"Authorization": ""}).status == 401


@pytest.mark.parametrize("words", [[], [""], ["../alice"], ["-x"], ["a", "b"], ["--revoke", "bob"]])
def test_invite_refuses(words):
    result = webchat.invite(*words)
    assert (result.returncode, result.stdout) == (1, "") and result.stderr


def test_bad_requests_start_no_turn(alice):
    for body in ("", "{", "null", '{"prompt": 1}', '{"prompt": " "}'):
        assert alice.request("POST", body=body).status == 400
    assert alice.request("POST", headers={"Content-Length": "2000000"}).status == 413
    assert alice.request("DELETE").status == 404
    assert alice.conversations() == []


def test_turns_are_limited_for_a_conversation_and_for_a_member(alice, bob):
    # Only the count of turns matters here, and five claudes would be slow to start.
    idle = world.write("/usr/local/bin/idle", "#!/bin/sh\nexec tail -f /dev/null\n", 0o755)
    world.profile("claude", f"program = {idle}\n")
    started = [alice.send("hello") for _ in range(4)]
    assert alice.post("hello", started[0]).status == 409
    assert alice.post("hello").status == 429
    assert bob.post("hello").status == 200
    alice.request("POST", f"/{started[0]}/stop")
    assert fields(alice.follow(started[0]), "notice") == ["Stopped."]
    assert alice.post("hello").status == 200


def test_it_listens_on_one_loopback_address_only():
    socket.create_connection(("127.0.0.1", 8080)).close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", 8080))


def test_systemd_accepts_the_unit():
    unpacked = world.SOURCE / "tests/.cache/systemd"
    (library,) = unpacked.rglob("libsystemd-shared-*.so")
    units = next(unpacked.rglob("sysinit.target")).parent
    result = world.run(
        [unpacked / "usr/bin/systemd-analyze", "verify", webchat.INSTALLED / "webchat.service"],
        "root",
        env={"LD_LIBRARY_PATH": str(library.parent), "SYSTEMD_UNIT_PATH": str(units)},
    )
    # An unknown setting is only a warning, which names the file.
    assert result.returncode == 0 and "webchat.service" not in result.stderr, result.stderr
