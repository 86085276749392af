"""Real containers, under runc, from a Debian image with usher and claude installed in it."""

import contextlib
import json
import signal
from pathlib import Path

import pexpect
import pytest

import world
from entering import Container, answer, assert_warned, mounted, owner, turn
from world import assert_refused

IMAGE = Path("/mnt/image")
HOST = {"PUID": "1234", "PGID": "2345"}
PLAIN_ENTRYPOINT = ["usher", "enter", "--setup", "agent", "usher", "run", "claude"]
INIT = ["usher", "enter", "--init", "1234:1234"]

# Counts INT and TERM. USR1 comes behind them, so by then a second delivery would have been counted.
COUNTER = """$| = 1; $SIG{$_} = sub { $count++; print "got $_[0]\\n" } for qw(INT TERM);
    $SIG{CONT} = sub { print "resumed\\n" }; $SIG{USR1} = sub { exit 40 + $count };
    print "ready\\n"; select undef, undef, undef, 0.01 while 1"""


def shipped_entrypoint():
    text = (world.SOURCE / "packaging/Containerfile").read_text()
    return json.loads(text.rpartition("\nENTRYPOINT ")[2])


@pytest.fixture(scope="module")
def image():
    world.sh(
        f"""mkdir {IMAGE} {IMAGE}/work; tar -C {IMAGE} -xf {world.SOURCE}/tests/.cache/debian.tar
        cp -a --parents /usr/bin/usher* /usr/libexec/usher /usr/share/usher /etc/usher \\
            /etc/pam.d/usher {IMAGE}
        mkdir {IMAGE}/var/lib/usher
        # Whatever an instrumented build needs beyond the image's libraries.
        ldd /usr/bin/usher-enter | grep -o '/[^ ]*san[^ ]*' | xargs -r cp -t {IMAGE}/usr/lib"""
    )
    # As a RUN line would: the writable layer of this container is the top of the image.
    builder = Container(IMAGE)
    with mounted(world.CLAUDE.parent, builder.volume, "ro"):
        result = builder.run("usher", "install", "claude", "/work/claude")
    assert result.returncode == 0, result.stderr
    return builder.root


@pytest.fixture
def container(image):
    made = Container(image)
    yield made
    made.remove()


@pytest.mark.parametrize(
    "entry", [PLAIN_ENTRYPOINT, shipped_entrypoint()], ids=["plain", "shipped"]
)
def test_claude_takes_a_turn_with_the_hosts_ids(container, mock, entry):
    world.sh(f"chown 1234:2345 {container.volume}")
    command = "id -un; echo $HOME; mkdir made; touch made/file"
    env = {**HOST, "UMASK": "002", **mock.claude_env}
    result = container.run(*entry, *turn(command), env=env)
    assert answer(result) == ["agent", "/home/agent"]
    made, home = container.volume / "made/file", container.root / "home/agent"
    assert (owner(made), made.stat().st_mode & 0o777) == ((1234, 2345), 0o664)
    assert (home / ".local/bin/claude").exists()
    assert {owner(path) for path in home.rglob("*")} == {(1234, 2345)}


def test_a_service_account_runs_a_member_in_the_same_image(container, mock):
    rule = f"pass_env = {' '.join(mock.claude_env)}\n"
    world.write(container.root / "etc/usher/policy.conf", world.POLICY + rule)
    added = container.run("sh", "-ec", "groupadd chat-members; useradd -m -G chat-members alice")
    assert added.returncode == 0, added.stderr
    backend = "usher enter --setup --init chat usher run -u alice claude".split()
    env = {**HOST, **mock.claude_env}
    result = container.run(*backend, *turn("id -Gn; pwd; echo ${PUID-none}"), env=env)
    assert answer(result) == ["alice", "chat-members", "/home/alice", "none"]
    assert_refused(container.run(*backend, env=env, no_new_privs=True), "no_new_privs")
    assert_refused(container.run(*backend, env=env, caps=["SETUID", "SETGID"]), "CAP_SETPCAP")


def test_with_dockers_capabilities_members_share_all_and_usher_says_so(container):
    world.write(container.root / "etc/usher/policy.conf", world.POLICY)
    container.run("sh", "-ec", "groupadd chat-members; useradd -m -G chat-members alice")
    backend = ["usher", "enter", "--setup", "chat"]
    plan = container.run(*backend, *world.shell("true", "--dry-run", "--json"), env=HOST)
    assert json.loads(plan.stdout)["shared"] == ["processes", "tmp", "ports"], plan.stderr
    assert "members share /tmp" in container.run("usher", "check").stdout
    listed = "[protect all]\nmembers = alice\nnetwork = listed\n"
    world.write(container.root / "etc/usher/policy.conf", world.POLICY + listed)
    assert_refused(container.run(*backend, *world.shell("true"), env=HOST), "forbids namespaces")


def test_a_debian_backend_needs_no_dac_override(container):
    world.write(container.root / "etc/usher/policy.conf", world.POLICY)
    script = "groupadd chat-members; useradd -m -G chat-members alice"
    container.run("sh", "-ec", f"{script}; groupadd -g 900 chat; useradd -u 900 -g chat chat")
    settings = {"ids": (900, 900), "caps": ["SETUID", "SETGID", "SETPCAP"]}
    result = container.run("usher", "enter", "--init", "chat", *world.shell("id -un"), **settings)
    assert (result.returncode, result.stdout) == (0, "alice\n"), result.stderr


def test_with_only_setuid_and_setgid(container, mock):
    few = {"caps": ["SETUID", "SETGID"], "env": {**HOST, **mock.claude_env}}
    result = container.run(*PLAIN_ENTRYPOINT, *turn("id -u; id -G; echo $HOME"), **few)
    assert answer(result) == ["1234", "2345", "/tmp/usher-home-1234"]
    assert_warned(result, "account", "CAP_CHOWN")
    result = container.run("usher-enter", "nobody", "sh", "-c", "id -un >/dev/stdout", **few)
    assert (result.stdout, result.stderr) == ("nobody\n", "")
    for option, missing in (("--chown=/work", "CAP_CHOWN"), ("--no-new-privs", "CAP_SETPCAP")):
        assert_refused(container.run("usher-enter", option, "nobody", "id", **few), missing)


def test_root_with_no_capabilities_is_told_which_it_needs(container):
    assert_refused(container.run(*PLAIN_ENTRYPOINT, caps=[]), "without CAP_SETUID CAP_SETGID;")
    assert_refused(container.run(*PLAIN_ENTRYPOINT, caps=["SETUID"]), "without CAP_SETGID;")
    assert "agent" not in (container.root / "etc/passwd").read_text()


def test_a_restricted_pod_runs_claude_as_an_arbitrary_uid(container, mock):
    pod = {"ids": (54321, 0), "caps": [], "read_only": True, "no_new_privs": True}
    command = "id -u; touch ~/file; ls ~/file"
    result = container.run(*shipped_entrypoint(), *turn(command), env=mock.claude_env, **pod)
    assert answer(result) == ["54321", "/tmp/usher-home-54321/file"]


def test_restarts_with_other_ids_and_the_documented_capabilities(container):
    few = {"caps": ["SETUID", "SETGID", "CHOWN", "DAC_OVERRIDE", "FOWNER"], "no_new_privs": True}
    for uid in ("1234", "33", "1000"):
        script = "touch ~/file /work/file; id -u"
        args = ["usher", "enter", "--setup", "--chown", "/work", "agent", "sh", "-ec", script]
        result = container.run(*args, env={"PUID": uid, "PGID": uid}, **few)
        assert (result.stdout, result.stderr) == (f"{uid}\n", "")
        assert owner(container.volume / "file") == (int(uid), int(uid))


def test_init_reaps_orphans(container):
    script = """test $PPID = 1; orphan=$(sleep 1000 >/dev/null & echo $!); kill $orphan
        while test -e /proc/$orphan; do sleep 0.01; done; echo reaped"""
    assert container.run(*INIT, "sh", "-ec", script).stdout == "reaped\n"


@pytest.mark.parametrize("script, status", [("sleep 1000 & exit 7", 7), ("kill -KILL $$", 137)])
def test_init_exits_as_the_command_did(container, script, status):
    assert container.run(*INIT, "sh", "-c", script).returncode == status


def test_init_forwards_term_once(container):
    runc = world.spawn(container.argv([*INIT, "perl", "-e", COUNTER]), user="root")
    assert runc.stdout.readline() == "ready\n"
    runc.send_signal(signal.SIGTERM)
    assert runc.stdout.readline() == "got TERM\n"
    runc.send_signal(signal.SIGUSR1)
    assert runc.wait(60) == 41


def test_ctrl_c_arrives_once_and_ctrl_z_does_not_hang(container):
    program, *args = container.argv([*INIT, "perl", "-e", COUNTER], terminal=True)
    with contextlib.closing(pexpect.spawn(program, args, timeout=60)) as terminal:
        terminal.expect("ready")
        for _ in range(20):
            terminal.sendintr()
            terminal.expect("got INT")
        terminal.sendcontrol("z")
        terminal.expect("resumed")
        terminal.kill(signal.SIGUSR1)
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 60


def test_a_stop_during_setup_waits_for_the_account_and_starts_nothing(container):
    tool = container.root / "usr/sbin/useradd"
    tool.rename(tool.with_name("useradd.real"))
    script = '#!/bin/sh\nkill -TERM 1; useradd.real "$@"\n'
    world.write(tool, script, 0o755)
    result = container.run("usher", "enter", "--setup", "agent", "echo", "started")
    assert (result.returncode, result.stdout) == (143, "")
    assert "agent:x:1000" in (container.root / "etc/passwd").read_text()
