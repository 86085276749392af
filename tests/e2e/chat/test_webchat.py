"""Conversations in examples/webchat, with the real claude and the page in Chromium."""

import json
import shutil
import socket
import urllib.request
from pathlib import Path

import pytest

import webchat
import world
from webchat import SITE, Client, fields, stand_in
from world import eventually, processes

# Leaves one process in a session of its own, and never returns.
BUSY = "RUN<<(setsid tail -f /dev/null &); touch up; tail -f /dev/null>>"
ENDED = "The background processes of this turn have ended with it."
CUT_OFF = "The server stopped during this turn. Send a message to carry on."
IDLE = "exec tail -f /dev/null"


@pytest.fixture(autouse=True)
def shared_key(server, mock):
    world.policy(world.POLICY + f"pass_env = {' '.join(mock.claude_env)}\n")


def wait_until_busy(member):
    eventually(Path("/home", member, "up").exists, "the tool call", seconds=120)
    assert len(processes(member)) >= 3


def test_two_members_chat_at_once_each_as_their_own_account(open_tab, alice, bob):
    tabs = {"alice": open_tab(alice.link), "bob": open_tab(bob.link)}
    pairs = (("alice", "bob"), ("bob", "alice"))
    for member, other in pairs:
        world.write(f"/home/{member}/notes", f"notes of {member}\n", owner=member)
    world.sh("mkdir -m 1777 /mnt/met")
    # Each tool call waits for the other, so neither turn can end unless both run together.
    for member, other in pairs:
        meet = f"touch /mnt/met/{member}; until [ -e /mnt/met/{other} ]; do sleep 0.1; done"
        look = f"id -un; cat notes /home/{other}/notes 2>&1; echo ${{DATABASE_URL:-unset}}"
        tabs[member].send(f"RUN<<{meet}; {look}>>")
        tabs[member].press("Allow")
    for member, other in pairs:
        tab = tabs[member]
        tab.wait_for_end()
        seen = f"{member}\nnotes of {member}\ncat: /home/{other}/notes: Permission denied\nunset"
        assert tab.texts(".output") == [seen]
        assert tab.call("innerText", ".text") == f"RESULT: {seen}"
        assert tab.texts("#member, .account") == [member, f"as {member}"]
        assert len(tab.texts("#conversations a")) == 1 and tab.texts(".error, .notice") == []
        assert processes(member) == []


def test_a_tool_call_waits_for_the_members_answer(open_tab, alice):
    made = Path("/home/alice/made")
    tab = open_tab(alice.link)
    tab.send("RUN<<touch made>>")
    assert "touch made" in tab.wait_for("#question pre")
    assert tab.texts("#conversations small") == ["asking"] and not made.exists()
    tab.call("reload")
    tab.press("Deny")
    tab.wait_for_end()
    assert tab.texts(".failed") == ["The user denied this."] and not made.exists()
    assert tab.focused() == "prompt"

    tab.ask("RUN<<touch made>>", "Allow all in this conversation")
    tab.ask("RUN<<mv made moved>>")
    assert Path("/home/alice/moved").exists()
    tab.call("click", "#ask-again")
    tab.wait_until_gone("#ask-again")
    tab.send("RUN<<rm moved # \u202ehidden>>")
    assert "rm moved # \\u{202e}hidden" in tab.wait_for("#question pre")
    tab.press("Stop")
    tab.wait_for_end()
    assert tab.texts("#question") == [] and Path("/home/alice/moved").exists()


def test_a_second_tab_keeps_up_and_stops_that_members_processes_alone(open_tab, alice, bob):
    first = open_tab(alice.link)
    second = open_tab(SITE, beside=first)
    first.send(BUSY)
    first.press("Allow")
    bob.allow(bob.send(BUSY))
    wait_until_busy("alice")
    wait_until_busy("bob")
    second.call("click", "#conversations a:has-text('running')")
    assert "touch up" in second.wait_for(".tool .input")
    assert second.focused() == "prompt"
    second.call("fill", "#prompt", "more")
    second.press("Send")
    assert "press Stop" in second.wait_for("#problem:not(:empty)")
    second.press("Stop")
    for tab in (first, second):
        tab.wait_for_end()
        assert tab.texts(".notice, .error") == ["Stopped."]
        assert tab.texts(".output") == ["Stopped. Claude has none of its output."]
    assert (second.focused(), second.draft(), second.texts("#problem")) == ("prompt", "more", [""])
    assert processes("alice") == []
    assert len(processes("bob")) >= 3


def test_a_hidden_tab_lets_go_of_its_connection_and_its_title_tells_of_a_question(open_tab, alice):
    hide = """(hidden) => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    tab = open_tab(alice.link)
    stand_in(f'until [ -e go ]; do sleep 0.1; done; exec {world.CLAUDE} "$@"')
    tab.send("RUN<<touch made>>")
    tab.wait_for("#conversations .pulse")
    tab.run("page.dropped = page.waitForEvent('requestfailed', (x) => /events/.test(x.url()))")
    tab.call("evaluate", f"({hide})(true)")
    tab.run("await page.dropped")
    assert "asking" not in tab.call("title")
    world.write("/home/alice/go", "")
    tab.wait_until("document.title.startsWith('● Claude is asking')")
    tab.call("evaluate", f"({hide})(false)")
    tab.press("Allow")
    tab.wait_for_end()
    assert "asking" not in tab.call("title") and tab.texts("#problem") == [""]


def test_a_connection_that_is_silent_from_its_start_is_made_again(open_tab, alice):
    name = webchat.store_conversation("alice", [{"type": "prompt", "text": "hello"}])
    tab = open_tab(alice.link)
    tab.run("await page.clock.install()")
    tab.run("await page.route('**/api/events*', () => page.emit('held'), { times: 1 })")
    tab.run("page.held = new Promise((resolve) => page.once('held', resolve))")
    tab.call("goto", f"{SITE}?c={name}")
    tab.run("await page.held; await page.clock.fastForward(31_000)")
    assert tab.wait_for(".prompt") == "hello" and tab.texts("#problem") == [""]


def test_a_broken_stream_gives_the_whole_answer_and_a_stopped_one_is_marked(open_tab, alice, mock):
    tab = open_tab(alice.link)
    tab.send("STALL<<first half, other half.>>")
    assert tab.wait_for(".arriving p") == "first half,"
    urllib.request.urlopen(f"{mock.url}/hang-up", b"")
    tab.wait_for_end()
    assert tab.texts(".text, .error, .notice, .arriving p") == ["first half, other half."]

    tab.send("STALL<<this is cut>>")
    tab.wait_for(".arriving p")
    tab.press("Stop")
    tab.wait_for_end()
    assert tab.texts(".text, .notice")[1:] == ["this", "This answer is not complete.", "Stopped."]
    (session,) = Path("/home/alice/.claude/projects").glob("*/*.jsonl")
    assert '"text":"this "' in session.read_text()


def test_a_double_click_sends_once_and_stops_nothing(open_tab, alice):
    tab = open_tab(alice.link)
    assert tab.focused() == "prompt"
    tab.call("fill", "#prompt", "SAY<<hello>>")
    tab.call("dblclick", "#send", {"delay": 100})
    assert tab.wait_for(".text") == "hello"
    tab.wait_for_end()
    assert tab.texts(".prompt, .notice") == ["SAY<<hello>>"]
    assert len(alice.conversations()) == 1 and tab.focused() == "prompt"


def test_a_message_whose_reply_is_lost_runs_once(open_tab, alice):
    stand_in("echo ran >>count")
    tab = open_tab(alice.link)
    lose = "async (route) => { await route.fetch(); await route.abort(); }"
    tab.run(f"await page.route('**/api/messages', {lose}, {{ times: 2 }})")
    tab.send("noticed")
    assert (tab.draft(), tab.texts("#problem")) == ("", [""])
    tab.wait_for_end()

    # Now the page hears nothing at all, and the member sends it again.
    tab.run("await page.route('**/api/events*', (route) => route.abort())")
    tab.press("New conversation")
    tab.call("fill", "#prompt", "repeated")
    tab.press("Send")
    tab.wait_for("#problem:text-is('The server cannot be reached.')")
    tab.call("reload")
    assert tab.draft() == "repeated"
    tab.press("Send")
    tab.call("waitForURL", "**/?c=*")
    prompts = [fields(alice.follow(each), "prompt") for each in alice.conversations()]
    assert sorted(prompts) == [["noticed"], ["repeated"]]
    assert Path("/home/alice/count").read_text() == "ran\nran\n"


def test_drafts_are_kept_for_each_conversation_and_member(open_tab, alice, bob):
    stand_in(IDLE)
    tab = open_tab(alice.link)
    tab.run("await page.route('**/api/messages', (route) => page.emit('held', route))")
    tab.run("page.held = new Promise((resolve) => page.once('held', resolve))")
    tab.call("keyboard.type", "first\nsecond")
    tab.run("await (await page.held).continue()")
    assert (tab.wait_for(".prompt"), tab.draft()) == ("first", "second")

    tab.press("New conversation")
    assert tab.draft() == ""
    tab.call("keyboard.type", "third")
    tab.call("goBack")
    assert (tab.wait_for(".prompt"), tab.draft()) == ("first", "second")
    tab.call("reload")
    assert (tab.wait_for(".prompt"), tab.draft()) == ("first", "second")
    tab.call("goForward")
    tab.wait_for(".welcome")
    assert tab.draft() == "third"

    webchat.invite("--revoke", "alice")
    tab.call("goto", bob.link)
    tab.wait_for("#member:text-is('bob')")
    assert tab.draft() == "" and "second" not in tab.call(
        "evaluate", "JSON.stringify([localStorage, sessionStorage])"
    )


def test_conversations_are_renamed_and_deleted(open_tab, alice):
    name = webchat.store_conversation("alice", [{"type": "prompt", "text": "hello"}])
    tab = open_tab(alice.link)
    assert "1970" in tab.wait_for("#conversations time")
    tab.call("goto", f"{SITE}?c={name}")
    tab.press("Rename")
    tab.call("keyboard.type", "<b>Plans</b>\n")
    tab.wait_for("h1:text-is('<b>Plans</b>')")
    assert tab.texts(".title") == ["<b>Plans</b>"]
    tab.press("Delete")
    tab.call("keyboard.press", "Escape")
    tab.press("Delete", "header")
    assert alice.conversations() == [name]
    tab.press("Delete", "dialog")
    tab.wait_for(".welcome")
    assert alice.conversations() == [] and webchat.sql("SELECT * FROM entries") == []
    tab.call("goBack")
    assert "no such conversation" in tab.wait_for(".error")


def test_a_long_conversation_opens_at_its_end_and_has_all_of_its_messages(open_tab, alice):
    name = webchat.store_conversation("alice", webchat.thousand_messages())
    tab = open_tab(alice.link)
    tab.call("click", "#conversations a")
    tab.wait_for(".prompt")
    assert tab.texts(".prompt") == [f"Question {number}" for number in range(470, 500)]
    last = tab.run("return page.locator('.text').last().boundingBox()")
    assert 0 < last["y"] < tab.call("viewportSize")["height"]
    tab.press("Show earlier messages")
    tab.wait_for(":nth-match(.prompt, 60)")
    assert tab.texts(".prompt") == [f"Question {number}" for number in range(440, 500)]
    numbers = [1001]
    while page := alice.json("GET", f"conversations/{name}?before={numbers[0]}"):
        numbers[:0] = [entry["number"] for entry in page]
    assert numbers == list(range(1, 1002))


def test_markdown_is_drawn_and_nothing_in_it_runs_or_loads(open_tab, alice):
    raw = "<img src=x onerror=\"document.title='ran'\"> <script>document.title='ran'</script>"
    code = 'const tag = "<b>";'
    answer = f"""**bold** {raw}

<iframe src="/"></iframe><style>* {{ display: none }}</style><svg onload=x></svg>

[good](http://127.0.0.1:8080/good) ![picture](http://127.0.0.1:8080/picture.png)
[script](javascript:alert(1)) [data](data:text/html,x) [own](/#{"a" * 32})

```js
{code}
```"""
    tab = open_tab(alice.link)
    tab.ask(f"<b>look</b> SAY<<{answer}>>")
    assert tab.texts(".text strong") == ["bold"] and raw in tab.texts(".text")[0]
    assert tab.texts(".text a[href][target=_blank][rel=noreferrer]") == ["good", "picture"]
    assert tab.texts(".text a[href]") == ["good", "picture"]
    assert tab.texts("#app :is(b, script, iframe, style), #transcript :is(img, svg)") == []
    assert tab.texts(".hljs-keyword") == ["const"]
    tab.press("Copy")
    tab.wait_for("button:text('Copied')")
    assert tab.call("evaluate", "navigator.clipboard.readText()") == code


def test_output_keeps_its_end_and_loses_its_colours(open_tab, alice):
    tab = open_tab(alice.link)
    tab.ask(r"RUN<<printf '\033[31m<b>red\033[0m\n'; seq 5000>>")
    tab.ask("RUN<<seq 100000>>")
    medium, long = tab.texts(".output")
    assert medium.startswith("<b>red\n1\n") and medium.endswith("\n4999\n5000")
    assert long.startswith("1\n2\n") and long.endswith("\n99999\n100000")
    assert "left out" in medium and "left out" in long
    assert len(tab.download("Download the whole output")[1].split()) == 100000


def test_a_command_that_fails_shows_its_end(alice):
    conversation = alice.allow(alice.send("RUN<<seq 20000; echo the cause >&2; exit 3>>"))
    (output,) = [each for each in alice.follow(conversation) if each["type"] == "output"]
    assert output["text"].startswith("Exit code 3\n1\n") and output["failed"]
    assert output["text"].endswith("\n20000\nthe cause") and "left out" in output["text"]
    whole = alice.request("GET", f"file?path={output['whole']['path']}").read()
    assert whole == (world.sh("seq 20000") + "the cause\n").encode()
    entries = alice.follow(
        alice.send("RUN<<touch a; trap - EXIT; seq 20000; false>>", conversation)
    )
    assert fields(entries, "output")[-1].endswith("its end may be missing.")


def test_an_edit_is_shown_as_a_diff(open_tab, alice):
    notes = world.write("/home/alice/notes", "one\ntwo\nthree\n", owner="alice")
    edit = {"old_string": "one\ntwo\nthree", "new_string": "one\n2\n+2\nthree"}
    tab = open_tab(alice.link)
    tab.ask(f"CALL<<Read {json.dumps({'file_path': str(notes)})}>>")
    tab.send(f"CALL<<Edit {json.dumps({'file_path': str(notes), **edit})}>>")
    assert tab.wait_for("#question pre") == f"file_path: {notes}\n  one\n- two\n+ 2\n+ +2\n  three"
    assert tab.texts("#question .removed, #question .added") == ["- two", "+ 2", "+ +2"]
    assert tab.accessibility_faults() == []
    tab.press("Allow")
    tab.wait_for_end()
    assert notes.read_text() == "one\n2\n+2\nthree\n"


def test_an_answer_can_be_read_and_copied_while_it_arrives(open_tab, alice):
    stand_in("mkfifo feed; exec cat feed")
    tab = open_tab(alice.link)
    tab.send("hello")
    eventually(Path("/home/alice/feed").exists)
    pieces = ["line\n\n" * 100 + "```js\nlet a;\n", "let b;\n", "```\n" + "more\n\n" * 50]
    top = "document.getElementById('scroller').scrollTop"
    with open("/home/alice/feed", "w", buffering=1) as feed:

        def stream(text):
            event = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}
            print(json.dumps({"type": "stream_event", "event": event}), file=feed)

        stream(pieces[0])
        tab.call("hover", ".arriving button")
        assert tab.call("evaluate", top) > 1000
        tab.call("mouse.down")
        stream(pieces[1])
        tab.wait_for(".arriving code:has-text('let b')")
        tab.call("mouse.up")
        tab.wait_for("button:text('Copied')")
        assert tab.call("evaluate", "navigator.clipboard.readText()") == "let a;\nlet b;"
        tab.call("evaluate", f"{top} = 500")
        stream(pieces[2])
        tab.wait_for(".arriving p:text('more')")
        whole = {"content": [{"type": "text", "text": "".join(pieces)}]}
        print(json.dumps({"type": "assistant", "uuid": "a", "message": whole}), file=feed)
    tab.wait_for_end()
    assert len(tab.texts(".text p")) == 150 and tab.call("evaluate", top) == 500


def test_a_title_is_cut_between_characters(alice):
    stand_in("true")
    for end in ("😀", "👩‍💻", "e\u0301"):
        alice.follow(alice.send("x" * 79 + end))
    assert {each["title"] for each in next(alice.frames())["conversations"]} == {"x" * 79}


def test_a_host_with_no_broker_has_no_outage(open_tab, alice):
    tab = open_tab(alice.link)
    for page, last in (("Usage", "#runs"), ("Team", "#members"), ("Settings", "#tokens")):
        tab.press(page)
        tab.wait_for(last)
        tab.call("waitForSelector", "#busy", {"state": "hidden"})
        assert tab.texts("#problem, #spending") == [""]


def test_background_processes_are_announced(open_tab, alice):
    tab = open_tab(alice.link)
    tab.ask("RUN<<(setsid tail -f /dev/null >/dev/null 2>&1 &)>>", "Allow all in this conversation")
    assert tab.texts(".notice") == [ENDED]
    tab.send("BG<<until [ -e go ]; do sleep 0.1; done>>")
    tab.wait_for("#status:has-text('Waiting for background processes')")
    world.write("/home/alice/go", "")
    tab.wait_for_end()
    # claude answers once more when the process ends, and that is an answer of its own.
    assert len(tab.texts(".text")) == 3 and tab.texts(".text")[2] == "ok"
    assert tab.texts(".notice") == [ENDED] and processes("alice") == []


@pytest.mark.parametrize(
    "failure, told",
    [
        ("429 rate_limit_error Slow down", "rate limit is reached. Trying again"),
        ("529 overloaded_error Overloaded", "overloaded. Trying again"),
    ],
)
def test_the_member_is_told_why_claude_tries_again(open_tab, alice, failure, told):
    tab = open_tab(alice.link)
    tab.send(f"FAIL<<{failure}>>")
    assert told in tab.wait_for("#status:has-text('Trying again')")


@pytest.mark.parametrize(
    "failure, told, most_requests",
    [
        ("401 authentication_error invalid x-api-key", "no working key", 9),
        ("400 invalid_request_error Your credit balance is too low", "credit is used up", 1),
    ],
)
def test_what_no_retry_can_mend_ends_the_turn(alice, mock, failure, told, most_requests):
    before = len(mock.requests())
    (error,) = fields(alice.follow(alice.send(f"FAIL<<{failure}>>")), "error")
    calls = [each for each in mock.requests()[before:] if each.get("tools")]
    assert told in error and 0 < len(calls) <= most_requests


def test_the_member_is_told_when_claude_forgets(alice):
    conversation = alice.send("SAY<<one>>")
    alice.follow(conversation)
    shutil.rmtree("/home/alice/.claude/projects")
    for prompt in ("SAY<<two>>", "/clear", "/cost"):
        entries = alice.follow(alice.send(prompt, conversation))
    kinds = "prompt text prompt notice text prompt notice prompt text"
    assert [entry["type"] for entry in entries] == kinds.split()
    assert all("starts afresh" in notice for notice in fields(entries, "notice"))
    assert "cost" in entries[-1]["text"]


def test_the_member_is_told_when_claude_compacts(alice):
    conversation = alice.send("RUN<<id>>")
    alice.follow(conversation)
    entries = alice.follow(alice.send("/compact", conversation))
    assert entries[-1]["type"] == "notice" and "with a summary" in entries[-1]["text"]


def test_the_member_is_told_of_a_timeout_and_of_a_lack_of_memory(alice):
    """usher gets a second for its two hours. With no cgroup here, its count of kills is made up."""
    stand_in(IDLE)
    script = """#!/bin/bash
exec 3> >(sed -uE 's/("oom_kills": ?)[a-z0-9]+/\\11/' >&3)
exec /usr/bin/usher-itself "${@/2h/1}"
"""
    world.sh("mv /usr/bin/usher /usr/bin/usher-itself")
    try:
        world.write("/usr/bin/usher", script, 0o755)
        entries = alice.follow(alice.send("hello"))
    finally:
        world.sh("mv /usr/bin/usher-itself /usr/bin/usher")
    assert [entry["type"] for entry in entries] == ["prompt", "error", "notice"]
    assert "out of time" in entries[1]["text"] and "memory limit" in entries[2]["text"]


def test_a_turn_that_a_reboot_ended_is_marked_and_the_conversation_goes_on(open_tab, alice, server):
    tab = open_tab(alice.link)
    tab.ask("first SAY<<one>>")
    tab.send(BUSY)
    tab.press("Allow")
    wait_until_busy("alice")
    server.kill()
    world.kill_processes("chat")
    world.kill_processes("alice")
    assert "cannot be reached" in tab.wait_for("#problem:not(:empty)")

    server.start()
    assert tab.wait_for(".notice") == CUT_OFF
    tab.ask("third SAY<<three>>")
    assert tab.texts(".text, .error, #problem") == ["", "one", "three"]
    (session,) = Path("/home/alice/.claude/projects").glob("*/*.jsonl")
    assert "first SAY" in session.read_text() and "third SAY" in session.read_text()


def test_what_version_0_1_stored_opens(open_tab, server):
    """stored-by-0.1 is that chat's state after three turns. It was killed during the last."""
    server.kill()
    stored = Path(__file__).with_name("stored-by-0.1")
    world.sh(f"rm -r {webchat.STATE}/*; cp -r {stored}/* {webchat.STATE}; chown -R chat: ~chat")
    server.start()
    assert Client(f"{SITE}#J_Cgao0s33J73CY0dtLNg5CxfTiOW-yN").conversations() == []
    tab = open_tab(f"{SITE}#k32wOLwuOYbgPoxVpFm88D99j9otVXO7")
    tab.call("click", "#conversations a:has-text('touch up')")
    assert tab.wait_for(".notice") == CUT_OFF
    assert tab.texts(".input") == ["touch up; tail -f /dev/null"]
    tab.press("Delete")
    tab.press("Delete", "dialog")
    tab.wait_for(".welcome")
    assert len(list(webchat.STATE.glob("conversations/alice/*"))) == 1

    tab.call("click", "#conversations a:has-text('Grüße')")
    tab.wait_for(".prompt")
    *shown, cost = tab.texts(".prompt, .input, .output, .text, .notice")
    assert shown == ["Grüße RUN<<echo one>>", "echo one", "one", "RESULT: one", "/cost"]
    assert "$0.0003" in cost
    stand_in('echo "$@" >arguments')
    tab.ask("go on")
    assert "c99d127e-294c-43a5-aed7-8b1e7ca99b58" in Path("/home/alice/arguments").read_text()


def test_an_answer_that_version_0_1_stored_in_pieces_is_whole(server):
    server.kill()
    entries = [{"type": "text", "text": piece} for piece in ("**in ", "pieces**")]
    lines = [json.dumps(each) for each in (*entries, {"type": "end"}, entries[0])] + ['{"type":"te']
    shutil.rmtree(webchat.STATE)
    world.write(webchat.STATE / "conversations/alice/old", "\n".join(lines), owner="chat")
    server.start()
    assert fields(Client.invited("alice").follow("old"), "text") == ["**in pieces**", "**in "]


def test_a_harness_that_floods_is_stopped(alice):
    delta = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "x" * 9999}}
    stand_in(f"exec yes '{json.dumps({'type': 'stream_event', 'event': delta})}'")
    entries = alice.follow(alice.send("hello"))
    assert "too long" in fields(entries, "error")[0] and "cut off" in entries[3]["text"]
    assert processes("alice") == []


def test_a_request_cannot_name_the_member(alice, syslog):
    stand_in("id -un >who")
    conversation = alice.send("hello", member="bob", user="bob", account="bob")
    alice.follow(conversation)
    assert Path("/home/alice/who").read_text() == "alice\n"
    decisions = syslog.decisions()
    assert decisions and all(conversation in each and "=alice " in each for each in decisions)


@pytest.mark.parametrize(
    "fault, repair, advice",
    [
        ("sed -i 's/%chat-members/bob/' /etc/usher/policy.conf", ":", "rules do not allow"),
        ("chage -E 1 alice", "chage -E -1 alice", "Your account has expired"),
        ("chown bob /home/alice", ":", "Your home folder is missing or is not yours"),
        ("sed -i 's/ANTHROPIC_API_KEY//' /etc/usher/policy.conf", ":", "no working key"),
        ("echo nonsense >>/etc/usher/policy.conf", ":", 'tell your admin "bad-config"'),
        ("chmod -x /usr/bin/usher", "chmod +x /usr/bin/usher", "tell your admin"),
    ],
    ids=["not-allowed", "expired", "home", "no-key", "bad-config", "no-usher"],
)
def test_a_failure_becomes_advice(alice, fault, repair, advice):
    world.sh(fault)
    try:
        entries = alice.follow(alice.send("hello"))
    finally:
        world.sh(repair)
    (error,) = fields(entries, "error")
    assert advice in error and "/etc" not in json.dumps(entries)


def test_bad_requests_start_no_turn(alice):
    for body in ("", "{", "null", '{"text": "no key"}'):
        assert alice.request("POST", "messages", body).status == 400
    assert [alice.post(text).status for text in (1, " ", "x" * 2**20)] == [400, 400, 413]
    assert alice.post("hello", project="p-none").status == 404
    assert alice.conversations() == []


def test_turns_are_limited_for_a_conversation_and_for_a_member(alice, bob):
    stand_in(IDLE)
    started = [alice.send("hello") for _ in range(4)]
    assert alice.post("hello", started[0]).status == 409
    assert alice.request("DELETE", f"conversations/{started[0]}").status == 409
    assert alice.post("hello").status == 429
    assert bob.post("hello").status == 200
    alice.json("POST", f"conversations/{started[0]}/stop")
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
