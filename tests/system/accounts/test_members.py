"""usher member add, secrets, erase and list, for a caller who may."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

import checked
import enrolled
import world
from enrolled import POLICY, ROSTER, as_member, ask, entry, must, refused, states
from injection import edited
from world import ETC, USHER, assert_refused, sh, usher, write

SECRETS = ETC / "secrets/m-ann.env"


def test_a_new_member_is_plain_whatever_the_hosts_defaults():
    ageing = edited("/etc/login.defs", lambda text: text + b"PASS_MAX_DAYS 90\nHOME_MODE 0755\n")
    expiry = edited("/etc/default/useradd", lambda text: text + b"EXPIRE=2001-01-01\nINACTIVE=3\n")
    with ageing, expiry:
        assert must("member add m-ann", umask=0o777) == "m-ann: added\n"
    assert entry("passwd", "m-ann")[2:4] == ["20000", "20000"]
    shadow = entry("shadow", "m-ann")
    assert (shadow[1], shadow[4], shadow[6], shadow[7]) == ("!", "", "", "")
    assert entry("subuid", "m-ann") is entry("subgid", "m-ann") is None
    seen = as_member("m-ann", "id -Gn; stat -c '%n %U %a' ~; ls .profile; echo $SHELL")
    assert seen == "m-ann chat-members\n/home/m-ann m-ann 700\n.profile\n/bin/bash\n"
    assert enrolled.complaints() == ""


def test_the_home_is_where_useradd_would_put_it():
    with edited("/etc/default/useradd", lambda text: text + b"HOME=/srv/projects\nEXPIRE=\n"):
        assert refused("member add m-ann") == "bad-config"
        os.mkdir("/srv/projects", 0o755)
        must("member add m-ann")
    assert as_member("m-ann", "pwd") == "/srv/projects/m-ann\n"
    with edited("/etc/default/useradd", lambda text: text + b"HOME=/srv\nHOME=/opt\n"):
        assert refused("member add m-bea") == "bad-config"


def test_adding_again_changes_nothing_and_says_so():
    assert ask("member", "add", "m-ann") == "added"
    assert refused("member add m-ann") == refused("member add m-ann", "root") == "exists"


def test_each_name_gets_a_result_and_one_failure_stops_no_other():
    done = usher("member", "add", "m-ann", "m-Bad", "m-bea")
    assert (done.returncode, done.stdout) == (125, "m-ann: added\nm-bea: added\n")
    assert re.fullmatch(r"usher: 'm-Bad' cannot be a new name; .*\n", done.stderr)
    answer = json.loads(usher("member", "--json", "suspend", "m-ann", "m-none").stdout)
    assert answer["ok"] is False
    assert answer["results"][0] == {"member": "m-ann", "state": "suspended", "error": None}
    assert answer["results"][1]["state"] == "failed"
    assert answer["results"][1]["error"]["code"] == "no-such-member"


@pytest.mark.parametrize(
    "line",
    ["member", "member frob", "member add", "member list x", "member secrets a b"]
    + ["project add a b", "project grant p-site", "member add --all"],
)
def test_bad_usage(line):
    assert_refused(usher(*line.split()), "--help")


def test_root_adds_under_the_first_rule_whose_prefix_matches():
    world.policy(POLICY.replace("enroll_prefix = m-", "enroll_prefix = c-", 1))
    must("member add m-ann c-bea", "root")
    assert (entry("passwd", "m-ann")[2], entry("passwd", "c-bea")[2]) == ("21000", "20000")
    assert refused("member add m-ann", "owner") == "exists"
    assert refused("member add ann", "root") == "not-allowed"
    must("project add p-site", "root")
    assert refused("project add p-site") == "exists"


def test_fifty_sign_ups_at_once_and_twenty_of_one_name():
    names = [f"m-{number}" for number in range(50)] + ["m-same"] * 20
    runs = [world.spawn([USHER, "member", "add", name]) for name in names]
    said = [run.communicate(timeout=300) for run in runs]
    assert said[:50] == [(f"{name}: added\n", "") for name in names[:50]]
    assert sorted(said[50:]) == [("m-same: added\n", "")] + [("m-same: exists\n", "")] * 19
    assert sorted(int(entry("passwd", name)[2]) for name in set(names)) == [*range(20000, 20051)]
    assert enrolled.complaints() == ""


def test_ids_in_use_are_passed_over_and_a_full_range_is_a_clear_error():
    world.policy(POLICY.replace("20000-20999", "20000 - 20002"))
    sh("useradd -u 20000 -g users carol; groupadd -g 20001 old")
    must("member add m-ann")
    assert entry("passwd", "m-ann")[2] == "20002"
    assert refused("member add m-bea") == "no-free-id"
    assert_refused(usher("member", "add", "m-bea"), "20000 to 20002", "widen enroll_uids")


def test_a_new_member_does_not_inherit_a_deleted_accounts_suspension():
    sh("useradd -u 20000 -g users carol; usher member suspend carol; userdel carol")
    must("member add m-ann")
    assert as_member("m-ann", "id -u") == "20001\n"


def test_secrets_reach_the_next_run_and_replace_the_old_ones():
    must("member add m-ann")
    show = 'echo "${KEY-none} ${OLD-none} ${#BIG}"'
    big = "".join(f"BIG={'x' * 100_000}\n" for _ in range(10))
    assert must("member secrets m-ann", input=f"OLD=1\n{big}") == "m-ann: replaced\n"
    assert as_member("m-ann", show) == "none 1 100000\n"
    must("member secrets 20000", input='\ufeff# saved on Windows\r\nKEY = "a b"\r\n', umask=0)
    assert as_member("m-ann", show) == "a b none 0\n"
    assert sh(f"stat -c '%U %a' {SECRETS}; ls -A {SECRETS.parent}") == "root 600\nm-ann.env\n"
    assert must("member secrets m-ann --clear") == "m-ann: cleared\n"
    assert as_member("m-ann", show) == "none none 0\n"
    must("member secrets bob", input="KEY=bobs\n")
    assert as_member("bob", "echo $KEY") == "bobs\n"


FAULTY = {
    "no-name": ("A=1\nhunter2\n", 2),
    "open-quote": ("A=1\n\nB='hunter2\n", 3),
    "binary": ("A=1\nB=hunter2\0\n", 2),
    "long-value": (f"A=1\nB={'hunter2' * 20_000}\n", 2),
    "too-many": ("".join(f"K{number}=hunter2\n" for number in range(1001)), 1001),
    "too-large": (f"A={'hunter2' * 14_000}\n" * 12, 11),
}


@pytest.mark.parametrize("kind", FAULTY)
def test_faulty_secrets_are_refused_with_their_line_and_the_old_ones_stay(kind):
    text, line = FAULTY[kind]
    must("member secrets bob", input="KEY=old\n")
    done = usher("member", "secrets", "bob", input=text)
    assert_refused(done, f"stdin:{line}: ")
    assert "hunter2" not in done.stderr
    assert refused("member secrets bob", input=text) == "bad-env-file"
    assert as_member("bob", "echo $KEY") == "old\n"


def test_secrets_do_not_come_from_a_terminal_a_folder_or_an_endless_stream():
    sources = [*pty.openpty(), os.open("/", os.O_RDONLY), os.open("/dev/zero", os.O_RDONLY)]
    codes = [refused("member secrets bob", stdin=fd) for fd in sources[1:]]
    assert codes == ["usage", "bad-env-file", "bad-env-file"]
    for fd in sources:
        os.close(fd)


def test_secrets_go_only_into_a_folder_that_is_roots_alone():
    must("member add m-ann")
    must("member suspend m-ann")
    SECRETS.parent.chmod(0o777)
    assert refused("member secrets bob", input="A=1") == "bad-config"
    assert refused("member erase m-ann") == "bad-config"


def test_a_part_changes_alone_and_the_later_name_wins():
    show = "echo ${A-} ${B-} ${C-} $ALL"
    write(ETC / "secrets/bob.env", "A=by-hand\nALL=default", 0o600)
    must("member secrets bob --part z", input="C=3\nALL=z # no line end", umask=0)
    must("member secrets bob --part a", input="\ufeffB=2\r\nALL=a\r\n")
    assert as_member("bob", show) == "by-hand 2 3 z\n"
    assert sh(f"cd {ETC}/secrets; stat -c %a bob.d bob.d/*") == "700\n600\n600\n"
    assert checked.findings() == []
    must("member secrets bob --part z --clear")
    must("member secrets bob", input="A=1\nALL=default")
    assert as_member("bob", show) == "1 2 a\n"
    must("member secrets bob --part default --clear")
    assert as_member("bob", show) == "2 a\n"
    must("member secrets bob", input="A=1")
    assert [ask("member", "secrets", "bob", "--clear") for _ in range(2)] == ["cleared"] * 2
    assert os.listdir(ETC / "secrets") == []


def test_a_part_comes_before_those_whose_names_start_with_its_own():
    for part in ("git-work", "git"):
        must(f"member secrets bob --part {part}", input=f"TOKEN={part}")
    assert as_member("bob", "echo $TOKEN") == "git-work\n"


def test_input_with_no_variable_or_a_bad_part_changes_nothing():
    must("member secrets bob", input="KEY=old\n")
    for text in ("", "\n", "\ufeff\r\n", "# only a comment\n"):
        assert refused("member secrets bob", input=text) == "bad-env-file"
    for part in ("../alice", "A", "a.b", "x" * 33):
        assert refused(f"member secrets bob --part {part}", input="A=1") == "bad-name"
        assert refused(f"member secrets bob --clear --part {part}") == "bad-name"
    assert_refused(usher("member", "secrets", "bob", "--clear", "--part="), "--part is empty")
    assert_refused(usher("member", "suspend", "bob", "--clear"), "for secrets")
    assert refused("member secrets stranger --clear") == "not-allowed"
    for number in range(15):
        write(ETC / f"secrets/bob.d/{number}.env", "A=1", 0o600)
    assert refused("member secrets bob --part more", input="A=1") == "bad-env-file"
    assert ask("member", "secrets", "bob", "--part=3", input="A=2") == "replaced"


@pytest.mark.parametrize(
    "text,mode,words", [("A='open", 0o600, "a.env:1: a quote"), ("A=1", 0o640, "chmod 600")]
)
def test_a_faulty_part_is_named_by_a_launch_and_by_check(text, mode, words):
    write(ETC / "secrets/bob.d/a.env", text, mode)
    write(ETC / "secrets/bob.d/b.env", "B=1'", 0o600)
    assert_refused(world.run(world.shell("true", member="bob")), "bob.d/a.env", words)
    checked.assert_one(checked.findings(), "bob.d/a.env", words)


def test_a_new_member_does_not_inherit_parts():
    write(ETC / "secrets/m-ann.d/key.env", "A=1", 0o600)
    assert refused("member add m-ann") == "name-taken"


def test_an_add_says_that_the_member_is_suspended():
    must("member add m-ann")
    must("member suspend m-ann")
    assert refused("member add m-ann") == "suspended"


@pytest.mark.parametrize("share", ["", "share = tmp"], ids=["own-tmp", "shared-tmp"])
def test_suspend_deletes_given_copies_and_erase_what_a_full_home_could_not_hold(share):
    def found(name):
        return sh(f"find /home /tmp /var/tmp /var/lib -name {name} -user m-ann")

    world.policy(POLICY + f"[protect all]\nmembers = %chat-members\n{share}\n")
    given = write("/srv/chat/given.txt", "hunter2", owner="chat")
    must("member add m-ann")
    for prepare in ("true", "rm -r ~/.cache; mkdir -m 500 ~/.cache"):
        must("member resume m-ann")
        as_member("m-ann", prepare)
        script = "touch $TMPDIR/scratch; echo; exec sleep 600"
        run = world.spawn(world.shell(script, "--give", given, member="m-ann"))
        run.stdout.readline()
        assert found("given.txt")
        must("member suspend m-ann")
        run.communicate()
        assert not found("given.txt")
    assert "/home/" not in found("scratch") != ""
    must("member erase m-ann")
    assert not found("scratch")


@pytest.mark.parametrize("shut", ["600 ~", "0 ~", "600 ~/.local/share ~/.local ~/.cache"])
def test_a_member_who_shuts_their_home_is_not_locked_out(shut):
    script = write("/mnt/tool", "#!/bin/sh\nstat -c %a ~ ~/.local ~/.cache", 0o755)
    sh(f"usher install tool {script}")
    must("run -u bob tool")
    as_member("bob", f"chmod {shut}")
    assert checked.findings() == []
    done = usher("run", "-u", "bob", "tool")
    assert (done.stdout.split(), done.stderr) == (["700"] * 3, "")


@pytest.mark.parametrize("text", ["", "nonsense"])
def test_check_names_a_lock_that_stops_every_add(text):
    with checked.altered(f"printf '{text}' >/etc/passwd.lock", "rm /etc/passwd.lock"):
        checked.assert_one(checked.findings(), "error: /etc/passwd.lock", "remove it")


def test_check_names_lost_accounts_and_its_way_brings_them_back():
    saved = {path: path.read_bytes() for path in enrolled.FILES}
    must("member add m-ann")
    must("member secrets m-ann", input="KEY=kept")
    must("project add p-site")
    for path, contents in saved.items():
        path.write_bytes(contents)
    account, group = checked.findings()
    assert "accounts of m-ann are missing" in account and "project p-site is missing" in group
    sh(re.search("useradd .*", account)[0])
    sh(re.search("groupadd -g \\d+ p-site", group)[0])
    assert checked.findings() == []
    assert (refused("member add m-ann"), as_member("m-ann", "echo $KEY")) == ("exists", "kept\n")


def test_erase_leaves_no_secret_grant_or_file():
    must("member add m-ann m-bea")
    must("member secrets m-ann", input="KEY=hunter2\n")
    must("member secrets m-ann --part git", input="OTHER=hunter2\n")
    must("project add p-site")
    must("project grant p-site m-ann m-bea")
    sh("groupadd by-hand; gpasswd -a m-ann by-hand")
    write(ETC / "secrets/.draft", "KEY=hunter2\n", 0o600)
    as_member(
        "m-ann",
        r"""echo ours >/srv/projects/p-site/page; ln -s /srv/projects/p-site link
        mkdir -p shut/in read-only; touch shut/in/a read-only/b "$(printf 'new\nline')" ./-rf
        mkfifo fifo; chmod 0 shut/in shut; chmod 555 read-only
        mkdir -p "$(printf 'deep/%.0s' $(seq 300))"; chmod 0 ~""",
    )
    must("member suspend m-ann")
    assert must("member erase m-ann") == "m-ann: erased\n"
    assert os.listdir("/home/m-ann") == os.listdir(ETC / "secrets") == []
    assert entry("group", "p-site")[3] == entry("gshadow", "p-site")[3] == "m-bea"
    assert entry("group", "by-hand")[3] == "m-ann"
    assert Path("/srv/projects/p-site/page").read_text() == "ours\n"
    assert (states()["m-ann"], enrolled.complaints()) == ("erased", "")


def test_an_erased_name_and_uid_never_come_back():
    must("member add m-ann")
    must("project add p-site")
    assert refused("member erase m-ann") == "not-suspended"
    must("member suspend m-ann")
    must("member erase m-ann")
    must("member suspend m-ann", "root")
    for user in ("chat", "root"):
        for line in ("member add", "member resume", "member secrets", "project grant p-site"):
            assert refused(f"{line} m-ann", user, input="A=1") == "account-erased"
    sh("usermod --expiredate '' m-ann; usermod --login m-new m-ann")
    assert_refused(world.run(world.shell("true", member="m-new")), "suspended")
    assert refused("member resume m-new") == "account-erased"
    sh("userdel --remove m-new; groupdel m-ann")
    assert refused("member add m-ann") == "name-taken"
    must("member add m-bea")
    assert entry("passwd", "m-bea")[2] == "20001"


def test_erase_names_a_folder_of_roots_and_finishes_once_it_is_gone():
    must("member add m-ann")
    must("member secrets m-ann", input="KEY=1\n")
    as_member("m-ann", "touch a z")
    write("/home/m-ann/kept/file", "root's")
    must("member suspend m-ann")
    assert_refused(usher("member", "erase", "m-ann"), "/home/m-ann/kept/file: Permission denied")
    assert os.listdir("/home/m-ann") == ["kept"] and not SECRETS.exists()
    assert refused("member resume m-ann") == "account-erased"
    assert states()["m-ann"] == "erasing"
    sh("chmod 700 /home/m-ann/kept")
    assert_refused(usher("member", "erase", "m-ann"), "/home/m-ann/kept: Permission denied")
    sh("rm -r /home/m-ann/kept")
    assert ask("member", "erase", "m-ann") == states()["m-ann"] == "erased"


def test_erase_enters_no_mount_and_no_home_of_anothers():
    must("member add m-ann")
    must("member suspend m-ann")
    shared = write("/srv/projects/file", "shared", owner="m-ann")
    with enrolled.mounted("--bind /srv/projects", "/home/m-ann/mount"):
        assert ask("member", "erase", "m-ann") == "files-left"
    sh("chown root /home/m-ann")
    assert refused("member erase m-ann") == "bad-home"
    sh("rm -r /home/m-ann")
    assert ask("member", "erase", "m-ann") == "erased" and shared.exists()


def test_root_erases_as_the_member_too():
    must("member add m-ann")
    write("/home/m-ann/kept/file", "root's")
    must("member suspend m-ann", "root")
    assert ask("member", "erase", "m-ann", user="root") == "files-left"
    erase = [world.DRIVER, "member", "erase", "home", *world.DRIVER_GETS_NOTHING]
    assert_refused(world.run(erase, user="root"), "no member's home")


def test_the_driver_gets_only_the_report_pipe_and_must_be_roots():
    must("member add m-ann")
    must("member suspend m-ann")
    source = r"""#include <stdlib.h>
        int main(void) { return system("exec >$HOME/seen; id -un; exec ls /proc/self/fd"); }"""
    sh("gcc -x c -o /run/stand-in -", input=source)
    with edited(world.DRIVER, lambda _: Path("/run/stand-in").read_bytes()):
        for mode in (0o731, 0o755):
            os.chmod(world.DRIVER, mode)
            assert refused("member erase m-ann") == "bad-config"
        os.chmod(world.DRIVER, 0o711)
        must("member erase m-ann")
    # The last is the one through which ls reads the folder.
    assert Path("/home/m-ann/seen").read_text().split() == ["m-ann", *"01234"]


def test_the_list_shows_whom_the_callers_rules_reach():
    must("member add m-ann m-bea m-gone m-left")
    must("member add m-other", "owner")
    must("member suspend m-ann")
    must("member suspend m-bea", "root")
    sh(
        """gpasswd -a bob sudo; userdel m-gone; gpasswd -d m-left chat-members
        useradd --system -G chat-members daemon2; useradd -g 0 -G chat-members wheelie"""
    )
    write(ROSTER / "members/.usher-draft", "")
    assert must("member list").splitlines() == [
        "MEMBER  UID    STATE              RULE  HOME",
        f"alice   {entry('passwd', 'alice')[2]}   active             -     /home/alice",
        "m-ann   20000  suspended          chat  /home/m-ann",
        "m-bea   20001  suspended-by-root  chat  /home/m-bea",
        "m-left  20003  active             chat  /home/m-left",
    ]
    assert json.loads(must("member list --json", "owner"))["members"][1:] == [
        dict(member="m-other", uid=21000, state="active", home="/home/m-other", rule="the other")
    ]
    assert [*states("root")] == ["alice", "m-ann", "m-bea", "m-left", "m-other"]


@pytest.mark.parametrize("text", ["", "made", "made x chat\n", "mad 20000 chat\n"])
def test_a_damaged_record_refuses(text):
    must("member add m-ann")
    write(ROSTER / "members/m-ann", text)
    write(ROSTER / "projects/p-site", text)
    assert refused("project list") == refused("project grant p-site bob") == "bad-config"
    for line in ("member add m-ann", "member suspend m-ann", "member erase m-ann", "member list"):
        assert refused(line) == "bad-config"


def test_each_command_leaves_one_audit_line_and_no_secret(syslog):
    def logged(line, user="chat"):
        usher(*line.split(" "), user=user, input="KEY=hunter2\n")
        lines = syslog.take()
        assert "hunter2" not in "".join(lines)
        return [each.partition("]: ")[2] for each in lines if " verdict=" in each]

    who = f"caller=chat uid={entry('passwd', 'chat')[2]}"
    for line in (
        *("member add m-ann", "member secrets m-ann", "member suspend m-ann"),
        *("member resume m-ann", "project add p-site", "project grant p-site m-ann"),
        *("project revoke p-site m-ann", "member list", "project list"),
    ):
        member, project = (x if x in line else "-" for x in ("m-ann", "p-site"))
        action = "-".join(line.split()[:2])
        fields = f"member={member} action={action} project={project} rule=chat"
        fields += " part=default" * ("secrets" in line)
        assert logged(line) == [f"verdict=allowed code=- {who} {fields}"]
    assert logged("member add x\nrule=forged") == [
        rf"verdict=refused code=bad-name {who} member=x\x0arule\x3dforged action=member-add "
        "project=- rule=chat"
    ]
    assert logged("member suspend stranger")[0].endswith("member-suspend project=- rule=-")
    (line,) = logged("member add m-bea", "stranger")
    assert line.startswith("verdict=refused code=not-allowed caller=stranger ")
    world.policy(POLICY.replace("20999", "20000"))
    verdicts = [line.split(" caller=")[0] for line in logged("member add m-bea")]
    assert verdicts == ["verdict=allowed code=-", "verdict=failed code=no-free-id"]


def test_a_backend_that_ignores_sigchld_gets_its_answer():
    argv = ["env", "--ignore-signal=CHLD", USHER, "member", "add", "m-ann"]
    assert world.run(argv, stdin=subprocess.DEVNULL).stdout == "m-ann: added\n"


def test_erase_removes_the_members_own_tmp():
    must("member add m-ann")
    as_member("m-ann", "mkdir /tmp/shut; touch /tmp/shut/a /var/tmp/b; chmod 0 /tmp/shut")
    roots = write(world.own_tmp("m-ann") / "roots", "")
    hosts = write("/tmp/hosts", "", owner="m-ann")
    must("member suspend m-ann")
    assert_refused(usher("member", "erase", "m-ann"), str(roots.parent), "not empty")
    roots.unlink()
    must("member erase m-ann")
    assert list(world.OWN_TMP.glob(f"*/{roots.parent.name}")) == [] and hosts.exists()
