"""With no key set, a member has a /proc, a /tmp, a /var/tmp and a /dev/shm of their own."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import world
from checked import altered, assert_one, findings, notes
from guarded import Run
from injection import PAM_FILE, edited
from world import OWN_TMP, USHER, assert_refused, own_tmp, protect, sh, shell, usher, write

FOLDERS = "/tmp /var/tmp /dev/shm"
LOOK = f"cat /proc/[0-9]*/cmdline; find {FOLDERS} /var/lib/usher-tmp 2>/dev/null; true"
# Docker's, which leave namespaces out.
CONTAINER = "chown dac_override fowner fsetid kill setgid setuid setpcap sys_chroot mknod".split()
PAM_NAMESPACE = f"""\
/tmp     {OWN_TMP}/tmp/     user:noinit                       root
/var/tmp {OWN_TMP}/var-tmp/ user:noinit                       root
/dev/shm none               tmpfs:noinit:mntopts=nosuid,nodev root
"""


@pytest.fixture(autouse=True)
def no_files():
    sh(f"rm -rf {OWN_TMP}; find {FOLDERS} -maxdepth 1 -name '*-secret' -delete")


def output(script, *options, member="alice", before=()):
    result = world.run(
        [*before, *shell(script, *options, member=member)], user="root" if before else "chat"
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def in_container(*more):
    kept = ",".join(f"+{name}" for name in (*CONTAINER, *more))
    as_chat = ["--reuid=chat", "--regid=chat", "--init-groups"]
    return ["setpriv", f"--bounding-set=-all,{kept}", *as_chat]


def plan(before=()):
    said = json.loads(output("true", "--dry-run", "--json", before=before))
    return said["network"], said["shared"]


def seen_by_bob(*options, before=()):
    """Which secrets of alice's live run, and of the host's, show to him."""
    sh(f"for folder in {FOLDERS}; do touch $folder/hosts-secret; done")
    make = f"for folder in {FOLDERS}; do touch $folder/alices-secret; done; echo up; read _"
    alices = Run(f"{make}; : alices-argument").expect("up")
    seen = output(LOOK, *options, member="bob", before=before)
    alices.process.communicate("\n")
    words = {"processes": "alices-argument", "tmp": r"(tmp|shm)/\w+-secret"}
    return [kind for kind, pattern in words.items() if re.search(pattern, seen)]


@pytest.mark.parametrize("mode", ["--guard", "--exec"])
def test_a_member_sees_nothing_of_anothers(mode):
    assert seen_by_bob(mode) == []
    assert plan() == ("host", ["ports"])


@pytest.mark.parametrize(
    "lines,shared",
    [
        (["share = processes"], ["processes"]),
        (["share = TMP"], ["tmp"]),
        (["share = tmp, processes"], ["processes", "tmp"]),
        (["share = tmp", "share = processes"], ["processes", "tmp"]),
    ],
)
def test_share_brings_each_back(lines, shared):
    protect(*lines)
    assert seen_by_bob() == shared
    assert plan() == ("host", [*shared, "ports"])
    protect("share = none", members="alice bob", name="an-exception")
    assert plan() == ("host", ["ports"])


@pytest.mark.parametrize("line", ["share = temp", "share = none tmp", "network = off", "network ="])
def test_a_value_that_is_not_known_is_refused(line):
    protect(line)
    assert_refused(world.run(shell("true")), "test.conf:", line.split()[0])


def test_a_member_cannot_uncover_the_hosts_folders():
    protect("network = listed")
    tries = "for at in /proc /tmp /var/tmp /dev/shm /run; do umount -l $at && echo $at; done"
    tries += "; mount --bind / /mnt && echo /; echo tried"
    assert output(f"unshare -rm sh -c '{tries}'") == "tried\n"


def test_the_systems_bus_is_hidden_with_the_processes():
    write("/run/dbus/system_bus_socket", "")
    assert output("ls /run/dbus") == ""
    protect("share = processes")
    assert output("ls /run/dbus") == "system_bus_socket\n"


def test_tmp_lasts_and_is_the_same_in_every_mode():
    output(f"for folder in {FOLDERS}; do echo hers >$folder/file; done")
    assert output(f"find {FOLDERS} -name file", "--exec") == "/tmp/file\n/var/tmp/file\n"
    assert usher("files", "-u", "alice", "read", "/tmp/file").stdout == "hers\n"
    assert output("stat -c '%U %a' " + FOLDERS) == "root 1777\n" * 3
    assert (own_tmp("alice") / "file").exists() and not Path("/tmp/file").exists()
    assert world.run(["ls", OWN_TMP], user="alice").returncode != 0
    size = int(output("df --output=size -B1 /dev/shm").split()[1])
    assert size == pytest.approx(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 4, 0.01)


def test_a_new_account_with_an_old_name_or_uid_starts_afresh():
    with altered("useradd -m -u 3000 -G chat-members carol", "rm -r /home/carol /home/dave"):
        output("touch /tmp/file", member="carol")
        sh("userdel -r carol; useradd -m -u 3001 -G chat-members carol")
        sh("useradd -m -u 3000 -G chat-members dave")
        assert output("ls /tmp", member="carol") == output("ls /tmp", member="dave") == ""


def test_the_spare_tmpdir_is_in_the_members_own_tmp():
    with altered("mount --bind -o ro /home/alice /home/alice", "umount /home/alice"):
        spare = output("touch $TMPDIR/file; echo $TMPDIR").strip()
    assert (own_tmp("alice") / spare.removeprefix("/tmp/") / "file").exists()


def test_a_run_keeps_its_tmp_when_systemd_deletes_the_backends():
    """As it does with PrivateTmp=yes, at each restart."""
    sh("mkdir /tmp/units")
    unit = ["unshare", "--mount", "sh", "-c", 'mount --bind /tmp/units /tmp; exec "$@"', "sh"]
    script = "echo hers >/tmp/file; echo up; read _; cat /tmp/file"
    run = world.spawn([*unit, *shell(script)], user="root", stdin=subprocess.PIPE)
    assert run.stdout.readline() == "up\n"
    sh("rmdir /tmp/units")
    assert run.communicate("\n") == ("hers\n", "")


def test_the_hosts_later_mounts_show_and_none_goes_back():
    with altered("mount --make-rshared /", "umount /mnt/late; mount --make-rprivate /"):
        before = Path("/proc/self/mountinfo").read_text()
        run = Run("echo up; read _; ls /mnt/late").expect("up")
        assert Path("/proc/self/mountinfo").read_text() == before
        sh("mkdir /mnt/late; mount -t tmpfs late /mnt/late; touch /mnt/late/file")
        assert run.process.communicate("\n")[0] == "file\n"


def test_the_keeper_sees_and_ends_what_the_run_cannot_see():
    hide = "import ctypes, os, time; ctypes.CDLL(None).prctl(4, 0); os.setsid()"
    hide += "; print(os.getpid(), flush=True); time.sleep(999)"
    script = f"(python3 -c '{hide}' &) | {{ read pid; test ! -e /proc/$pid; }}"
    run = Run(script, "--keep-background", stderr=subprocess.DEVNULL)
    end = run.finish()
    assert (end["status"], end["leftovers"]) == (0, 1)
    assert usher("stop", "--all").returncode == 0 and world.processes("alice") == []


def test_a_host_that_has_pam_namespace_on_keeps_its_files():
    sh(f"install -d -m 700 {OWN_TMP}; install -d -m 0 {OWN_TMP}/tmp {OWN_TMP}/var-tmp")
    config = write("/etc/security/namespace.d/usher.conf", PAM_NAMESPACE)
    with edited(PAM_FILE, lambda text: text + b"session required pam_namespace.so\n"):
        alone = protect("share = tmp")  # as it was before usher made these itself
        output("echo old | tee /tmp/file /var/tmp/file")
        alone.unlink()
        assert output("cat /tmp/file /var/tmp/file; echo new >/tmp/file") == "old\nold\n"
    config.unlink()
    assert output("cat /tmp/file /var/tmp/file") == "new\nold\n"


def test_what_pam_namespace_kept_for_an_earlier_account_of_the_name_is_not_inherited():
    sh(f"install -d -m 700 {OWN_TMP}; install -d -m 1777 {OWN_TMP}/tmp/alice")
    sh(f"install -o 3000 /dev/null {OWN_TMP}/tmp/alice/earlier")
    assert output("touch /tmp/hers; ls /tmp") == "hers\n"
    sh(f"rm {OWN_TMP}/tmp/alice/earlier")
    assert output("ls /tmp") == "hers\n"


@pytest.mark.parametrize("folder", FOLDERS.split())
def test_the_hosts_noexec_holds(folder):
    tries = f"for at in {FOLDERS}; do cp /bin/true $at; $at/true || echo $at; done"
    with altered(f"mount -t tmpfs -o noexec tmp {folder}", f"umount {folder}"):
        assert output(tries) == f"{folder}\n"


@pytest.mark.parametrize(
    "spoil,words",
    [("mkdir -m 711", "others can enter"), ("install -d -m 700 -o bob", "not owned by root")],
)
def test_a_folder_that_is_not_roots_alone_is_refused(spoil, words):
    sh(f"{spoil} {OWN_TMP}")
    assert_refused(world.run(shell("echo ran")), str(OWN_TMP), words)


def test_a_folder_that_cannot_be_made_is_refused():
    with altered(
        f"mkdir {OWN_TMP}; mount -t tmpfs -o ro,mode=700 x {OWN_TMP}", f"umount {OWN_TMP}"
    ):
        assert_refused(world.run(shell("echo ran")), str(OWN_TMP), "Read-only")
        assert_refused(world.run(shell("echo ran", "--dry-run")), str(OWN_TMP))


def test_a_host_without_var_tmp():
    shutil.rmtree("/var/tmp")
    try:
        assert output("echo ran") == "ran\n"
    finally:
        sh("mkdir -m 1777 /var/tmp")


class TestWhereNamespacesAreForbidden:
    def check(self, *more):
        result = world.run([*in_container(*more), USHER, "check", "--json"], user="root")
        return json.loads(result.stdout)

    def test_the_defaults_give_way_and_say_so(self):
        assert seen_by_bob(before=in_container()) == ["processes", "tmp"]
        assert plan(in_container()) == ("host", ["processes", "tmp", "ports"])
        said = self.check()
        assert said["findings"] == []
        assert_one([x for x in said["notes"] if "share /tmp" in x], "CAP_SYS_ADMIN")
        assert_one([x for x in said["notes"] if "each other's ports" in x], "CAP_NET_ADMIN")

    @pytest.mark.parametrize("network", ["listed", "open"])
    @pytest.mark.parametrize(
        "more",
        [["net_admin", "sys_ptrace"], ["sys_admin", "sys_ptrace"], ["sys_admin", "net_admin"]],
        ids="+".join,
    )
    def test_a_network_that_was_asked_for_is_refused(self, network, more):
        protect(f"network = {network}")
        argv = [*in_container(*more), *shell("echo ran", "--status-fd=1")]
        assert json.loads(world.run(argv, user="root").stdout)["code"] == "cannot-isolate"
        assert_one([x["message"] for x in self.check(*more)["findings"]], "alice, bob", "refused")

    def test_three_more_capabilities_are_enough(self):
        protect("network = listed")
        assert plan(in_container("sys_admin", "net_admin", "sys_ptrace")) == ("listed", [])


def test_check_says_who_shares_ports_and_what_leads_round_a_listed_network():
    assert "alice, bob have the host's network" in usher("check", user="root").stdout
    protect("network = listed")
    assert "host's network" not in usher("check", user="root").stdout and findings() == []
    ways = "/var/spool/cron/crontabs/alice /var/lib/systemd/linger/bob"
    setup = (
        f"usermod -s /usr/sbin/nologin bob; for way in {ways}; do install -D /dev/null $way; done"
    )
    with altered(setup, f"rm {ways}"):
        login, cron, linger = (note for note in notes() if "does not hold" in note)
    assert "a login, which is open to alice;" in login and "cron, which is open to alice;" in cron
    assert "user service, which is open to bob;" in linger
