"""A team's day behind nginx with TLS: by mouse, by thumb, by keyboard alone, and in Firefox.

With --full, the slow upload outlasts the five minutes that Node allows by default.
"""

import hashlib
import os
import pwd
import re
import socket
from pathlib import Path

import pytest

import brokering
import enrolled
import outside
import webchat
import world
from browser import Browser
from recipes import recipe

SITE = "https://localhost/"
NGINX = """daemon off; master_process off; pid /run/nginx.pid; error_log stderr;
events {{}}
http {{ access_log off; {temporary} {site} }}
"""
CERTIFICATE = """mkdir -p /etc/ssl/chat; cd /etc/ssl/chat
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost \
    -keyout privkey.pem -out fullchain.pem"""
TOKEN = "made-up-token-of-zoe"
WORK = """cp ~/uploads/plan.txt .; git init -q; git add .; git commit -qm Plan
git log --format='%an <%ae>' >log
curl -s https://code.test/ >/dev/null; curl -s https://other.test/ >/dev/null
cat log"""


@pytest.fixture(scope="module", autouse=True)
def nginx():
    world.sh(CERTIFICATE)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path /run/nginx-{kind};" for kind in kinds)
    site = recipe("nginx", webchat.EXAMPLE / "README.md").replace("443", "127.0.0.1:443")
    config = world.write("/run/nginx.conf", NGINX.format(temporary=temporary, site=site))
    program = world.SOURCE / "tests/.cache/nginx/usr/sbin/nginx"
    process = world.spawn([program, "-e", "stderr", "-c", config], "root", stderr=None)
    world.eventually(lambda: socket.socket().connect_ex(("127.0.0.1", 443)) == 0, "nginx")
    yield
    process.kill()
    process.wait()


@pytest.fixture(scope="module")
def code_host():
    return outside.Outside().host("code.test")


@pytest.fixture
def service(broker, code_host):
    """With one upstream, as `usher setup` leaves a host."""
    others = re.compile(r"\[upstream (openai|gemini)[^[]*")
    world.write(brokering.CONFIG, others.sub("", brokering.CONFIG.read_text()))
    lines = ("managers = chat", "read = https://code.test/", "auth = bearer")
    outside.configure(outside.service("code", *lines))
    code_host.forget()
    return code_host


@pytest.fixture
def open_in(request, open_tab):
    """Opens a link for the hand that the test is about."""
    if request.param != "firefox":
        yield lambda link: open_tab(link, hand=request.param)
        return
    firefox = Browser(firefox=True)
    yield firefox.open
    faults = firefox.close_tabs()
    firefox.close()
    assert faults == []


def through_nginx(link):
    return link.replace(webchat.SITE, SITE)


def check(tab, selector):
    """Once it shows that, the page must be accessible and fit its width."""
    text = tab.wait_for(selector)
    if tab.hand == "keyboard" or tab.browser.is_firefox:
        return text  # the mouse has seen the same page
    assert tab.accessibility_faults() == []
    wide = "[...document.querySelectorAll('html, .page, #scroller, dialog')]"
    assert tab.call("evaluate", f"{wide}.every((x) => x.scrollWidth <= x.clientWidth)")
    return text


def welcome_zoe(admin):
    """Gives her link."""
    admin.press("Team")
    admin.press("Invite")
    admin.fill_in("Invite", {"Their name": "Zoe Day"})
    link = admin.call("inputValue", "#link")
    admin.fill_in("Close")
    admin.press("New project")
    admin.fill_in("Make it", {"Its name": "Site"})
    check(admin, "dialog:has-text('Who works in p-site?')")
    admin.fill_in("Save", {"Zoe Day": True})
    admin.wait_for("#projects small:text-is('Zoe Day')")
    admin.press("Zoe Day", "#members")
    admin.press("Change budget")
    check(admin, "dialog")
    admin.fill_in("Save", {"A day, in dollars": "0.36"})
    admin.wait_for(".budget:has-text('$0.00 of $0.36 today')")
    return link


def give_token_and_address(tab):
    tab.press("Settings")
    tab.press("Paste a token for code")
    tab.fill_in("Save", {"Token": f" {TOKEN} "})
    check(tab, "#tokens small:has-text('Yours')")
    tab.press("Change")
    tab.fill_in("Save", {"E-mail address": "zoe@example.com"})
    assert TOKEN not in tab.call("content")
    assert world.run(["grep", "-r", TOKEN, "/srv/chat", "/home"], "root").returncode == 1


def work_through_a_restart(tab, server, plan):
    tab.press("New conversation")
    if tab.hand == "keyboard":
        tab.call("keyboard.press", "Shift+Tab")
        tab.call("keyboard.press", "Shift+Tab")
        tab.call("keyboard.type", "p")
    else:
        tab.call("selectOption", "#project", "p-site")
    tab.choose_files("Attach files", plan)
    tab.wait_for("[aria-label='Remove plan.txt']")
    tab.type("Message", "RUN<<" + WORK.replace("\n", "; ") + ">>")
    tab.press("Send")
    check(tab, "#question")
    server.kill()
    tab.wait_for("#problem:has-text('cannot be reached')")
    server.start()
    tab.wait_until_gone("#problem:not(:empty)")
    tab.press("Allow")
    tab.wait_for_end()
    assert "You have used 83% of the day's budget" in check(tab, "#warning")
    author = "Zoe Day <zoe@example.com>"
    assert tab.texts(".output") == [author] and len(tab.texts(".prompt, .tool, .text")) == 3
    (notice,) = tab.texts(".notice, .error")
    assert "refused a request to other.test" in notice


def tidy_files(tab, plan):
    tab.press("Files")
    tab.press("Attachments")
    assert tab.download("plan.txt") == ("plan.txt", b"the plan")
    tab.press("p-site", "#places")
    tab.wait_for("#items :text('log')")
    tab.choose_files("Upload", plan)
    check(tab, "[aria-label='Delete plan (2).txt']")
    tab.press("Delete plan.txt")
    tab.fill_in("Delete")
    assert tab.texts("#items li > :first-child") == ["log", "plan (2).txt"]
    assert world.sh("ls /srv/projects/p-site") == "log\nplan (2).txt\n"


@pytest.mark.parametrize("open_in", ["mouse", "thumb", "keyboard", "firefox"], indirect=True)
def test_a_day(broker, service, server, alice, open_in, tmp_path):
    plan = world.write(tmp_path / "plan.txt", "the plan")
    admin = open_in(through_nginx(alice.link))
    (cookie,) = admin.run("return page.context().cookies()")
    assert cookie["secure"] and cookie["httpOnly"]
    tab = open_in(welcome_zoe(admin))
    (account,) = tab.texts(".welcome code")
    give_token_and_address(tab)
    work_through_a_restart(tab, server, plan)
    assert [each.headers["Authorization"] for each in service.requests] == [f"Bearer {TOKEN}"]
    tidy_files(tab, plan)

    admin.press("Team")
    assert check(admin, "#refused li > span") == "Zoe Day other.test"
    admin.press("Zoe Day", "#members")
    admin.press("Give back")
    admin.fill_in("Give back", {"How much, in dollars": "0.25"})
    check(admin, ".budget:has-text('$0.05 of $0.36')")
    tab.press("New conversation")
    tab.wait_until_gone("#warning")
    tab.send(f"STALL<<as it comes, for {account}>>")
    assert tab.wait_for(".arriving p").startswith("as it comes")

    admin.press("Remove")
    admin.fill_in("Remove")
    admin.wait_for("#projects small:text-is('nobody yet')")
    tab.wait_for("#shut-out")
    assert len(admin.texts("#members li")) == 1 and webchat.sql("SELECT * FROM entries") == []
    assert list(Path(pwd.getpwnam(account).pw_dir).iterdir()) == []
    assert enrolled.states()[account] == "erased" and not list(brokering.STATE.glob("keys/*/*"))


def test_a_slow_upload_shows_its_progress_and_can_be_cancelled(open_tab, alice, tmp_path, request):
    big = world.write(tmp_path / "big", os.urandom(1_000_000) * 100)
    tab = open_tab(through_nginx(alice.link))
    throttle = """page.line ??= await page.context().newCDPSession(page);
        await page.line.send("Network.enable", { maxTotalBufferSize: 0 });
        const conditions = { uploadThroughput: args[0], downloadThroughput: args[1] };
        await page.line.send("Network.emulateNetworkConditions",
            { offline: false, latency: 0, ...conditions })"""
    under_way = "document.querySelector('progress')?.position > 0"
    tab.run(throttle, 125_000, -1)
    tab.choose_files("Attach files", big)
    tab.wait_until(under_way)
    assert check(tab, "#transfers small").endswith("of 100 MB")
    tab.press("Cancel big")
    world.eventually(lambda: not world.processes("alice"), "the upload's end")
    assert world.sh("ls -A ~alice/uploads") == "" and tab.texts("#problem, #transfers") == [""]

    seconds = 400 if request.config.getoption("--full") else 4
    tab.run(throttle, 100_000_000 // seconds, 125_000)
    tab.choose_files("Attach files", big)
    tab.call("waitForSelector", "[aria-label='Remove big']", {"timeout": (seconds + 300) * 1000})
    stored = Path("/home/alice/uploads/big").read_bytes()
    assert hashlib.sha256(stored).digest() == hashlib.sha256(big.read_bytes()).digest()
    tab.press("Files")
    tab.press("Attachments")
    tab.press("big")
    tab.wait_until(under_way)
    tab.press("Cancel big")
    world.eventually(lambda: not world.processes("alice"), "the download's end")
