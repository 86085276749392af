"""`usher setup` on a host with no systemd, cgroups or quotas. tests/e2e/server has one with all."""

import json
import re
from pathlib import Path

import pexpect
import pytest

import enrolled
import outside
import team_host
import world
from injection import edited
from team_host import BROKER, KEY, POLICY, as_root, set_up, stand_in, state
from world import ETC, assert_refused, sh, write

KEY_FILE = ETC / "keys/anthropic"
RELEASE = world.SOURCE / "tests/system/promises/0.2.0/stored.tar.gz"


def listed(word, printed):
    return "\n".join(re.findall(rf"^{word}: +(.*)", printed, re.M))


def test_it_does_what_the_host_can_and_a_second_run_changes_nothing():
    stand_in("claude", "echo 1.0")
    stand_in("codex", "echo 1.0")
    printed = set_up()
    for word in ("claude", "key for anthropic", "network = listed", "$20/day", team_host.REGISTRY):
        assert word in listed("on", printed)
    for word in ("systemd", "memory", "quotas", "codex: it needs another provider"):
        assert word in listed("off", printed)
    assert KEY not in printed + POLICY.read_text() + BROKER.read_text()
    modes = sh(f"stat -c '%U %G %a' {KEY_FILE} /srv/chat {POLICY}")
    assert modes == "root usher-broker 640\nchat chat 700\nroot root 644\n"

    with team_host.running_broker():
        before = [world.snapshot(path) for path in (ETC, team_host.STORE, *enrolled.FILES)]
        again = as_root("setup")
        assert [world.snapshot(path) for path in (ETC, team_host.STORE, *enrolled.FILES)] == before
        assert again.returncode == 0 and again.stdout.startswith("nothing to change\n")
        assert "\n0 findings\n" in again.stdout
        for line in ("member add m-ann", "project add p-a", "project grant p-a m-ann", "usage"):
            enrolled.must(line)
        enrolled.must("member secrets m-ann", input="A=b\n")
        plan = json.loads(enrolled.must("run -u m-ann --dry-run --json command true"))
        assert plan["network"] == "listed"
        assert enrolled.as_member("m-ann", "echo $A") == "b\n"


def test_a_killed_run_is_finished_by_the_next(request):
    stand_in("claude", "echo 1.0")
    points = team_host.kill_points(["setup"], request.config.getoption("--every-fault"), input=KEY)
    whole = state()
    for point in points:
        team_host.wipe()
        team_host.kill(point, ["setup"], input=KEY)
        assert not POLICY.exists() or POLICY.read_bytes() == whole[str(POLICY)][3]
        set_up()
        assert state() == whole, point
        assert enrolled.complaints() == ""


@pytest.mark.parametrize("path", ["policy.d/50-chat.conf", "broker.conf"])
def test_a_host_with_the_config_of_0_2_is_left_as_it_is(path):
    sh(f"tar -C / -xpzf {RELEASE} etc/usher/{path}")
    before = state()
    done = as_root("setup", input=KEY)
    assert (done.returncode, done.stderr, state()) == (1, "", before)
    assert "nothing is changed" in done.stdout and "+network = listed" in done.stdout


def test_a_dry_run_asks_nothing_and_changes_nothing():
    before = state()
    done = as_root("setup", "--dry-run")
    assert (done.returncode, state()) == (0, before)
    assert "would add the account chat" in done.stdout and "+key_file" in done.stdout


def test_a_later_run_adds_what_is_new_and_spares_what_was_edited():
    assert "claude: it is not installed" in listed("off", set_up("--backend", "web"))
    stand_in("opencode", "echo 1.0")
    sh(f"sed -i 's/$20/$7/' {BROKER}")
    changed = BROKER.read_text()
    printed = set_up(key="")
    Path("/usr/local/bin/opencode").unlink()
    assert BROKER.read_text() == changed and "$7/day" in listed("on", printed)
    assert "callers = web\n" in POLICY.read_text() and "= opencode shell" in POLICY.read_text()
    assert_refused(as_root("setup", "--backend", "chat"), "set up for the backend web")

    set_up("--key-file", write("/root/key", f"{KEY}new"))
    assert KEY_FILE.read_text() == f"{KEY}new\n"
    other = write("/root/key", "xai-0123456789abcdef")
    assert_refused(as_root("setup", "--key-file", other), "set up for anthropic")


def test_it_repeats_no_section_of_the_admins():
    set_up()
    BROKER.rename(ETC / "broker.conf")
    assert "stays as it is" in set_up() and not BROKER.exists()


def test_without_namespaces_it_says_so_and_later_switches_nothing_off():
    with edited("/usr/bin/unshare", lambda _: b"#!/bin/sh\nexit 1\n"):
        assert "agents can reach any address" in listed("off", set_up())
    assert "network" not in POLICY.read_text()
    set_up()
    with edited("/usr/bin/unshare", lambda _: b"#!/bin/sh\nexit 1\n"):
        set_up()
    assert "network = listed" in POLICY.read_text()


class TestTheKey:
    def test_it_is_asked_for_and_not_shown(self):
        terminal = pexpect.spawn(world.USHER, ["setup"], encoding="utf-8", timeout=120)
        terminal.expect("API key")
        terminal.sendline(KEY)
        assert KEY not in terminal.read() and KEY_FILE.read_text() == f"{KEY}\n"

    def test_it_chooses_the_provider_however_it_was_saved(self):
        set_up("--key-file", write("/root/key", "\ufeff xai-0123456789abcdef \r\n\r\n"))
        assert (ETC / "keys/xai").read_text() == "xai-0123456789abcdef\n"
        assert "url = https://api.x.ai/v1" in BROKER.read_text()
        assert "harnesses = grok " in POLICY.read_text()

    def test_it_can_come_later(self):
        assert "a key for the team" in listed("off", set_up("--no-key", key=""))
        assert "key_file" not in BROKER.read_text() and "nothing to change" in set_up(key="")
        set_up("--key-file", "/dev/stdin")
        assert f"key_file = {KEY_FILE}" in BROKER.read_text()


def test_bad_input_changes_nothing():
    sh("mkdir /srv/web")
    before = state()
    for options, key, words in [
        ([], "", "there is no key"),
        ([], f"ANTHROPIC_API_KEY={KEY}", "not one whole API key"),
        (["--key-file", write("/root/key", KEY.encode("utf-16"))], "", "UTF-8"),
        (["--key-file", "/dev/zero"], "", "not one whole API key"),
        (["--key-file", "/root/none"], "", "No such file"),
        ([], "sk-of-some-gateway-0123456789", "provider is unknown"),
        (["--no-key", "--key-file=x"], "", "not allowed with"),
        (["--backend", "root"], KEY, "account of its own"),
        (["--backend", "a\n[allow b]"], KEY, "cannot be the backend"),
        (["--backend", "m-chat"], KEY, "cannot be the backend"),
        (["--backend", "web"], KEY, "/srv/web is in the way"),
    ]:
        done = as_root("setup", *options, input=key)
        assert_refused(done, words)
        assert "0123456789" not in done.stderr
    assert_refused(world.usher("setup", user="owner"), "is for root")
    assert state() == before


@pytest.mark.parametrize("loose", ["bin/claude", "deep/program", ".."])
def test_a_cli_that_another_account_could_change_is_not_taken(loose):
    package = "/opt/node_modules/claude"
    for name in ("bin/claude", "deep/program"):
        write(f"{package}/{name}", "#!/bin/sh\n", 0o755)
    sh(f"ln -s {package}/bin/claude /usr/local/bin/; chown owner {package}/{loose}")
    printed = as_root("setup", "--dry-run").stdout
    sh("chown -R root /opt")
    assert "install claude" not in printed
    assert "would install claude" in as_root("setup", "--dry-run").stdout


class TestRegistries:
    @pytest.fixture(autouse=True)
    def no_settings_stay(self):
        yield
        sh("rm -f /etc/pip.conf /root/.npmrc; : >/etc/environment")

    def reads(self, **options):
        return re.findall(r"\+read = (.*)", as_root("setup", "--dry-run", **options).stdout)

    def test_the_real_npm_tells_its_own_and_never_a_credential(self):
        Path("/usr/local/bin/npm").unlink()
        path = Path(sh("npm config get globalconfig --no-update-notifier").strip())
        settings = "registry=https://npm.example.com/all\r\n"
        settings += "@acme:registry=https://acme.example.com:8443/\r\n"
        write(path, settings + "//npm.example.com/all/:_authToken=secret\r\n")
        write("/root/.npmrc", "registry=https://mine.example.com/")
        printed = set_up()
        assert "secret" not in printed + BROKER.read_text()
        urls = re.search("read = (.*)", BROKER.read_text())[1].split()
        assert sorted(urls) == ["https://acme.example.com:8443/", "https://npm.example.com/all/"]
        write(path, "registry=https://me:secret@npm.example.com/\n")
        assert "secret" not in set_up() + BROKER.read_text()
        sh(f"chown owner {path}")
        assert f"npm: others than root can change {path}" in listed("off", set_up())
        assert "[service npm]" not in BROKER.read_text()
        path.unlink()

    def test_a_member_can_read_them_and_nothing_else(self):
        net = outside.Outside()
        registry, other = net.host("npm.example.com"), net.host("other.example.com")
        set_up()
        package = f"{team_host.REGISTRY}@acme%2ftool"
        script = f"curl -s {package}; curl -s -X PUT {package}; curl -s https://other.example.com/"
        with team_host.running_broker():
            enrolled.must("member add m-ann")
            seen = enrolled.as_member("m-ann", script)
        assert seen.startswith("hello from npm.example.com") and seen.count("usher: ") == 2
        assert [each.method for each in registry.requests] == ["GET"] and other.connections == 0

    def test_pips(self):
        assert self.reads()[1] == "https://pypi.org/ https://files.pythonhosted.org/"
        settings = "\ufeff[global]\r\nindex_url = https://me:secret@Pip.example.com/a/simple\r\n"
        settings += "extra-index-url =\r\n  https://b.example.com/+simple/\r\n"
        write("/etc/pip.conf", settings + "  http://localhost:3141/\r\n  https://c.example.com/*/")
        assert self.reads()[1] == "https://pip.example.com/a/ https://b.example.com/"
        write("/etc/environment", 'PIP_INDEX_URL="https://env.example.com/simple/"\n')
        assert self.reads(env={"PIP_INDEX_URL": "https://mine.example.com/"})[1].startswith(
            "https://env.example.com/ "
        )
        sh("chmod 666 /etc/pip.conf")
        assert self.reads() == [team_host.REGISTRY]
