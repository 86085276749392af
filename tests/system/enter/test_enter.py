"""usher-enter in gosu's place: identity, the command, and the small options."""

import os
import pwd
import shutil
import signal
import struct

import pexpect
import pytest

import world
from entering import ENTER, assert_same_as_gosu, assert_warned, enter, identity, mounted
from world import PROBE, assert_refused, probed, variables


def test_every_pairing_matches_gosu():
    assert_same_as_gosu(ENTER)


def test_it_replaces_itself_and_changes_three_variables():
    args = ["--init", "", "a b", "$HOME"]
    env = {"USER": "root", "KEPT": "x=y"}
    process = world.spawn(
        [world.USHER, "enter", "alice", "probe", *args], "root", env=env, cwd="/usr"
    )
    process.stdout, process.stderr = process.communicate()
    seen = probed(process)
    assert process.stderr == ""
    assert (seen["pid"], seen["cwd"], seen["fds"]) == (process.pid, "/usr", [0, 1, 2])
    assert seen["argv"] == ["probe", *args]
    names = {"HOME": "/home/alice", "USER": "alice", "LOGNAME": "alice"}
    assert variables(seen) == {**names, "KEPT": "x=y", "PATH": os.environ["PATH"]}
    assert [int(seen["status"][key], 16) for key in ("CapPrm", "CapEff", "NoNewPrivs")] == [0] * 3


def test_a_link_named_gosu_serves_a_script(tmp_path):
    (tmp_path / "gosu").symlink_to(ENTER)
    assert world.sh(f"PATH={tmp_path}:$PATH; exec gosu alice printenv USER") == "alice\n"
    assert world.sh(f"{tmp_path}/gosu --version").startswith("usher-enter ")
    assert "--keep-groups" in world.sh("usher enter --help")


@pytest.mark.parametrize("spec, kept", [("", "uid 0"), (":design", "uid 0"), ("4242", "gid 0")])
def test_keeping_a_root_id_by_default_is_a_warning(spec, kept):
    assert_warned(enter(spec, "true"), f"keeps {kept}")


@pytest.mark.parametrize("spec", ["root", "0", "4242:0", "4242:4242", "alice:root"])
def test_ids_that_were_asked_for_are_no_warning(spec):
    result = enter(spec, "true")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "args, cause",
    [
        ([], "the user is missing"),
        (["alice"], "the command is missing"),
        (["--set", "alice", "true"], "--set"),
        (["--chown"], "a value is missing"),
        (["alice:design:users", "true"], "no group"),
        (["new\nline", "true"], "new\\x0aline"),
    ],
)
def test_bad_usage(args, cause):
    assert_refused(enter(*args), cause)


@pytest.mark.parametrize("init", [[], ["--init"]])
def test_126_and_127(init):
    world.write("/opt/bin/plain", "")
    env = {"PATH": "/root/bin:/opt/bin"}
    for name in ("missing", "/opt/missing", "/opt/bin/plain/below"):
        assert_refused(enter(*init, "alice", name, env=env), name, status=127)
    for name in ("plain", "/opt/bin/plain", "/opt/bin", "/root/closed"):
        assert_refused(enter(*init, "alice", name, env=env), name, status=126)


def test_a_user_who_is_the_target_goes_on():
    result = enter("alice", PROBE, user="alice", env={"HOME": "/"})
    assert identity(result) == identity(enter("alice", PROBE))


@pytest.mark.parametrize("spec", ["bob", "root", "alice:design", "0:0"])
def test_a_user_who_is_not_the_target_is_refused(spec):
    assert_refused(enter(spec, "id", user="alice"), "only root can")


@pytest.mark.parametrize("user", ["root", "alice"])
@pytest.mark.parametrize("mode", [0o4755, 0o2755, None], ids=["setuid", "setgid", "capabilities"])
def test_a_privileged_copy_refuses_to_run(user, mode):
    copy = shutil.copy(ENTER, "/opt/copy")
    if mode:
        os.chmod(copy, mode)
    else:
        os.setxattr(copy, "security.capability", struct.pack("<5I", 0x02000001, 0xC0, 0, 0, 0))
    result = world.run([copy, user, "id"], user=user)
    os.unlink(copy)
    assert_refused(result, "must not be setuid")


def test_keep_groups_adds_all_but_gid_0():
    own = identity(enter("alice", PROBE, extra_groups=[0, 44, 991]))[2]
    assert not own & {0, 44, 991}
    for spec, groups in (("alice", own), ("5:5", {5})):
        result = enter("--keep-groups", spec, PROBE, extra_groups=[0, 44, 991])
        assert identity(result)[2] == groups | {44, 991}


def test_keep_groups_says_that_it_drops_gid_0_and_how_to_keep_it():
    given = {"extra_groups": [0, 44]}
    assert_warned(enter("--keep-groups", "5:5", "true", **given), "group 0", "--group-add 0")
    result = enter("--keep-groups", "--group-add", "0", "5:5", PROBE, **given)
    assert (identity(result)[2], result.stderr) == ({0, 5, 44}, "")
    assert enter("--keep-groups", "5:0", "true", **given).stderr == ""
    assert enter("--keep-groups", "5:5", "true", extra_groups=[44]).stderr == ""


def test_a_user_keeps_gid_0_and_cannot_add_a_group():
    given = {"user": "alice", "extra_groups": [0]}
    result = enter("--keep-groups", "--group-add=root", "alice", PROBE, **given)
    assert 0 in identity(result)[2] and result.stderr == ""
    assert_warned(enter("--group-add=44", "alice", "true", **given), "'44'", "only root")


@pytest.mark.parametrize("setup", [[], ["--setup"]])
def test_group_add_takes_names_and_ids(setup):
    own = identity(enter("alice", PROBE))[2]
    added = ["--group-add=users", "--group-add=991", "--group-add=991", "--group-add=design"]
    assert identity(enter(*setup, *added, "alice", PROBE))[2] == own | {100, 991}
    for group in ("ghost", "", "-1", "4294967295"):
        assert_refused(enter(*setup, f"--group-add={group}", "alice", "id"), "no group")


def runtime_dir(user="alice", **env):
    return variables(probed(enter(user, PROBE, env=env))).get("XDG_RUNTIME_DIR")


def test_the_runtime_folder_is_the_users_own_or_none():
    own = f"/run/user/{pwd.getpwnam('alice').pw_uid}"
    world.sh("install -d /run/user; install -d -m 700 /run/user/0; install -d -o bob /mnt/bobs")
    others = ["/run/user/0", "/run/user/0/below", "/run/user/7", "/var/run/user/7", "/mnt/bobs"]
    others += ["/tmp", "", "relative"]
    assert [runtime_dir(XDG_RUNTIME_DIR=path) for path in others] == [None] * len(others)
    world.sh(f"install -d -o bob {own}")
    assert runtime_dir() is None and runtime_dir(XDG_RUNTIME_DIR=own) is None
    world.sh(f"chown alice {own}")
    assert {runtime_dir(), *(runtime_dir(XDG_RUNTIME_DIR=path) for path in others)} == {own}
    assert runtime_dir("root", XDG_RUNTIME_DIR=own) == "/run/user/0"
    for chosen in ("/home/alice", "/tmp/made-later"):
        assert runtime_dir(XDG_RUNTIME_DIR=chosen) == chosen
    world.sh("rm -r /run/user")


def test_a_user_loses_the_capabilities_that_the_runtime_gave():
    ids = ["--reuid=alice", "--regid=alice", "--init-groups"]
    given = ["setpriv", *ids, "--inh-caps=+setuid", "--ambient-caps=+setuid"]
    assert int(probed(world.run([*given, PROBE], user="root"))["status"]["CapEff"], 16) != 0
    status = probed(world.run([*given, ENTER, "alice", PROBE], user="root"))["status"]
    assert [int(status[key], 16) for key in ("CapInh", "CapPrm", "CapEff", "CapAmb")] == [0] * 4


def test_cwd_is_entered_as_the_user():
    world.write("/home/alice/src/file", "", owner="alice")
    for asked, cwd in (("~", "/home/alice"), ("~/src", "/home/alice/src"), ("usr", "/usr")):
        seen = probed(enter("-C", asked, "alice", PROBE, env={"PWD": "/"}))
        assert seen["cwd"] == variables(seen)["PWD"] == cwd
    assert_refused(enter("--cwd", "/home/bob", "alice", "id"), "Permission denied")


def test_no_new_privs():
    status = probed(enter("--no-new-privs", "alice", PROBE))["status"]
    assert (status["NoNewPrivs"], int(status["CapBnd"], 16)) == ("1", 0)
    result = enter("--no-new-privs", "alice", PROBE, user="alice")
    assert probed(result)["status"]["NoNewPrivs"] == "1"
    assert_warned(result, "bounding set")
    assert enter("--no-new-privs", "alice", ENTER, "--no-new-privs", "alice", "true").stderr == ""


REOPEN = ["sh", "-ec", "echo out >/dev/stdout; echo err >/dev/stderr"]


@pytest.mark.parametrize("before", [[], ["setpriv", "--bounding-set=-chown"]], ids=["", "no-chown"])
def test_pipes_open_by_name_after_the_switch(before):
    assert world.run([*before, "gosu", "alice", *REOPEN], user="root").returncode != 0
    result = world.run([*before, ENTER, "alice", *REOPEN], user="root")
    assert (result.stdout, result.stderr) == ("out\n", "err\n")


@pytest.mark.parametrize("before", ["", "setpriv --bounding-set=-chown,-fowner"])
def test_input_opens_by_name_after_the_switch(before):
    for name in ("/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"):
        assert world.sh(f"echo hi | {before} {ENTER} alice cat {name}") == "hi\n"
    script = f"{before} {ENTER} alice cp <(echo hi) >(cat)"
    assert world.run(["bash", "-c", script], user="root").stdout == "hi\n"


def test_the_input_pipe_does_not_open_for_writing():
    """Root's shell may go on reading its commands from that pipe."""
    result = enter("alice", "sh", "-c", "chmod 666 /dev/stdin; echo more >/dev/stdin", input="")
    assert "cannot create /dev/stdin: Permission denied" in result.stderr


def test_a_terminal_that_is_only_the_input_opens_by_name():
    script = f"exec {ENTER} alice head -n1 /dev/stdin >/mnt/typed 2>&1"
    terminal = pexpect.spawn("sh", ["-c", script], timeout=30)
    terminal.sendline("hi")
    terminal.expect(pexpect.EOF)
    assert world.sh("cat /mnt/typed") == "hi\n"


def test_only_a_terminal_of_its_own_is_given_away():
    show = "stat -Lc %U /dev/stdout"
    assert pexpect.run(f"{ENTER} alice {show}") == b"alice\r\n"
    assert pexpect.run(f"sh -c '{ENTER} alice true; {show}'") == b"root\r\n"


def test_a_file_on_stdout_keeps_its_owner_and_mode(tmp_path):
    log = world.write(tmp_path / "log", "", 0o600)
    with log.open("w") as output:
        enter("alice", "echo", "hello", stdout=output)
    assert (log.read_text(), log.owner(), log.stat().st_mode & 0o777) == ("hello\n", "root", 0o600)


def test_an_unreadable_group_file_is_not_a_missing_group(tmp_path):
    with mounted(world.write(tmp_path / "group", "", 0o600), "/etc/group"):
        assert_refused(enter("alice:alice", "id", user="alice"), "cannot look up")


def test_init_leaves_no_root_process_and_passes_on_the_signal_state():
    def ignore_children():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    script = "grep ^Uid /proc/$PPID/status; exit 9"
    result = enter("--init", "alice", "sh", "-c", script, preexec_fn=ignore_children)
    assert result.returncode == 9
    assert result.stdout.split()[1:] == [str(pwd.getpwnam("alice").pw_uid)] * 4
    plain, under_init = (probed(enter(*init, "alice", PROBE)) for init in ([], ["--init"]))
    assert under_init["fds"] == plain["fds"]
    for key in ("SigBlk", "SigIgn"):
        assert under_init["status"][key] == plain["status"][key]


def test_init_gives_a_script_its_terminal_back():
    script = f"{ENTER} --init alice head -n1; head -n1; echo status $?"
    terminal = pexpect.spawn("sh", ["-c", script], timeout=30)
    terminal.send("one\ntwo\n")
    terminal.expect("status 0")


@pytest.mark.parametrize(
    "options, child_status",
    [(["--init"], 137), (["--signal-group"], 143), (["--init", "--signal-group"], 143)],
)
def test_signal_group_reaches_the_commands_children(options, child_status):
    # The child dies of TERM if it was sent one too, and otherwise of its parent's KILL.
    script = """trap 'kill -KILL $!; wait $!; exit $?' TERM
        sh -c 'echo ready; exec sleep 1000' & while :; do sleep 0.05; done"""
    init = world.spawn([ENTER, *options, "alice", "sh", "-c", script], user="root")
    assert init.stdout.readline() == "ready\n"
    init.terminate()
    assert init.wait(30) == child_status
