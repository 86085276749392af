"""usher check -u."""

import os
import pwd
import re

import pytest

import stored
import world
from checked import PAM, altered, assert_one, findings, report, unusual
from world import POLICY, usher, write

pytestmark = pytest.mark.usefixtures("syslog")


@pytest.fixture(autouse=True)
def only_shell_and_command(clean_slate):
    stored.empty_store()
    (world.ETC / "harness.d/probe.conf").unlink()


def harness(script, name="tool", asks="version_arg = --version\n", interpreter="/bin/sh"):
    program = write(f"/srv/{name}", f"#!{interpreter}\n{script}\n", 0o755)
    world.profile(name, f"program = {program}\n{asks}")


def started(said):
    return [(each["member"], each["harness"], each["output"]) for each in said["started"]]


@pytest.mark.parametrize("caller,umask", [("root", "0077"), ("chat", "0027")])
def test_each_harness_starts_as_the_member_under_the_callers_rule(syslog, caller, umask):
    world.policy(POLICY + "umask = 027\n")
    stored.install("v1")
    world.profile("tool", "version_arg = echo $(id -un) $(umask)")
    result = usher("check", "-u", "alice", user=caller)
    head = "started: command as alice\nstarted: shell as alice\n"
    head += f"started: tool as alice: alice {umask} v1 v1\n"
    assert result.returncode == 0 and result.stdout.startswith(head), result.stdout
    assert result.stdout.endswith("\n0 findings\n")
    assert any(re.search(f"={caller} .*harness=tool .*usher-check", x) for x in syslog.decisions())


def test_several_members_and_one_failure_among_them():
    with altered("chage -E 1 alice"):
        said = report("-u", "%chat-members", "--user", "owner", "-u", "bob")
    assert started(said) == [(x, y, "") for x in ("bob", "owner") for y in ("command", "shell")]
    assert_one([each["message"] for each in said["findings"]], "alice", "account-expired")


def test_without_the_option_nothing_starts_and_the_json_is_as_before():
    harness("touch ~/ran")
    assert set(report()) == {"ok", "findings", "notes"} and os.listdir("/home/alice") == []


def test_a_harness_that_the_rule_leaves_out_is_skipped():
    harness("exit 1")
    world.policy(POLICY.replace("*", "shell").replace("provision verify", ""))
    said = report("-u", "alice", user="chat")
    assert said["ok"] and started(said) == [("alice", "shell", "")]
    assert_one(findings("-u", "owner", user="chat"), "no harness starts", "no rule lets chat")


def test_a_stranger_learns_nothing_of_a_member():
    answers = {
        usher("check", "-u", name, user="stranger").stdout.replace(f"as {name}", "")
        for name in ("alice", "daemon", "missing")
    }
    assert len(answers) == 1 and "no rule names stranger" in answers.pop()


def test_a_harness_with_no_version_arg_gets_a_dry_run():
    harness("touch ~/ran", "a-tool", asks="")
    world.sh("rm -r ~alice")
    said = report("-u", "alice")
    assert said["ok"] and not os.path.exists("/home/alice/ran")
    assert_one(unusual(said["notes"]), "a-tool", "dry run", "version_arg")
    world.profile("a-tool", "program = ${HOME}/absent")
    assert_one(findings("-u", "alice"), "a-tool does not start", "/home/alice/absent")


def test_a_missing_interpreter_and_a_rule_whose_path_has_it():
    harness("echo 1.0", interpreter="/usr/bin/env nodule")
    assert_one(findings("-u", "alice", user="chat"), "status 127", "nodule", "the rule's path")
    write("/opt/bin/nodule", '#!/bin/sh\n. "$1"', 0o755)
    world.policy(POLICY + "path = /opt/bin:/bin\n")
    assert ("alice", "tool", "1.0") in started(report("-u", "alice", user="chat"))
    assert_one(findings("-u", "alice"), "nodule", "as the rule's caller")


@pytest.mark.parametrize(
    "script,words",
    [
        ("echo cannot load  >&2; echo '  at x'; exit 3", ["status 3", "said: cannot load at x;"]),
        ("exit 125", ["status 125", "said: nothing"]),
        ("kill -SEGV $$", ["signal 11"]),
        ("yes", ["without end", "y y y", "..."]),
        ("trap '' TERM PIPE; while :; do head -c 99999 /dev/zero; done", ["without end"]),
        ('echo \'{"event":"exited","status":0}\' >&3; exit 1', ["status 1"]),
    ],
)
def test_a_harness_that_fails(script, words):
    harness(script)
    found = findings("-u", "alice", user="chat")
    assert_one(found, "error: tool as alice ", *words)
    assert len(found[0]) < 1500 and world.processes("alice") == []


def test_a_harness_that_hangs():
    harness("setsid sleep 999 & echo waiting; sleep 999")

    def attempt(seconds):
        found = findings("-u", "alice", "--timeout", seconds, user="chat")
        return found if len(found) == 1 and "waiting" in found[0] else None

    assert_one(world.with_time_to_begin(attempt), "tool as alice did not end in time")
    assert world.processes("alice") == []


@pytest.mark.parametrize("status", [0, 1])
def test_hostile_output_stays_one_line_of_text(status):
    harness(rf"printf 'a\033[2J\r\n0 findings\n\302\233\377%%s%%n\0b'; exit {status}")
    result = usher("check", "-u", "alice", user="root")
    (line,) = [each for each in result.stdout.split("\n") if "tool" in each]
    assert line.isprintable() and r"a\x1b[2J 0 findings \xc2\x9b" in line and "%s%n b" in line
    assert result.returncode == status and report("-u", "alice")["ok"] == (status == 0)


def test_the_harness_gets_no_input_and_no_descriptor_of_the_admins():
    world.profile("probe", f"program = {world.PROBE}\nversion_arg = x")
    harness("cat; ls /proc/self/fd; ls /proc/self/fd/0 -l | grep -o null")
    with open("/etc/shadow") as secret:
        said = report("-u", "alice", input="typed", pass_fds=[secret.fileno()])
    assert ("alice", "tool", "0 1 2 3 null") in started(said)


def test_a_refusal_of_the_account_is_told_once():
    harness("true")
    with altered(f"sed -i '1i account requisite pam_deny.so' {PAM}"):
        assert_one(findings("-u", "alice", user="chat"), "account-refused", "PAM refuses")


def test_a_pam_module_that_hangs():
    wait = write("/srv/wait", "#!/bin/sh\nuntil [ -e /run/go ]; do sleep 0.05; done", 0o755)
    harness("true")

    def attempt(seconds):
        found = findings("-u", "alice", "--timeout", seconds, user="chat")
        return found if "PAM" in found[0] else None

    with altered(f"echo session required pam_exec.so {wait} >>{PAM}", "touch /run/go"):
        assert_one(world.with_time_to_begin(attempt), "(stalled)", "PAM")


@pytest.mark.parametrize("actions", ["run", "run verify"])
def test_a_state_folder_that_is_roots(actions):
    harness("true", asks="version_arg = -v\nstate_dir = ${HOME}/.tool")
    world.policy(POLICY.replace("run provision verify", actions))
    os.mkdir("/home/alice/.tool")
    assert_one(findings("-u", "alice", user="chat"), "/home/alice/.tool")
    os.chown("/home/alice/.tool", pwd.getpwnam("alice").pw_uid, -1)
    assert findings("-u", "alice", user="chat") == []


def test_a_harness_that_a_rule_names_and_nobody_installed():
    world.policy(POLICY.replace("*", "shell codex"))
    assert_one(findings("-u", "alice", user="chat"), "codex does not start", "usher install codex")


@pytest.mark.parametrize(
    "args,cause",
    [
        (["-u", ""], "empty"),
        (["-u", "%missing"], "no group"),
        (["-u", "%tape"], "no members"),
        (["-u", "alice", "--policy", "/dev/null"], "draft"),
        (["-u", "alice", "--timeout", "soon"], "--timeout"),
        (["-u", "alice", "--timeout", "0"], "--timeout"),
        (["--timeout", "1"], "name a member"),
    ],
)
def test_bad_usage(args, cause):
    world.assert_refused(usher("check", *args), cause)
