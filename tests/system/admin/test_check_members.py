"""What `usher check` says of members' accounts and homes, and of the rules that reach them."""

import re
from pathlib import Path

import pytest

import stored
import world
from checked import PAM, altered, assert_one, findings, notes
from crowd import add_crowd
from world import POLICY, sh, usher, variables

pytestmark = pytest.mark.usefixtures("syslog")


def launches(member="alice"):
    return usher("run", "-u", member, "probe").returncode == 0


@pytest.mark.parametrize(
    "script,is_open",
    [
        ("chmod 755 ~alice", True),
        ("chmod 701 ~alice", True),
        ("chmod 750 ~alice", False),
        ("chmod 750 ~alice; chgrp design ~alice", False),
        ("chmod 750 ~alice; chgrp chat-members ~alice", True),
        ("chmod 750 ~alice; usermod -g alice owner", True),
        ("chmod 750 ~alice; gpasswd -a owner alice", True),
        ("setfacl -m u:bob:rx ~alice", True),
    ],
)
def test_a_home_that_others_can_read(script, is_open):
    with altered(script + "; touch ~alice/file; chmod 644 ~alice/file"):
        reads = [world.run(["cat", "/home/alice/file"], user) for user in ("bob", "owner")]
        assert any(each.returncode == 0 for each in reads) == is_open
        assert ["home of alice," in each for each in notes()] == [True] * is_open


def test_only_members_count():
    world.policy("never = bob\n" + POLICY)
    with altered("chmod 755 ~bob ~owner; chage -M 90 bob; chage -d 0 owner"):
        assert notes() == []


def aged(days, name="alice"):
    return f"chage -M 90 -d $(($(date +%s) / 86400 - {days})) {name}"


@pytest.mark.parametrize(
    "script,words,works",
    [
        (aged(0), "will lock out alice,", True),
        (aged(89), "will lock out alice,", True),
        (aged(91), "refused for alice: the password has expired", False),
        ("chage -d 0 alice", "refused for alice: the password has expired", False),
        ("chage -E 2001-01-01 alice", "refused for alice: the account has expired", False),
        ("chown bob ~alice", "refused for alice: the home", False),
        (f"rm -r ~alice; sed -i /mkhomedir/d {PAM}", "alice: the home is missing", False),
    ],
)
def test_one_member_in_trouble_is_a_note(script, words, works):
    with altered(script):
        assert_one(notes(), words)
        assert launches() == works and launches("bob")


@pytest.mark.parametrize("script", [aged(91), aged(5), "chage -d 0 alice"])
def test_the_advice_on_ageing_works(script):
    with altered(script):
        sh(re.search(r"chage( -\w -1)+", notes()[0])[0] + " alice")
        assert notes() == [] and launches()


@pytest.mark.parametrize(
    "script",
    [
        aged(91) + "; sed -i 's/pam_unix.so/& no_pass_expiry/' /etc/pam.d/common-account",
        aged(91) + "; echo account required pam_permit.so >/etc/pam.d/common-account",
        "chage -E 2999-01-01 alice",
        "rm -r ~alice",
    ],
)
def test_what_stops_no_launch(script):
    with altered(script):
        assert notes() == [] and launches()


def test_every_member_in_trouble_is_a_warning():
    with altered(f"{aged(91)}; {aged(91, 'bob')}"):
        assert_one(findings(), "warning", "alice, bob: the password has expired")


def rule(name, *lines, callers="chat", members="alice", harnesses="*"):
    head = f"[allow {name}]\ncallers = {callers}\nmembers = {members}\nharnesses = {harnesses}\n"
    return head + "".join(f"{line}\n" for line in lines)


@pytest.mark.parametrize(
    "first,lost",
    [
        (rule("first"), "(KEY, SITE_*)"),
        (rule("first", "pass_env = KEY SITE_URL"), "(SITE_*)"),
        (rule("first", "pass_env = SI*"), "(KEY)"),
        (rule("first", callers="owner %chat", members="%design", harnesses="probe"), "(KEY, "),
        (rule("first", "pass_env = K* SITE_* MORE", "umask = 007"), None),
        (rule("first", callers="owner"), None),
        (rule("first", members="stranger"), None),
        (rule("first", harnesses="shell"), None),
        (rule("first", "actions = provision verify"), None),
    ],
)
def test_a_rule_that_hides_the_variables_of_a_later_one(first, lost):
    later = rule("later", "pass_env = KEY SITE_*", members="%chat-members", harnesses="probe")
    world.policy(first + later)
    offered = {"KEY": "1", "SITE_NAME": "2"}
    seen = variables(world.probed(usher("run", "-u", "alice", "probe", env=offered)))
    assert (offered.keys() <= seen.keys()) == (lost is None)
    if lost:
        assert_one(notes(), "'later'", f"pass_env {lost}", "chat runs probe as alice", "'first'")
    else:
        assert notes() == []


@pytest.mark.parametrize("setting", ["umask = 007", "path = /opt/bin", "deny_syscalls = ptrace"])
def test_a_rule_that_hides_another_setting(setting):
    world.policy(POLICY + rule("later", setting))
    assert_one(notes(), "'later'", f"set {setting.split()[0]} when", "'chat'")
    world.policy(POLICY + f"{setting}\n" + rule("later", setting))
    assert notes() == []
    world.policy(rule("first", setting) + rule("all", members="%chat-members"))
    assert notes() == []


# A directory that ignores case and lists nobody, as SSSD does with Active Directory.
FOLDING = r"""
#include <nss.h>
#include <pwd.h>
#include <strings.h>
enum nss_status _nss_folding_getpwuid_r(uid_t uid, struct passwd *entry) {
    *entry = (struct passwd){"carol", "*", 7000, 100, "", "/home/carol", "/bin/sh"};
    return uid == 7000 ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}
enum nss_status _nss_folding_getpwnam_r(const char *name, struct passwd *entry) {
    int known = !strcasecmp(name, "carol") || !strcasecmp(name, "carol@corp.example");
    return _nss_folding_getpwuid_r(known ? 7000 : 0, entry);
}
"""


@pytest.fixture
def folding():
    sh("cc -shared -fPIC -xc -o /usr/lib/libnss_folding.so.2 -", input=FOLDING)
    sh("install -d -m 700 -o 7000 /home/carol")
    with altered("sed -i 's/^passwd:.*/& folding/' /etc/nsswitch.conf"):
        yield


@pytest.mark.parametrize("word", ["Carol", "carol@corp.example"])
def test_a_name_that_the_directory_finds_and_the_rule_does_not(folding, word):
    world.policy(rule("a", members=word))
    assert "no rule lets" in usher("run", "-u", word, "probe").stderr
    assert_one(findings(), "warning", f"'{word}' never matches", "'carol'")
    world.policy(rule("a", callers=f"{word} CAROL"))
    assert_one(findings()[:1], "warning", f"'{word}' never matches")
    for works in (
        rule("a", members=f"bob {word}"),
        rule("a", members=word) + rule("b", members="%users"),
    ):
        world.policy(works)
        assert_one(notes(), f"'{word}' never matches")
    world.policy(rule("a", members="carol 7000"))
    assert notes() == []
    assert world.probed(usher("run", "-u", "carol", "probe"))["cwd"] == "/home/carol"


def opens_of(*args):
    """How often usher-admin itself, without the launches that it makes, opens each database."""
    trace = ["strace", "-o", "/run/trace", "-e", "trace=openat"]
    result = world.run([*trace, world.USHER, *args], user="root")
    text = Path("/run/trace").read_text()
    return result.stdout, [text.count(f'"/etc/{name}"') for name in ("passwd", "group", "shadow")]


@pytest.mark.parametrize("command", [["check"], ["provision", "--all", "tool"]])
def test_more_accounts_and_rules_cost_no_more_passes_over_the_databases(command):
    stored.install("v1")
    counts = []
    for accounts in (40, 160):
        with altered(":", "rm -r /home/m[0-9]*"):
            add_crowd(accounts, rules=accounts // 2, mode=0o750)
            said, opens = opens_of(*command)
        assert said.endswith(
            "0 findings\n" if command == ["check"] else f"\n{accounts} provisioned\n"
        )
        counts.append(opens)
    assert counts[0] == counts[1] and 0 < min(counts[0][:2]) and max(counts[0]) < 40


def test_a_crowd_is_judged_as_a_few_are():
    with altered(":", "rm -r /home/m[0-9]*"):
        add_crowd(100, rules=50)
        sh("gpasswd -a m99 disk; usermod -g team49 -G disk owner; chmod 755 /home/m?? ~owner")
        sh("chmod 750 ~m5; chgrp team7 ~m5; chmod 750 ~m6")
        said = usher("check", user="root").stdout
    assert re.findall(r"reaches (\w+), who has a way to root", said) == ["m99", "owner"]
    assert "home of m10, m11, m12, m13, m14, m15, m16, m17, m18, m19 and 82 more," in said
