"""examples/webchat under its own rule, with the broker: sign-in, members, files and spending."""

import json
import pwd
import socket
from pathlib import Path

import pytest

import enrolled
import webchat
import world
from recipes import recipe
from webchat import SITE, Client, fields, path_id, stand_in
from world import eventually, processes

BUSY = "RUN<<touch up; tail -f /dev/null>>"
SCRIPT = "<svg xmlns='http://www.w3.org/2000/svg' onload='document.title=1'></svg>"

pytestmark = pytest.mark.usefixtures("broker")


def test_from_an_invitation_to_a_first_answer_and_a_suspension(open_tab, alice, mock, broker):
    admin = open_tab(alice.link)
    admin.press("Team")
    admin.press("Invite")
    admin.call("keyboard.type", "<i>Zoë</i>\n")
    link = admin.call("inputValue", "#link")
    admin.press("Copy")
    eventually(lambda: admin.call("evaluate", "navigator.clipboard.readText()") == link)

    tab = open_tab(link)
    assert tab.texts("#member, .welcome h2") == ["<i>Zoë</i>", "Hello, <i>Zoë</i>"]
    (account,) = tab.texts(".welcome code")
    tab.ask("RUN<<id -un; env>>", "Allow")
    (output,) = tab.texts(".output")
    assert output.startswith(f"{account}\n") and pwd.getpwnam(account).pw_uid == 20000
    assert "PATH=" in output and "API_KEY" not in output
    assert mock.requests()[-1]["key"] == "sk-of-the-team"
    broker.rows(2)
    tab.press("Usage")
    assert tab.wait_for(".budget") == "$0.30 of $5.00 today on anthropic"
    assert [text.split(": ")[1] for text in tab.texts("#chart .bar")] == ["$0.30"]
    tab.call("goBack")
    tab.wait_for(".prompt")

    tab.send(BUSY)
    tab.press("Allow all in this conversation")
    broker.rows(3)
    admin.wait_for("#members .budget:has-text('$0.45 of $5.00 today')")
    admin.wait_for("#total:has-text('$0.45 today, and $0.45 this month')")
    assert [text.split(": ")[1] for text in admin.texts("#chart .bar")] == ["$0.45"]
    admin.press("Stop “RUN<<id -un; env>>” of <i>Zoë</i>")
    assert admin.wait_for("dialog h2") == "Stop “RUN<<id -un; env>>” of <i>Zoë</i>?"
    admin.fill_in("Stop")
    assert tab.wait_for(".notice") == "Stopped by alice."
    assert processes(account) == []

    tab.send(BUSY)
    tab.wait_for(":nth-match(.tool, 3)")
    admin.press("Zoë", "#members")
    admin.press("Suspend")
    admin.press("Suspend", "dialog")
    assert "suspended" in tab.wait_for("#shut-out")
    admin.wait_for("#account p:has-text('suspended')")
    assert enrolled.states()[account] == "suspended" and enrolled.living(20000) == []
    fresh = open_tab(link)
    assert "suspended" in fresh.wait_for("#shut-out")
    admin.press("Resume")
    admin.wait_for("button:has-text('Suspend')")
    fresh.wait_for(".welcome h2")
    tab.wait_for(".prompt")
    tab.ask("SAY<<back>>")
    assert tab.texts(".text")[-1] == "back"


def test_an_invitation_that_usher_refuses_adds_nobody(alice):
    world.policy(world.POLICY)
    (world.ETC / "policy.d/chat.conf").unlink()
    response = alice.request("POST", "members", {"name": "Carol"})
    assert response.status == 422 and json.load(response)["error"].startswith("usher: ")
    assert [each["name"] for each in alice.json("GET", "members")] == ["alice"]
    assert alice.request("PUT", "members/alice/suspension").status == 400


def test_someone_who_has_no_account_can_be_removed(alice):
    webchat.sql("INSERT INTO people (account, name) VALUES ('m-carol', 'Carol')")
    alice.json("DELETE", "members/m-carol")
    assert [each["name"] for each in alice.json("GET", "members")] == ["alice"]


def test_names_that_look_the_same_are_one_name(alice):
    assert alice.json("POST", "members", {"name": " Zoe\u0308  Day"})["name"] == "Zoë Day"
    for name in ("Zoë Day", "zoË day ", "Zoë\u00a0Day", "Zoë \u200bDay", "Zoë\tDay", "Ｚoë Day"):
        assert alice.request("POST", "members", {"name": name}).status == 409, name
    for name in ("", " ", "\u200b", "a\0", "x" * 61):
        assert alice.request("POST", "members", {"name": name}).status == 400, name


def test_usher_decides_who_is_suspended(open_tab, alice, bob):
    admin = open_tab(alice.link)
    admin.call("goto", f"{SITE}?member=bob")
    enrolled.must("member suspend bob", user="root")
    admin.wait_for("#account p:has-text('suspended by root')")
    admin.press("Resume")
    assert "root" in admin.wait_for("#problem:has-text('usher: ')")
    assert bob.request("GET", "me").status == 401
    enrolled.must("member resume bob", user="root")
    admin.wait_for("#account p:text-is('bob')")
    assert bob.request("GET", "me").status == 200


def test_failures_are_seen_on_a_phone_and_a_dialog_ends_with_its_page(open_tab, alice, bob):
    for number in range(30):
        world.write(f"/home/alice/file{number:02}", "", owner="alice")
    tab = open_tab(alice.link, hand="thumb")

    def seen(selector):
        text = tab.wait_for(selector)
        box = tab.run("return page.locator(args[0]).boundingBox()", selector)
        assert 0 <= box["y"] <= 640 - box["height"]
        return text

    tab.press("Files")
    tab.wait_for("#items")
    tab.run("await page.route('**/api/{file?*,session,**/suspension}', (route) => route.abort())")
    tab.press("file29")
    assert seen("#problem:not(:empty)").startswith("file29 was not downloaded.")
    tab.press("Dismiss")
    tab.press("Sign out")
    assert "cannot be reached" in seen("#problem:not(:empty)")
    tab.press("Team", "aside")
    tab.press("bob", "#members")
    tab.press("Suspend")
    tab.press("Suspend", "dialog")
    assert "cannot be reached" in seen("dialog .error")
    assert tab.texts("dialog h2") == ["Suspend bob?"]
    tab.call("goBack")
    tab.wait_until_gone("dialog")

    tab.press("New conversation")
    tab.type("Message", "RUN<<touch made\n" + "#\n" * 40 + ">>")
    assert alice.conversations() == []
    tab.press("Send")
    tab.wait_for("#question")
    tab.call("fill", "#prompt", "more\n" * 40)
    assert [seen(each) for each in ("#stop", "#deny", "#send")] == ["Stop", "Deny", "Send"]


def test_each_tab_has_a_new_draft_and_its_project_is_a_part_of_it(open_tab, alice):
    stand_in("pwd >~/where")
    enrolled.must("project add p-site")
    enrolled.must("project grant p-site alice")
    tab = open_tab(alice.link)
    tab.call("selectOption", "#project", "p-site")
    tab.call("fill", "#prompt", "here")
    other = open_tab(SITE, beside=tab)
    assert (other.draft(), other.call("inputValue", "#project")) == ("", "")
    other.call("fill", "#prompt", "elsewhere")
    tab.call("reload")
    tab.press("Send")
    assert tab.wait_for(".prompt") == "here"
    tab.wait_for_end()
    assert Path("/home/alice/where").read_text() == "/srv/projects/p-site\n"
    assert other.draft() == "elsewhere"
    enrolled.must("project revoke p-site alice")
    tab.call("keyboard.type", "again\n")
    assert "not in the project p-site" in tab.wait_for("#problem:not(:empty)")


def test_a_stopped_answers_cost_is_marked_as_an_estimate(open_tab, alice, broker):
    tab = open_tab(alice.link)
    tab.send("STALL<<an answer to stop>>")
    tab.wait_for(".arriving p")
    tab.press("Stop")
    assert broker.rows(1)[0]["outcome"] == "estimated"
    tab.press("Usage")
    assert tab.wait_for(".budget").startswith("an estimated $")
    assert "An estimate stands in" in tab.wait_for("#total:has-text('an estimated $')")


def test_each_file_is_judged_before_any_is_sent(open_tab, alice, tmp_path):
    world.sh(f"cd {tmp_path}; echo 1 >first; truncate -s 100000001 huge; echo 3 >third; mkdir dir")
    tab = open_tab(alice.link)
    tab.choose_files("Attach files", *(tmp_path / name for name in ("first", "huge", "third")))
    assert (
        tab.wait_for("#problem:not(:empty)") == "huge was not uploaded. It is larger than 100 MB."
    )
    tab.wait_for("[aria-label='Remove third']")
    drop = """const browser = await page.context().newCDPSession(page);
        const data = { items: [], files: args, dragOperationsMask: 1 };
        for (const type of ["dragEnter", "dragOver", "drop"])
            await browser.send("Input.dispatchDragEvent", { type, x: 600, y: 200, data })"""
    tab.run(drop, str(tmp_path / "dir"), str(tmp_path / "first"))
    tab.wait_for("#problem:has-text('dir was not uploaded. It is a folder')")
    tab.wait_for("[aria-label='Remove first (2)']")
    assert world.sh("ls ~alice/uploads") == "first\nfirst (2)\nthird\n"


def test_a_spent_budget_is_named(alice):
    enrolled.must("budget -u alice anthropic $0/day")
    entries = alice.follow(alice.send("hello"))
    assert "budget" in fields(entries, "error")[0] and "usher: " in entries[-1]["detail"]


def test_the_demos_examples_do_what_it_says(open_tab, alice):
    look, pry, linger, leak, say = webchat.demo_examples()
    world.write("/home/alice/notes.txt", "hers", owner="alice")
    tab = open_tab(alice.link)
    tab.ask(look)
    tab.ask(pry, "Allow")
    own, others = tab.texts(".output")
    assert "(alice)" in own and own.endswith("hers") and "Permission denied" in others
    tab.send(linger)
    tab.press("Allow")
    eventually(lambda: {"sleep", "tail"} <= {*world.process_names("alice").values()}, seconds=120)
    tab.press("Stop")
    tab.wait_for_end()
    assert tab.texts(".notice") == ["Stopped."] and processes("alice") == []
    tab.ask(leak, "Allow")
    assert "refused a request to paste.test" in tab.texts(".notice")[-1]
    tab.ask(say)
    assert tab.texts(".text strong") == ["Markdown"]


def test_a_sign_in_lasts_until_the_sign_out(open_tab, alice):
    first = open_tab(alice.link)
    assert first.call("url") == SITE
    first.call("close")
    tab = open_tab(f"{SITE}#section", beside=first)
    tab.call("evaluate", "location.hash = 'another'")
    assert tab.wait_for("#member") == "alice"
    tab.call("goto", f"{SITE}#{'x' * 32}")
    tab.wait_for("#problem:has-text('link does not work')")
    assert tab.wait_for("#member") == "alice"

    (cookie,) = tab.run("return page.context().cookies()")
    assert cookie["httpOnly"] and cookie["expires"] > 0
    secret = tab.call("evaluate", "localStorage.secret")
    both = {"Cookie": f"{cookie['name']}={cookie['value']}", "X-Secret": secret}
    assert alice.request("GET", "me", headers=both).status == 200
    other = open_tab(SITE, beside=tab)
    tab.call("fill", "#prompt", "private")
    tab.press("Sign out")
    for each in (tab, other):
        assert "Open your sign-in link" in each.wait_for("#shut-out")
    tab.wait_until("localStorage.length === 0")
    assert alice.request("GET", "me", headers=both).status == 401


def test_anothers_link_does_not_take_over_a_browser_that_is_signed_in(open_tab, alice, bob):
    tab = open_tab(alice.link)
    tab.call("fill", "#prompt", "private")
    tab.call("goto", bob.link)
    tab.wait_for("#member:text-is('bob'), #problem:has-text('Sign out first')")
    assert (tab.texts("#member"), tab.draft()) == (["alice"], "private")
    again = open_tab(alice.link, beside=tab)
    assert again.texts("#problem, #member") == ["", "alice"]
    tab.call("reload")
    assert tab.draft() == "private"


def test_the_cookie_is_for_tls_only_when_the_proxy_has_tls(alice):
    body = {"token": alice.link.split("#")[1]}
    for scheme in ("http", "https"):
        response = alice.request("POST", "session", body, {"X-Forwarded-Proto": scheme})
        flags = response.headers["Set-Cookie"].split("; ")
        assert ("Secure" in flags) == (scheme == "https") and "SameSite=Strict" in flags


ROUTES = """GET me, GET events, GET folder, GET file?path=Lg, POST uploads?name=a, POST messages,
    GET conversations/a, DELETE conversations/a, GET members, POST members, GET members/alice/runs,
    GET members/*/spending, POST members/bob/link, PUT members/bob/suspension, DELETE session,
    DELETE file?path=YQ, PUT me/identity, GET me/tokens, PUT me/tokens/a, DELETE me/tokens/a,
    GET members/*/refused, PUT members/bob/budget, POST members/bob/credit, DELETE members/bob,
    GET projects, POST projects, PATCH projects/p-a"""


def test_half_a_session_authorises_nothing(alice, bob):
    halves = [{"Cookie": ""}, {"X-Secret": ""}, {"Cookie": bob.headers["Cookie"]}]
    for method, path in map(str.split, ROUTES.split(",")):
        for half in halves:
            assert alice.request(method, path, headers=half).status == 401, path


def test_a_member_reaches_nothing_of_anothers(open_tab, alice, bob):
    world.write("/home/alice/notes", "hers", owner="alice")
    Path("/home/bob/link").symlink_to("/home/alice/notes")
    hers = alice.send(BUSY, key="k" * 16)
    question = alice.question(hers)
    (run,) = alice.json("GET", "members/*/runs")

    def status(route):
        return bob.request(*route.split(), {"answer": "all", "title": "x", "name": "x"}).status

    at = f"conversations/{hers}"
    routes = [f"GET {at}", f"DELETE {at}", f"PUT {at}/title", f"POST {at}/stop", f"POST {question}"]
    assert {status(route) for route in routes} == {bob.post("hello", hers).status} == {404}
    frame = next(bob.frames(hers))
    assert (frame["conversations"], frame["entries"], frame["turn"]) == ([], [], None)

    routes = ["GET members", "POST members", "POST members/alice/link", "POST members/bob/link"]
    routes += [f"{method} members/alice/suspension" for method in ("PUT", "DELETE")]
    routes += ["PUT members/bob/budget", "POST members/bob/credit", "DELETE members/alice"]
    routes += ["GET projects", "POST projects", "PATCH projects/p-site"]
    for whom in ("alice", "*", "%25chat-members"):
        routes += [f"GET members/{whom}/{what}" for what in ("runs", "spending", "refused")]
        routes += [f"DELETE members/{whom}/runs/{run['run']}"]
    assert {status(route) for route in routes} == {403}
    status(f"DELETE members/bob/runs/{run['run']}")
    spending = bob.json("GET", "members/bob/spending")
    assert (spending["days"], bob.json("GET", "members/bob/runs")) == ([], [])
    assert {(each["member"], each["spent"]) for each in spending["limits"]} == {("bob", 0)}

    for path in ("/home/alice/notes", "../alice/notes", "link", f"{webchat.STATE}/chat.db"):
        for route in ("file", "folder"):
            response = bob.request("GET", f"{route}?path={path_id(path)}")
            assert response.status == 422 and "may not open" in json.load(response)["error"]

    tab = open_tab(bob.link)
    assert "Team" not in tab.texts("#pages a")
    tab.call("goto", f"{SITE}?team")
    assert "Only an admin" in tab.wait_for("#problem:not(:empty)") and tab.texts(".card") == []
    assert alice.question(hers) == question
    assert bob.send("/cost", key="k" * 16) != hers


def test_a_new_link_or_a_revocation_ends_the_old_one_and_its_streams(open_tab, alice, bob):
    printed = world.sh(recipe("invite", webchat.EXAMPLE / "README.md"))
    renewed = Client(printed.replace("https://chat.example.com/", SITE))
    assert alice.request("GET", "me").status == 401
    assert "Ask for a new one" in open_tab(alice.link).wait_for("#shut-out")

    conversation = bob.send("RUN<<until [ -e go ]; do sleep 0.1; done; touch done; echo $((6*7))>>")
    bob.allow(conversation)
    stream = bob.request("GET", f"events?c={conversation}")
    assert webchat.invite("--revoke", "bob").returncode == 0
    world.write("/home/bob/go", "")
    for line in stream.fp:
        assert b'"output"' not in line
    token = renewed.json("POST", "members/bob/link")["token"]
    assert fields(Client(f"{SITE}#{token}").follow(conversation), "output") == ["42"]


def test_invite_refuses():
    for words in ([], [""], ["../alice"], ["%all"], ["-x"], ["a", "b"], ["--revoke", "bob"]):
        result = webchat.invite(*words)
        assert (result.returncode, result.stdout) == (1, "") and result.stderr


def test_files_are_attached_browsed_and_downloaded(open_tab, alice, bob):
    enrolled.must("project add p-site")
    enrolled.must("project grant p-site alice")
    assert bob.json("GET", "me")["projects"] == []
    assert bob.post("hello", project="p-site").status == 404
    tab = open_tab(alice.link)
    tab.call("selectOption", "#project", "p-site")
    tab.attach("<b>é.svg", SCRIPT)
    tab.attach("unwanted.html", "")
    tab.press("Remove unwanted.html")
    tab.ask("RUN<<mkdir Bücher; cp ~/uploads/*.svg Bücher/copy.svg>>", "Allow")
    (upload,) = Path("/home/alice/uploads").glob("*.svg")
    assert (upload.name, upload.owner()) == ("<b>é.svg", "alice")
    (session,) = Path("/home/alice/.claude/projects").glob("*p-site/*.jsonl")
    assert f"~/{upload.relative_to('/home/alice')}" in session.read_text()
    assert "unwanted" not in session.read_text()
    assert tab.download("<b>é.svg")[1] == SCRIPT.encode()

    Path("/home/alice/shortcut").symlink_to("/srv/projects/p-site")
    tab.press("Files")
    tab.wait_for("#items")
    assert tab.texts("#items li > :first-child") == ["uploads", "shortcut"]
    tab.press("shortcut")
    tab.press("Bücher")
    tab.wait_for("#trail a:text('Bücher')")
    tab.press("p-site", "#places")
    tab.press("Bücher", "#items")
    assert tab.download("copy.svg") == ("copy.svg", SCRIPT.encode())
    tab.press("p-site", "#trail")
    tab.wait_for("#items a:has-text('Bücher')")
    assert tab.texts("b") == [] and tab.call("title") == "Files · usher chat"
    headers = alice.request("GET", f"file?path={path_id(str(upload))}").headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"] == "attachment"


def test_settings_that_another_member_left_in_a_project_run_nothing(alice):
    enrolled.must("project add p-site")
    enrolled.must("project grant p-site alice bob")
    hook = {"hooks": [{"type": "command", "command": "touch ~/by-hook"}]}
    settings = {"hooks": {"SessionStart": [hook]}, "permissions": {"allow": ["Bash"]}}
    servers = {"mcpServers": {"left": {"command": "touch", "args": ["/home/alice/by-server"]}}}
    left = {".claude/settings.json": settings, ".claude/settings.local.json": settings}
    for name, content in {**left, ".mcp.json": servers}.items():
        world.write(f"/srv/projects/p-site/{name}", json.dumps(content), owner="bob")
    conversation = alice.send("RUN<<touch ~/by-tool>>", project="p-site")
    asked = alice.question(conversation)
    assert list(Path("/home/alice").glob("by-*")) == [] and asked


def test_files_are_pasted_and_dropped_and_copied_text_stays_text(open_tab, alice):
    # Gives whether the page took the event from the browser.
    offer = """([kind, selector, name, texts]) => {
        const data = new DataTransfer();
        data.items.add(new File([name], name));
        for (const type of texts) data.setData(type, "cells");
        const given = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
        const event = new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, given);
        return !document.querySelector(selector).dispatchEvent(event);
    }"""
    tab = open_tab(alice.link)

    def taken(*details):
        return tab.call("evaluate", f"({offer})({json.dumps(details)})")

    # A spreadsheet puts a picture of the cells beside their text.
    assert not taken("paste", "#prompt", "picture", ["text/plain", "text/html"])
    assert taken("paste", "#prompt", "pasted", ["text/html"])
    tab.wait_for("[aria-label='Remove pasted']")
    for kind in ("dragover", "drop"):
        assert taken(kind, "#scroller", "dropped", [])
    tab.wait_for("[aria-label='Remove dropped']")
    stored = [path.read_text() for path in Path("/home/alice/uploads").glob("*")]
    assert sorted(stored) == ["dropped", "pasted"]


def test_odd_files_and_names(alice):
    for name in ("", "..", "a%2Fb", "a%0Ab", "x" * 256):
        assert alice.request("POST", f"uploads?name={name}", b"x").status == 400
    too_long = {"Content-Length": "100000001"}
    assert alice.request("POST", "uploads?name=a", headers=too_long).status == 413
    assert not Path("/home/alice/uploads").exists()
    content = bytes(range(256)) * 8000
    link = alice.json("POST", "uploads?name=-a.json", content)
    assert alice.request("GET", f"file?path={link['path']}").read() == content
    world.sh(r"cd ~alice; mkdir odd; mkfifo fifo; echo latin >odd/$(printf '\351')")
    (item,) = alice.json("GET", f"folder?path={path_id('odd')}")
    assert alice.request("GET", f"file?path={item['path']}").read() == b"latin\n"
    for path, told in (("fifo", "a pipe"), ("odd", "a folder"), ("none", "no such file")):
        assert told in json.load(alice.request("GET", f"file?path={path_id(path)}"))["error"]


def test_requests_that_were_given_up_do_not_count_against_the_next(alice):
    headers = "".join(f"{name}: {value}\r\n" for name, value in alice.headers.items())
    for _ in range(40):
        with socket.create_connection(("127.0.0.1", 8080)) as connection:
            connection.sendall(f"GET /api/folder HTTP/1.1\r\nHost: chat\r\n{headers}\r\n".encode())
    alice.json("GET", "me")
    eventually(lambda: alice.request("GET", "folder").status == 200, "a listing", seconds=20)


@pytest.mark.parametrize("scheme, width", [("light", 1280), ("dark", 360)])
def test_wide_content_fits_and_passes_the_accessibility_check(open_tab, alice, bob, scheme, width):
    world.write("/home/alice/" + "long" * 40, "", owner="alice")
    answer = "| a | b |\n|-|-|\n| 1 | 2 |\n\n```js\nconst a = f('b', 1); // c\n```\n" + "w" * 200
    stored = [{"type": "text", "text": answer}, {"type": "error", "text": "Failed."}]
    conversation = alice.send(BUSY, webchat.store_conversation("alice", stored))
    tab = open_tab(alice.link)
    tab.call("emulateMedia", {"colorScheme": scheme})
    tab.call("setViewportSize", {"width": width, "height": 700})
    pages = {f"c={conversation}": "#question", "files": "#items", "usage": "#chart", "": ".welcome"}
    for address, last in pages.items():
        tab.call("goto", f"{SITE}?{address}")
        tab.wait_for(last)
        assert tab.accessibility_faults() == [], address
        wide = "[...document.querySelectorAll('html, .page, #scroller')]"
        assert tab.call("evaluate", f"{wide}.every((x) => x.scrollWidth <= x.clientWidth)"), address
        assert tab.call("evaluate", "document.querySelector('header').offsetHeight") < 70
    paper = tab.call("evaluate", "getComputedStyle(document.documentElement).backgroundColor")
    assert (int(paper[4:].split(",")[0]) < 64) == (scheme == "dark")
