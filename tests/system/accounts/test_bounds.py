"""What a caller cannot make, adopt, change or erase, and the rules that make nothing."""

import fcntl
import json
import os
import signal
import socket
from pathlib import Path

import pytest

import enrolled
import world
from enrolled import ACCOUNTS, CHAT, POLICY, ROSTER, ask, entry, must, refused
from injection import edited
from world import ETC, ROOT, USHER, assert_refused, eventually, sh, usher, write

ACTIONS = {
    "enroll": ["member add NAME", "member erase NAME"],
    "suspend": ["member suspend NAME", "member resume NAME"],
    "secrets": ["member secrets NAME"],
    "projects": ["project add p-X", "project grant p-X NAME", "project revoke p-X NAME"],
}
ON_A_MEMBER = ["member suspend", "member resume", "member erase", "member secrets"]
ON_A_MEMBER += ["project grant p-site", "project revoke p-site"]


def answers(lines, user, name, project):
    filled = (line.replace("NAME", name).replace("p-X", project).split() for line in lines)
    results = [usher(*words, user=user, input="A=1") for words in filled]
    return [(each.returncode, each.stdout, each.stderr) for each in results]


def test_a_stranger_learns_nothing():
    must("member add m-ann")
    must("project add p-site")
    lines = [*sum(ACTIONS.values(), []), "member list", "project list"]
    before = enrolled.everything()
    said = answers(lines, "stranger", "m-ann", "p-site") + answers(lines, "stranger", "m-x", "p-x")
    assert len(set(said)) == 1 and said[0][0] == 125 and "no rule names stranger" in said[0][2]
    assert enrolled.everything() == before
    assert refused("member list", "stranger") == "not-allowed"


@pytest.mark.parametrize("action", ACTIONS)
def test_each_command_needs_its_own_action(action):
    must("member add m-ann")
    must("project add p-site")
    must("member suspend m-ann")
    world.policy(POLICY.replace(f" {action}", "", 1))
    before = enrolled.everything()
    said = answers(ACTIONS[action], "chat", "m-ann", "p-site")
    said += answers(ACTIONS[action], "chat", "m-x", "p-x")
    assert len(set(said)) == 1 and f"no rule gives chat the action {action};" in said[0][2]
    assert enrolled.everything() == before


@pytest.mark.parametrize("action", [*ACTIONS, "run"])
def test_a_list_needs_one_of_its_commands_actions(action):
    world.policy(POLICY.replace("run enroll suspend secrets projects", action.upper()))
    assert (ask("member", "list") == "listed") == (action not in ("projects", "run"))
    assert (ask("project", "list") == "listed") == (action == "projects")


def test_harnesses_are_needed_only_with_the_actions_that_use_one():
    for action in ("run", "provision", "verify"):
        world.policy(POLICY + f"actions = {action}\n")
        assert_refused(usher("member", "list"), "no harnesses")
    world.policy(POLICY + "harnesses = shell\n")
    assert_refused(world.run(world.shell("true"), "owner"), "no rule")
    world.policy(CHAT.replace("enroll_prefix = m-", "enroll_prefix ="))
    assert_refused(usher("member", "add", "ann"), "enroll_prefix is not a letter")


def test_names_that_cannot_be_new():
    bad = ["", "m-A", "m-a b", "m-../../srv/x", "m-$(x)", "m-a:0", "m-a\nb", "m-é", "m-a,root"]
    for name in [*bad, "m-a.b", "m-a$", "m-" + "x" * 31]:
        assert ask("member", "add", name) == "bad-name"
        assert ask("project", "add", name.replace("m", "p")) == "bad-name"
    for name in ("root", "alice", "ann", "0", "p-ann", "xm-ann"):
        assert refused(f"member add {name}") == "not-allowed"
    for name in ("sudo", "design", "m-site"):
        assert refused(f"project add {name}") == "not-allowed"
    assert refused("project grant ../members/x alice") == "bad-name"
    assert refused("member suspend ../alice") == "usage"
    assert ask("member", "add", "m-" + "x_-9" * 7 + "xx") == "added"


TAKEN = {
    "account": "useradd -g users NAME",
    "account-that-looks-like-ushers": "useradd -g users -u 20000 -c ,,,,made-by-usher NAME",
    "second-root": "useradd -g users -o -u 0 -c ,,,,made-by-usher NAME",
    "group": "groupadd NAME",
    "folder": "mkdir FOLDER",
    "link": "ln -s /etc FOLDER",
    "dangling-link": "ln -s /etc/nowhere FOLDER",
    "in-sudoers": "echo 'NAME ALL=(ALL) ALL' >/etc/sudoers.d/test",
    "group-in-sudoers": "echo '%NAME ALL=(ALL) ALL' >/etc/sudoers.d/test",
    "in-doas": "echo 'permit nopass NAME' >/etc/doas.conf",
    "secrets": "install -m 600 /dev/null /etc/usher/secrets/NAME.env",
    "listed-in-a-group": "sed -i '/^disk:/s/$/NAME/' /etc/group",
}


@pytest.mark.parametrize("kind", TAKEN)
def test_a_name_that_exists_in_any_way_is_not_adopted(kind):
    sh(TAKEN[kind].replace("NAME", "m-x").replace("FOLDER", "/home/m-x"))
    assert refused("member add m-x") == refused("member add m-x", "root") == "name-taken"
    if kind not in ("secrets", "listed-in-a-group"):
        script = TAKEN[kind].replace("NAME", "p-x").replace("FOLDER", "/srv/projects/p-x")
        sh(f"mkdir /srv/projects; {script.replace('20000', '20001')}")
        assert refused("project add p-x") == "name-taken"


RULES_FOR_ROOT = r"""
# m-comment ALL = ALL, and a comment does not go on \
m-after-comment ALL = ALL
Defaults:bob, m-defaults env_keep = X
User_Alias ONE = bob, \
    m-joined,\
    "%m-quoted":TWO = m-second : THREE = m-third
bob, \
  m-in-rule host, m-host = (m-target) ALL
"""


def test_sudos_and_doass_rules_are_read_as_they_are_written():
    write("/etc/sudoers.d/test", RULES_FOR_ROOT)
    write("/etc/doas.conf", "deny m-deny\npermit setenv { m-variable } \\\n nolog :m-doas\r\n")
    named = "after-comment joined quoted second third in-rule doas".split()
    others = "comment defaults host target deny variable".split()
    said = usher("member", "add", *(f"m-{name}" for name in named + others))
    assert said.stdout == "".join(f"m-{name}: added\n" for name in others)
    assert said.stderr.count("has a way to root") == len(named)


@pytest.mark.parametrize("how", ["-u 20000", "-c ,,,,made-by-usher -u 20500"])
def test_an_account_that_an_admin_made_again_is_no_longer_ushers(how):
    must("member add m-ann")
    sh(f"userdel -r m-ann; useradd -m -G chat-members {how} m-ann")
    must("member suspend m-ann")
    assert entry("shadow", "m-ann")[7] == ""
    assert (refused("member add m-ann"), refused("member erase m-ann")) == (
        "name-taken",
        "not-allowed",
    )


@pytest.mark.parametrize("how", ["groupadd p-site", "true"])
def test_a_group_that_an_admin_made_again_is_no_longer_a_project(how):
    must("project add p-site")
    sh(f"groupdel p-site; {how}")
    assert refused("project add p-site") == "name-taken"
    assert refused("project grant p-site alice") == "no-such-project"


def failed_add(noun, name):
    """Leaves an unfinished record, and nothing else."""
    tool = "/usr/sbin/useradd" if noun == "member" else "/usr/sbin/groupadd"
    with edited(tool, lambda _: b"#!/bin/sh\nexit 1\n"):
        assert ask(noun, "add", name) == "system"


@pytest.mark.parametrize(
    "script",
    ["useradd -u 20000 m-x", "groupadd -g 20000 m-x", "mkdir /home/m-x"],
    ids=["account", "group", "home"],
)
def test_what_an_admin_made_after_a_failed_add_is_not_adopted(script):
    failed_add("member", "m-x")
    assert refused("member add m-x", "owner") == "name-taken"
    sh(script)
    assert refused("member add m-x") == "name-taken"


def test_a_failed_add_does_not_share_its_uid_with_a_later_account():
    failed_add("member", "m-x")
    failed_add("project", "p-x")
    sh("useradd -u 20000 carol; groupadd p-x; install -d -o carol /home/m-x")
    assert ask("member", "add", "m-x") == "name-taken"
    sh("rmdir /home/m-x")
    must("member add m-x")
    assert entry("passwd", "m-x")[2] != entry("passwd", "carol")[2]
    assert refused("project add p-x") == "name-taken"


def test_no_command_reaches_an_account_outside_the_rule():
    must("project add p-site")
    must("member add m-other", "owner")
    must("member add m-admin")
    must("member suspend m-other", "owner")
    must("member suspend m-admin")
    sh("gpasswd -a m-admin sudo; gpasswd -M root,daemon,nobody,chat,m-admin chat-members")
    before = enrolled.everything()
    for name in ("root", "0", "daemon", "nobody", "chat", "stranger", "m-other", "m-admin"):
        for line in ON_A_MEMBER:
            assert ask(*line.split(), name, input="A=1") == "not-allowed", (line, name)
    for line in ON_A_MEMBER:
        assert ask(*line.split(), "daemon", user="root", input="A=1") == "not-allowed"
        assert ask(*line.split(), "m-none", input="A=1") == "no-such-member"
    assert enrolled.everything() == before


def test_a_caller_is_not_their_own_member():
    sh("gpasswd -a owner design")
    assert refused("member suspend owner", "owner") == "not-allowed"


def test_only_the_rule_that_made_it_or_root_adds_again_erases_or_grants():
    must("member add m-other", "owner")
    must("project add p-other", "owner")
    sh("gpasswd -a m-other chat-members")
    must("member suspend m-other bob")
    assert refused("member add m-other") == refused("project add p-other") == "name-taken"
    assert refused("member erase m-other") == refused("member erase bob") == "not-allowed"
    assert refused("member erase bob", "root") == "not-allowed"
    for project in ("p-other", "p-none", "design", "sudo"):
        for verb in ("grant", "revoke"):
            assert refused(f"project {verb} {project} alice") == "no-such-project"
    assert refused("project grant design bob", "root") == "no-such-project"
    world.policy(CHAT)
    assert refused("member add m-other", "root") == "suspended"
    must("project grant p-other bob", "root")
    must("member erase m-other", "root")


def test_a_grant_is_for_those_whom_the_projects_own_rule_reaches():
    world.policy(POLICY.replace("callers = owner", "callers = owner chat"))
    must("project add p-other", "owner")
    assert refused("project grant p-other bob") == "not-allowed"
    assert ask("project", "grant", "p-other", "alice") == "granted"


def test_no_grant_makes_an_admin_a_caller_or_a_second_member():
    must("project add p-site")
    with open("/etc/passwd", "a") as accounts:
        accounts.write(f"x,stranger:x:20900:{entry('group', 'chat-members')[2]}::/:/bin/sh\n")
    assert refused("project grant p-site x,stranger") == "bad-name"
    write("/etc/sudoers.d/test", "%p-site ALL=(ALL) ALL\n")
    assert refused("project grant p-site alice") == "name-taken"
    os.unlink("/etc/sudoers.d/test")
    world.policy(POLICY + "callers = %p-site\n")
    assert refused("project grant p-site alice") == "bad-config"
    assert ask("project", "grant", "p-site", "alice", user="root") == "granted"


@pytest.mark.parametrize(
    "script",
    ["install -d -o chat /srv/projects", "install -d -m 1777 /srv/projects"]
    + ["ln -s /srv/chat /srv/projects"],
)
def test_no_project_is_made_below_a_folder_that_others_can_change(script):
    sh(script)
    assert refused("project add p-site") == "bad-config"
    assert usher("check", user="root").returncode == 1


def changed(old, new):
    assert old in CHAT
    return CHAT.replace(old, new)


LATER = "[allow later]\nmembers = bob\nactions = suspend\n"
# The policy, what then cannot be added, and the reason.
UNSOUND = [
    (changed("= p-", "= m-p"), "member project", "overlap"),
    (changed("= m-", "= p-m"), "member project", "overlap"),
    (CHAT + LATER + "callers = owner\nproject_prefix = m\n", "member", "overlap"),
    (CHAT + LATER + "callers = owner\nenroll_prefix = p-\n", "project", "overlap"),
    (CHAT + LATER + "callers = M-boss\n", "member", "'M-boss' in callers"),
    (CHAT + LATER + "callers = %p-admins\n", "project", "'%p-admins' in callers"),
    ("never = %m-x\n" + CHAT, "member", "in never"),
    ("never = p-x\n" + CHAT, "project", "in never"),
    (CHAT + LATER + "callers = owner\nenroll_group = m-all\n", "member", "in enroll_group"),
    (changed("group = chat-members", "group = p-all"), "project", "in enroll_group"),
    (changed("group = chat-members", "group = sudo"), "member", "way to root"),
    (changed("group = chat-members", "group = root"), "member", "way to root"),
    (changed("group = chat-members", "group = second-name"), "member", "way to root"),
    (changed("group = chat-members", "group = design"), "member", "way to root"),
    (changed("group = chat-members", "group = users"), "member", "way to root"),
    (CHAT + LATER + "callers = %chat-members\n", "member", "makes a caller"),
    (CHAT + LATER + "callers = 20999\n", "member", "holds the caller 20999"),
    ("never = %chat-members\n" + CHAT, "member", "bars its members"),
    (changed("group = chat-members", "group = none"), "member", "no group 'none'"),
    (changed("enroll_group", "#"), "member", "enroll_group is not set"),
    (changed("enroll_uids", "#"), "member", "not a range"),
    (changed("20000-20999", "20000"), "member", "not a range"),
    (changed("20000-20999", "x-20999"), "member", "not a range"),
    (changed("20000-20999", "20000-4294967295"), "member", "not a range"),
    (changed("20000-20999", "0-x"), "member", "not a range"),
    (changed("20000-20999", "20999-20000"), "member", "not a range"),
    (changed("20000-20999", "999-2000"), "member", "below min_uid"),
    (changed("= m-", "= 1"), "member", "enroll_prefix is not a letter"),
    (changed("= p-", "= -"), "project", "project_prefix is not a letter"),
    (changed("project_root", "#"), "project", "absolute path"),
    (changed("/srv/projects", "projects"), "project", "absolute path"),
]


@pytest.mark.parametrize("text,nouns,reason", UNSOUND, ids=[row[2] for row in UNSOUND])
def test_an_unsound_rule_makes_nothing_and_check_says_why(text, nouns, reason):
    with open("/etc/group", "a") as groups:
        groups.write(f"second-name:x:{entry('group', 'disk')[2]}:\n")
    write("/etc/sudoers.d/test", "%design, %#100 ALL=(ALL) ALL\n")
    draft = world.policy(text)
    findings = usher("check", "--policy", draft, user="root")
    assert findings.returncode == 1 and reason in findings.stdout, findings.stdout
    before = enrolled.everything()
    for noun in nouns.split():
        key = "enroll_prefix = " if noun == "member" else "project_prefix = "
        name = text.split(key)[1].split()[0] + "x"
        for user in ("chat", "root"):
            assert_refused(usher(noun, "add", "--", name, user=user), "makes nothing", reason)
    assert enrolled.everything() == before


def test_callers_by_number_may_lie_on_either_side_of_the_range():
    world.policy(CHAT + LATER + "callers = 19999 21000 owner\n")
    assert ask("member", "add", "m-ann") == "added"


def test_a_rule_without_a_prefix_matches_no_name():
    world.policy(changed("enroll_prefix", "#").replace("project_prefix = p-", "project_prefix = P"))
    assert refused("member add m-ann") == "not-allowed"
    findings = usher("check", user="root").stdout
    assert "enroll_prefix is not" in findings and "project_prefix is not" in findings


def test_check_passes_a_sound_policy_and_names_idle_keys_and_missing_tools():
    assert must("check", "root").endswith("0 findings\n")
    sh(f"mv /usr/bin/gpasswd /usr/bin/away; chmod u+s {ACCOUNTS}")
    world.policy(changed(" enroll ", " "))
    findings = usher("check", user="root").stdout
    sh(f"mv /usr/bin/away /usr/bin/gpasswd; chmod u-s {ACCOUNTS}")
    for words in ("gpasswd is missing", "without the action enroll", "must not be setuid"):
        assert words in findings


def call_root(*words, member="bob"):
    """Starts usher-root as `usher` would. Gives the process, its reports and our socket."""
    reports, theirs = os.pipe()
    ours, control = socket.socketpair()
    moves = f'exec "$@" 3>&{theirs} 4<&{control.fileno()}'
    argv = ["bash", "-c", moves, "-", ROOT, "accounts", member, "", "", "", *words]
    process = world.spawn(argv, pass_fds=[theirs, control.fileno()], env={"LEAK": "1"})
    os.close(theirs)
    control.close()
    return process, open(reports), ours


def last_report(process, reports, ours):
    with reports, ours:
        ours.shutdown(socket.SHUT_WR)
        return reports.read().split("\0")[-2].split()[0], process.wait()


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--", "member-suspend"],
        ["--", "member-suspend", "", "0"],
        ["--", "userdel", ""],
        ["--", "member-secrets", "-1"],
        ["--", "member-secrets", "1048577"],
    ],
    ids=str,
)
def test_usher_root_called_directly_takes_no_other_words(words):
    before = enrolled.everything()
    assert last_report(*call_root(*words)) == ("Eusage", 125)
    assert enrolled.everything() == before


def test_only_root_runs_usher_accounts_and_only_root_may_change_it():
    argv = [ACCOUNTS, "0", "bob", "--", "member-suspend", ""]
    with pytest.raises(PermissionError):
        world.run(argv)
    try:
        os.chmod(ACCOUNTS, 0o4755)
        assert_refused(world.run(argv), "a part of usher")
        assert_refused(world.run([ACCOUNTS, "root", *argv[2:]], "root"), "a part of usher")
        os.chmod(ACCOUNTS, 0o770)
        assert refused("member suspend bob") == "bad-config"
    finally:
        os.chmod(ACCOUNTS, 0o700)


def test_secrets_that_are_cut_short_or_slow_change_nothing_and_hold_nobody_up():
    slow, cut = (call_root("--", "member-secrets", "10") for _ in range(2))
    for _, _, ours in (slow, cut):
        ours.send(b"A=1")
    assert last_report(*cut) == ("Ebad-env-file", 125)
    must("member add m-ann")
    assert slow[0].wait(60) == -signal.SIGALRM
    assert os.listdir(ETC / "secrets") == []


def test_a_tool_has_nothing_of_the_callers_who_cannot_stop_or_kill_it():
    def useradd():
        names = world.process_names("root")
        return next((pid for pid in names if names[pid] == "useradd"), None)

    with open("/etc/.pwd.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        process, reports, ours = call_root("--", "member-add", "", member="m-ann")
        pid = eventually(useradd, "useradd")
        for each in (pid, process.pid):
            assert world.run(["kill", "-STOP", str(each)]).returncode != 0
            assert world.status_of(each)["Uid"].split() == ["0"] * 4
            for number in (signal.SIGINT, signal.SIGTSTP, signal.SIGHUP, signal.SIGTERM):
                os.kill(each, number)
        assert sh(f"cat /proc/{pid}/environ") == "PATH=/usr/sbin:/usr/bin:/sbin:/bin\0"
        held = {path: os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
        sockets = [os.getxattr(x, "system.sockprotoname") for x in held if "socket:" in held[x]]
        assert [x.name for x in held if "pipe:" in held[x]] == ["2"]
        assert set(sockets) <= {b"NETLINK\0"}  # its own, to the kernel's audit log
        assert f"{ROSTER}/lock" in held.values()
    assert last_report(process, reports, ours)[1] == 0
    assert json.loads(must("member add m-ann --json"))["results"][0]["state"] == "exists"


def test_a_command_that_waits_too_long_says_so():
    must("member list")
    with open(ROSTER / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = world.spawn([USHER, "member", "add", "m-ann", "--json"])
        waiting = eventually(
            lambda: sh("grep -e '->' /proc/locks || true"), "the wait for the lock"
        )
        os.kill(int(waiting.split()[5]), signal.SIGALRM)
        assert '"code":"stalled"' in process.communicate(timeout=60)[0]
    assert entry("passwd", "m-ann") is None


@pytest.mark.parametrize("command", ["member-add", "member-list"], ids=["refusal", "list"])
def test_a_caller_who_reads_no_answer_holds_nobody_up(command):
    must("member list")
    with open(ROSTER / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process, reports, ours = call_root("--", command, "", member="m-Bad")
        eventually(lambda: "->" in Path("/proc/locks").read_text(), "the wait for the lock")
        with open(f"/proc/{process.pid}/fd/3", "wb", buffering=0) as pipe:
            os.set_blocking(pipe.fileno(), False)
            while pipe.write(b"x"):
                pass
    eventually(lambda: "pipe_write" in Path(f"/proc/{process.pid}/wchan").read_text(), "the write")
    assert world.run(["flock", "--nonblock", ROSTER / "lock", "true"], "root").returncode == 0
    reports.close()
    ours.close()
    process.wait(60)


def test_a_step_of_an_erase_or_a_repair_does_nothing_out_of_turn():
    def asked(member, command, project=""):
        before = enrolled.everything()
        process, reports, ours = call_root("--", command, project, member=member)
        with reports, ours:
            said = reports.read()
        process.wait()
        assert enrolled.everything() == before
        return said

    must("member add m-ann")
    must("member suspend m-ann")
    assert "\0E" not in asked("m-ann", "member-erased")
    must("project add p-site")
    write("/srv/projects/p-site/page", "kept")
    assert "is not being erased" in asked("alice", "project-empty", "p-site")
    assert "Efiles-left" in asked("", "project-erased", "p-site")
    assert "Enot-allowed" in asked("stranger", "project-share", "p-site")
    must("project grant p-site alice")
    assert "Eproject-in-use" in asked("alice", "project-empty", "p-site")
