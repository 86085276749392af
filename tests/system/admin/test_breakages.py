"""However a host or a home is broken, a launch works, or a command names the cause and fails.

A new way to break one gets a row here.
"""

import pytest

import stored
import world
from checked import PAM, altered
from stored import BINARY, SHARE, STORE, WRAPPER
from world import DRIVER, ETC, ROOT, USHER, sh

pytestmark = pytest.mark.usefixtures("syslog")

# It shows its version like any other, and a turn needs its state folder and TMPDIR.
TOOL = """#!/usr/bin/env nodule
[ "$1" != --version ] || exec echo 1.0
set -e; echo >"$HOME/.tool/state/saved"; echo >"$TMPDIR/scratch"; echo done
"""
PROFILE = "version_arg = --version\nstate_dir = ${HOME}/.tool/state\n"
NODULE = "/usr/local/bin/nodule"
POLICY = ETC / "policy.conf"
TOOL_CONF = ETC / "harness.d/tool.conf"
SECRETS = ETC / "secrets/alice.env"
OBJECT = f"{STORE}/objects/*"
LIBEXEC = "/usr/libexec/usher"
HOME = "/home/alice"

# Who has to name the cause. Whichever it is, "check -u" must fail too.
CHECK = "check"
VERIFY = "verify"
LAUNCH = "check -u"


def row(harm, cause=None, by=LAUNCH, cure=":", before="setpriv"):
    """With no `cause`, the launch must work. The caller is started by `before`."""
    return pytest.param(harm, cause, by, cure, before, id=(before if harm == ":" else harm)[:70])


def mode(path, bad, good, cause, by=CHECK):
    return row(f"chmod {bad} {path}", cause, by, f"chmod {good} {path}")


def mounted(path, option, cause):
    return row(f"mount --bind -o {option} {path} {path}", cause, CHECK, f"umount {path}")


def own_program(text, permissions, cause, by=LAUNCH):
    script = f"printf '{text}' >/srv/own; chmod {permissions} /srv/own"
    return row(f"{script}; echo program = /srv/own >>{TOOL_CONF}", cause, by)


def small_home(options, fill):
    mount = f"mount -t tmpfs -o {options},mode=700,uid=$(id -u alice) small {HOME}"
    return {"harm": f"{mount}; {fill}", "cure": f"umount {HOME}"}


TRUSTED = [
    "/etc",
    ETC,
    POLICY,
    ETC / "policy.d",
    ETC / "harness.d",
    TOOL_CONF,
    ETC / "secrets",
    "/etc/pam.d",
    PAM,
    "/usr/share/usher/pam.d/other",
    DRIVER,
]

CONFIG = [
    *(mode(path, "o+w", "o-w", f"{path} is writable") for path in TRUSTED),
    row(f"chown chat {POLICY}", "not owned by root", CHECK),
    row(f"rm {POLICY}", str(POLICY), CHECK),
    row(f"rm {POLICY}; mkfifo -m 644 {POLICY}", "regular file", CHECK),
    row(f"echo memebrs = bob >>{POLICY}", "memebrs", CHECK),
    row(f"iconv -t utf-16 -o {ETC}/policy.d/a.conf {POLICY}", "UTF-16", CHECK),
    row(f"ln -s a.conf {ETC}/policy.d/a.conf", "cannot follow", CHECK),
    row(f"sed -i s/chat-members/chat-membres/ {POLICY}", "no group 'chat-membres'", CHECK),
    row(f"sed -i 's/= chat$/= owner/' {POLICY}", "no rule names chat"),
    row(f"sed -i 's/run //' {POLICY}", "no rule lets chat run"),
    row(f"sed -i '1i min_uid = 50000' {POLICY}", "below min_uid"),
    row(f"echo path = /opt/bin >>{POLICY}", "nodule"),
    row(f"echo deny_syscalls = execve >>{POLICY}", "not permitted"),
    row(f"echo args = -x >>{TOOL_CONF}", "tool.conf:3", CHECK),
    row(f"chmod 600 {TOOL_CONF}", "members cannot read", CHECK),
    row(f"ln -sf /missing {TOOL_CONF}", "/missing", CHECK),
    mode(ETC, "750", "755", f"cannot enter {ETC}"),
    row(f"install -m 640 /dev/null {SECRETS}", "chmod 600", CHECK),
    row(f"mkfifo -m 600 {SECRETS}", "not a file for root alone", CHECK),
    row(f"umask 077; echo hunter2 >{SECRETS}", "alice.env:1", CHECK),
    row(f"rm -r {ETC}/policy.d {ETC}/secrets"),
]

INSTALLATION = [
    mode(ROOT, "u-s", "u+s", "not setuid"),
    mode(DRIVER, "700", "711", "chmod 711"),
    mode(ROOT, "4750", "4755", "Permission denied", LAUNCH),
    mounted(LIBEXEC, "nosuid", "nosuid"),
    row(f"mv {DRIVER} /run/driver", DRIVER, CHECK, f"mv /run/driver {DRIVER}"),
    row(":", "no_new_privs", before="setpriv --no-new-privs"),
    row(":", "CAP_SETUID", before="setpriv --bounding-set -setuid"),
    row(":", "CAP_SETGID", before="setpriv --bounding-set -setgid"),
    row(":", "CAP_SETPCAP", before="setpriv --bounding-set -setpcap"),
    row(":", "nofile", before="prlimit --nofile=30 setpriv --bounding-set -sys_resource"),
    row(
        "chmod 0 /etc/shadow",
        "/etc/shadow",
        before="setpriv --bounding-set -dac_override,-dac_read_search",
    ),
]

PAM_AND_ACCOUNTS = [
    row(f"rm {PAM}", PAM, CHECK),
    row(f"sed -i /^session/d {PAM}", "no session line", CHECK),
    row(": >/etc/pam.d/common-account", "no account line", CHECK),
    row("rm /etc/pam.d/common-account", "cannot include", CHECK),
    row(f"echo session required pam_absent.so >>{PAM}", "pam_absent.so", CHECK),
    row(f"echo session required pam_deny.so >>{PAM}", "cannot open a session"),
    row(f"echo account required pam_succeed_if.so user = bob >>{PAM}", "PAM refuses", VERIFY),
    row(
        f"echo account required pam_access.so >>{PAM}; echo -:alice:ALL >/etc/security/access.conf",
        "PAM refuses",
        VERIFY,
    ),
    row("echo alice hard nofile 3 >/etc/security/limits.conf", "cannot open a session"),
    row("chage -E 1 alice", "has expired", VERIFY),
    row("chage -d 0 alice", "password", VERIFY),
    row("chage -d 1 -M 90 alice", "password", VERIFY),
    row("sed -i /^alice:/d /etc/shadow", "PAM refuses", VERIFY),
    row("gpasswd -a alice sudo", "never list", VERIFY),
    row("gpasswd -a alice root", "root's group", VERIFY),
    row("gpasswd -d alice chat-members", "no rule lets"),
    row("usermod -L -s /usr/sbin/nologin alice"),
    row("echo PATH=/nowhere >/etc/environment", cure=": >/etc/environment"),
]

STORE_AND_PROGRAM = [
    *(
        row(f"{damage} {OBJECT}", f"{STORE}/objects/", CHECK)
        for damage in ("truncate -s 5", "chmod 777", "chown alice", "chmod 644", "chmod 744", "rm")
    ),
    row(f"sed -i s/done/dime/ {OBJECT}", "has changed", CHECK),
    row(f"echo junk >{STORE}/harnesses/tool", "damaged", CHECK),
    row(f"echo 99 >{STORE}/format", "format '99'", CHECK),
    row(f"chmod 750 {STORE}/objects", "cannot enter", CHECK),
    row(f"chmod 600 {STORE}/harnesses/tool", "cannot read", CHECK),
    mounted(STORE, "noexec", "noexec"),
    row(f"rm {STORE}/harnesses/tool; sed -i 's/\\*/tool/' {POLICY}", "not installed"),
    row(f"rm {NODULE}", "nodule"),
    row(f"chmod 700 {NODULE}", "Permission denied"),
    own_program("#!/bin/sh", 644, "cannot execute /srv/own", CHECK),
    own_program("#!/bin/sh", 744, "cannot execute /srv/own"),
    own_program("#!/missing", 755, "interpreter"),
    own_program("plain text", 755, "format error"),
    own_program("#!/bin/sh\\n. /srv/left-behind", 755, "/srv/left-behind"),
]

HOMES = [
    row(f"rm -r {HOME}"),
    row(f"rm -r {HOME}; sed -i /mkhomedir/d {PAM}", "cannot enter their home", VERIFY),
    row(f"chmod 0 {HOME}"),
    row(f"chown bob {HOME}; chmod 777 {HOME}", "does not own", VERIFY),
    row(f"sed -i s,:{HOME}:,:home/alice:, /etc/passwd", "home/alice", VERIFY),
    mode("/home", "700", "755", "cannot enter their home", VERIFY),
    row(f"rm {BINARY} {WRAPPER}"),
    row(f"ln -sf /nowhere {BINARY}"),
    row(f"ln -sf tool {BINARY}"),
    row(f"rm {BINARY}; mkfifo {BINARY}"),
    row(f"ln -sf /bin/false {WRAPPER}"),
    *(
        row(f"chown -R root {folder}", f"{folder}", VERIFY)
        for folder in (f"{HOME}/.local", SHARE, f"{HOME}/.tool", f"{HOME}/.tool/state")
    ),
    row(f"chmod 777 {SHARE}", "chmod o-w", VERIFY),
    row(f"rm -r {HOME}/.local; touch {HOME}/.local", "not a folder", VERIFY),
    row(f"rm -r {HOME}/.tool; touch {HOME}/.tool", f"{HOME}/.tool", VERIFY),
    row(f"rm -r {HOME}/.tool; ln -s /nowhere {HOME}/.tool", f"{HOME}/.tool", VERIFY),
    row(f"touch {HOME}/.tool/state/saved", f"{HOME}/.tool/state/saved", VERIFY),
    row(f"chmod 500 {HOME}/.local/bin {SHARE}"),
    row(f"mount --bind -o noexec {HOME} {HOME}", cure=f"umount {HOME}"),
    row(f"chmod 500 {HOME}/.tool/state", f"{HOME}/.tool/state", VERIFY),
    row(f"chown -R root {HOME}/.cache"),
    row(f"rm -r {HOME}/.cache; touch {HOME}/.cache"),
    row(f"mount --bind -o ro {HOME} {HOME}", "read-only file system", VERIFY, f"umount {HOME}"),
    row(**small_home("nr_inodes=2", f"touch {HOME}/last"), cause="No space"),
    row(**small_home("size=4k", f"echo >{HOME}/last"), cause="No space"),
]


@pytest.fixture
def working_host():
    stored.empty_store()
    world.write(NODULE, '#!/bin/sh\nexec /bin/sh "$@"\n', 0o755)
    world.profile("tool", PROFILE)
    sh(f"usher install tool {world.write('/srv/source/tool', TOOL, 0o755)}")
    assert as_caller("setpriv", "run", "-u", "alice", "tool").stdout == "done\n"
    sh(f"rm {HOME}/.tool/state/saved")


def as_caller(before, *args):
    drop = ["--reuid", "chat", "--regid", "chat", "--init-groups"]
    return world.run([*before.split(), *drop, USHER, *args], user="root")


def assert_names(result, cause):
    assert result.returncode != 0 and cause in result.stdout + result.stderr, result


@pytest.mark.parametrize(
    "harm,cause,by,cure,before",
    CONFIG + INSTALLATION + PAM_AND_ACCOUNTS + STORE_AND_PROGRAM + HOMES,
)
def test_a_launch_works_or_the_cause_is_named(working_host, harm, cause, by, cure, before):
    with altered(harm, cure):
        # The commands come first, since a launch mends what it can.
        if by == CHECK:
            assert_names(stored.admin("check"), cause)
        if by == VERIFY:
            assert_names(stored.admin("verify", "-u", "alice", "tool"), cause)
        tried = as_caller(before, "check", "-u", "alice")
        turn = as_caller(before, "run", "-u", "alice", "tool")
    assert (turn.stdout == "done\n") == (cause is None), turn
    if cause is None:
        assert "\nerror: " not in f"\n{tried.stdout}" and "started: tool" in tried.stdout, tried
    else:
        assert_names(tried, cause if by == LAUNCH else "")
