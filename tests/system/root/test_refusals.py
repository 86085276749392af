"""Each refusal is status 125 and one line. Nothing runs and nothing is written."""

import contextlib
import json
import os
import pwd
from pathlib import Path

import pytest

import world
from world import ETC, ROOT, USHER, assert_refused, policy, sh, usher, write

PAM_FILE = Path("/etc/pam.d/usher")
ANYONE = "[allow all]\ncallers = chat\nmembers = {}\nharnesses = *\n"


def refused(code, *words, member="alice", options=(), before=(), **how):
    """Guarded and with --exec alike."""
    homes = world.snapshot("/home")
    argv = [*before, USHER, "run", "-u", member, *options]
    script = ["shell", "-c", "touch /tmp/ran"]
    for mode in ("--guard", "--exec"):
        world.assert_refused(world.run([*argv, mode, *script], **how), *words)
    event = json.loads(world.run([*argv, "--status-fd", "1", *script], **how).stdout)
    assert (event["event"], event["code"]) == ("error", code)
    assert not os.path.exists("/tmp/ran") and world.snapshot("/home") == homes


def allowed(member="alice"):
    result = world.run(world.shell("echo $USER", member=member))
    assert (result.stdout, result.stderr) == (member + "\n", "")


@contextlib.contextmanager
def changed(do, undo):
    sh(do)
    try:
        yield
    finally:
        sh(undo)


@contextlib.contextmanager
def pam_file(text):
    original = PAM_FILE.read_text()
    write(PAM_FILE, text(original))
    try:
        yield
    finally:
        write(PAM_FILE, original)


def test_the_shipped_policy_allows_nobody():
    policy((world.SOURCE / "policy/policy.conf").read_text())
    refused("not-allowed", "no rule names chat", "policy.conf")


def test_a_caller_whom_no_rule_names():
    refused("not-allowed", "no rule names stranger", user="stranger")


def test_a_caller_with_no_account():
    drop = ["setpriv", "--reuid", "4242", "--regid", "4242", "--clear-groups"]
    refused("not-allowed", "4242", before=drop, user="root")


def test_a_member_whom_no_rule_names():
    refused("not-allowed", "no rule lets chat run shell as stranger", member="stranger")


@pytest.mark.parametrize("key", ["harnesses = claude", "harnesses = *\nactions = verify provision"])
def test_a_harness_or_an_action_that_the_rule_lacks(key):
    policy(f"[allow a]\ncallers = chat\nmembers = alice\n{key}\n")
    refused("not-allowed", "no rule lets")


def test_two_rules_do_not_add_up():
    policy(ANYONE.format("bob") + "[allow b]\ncallers = owner\nmembers = alice\nharnesses = *\n")
    refused("not-allowed", "no rule lets")


@pytest.mark.parametrize("caller", ["chat", "root"])
@pytest.mark.parametrize("name", ["root", "0", "toor", "primary0", "extra0", "nobody", "nobody2"])
def test_root_and_nobody_under_any_name(name, caller):
    policy("min_uid = 0\n" + ANYONE.format(name))
    with changed(
        "useradd -o -u 0 -g users toor; useradd -g 0 primary0; useradd -G 0 extra0;"
        "useradd -o -u 65534 -g users nobody2",
        "for name in toor primary0 extra0 nobody2; do userdel -f $name; done",
    ):
        refused("not-allowed", "root's group or nobody", member=name, user=caller)


def test_a_uid_below_the_floor():
    policy(ANYONE.format("daemon"))
    refused("not-allowed", "below min_uid 1000", member="daemon")
    uid = pwd.getpwnam("bob").pw_uid
    policy(f"min_uid = {uid}\n" + ANYONE.format("alice bob"))
    refused("not-allowed", f"below min_uid {uid}", user="root")
    allowed("bob")


@pytest.mark.parametrize("entry", ["alice", "%design", "%alice", "alias", "uid"])
def test_the_never_list(entry):
    entry = entry.replace("uid", str(pwd.getpwnam("alice").pw_uid))
    policy(f"never = %no-such-group no-such-user {entry}\n" + ANYONE.format("alice bob"))
    with changed("useradd -o -u $(id -u alice) -g users alias", "userdel -f alias"):
        refused("not-allowed", "never list")
        allowed("bob")


def test_a_member_of_sudo():
    with changed("gpasswd -a alice sudo", "gpasswd -d alice sudo"):
        refused("not-allowed", "never list")


def test_the_caller_as_their_own_member():
    policy("[allow a]\ncallers = alice\nmembers = alice\nharnesses = *\n")
    refused("not-allowed", "is the caller", user="alice")


def test_an_empty_or_unknown_member():
    refused("usage", "empty name", member="")
    refused("no-such-member", "no account 'alicia'", member="alicia")


def test_an_expired_account():
    with changed("chage -E 2001-01-01 alice", "chage -E -1 alice"):
        refused("account-expired", "has expired")
        refused("account-expired", "has expired", user="root")
        world.assert_refused(world.usher("run", "-u", "alice", "-n", "shell"), "has expired")


def test_an_aged_password():
    with changed("chage -d 0 alice", "chage -d $(date +%F) alice"):
        refused("account-refused", "change your password")


def test_a_locked_password_and_a_nologin_shell_are_no_bar():
    with changed("usermod -L -s /usr/sbin/nologin alice", "usermod -s /bin/bash alice"):
        allowed()


@pytest.mark.parametrize(
    "path",
    [
        "/etc",
        "/etc/usher",
        "/etc/usher/policy.conf",
        "/etc/usher/policy.d",
        "/etc/usher/policy.d/more.conf",
        "/etc/usher/harness.d",
        "/etc/usher/secrets",
        "/usr/share/usher/harness.d/shell.conf",
        "/etc/pam.d",
        "/etc/pam.d/usher",
        "/usr/share/usher/pam.d/other",
        "/usr/libexec/usher/usher-driver",
    ],
)
def test_config_that_another_than_root_could_have_written(path):
    write(ETC / "policy.d/more.conf", "")
    for who in "go":
        with changed(f"chmod {who}+w {path}", f"chmod {who}-w {path}"):
            refused("bad-config", f"{path} is writable", "chmod go-w")
    with changed(f"chown chat {path}", f"chown root {path}"):
        refused("bad-config", f"{path} is not owned by root")


def test_a_linked_policy_is_as_safe_as_where_it_leads():
    write("/srv/config/policy.conf", world.POLICY)
    sh("ln -sf ../../srv/config/policy.conf /etc/usher/policy.conf")
    allowed()
    with changed("chmod o+w /srv/config", "chmod o-w /srv/config"):
        refused("bad-config", "srv/config is writable")
    sh("ln -s /missing /etc/usher/harness.d/shell.conf")
    refused("bad-config", "/missing")
    sh("ln -s loop.conf /etc/usher/policy.d/loop.conf")
    refused("bad-config", "cannot follow")


def test_a_misspelt_policy_lets_nobody_in():
    write(ETC / "policy.d/typo.conf", "[allow x]\ncallers = chat\nmemebrs = bob\n")
    for caller in ("chat", "root"):
        refused("bad-config", "policy.d/typo.conf:3", "memebrs", user=caller)


def test_a_misspelt_profile():
    world.profile("shell", "program = /bin/sh\nargs = -x\n")
    refused("bad-config", "shell.conf:2", "args")


def test_a_policy_that_is_missing_or_not_a_file():
    (ETC / "policy.conf").unlink()
    refused("bad-config", "policy.conf")
    os.mkfifo(ETC / "policy.conf", 0o644)
    refused("bad-config", "regular file")


def test_no_pam_file():
    with changed(f"mv {PAM_FILE} /root/pam", f"mv /root/pam {PAM_FILE}"):
        refused("bad-config", str(PAM_FILE))


@pytest.mark.parametrize("group", ["account", "session"])
def test_a_pam_file_without_a_group_does_not_fall_back(group):
    with pam_file(lambda text: "".join(x for x in text.splitlines(True) if group not in x)):
        refused("account-refused", str(PAM_FILE))


def test_pam_is_told_of_the_member_and_the_caller():
    line = "account requisite pam_succeed_if.so quiet {}\n"
    with pam_file(lambda text: line.format("user = bob ruser = chat") + text):
        refused("account-refused", "PAM refuses the account alice")
        refused("account-refused", "PAM refuses the account bob", member="bob", user="root")
        allowed("bob")


def test_a_cwd_that_the_member_cannot_enter():
    refused("bad-cwd", "/home/bob", "Permission denied", options=["--cwd", "/home/bob"])
    refused("bad-cwd", "nowhere", "No such file", options=["--cwd", "nowhere"])
    refused("bad-cwd", "cannot enter", options=["--cwd", ""])


def test_a_home_that_the_member_cannot_enter_or_does_not_own():
    sh("chmod 700 /home/alice; chown bob /home/alice")
    refused("bad-home", "cannot enter their home")
    sh("chmod 777 /home/alice; chown bob /home/alice")
    refused("bad-home", "does not own")


def test_a_home_that_is_not_an_absolute_path():
    with changed(
        "sed -i s,:/home/alice:,:home/alice:, /etc/passwd",
        "sed -i s,:home/alice:,:/home/alice:, /etc/passwd",
    ):
        refused("bad-home", "home/alice")


def test_a_variable_that_the_rule_does_not_pass():
    refused("env-not-allowed", "API_KEY", "pass_env", options=["-e", "API_KEY=secret"])


@pytest.mark.parametrize("name", ["LD_PRELOAD", "HOME", "PATH", "BASH_ENV"])
def test_a_variable_that_never_passes(name):
    policy(world.POLICY + f"pass_env = * {name}\n")
    for caller in ("chat", "root"):
        refused("env-not-allowed", name, options=["-e", f"{name}=/x"], user=caller)


@pytest.mark.parametrize("change", ["chmod 640", "chmod 604", "chown alice"])
def test_secrets_that_are_not_roots_alone(change):
    sh(f"{change} {write(ETC / 'secrets/alice.env', 'A=1', 0o600)}")
    refused("bad-config", "alice.env")


def test_a_caller_under_no_new_privs():
    refused("not-privileged", "no_new_privs", before=["setpriv", "--no-new-privs"])


def test_a_nosuid_install():
    folder = os.path.dirname(ROOT)
    with changed(f"mount --bind -o nosuid {folder} {folder}", f"umount {folder}"):
        refused("not-privileged", "nosuid")


def test_a_lost_setuid_bit():
    with changed(f"chmod u-s {ROOT}", f"chmod u+s {ROOT}"):
        refused("not-privileged", "not setuid")


@pytest.mark.parametrize("capability", ["setuid", "setgid", "setpcap"])
def test_a_missing_capability_is_named(capability):
    drop = ["setpriv", "--bounding-set", f"-{capability}", "--reuid", "chat", "--regid", "chat"]
    refused(
        "not-privileged", f"CAP_{capability.upper()}", before=[*drop, "--init-groups"], user="root"
    )


@pytest.mark.parametrize("group", ["sudo", "root"])
def test_a_second_name_for_an_account_that_its_groups_bar(group):
    world.sh(
        f"useradd -m -G {group} boss; useradd -o -u $(id -u boss) -G chat-members -d ~boss twin"
    )
    try:
        assert_refused(usher("run", "-u", "twin", "probe"), "boss is")
    finally:
        world.sh("userdel twin; userdel -r boss")


def test_a_number_in_a_rule_is_a_name_before_it_is_a_uid():
    number = world.sh("id -u bob").strip()
    world.policy(world.POLICY.replace("%chat-members", number))
    assert usher("run", "-u", "bob", "probe").returncode == 0
    world.sh(f"echo {number}:*:5000:5000::/tmp:/bin/sh >>/etc/passwd")
    try:
        assert_refused(usher("run", "-u", "bob", "probe"), "no rule")
    finally:
        world.sh("sed -i /:5000:5000:/d /etc/passwd")
