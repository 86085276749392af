"""usher check."""

import pytest

import stored
import world
from checked import PAM, assert_one, findings, notes
from stored import STORE
from world import DRIVER, ETC, POLICY, ROOT, sh, usher, write

SECRETS = ETC / "secrets"
pytestmark = pytest.mark.usefixtures("syslog")


def test_a_fresh_installation_and_a_usual_one_have_no_finding():
    stored.install("v1", tree=True)
    write(SECRETS / "alice.env", "KEY=value\n", 0o600)
    assert findings() == findings(user="stranger") == []
    partial = usher("check", user="stranger").stdout
    assert f"note: {SECRETS} was not checked" in partial and "note: sudo's" in partial
    world.policy((world.SOURCE / "policy/policy.conf").read_text())
    assert usher("check", user="root").stdout == "0 findings\n"


def test_every_bad_file_is_named_with_its_line():
    write(ETC / "policy.d/a.conf", "[allow a]\ncaller = chat\n")
    write(ETC / "policy.d/b.conf", "\n\n[allow b]\ncallers = chat\n")
    world.profile("x", "\nprovision = move\n")
    write(SECRETS / "bob.env", "A=1\n\nhunter2\n", 0o600)
    places = [each.split()[1] for each in findings()]
    files = [
        "policy.d/a.conf:2:",
        "policy.d/b.conf:3:",
        "harness.d/x.conf:2:",
        "secrets/bob.env:3:",
    ]
    assert places == [f"{ETC}/{name}" for name in files]
    assert "hunter2" not in usher("check", user="root").stdout


@pytest.mark.parametrize(
    "name,text,mode,words",
    [
        ("policy.d/a.conf", "", 0o666, ["error", "writable"]),
        ("policy.d/a.txt", "", 0o644, ["warning", "is not read"]),
        ("harness.d/a.conf", "", 0o600, ["error", "members cannot read"]),
        ("harness.d/a b.conf", "", 0o644, ["warning", "rename"]),
        ("harness.d/a.conf", "program = /missing", 0o644, ["warning", "/missing"]),
        ("secrets/bob.env", "", 0o640, ["error", "chmod 600"]),
        ("secrets/bob", "", 0o600, ["warning", ".env"]),
        ("secrets/Bob.env", "", 0o600, ["warning", "no account"]),
        ("secrets/bob.env", "HOME=/x", 0o600, ["warning", "ignored"]),
    ],
)
def test_a_file_with_a_wrong_name_or_mode(name, text, mode, words):
    write(ETC / name, text, mode)
    assert_one(findings(), name, *words)


@pytest.mark.parametrize(
    "harm,cure,words",
    [
        (f"chmod 755 {ROOT}", f"chmod 4755 {ROOT}", ["not setuid"]),
        (f"chmod 755 {DRIVER}", f"chmod 711 {DRIVER}", ["chmod 711"]),
        (f"mount --bind -o nosuid {ROOT} {ROOT}", f"umount {ROOT}", ["nosuid"]),
        (f"chmod 755 {SECRETS}", ":", ["chmod 700"]),
        (f"chmod 700 {ETC}/harness.d", ":", ["chmod 755"]),
        (f"rm {PAM}", ":", [PAM, "restore"]),
        (f"chmod 666 {PAM}", ":", [PAM, "writable"]),
        (f"sed -i /^session/d {PAM}", ":", ["no session line"]),
        (f"sed -i /^@include/d {PAM}", ":", ["no account line"]),
        (f"sed -i '2i @include common-session' {PAM}", ":", [f"{PAM}:2", "never closes"]),
        ("echo >/usr/share/usher/pam.d/other", ": >/usr/share/usher/pam.d/other", ["empty it"]),
        (f"chmod 750 {ETC}", f"chmod 755 {ETC}", [f"cannot enter {ETC};"]),
        ("chmod 750 /usr/share/usher", "chmod 755 /usr/share/usher", ["cannot enter"]),
        (f"chmod 750 {STORE}/objects", f"chmod 755 {STORE}/objects", ["cannot enter"]),
        (f"chmod 600 {STORE}/harnesses/tool", f"chmod 644 {STORE}/harnesses/*", ["cannot read"]),
        (f"mount --bind -o noexec {STORE} {STORE}", f"umount {STORE}", ["noexec"]),
        (f"chmod 777 {STORE}", f"chmod 755 {STORE}", ["writable"]),
    ],
)
def test_a_fault_of_the_installation(harm, cure, words):
    stored.install("v1")
    sh(f"cp -p {PAM} /run/pam; {harm}")
    try:
        assert_one(findings(), *words)
    finally:
        sh(f"cp -p /run/pam {PAM}; {cure}")


def test_a_damaged_store():
    stored.empty_store()
    digests = stored.install("v1"), stored.install("v2")
    for digest in digests:
        path = STORE / "objects" / digest
        path.write_text(path.read_text().replace("echo", "ohce"))
    current, previous = findings()
    stored.empty_store()
    assert current.startswith("error: tool: ") and digests[1] in current
    assert previous.startswith("warning: the previous tool: ") and digests[0] in previous


@pytest.mark.parametrize(
    "line,words",
    [
        ("callers = chta", ["no account 'chta'"]),
        ("members = %missing", ["no group 'missing'"]),
        ("members = daemon", ["below min_uid"]),
        ("harnesses = cluade", ["no harness 'cluade'"]),
        ("pass_env = LD_PRELOAD", ["never passes"]),
        ("pass_env = *", ["all of the caller's"]),
        ("callers = %design", ["alice", "caller too"]),
    ],
)
def test_a_rule_that_hardly_does_what_was_meant(line, words):
    draft = write("/tmp/draft.conf", POLICY + line, owner="owner")
    assert_one(findings("--policy", draft, user="owner"), f"warning: {draft}:2: ", *words)


@pytest.mark.parametrize(
    "grant,through",
    [
        ("gpasswd -a bob disk", "the group disk"),
        ("echo 'x , bob ALL = ALL' >/etc/sudoers.d/x", "/etc/sudoers.d/x"),
        ("echo '%bob ALL=(ALL) /bin/ls' >/etc/sudoers.d/x", "/etc/sudoers.d/x"),
        ("echo 'User_Alias OPS = x, bob' >/etc/sudoers.d/x", "/etc/sudoers.d/x"),
        ("echo 'permit nopass setenv { A alice } :bob' >/etc/doas.conf", "/etc/doas.conf"),
    ],
)
def test_a_member_with_a_way_to_root(grant, through):
    sh(f"{grant}; echo 'chat ALL=(alice, bob) ALL\n# alice ALL=ALL' >/etc/sudoers.d/y")
    try:
        assert_one(findings(), "warning", "reaches bob", through)
        world.policy("never = bob\n" + POLICY)
        assert findings() == []
    finally:
        sh("usermod -G chat-members bob; rm -f /etc/sudoers.d/[xy] /etc/doas.conf")


@pytest.mark.parametrize(
    "services,warned",
    [
        ("ldap files", 1),
        ("ldap [NOTFOUND=continue] files", 1),
        ("files ldap [UNAVAIL=return] x", 0),
    ],
)
def test_a_directory_service_whose_outage_would_be_hidden(services, warned):
    world.policy("")
    sh(f"sed -i.kept 's/^group:.*/group: {services} # sss x/' /etc/nsswitch.conf")
    try:
        assert ["UNAVAIL=return" in each for each in findings()] == [True] * warned
    finally:
        sh("mv /etc/nsswitch.conf.kept /etc/nsswitch.conf")


def test_a_rule_for_a_harness_that_is_not_installed_yet():
    world.policy(POLICY.replace("*", "shell codex"))
    assert_one(notes(), "codex", "not installed", "usher install codex")


@pytest.mark.parametrize("value", "012")
def test_a_kernel_that_lets_members_trace_the_driver(value):
    """The real setting is the host's, so a file stands in for it."""
    sh(f"echo {value} >/run/dumpable; mount --bind /run/dumpable /proc/sys/fs/suid_dumpable")
    try:
        assert ["fs.suid_dumpable" in each for each in notes()] == [True] * (value == "1")
    finally:
        sh("umount /proc/sys/fs/suid_dumpable")


def test_a_name_on_the_never_list_that_is_nobodys():
    world.policy("never = alcie bob %missing\n" + POLICY)
    assert_one(notes(), "never list", "'alcie'")


def test_a_draft_that_could_not_join_the_installed_policy():
    result = usher("check", "--policy", write("/tmp/draft.conf", POLICY), user="root")
    assert result.returncode == 0 and "must replace" in result.stdout and "'chat'" in result.stdout


def test_a_draft_that_cannot_be_read():
    assert_one(findings("--policy", "/missing"), "error", "/missing")
