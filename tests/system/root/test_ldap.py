"""Members from a real directory: slapd, reached through nslcd."""

import os
from pathlib import Path

import pytest

import enrolled
import stored
import world
from checked import altered
from world import assert_refused, eventually, sh, shell, usher, write

BASE = "dc=corp,dc=example"
PEOPLE = {
    "first.last": (20001, "/home/CORP/first.last"),
    "a@corp.example": (1_500_000_002, "/home/corp.example/a@corp.example"),
    "Upper Case": (20003, "/home/it's a home"),
    "1234": (20004, "/home/1234"),
}
SLAPD = f"""\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
modulepath /usr/lib/ldap
moduleload back_mdb
database mdb
suffix "{BASE}"
rootdn "cn=admin,{BASE}"
rootpw made-up
directory /run/ldap
"""


def person(name, uid, home):
    return f"""dn: uid={name},{BASE}
objectClass: account
objectClass: posixAccount
objectClass: shadowAccount
uid: {name}
cn: {name}
uidNumber: {uid}
gidNumber: 30000
homeDirectory: {home}
"""


def group(name, gid, members=()):
    head = f"dn: cn={name},{BASE}\nobjectClass: posixGroup\ncn: {name}\ngidNumber: {gid}\n"
    return head + "".join(f"memberUid: {member}\n" for member in members)


class Directory:
    def __init__(self):
        self.slapd = self.nslcd = None

    def start(self):
        argv = ["slapd", "-d", "0", "-f", "/run/ldap/slapd.conf", "-h", "ldap://127.0.0.1/"]
        self.slapd = world.spawn(argv, user="root")
        probe = ["ldapwhoami", "-x", "-H", "ldap://127.0.0.1/"]
        eventually(lambda: world.run(probe).returncode == 0, "slapd")
        self.nslcd = self.nslcd or world.spawn(["nslcd", "--nofork"], user="root")
        eventually(lambda: world.run(["id", "first.last"]).returncode == 0, "nslcd")

    def stop(self):
        self.slapd.terminate()
        self.slapd.wait()

    @staticmethod
    def change(dn, verb, key, value):
        ldif = f"dn: {dn},{BASE}\nchangetype: modify\n{verb}: {key}\n{key}: {value}\n"
        sh(f"ldapmodify -x -H ldap://127.0.0.1/ -D cn=admin,{BASE} -w made-up", input=ldif)


@pytest.fixture(scope="module")
def server(accounts):
    unpacked = world.SOURCE / "tests/.cache/ldap"
    sh("tar -c * | tar -xC / --no-same-owner --keep-directory-symlink", cwd=unpacked)
    entries = [
        f"dn: {BASE}\nobjectClass: domain\ndc: corp\n",
        *(person(name, *rest) for name, rest in PEOPLE.items()),
        group("domain users", 30000),
        group("ai", 30001, PEOPLE),
        group("project", 30002),
        group("wheel", 30003),
    ]
    write("/run/ldap/slapd.conf", SLAPD)
    sh("slapadd -f /run/ldap/slapd.conf", input="\n".join(entries))
    settings = "reconnect_sleeptime 1\nreconnect_retrytime 1\ncache dn2uid off\n"
    write("/etc/nslcd.conf", f"uri ldap://127.0.0.1/\nbase {BASE}\n{settings}", 0o600)
    sh(
        r"""mkdir /run/nslcd; pam-auth-update --package --force --enable ldap
        sed -i -E 's/^(passwd|group|shadow):.*/\1: files ldap/' /etc/nsswitch.conf""",
        env={"DEBIAN_FRONTEND": "noninteractive"},
    )
    assert "pam_ldap" in Path("/etc/pam.d/common-account").read_text()
    directory = Directory()
    directory.start()
    yield directory
    directory.stop()
    directory.nslcd.terminate()


@pytest.fixture(autouse=True)
def directory(server, clean_slate):
    world.policy(world.POLICY.replace("%chat-members", "%ai %chat-members"))
    stored.install("v1")
    return server


@pytest.mark.parametrize("name", PEOPLE)
def test_names_and_homes_as_sites_have_them_with_no_home_yet(name):
    uid, home = PEOPLE[name]
    write(world.ETC / f"secrets/{name}.env", f"MINE={uid}", 0o600)
    assert not os.path.exists(home)
    result = usher("run", "-u", name, "tool", 'echo "$USER|$HOME|$(id -u)|$(id -G)|$MINE"')
    assert result.stdout == f"{name}|{home}|{uid}|30000 30001|{uid}\nv1 v1\n", result.stderr
    assert (os.stat(home).st_uid, os.stat(home).st_mode & 0o777) == (uid, 0o700)
    assert world.run(shell("tool", member=name)).stdout == "v1 v1\n"


def test_a_home_that_ends_in_a_slash():
    """It exists already, since Debian 13's pam_mkhomedir would leave such a home root's."""
    with altered("sed -i s,/home/alice:,/home/alice/:, /etc/passwd"):
        result = usher("run", "-u", "alice", "tool", "echo $HOME")
    assert result.stdout == "/home/alice/\nv1 v1\n", result.stderr


@pytest.mark.parametrize("who", [["--all"], ["-u", "%ai"], ["-u", "%domain users"]])
def test_provision_and_verify_list_the_directory(who):
    assert {row["member"] for row in stored.results("provision", *who)} >= set(PEOPLE)
    assert {row["state"] for row in stored.results("verify", *who)} == {"ok"}


def test_a_group_change_is_seen_by_the_next_launch(directory):
    def launch():
        return world.run(shell("id -G", member="first.last"))

    for name, check in (
        ("project", lambda: launch().stdout == "30000 30001 30002\n"),
        ("wheel", lambda: "never list" in launch().stderr),
    ):
        directory.change(f"cn={name}", "add", "memberUid", "first.last")
        assert check()
        directory.change(f"cn={name}", "delete", "memberUid", "first.last")
        assert launch().stdout == "30000 30001\n"


def test_a_local_group_does_not_answer_for_the_directorys_of_that_name(directory):
    """With many groups to try, usher reads /etc/group once. A gid with three names is one group."""
    local = "echo wheel:x:777: >>/etc/group; printf '%s:x:30000:\\n' a b c >>/etc/group"
    world.policy("never = " + "".join(f"%g{n} " for n in range(9)) + "%wheel\n")
    directory.change("cn=wheel", "add", "memberUid", "first.last")
    with altered(f"{local}; sed -i 's/^group:.*/group: ldap files/' /etc/nsswitch.conf"):
        result = world.run(shell("true", member="first.last"), user="root")
    directory.change("cn=wheel", "delete", "memberUid", "first.last")
    assert_refused(result, "never list")


def test_an_account_that_has_expired_in_the_directory(directory):
    directory.change("uid=1234", "add", "shadowExpire", "1")
    result = world.run(shell("true", "--status-fd", "1", member="1234"))
    directory.change("uid=1234", "delete", "shadowExpire", "1")
    assert result.returncode == 125 and '"code":"account-expired"' in result.stdout


def test_a_clear_refusal_while_the_server_is_down(directory):
    directory.stop()
    try:
        # alice is local, but nobody can say whether she is in the directory's wheel.
        for member in ("first.last", "alice"):
            assert_refused(usher("run", "-u", member, "tool"), "directory service")
        result = world.run(shell("true", "--status-fd", "1", member="first.last"))
        assert '"code":"lookup-failed"' in result.stdout
        assert_refused(stored.admin("provision", "--all"), "directory service")
    finally:
        directory.start()
    assert stored.launched("first.last") == "v1"


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="kernel: no FUSE")
def test_a_home_that_root_cannot_enter():
    """A FUSE mount admits only the account that it is for, as NFS with root_squash does."""
    uid, home = PEOPLE["first.last"]
    sh(f"rm -rf {home}; install -d -m 700 -o {uid} /srv/export {home}; chmod 666 /dev/fuse")
    fuse = world.spawn(["bindfs", "-f", "--no-allow-other", "/srv/export", home], "first.last")
    try:
        eventually(lambda: home in Path("/proc/mounts").read_text() or fuse.poll(), "the mount")
        assert fuse.poll() is None, fuse.stderr.read()
        with pytest.raises(PermissionError):
            os.listdir(home)
        assert stored.results("provision", "-u", "first.last")[0]["state"] == "provisioned"
        assert stored.launched("first.last") == "v1" and stored.faults("first.last") == []
        assert os.path.islink("/srv/export/.local/share/usher/tool")
    finally:
        sh(f"umount --lazy --no-canonicalize {home}")  # bindfs can end and leave it mounted
        fuse.terminate()
        fuse.wait()


@pytest.mark.parametrize("name", ["first.last", "Upper Case"])
def test_a_member_from_the_directory_is_suspended_and_resumed(name):
    world.policy(world.POLICY.replace("%chat-members", "%ai") + "actions = suspend\n")
    left = world.run(shell("setsid sleep 999 >/dev/null 2>&1 &", "--keep-background", member=name))
    assert left.returncode == 0 and world.processes(name), left.stderr
    assert usher("member", "suspend", name).stdout == f"{name}: suspended\n"
    assert enrolled.living(PEOPLE[name][0]) == []
    assert_refused(world.run(shell("true", member=name)), "suspended")
    assert enrolled.states()[name] == "suspended"
    assert usher("member", "resume", name).returncode == 0
    assert world.run(shell("true", member=name)).returncode == 0
