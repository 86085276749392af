"""From usher-root to the driver: the channel, and the filter that nothing can come ahead of."""

import os
import socket

import pytest

import world
from injection import PAM_FILE, edited, telling_driver, tool
from world import DRIVER, ROOT, USHER, assert_refused, probed, sh, usher, variables, write


@pytest.mark.parametrize("who", [["-u", "alice"], []], ids=["member", "owner"])
@pytest.mark.parametrize("mode", ["--exec", "--guard", "terminal", "--dry-run"])
def test_the_driver_gets_the_channel_and_the_harness_does_not(mode, who):
    master, slave = os.openpty()
    how = {"stdin": slave} if mode == "terminal" else {}
    argv = [USHER, "run", *who, "--guard" if how else mode, "probe"]
    notes = write("/run/driver-notes", "", 0o666)
    with open(master), open(slave):
        with telling_driver():
            world.run(argv, **how)
        assert notes.read_text().startswith("channel=socket:")
        if mode != "--dry-run":
            assert probed(world.run(argv, **how))["fds"] == [0, 1, 2]


def with_descriptor_6(fd):
    argv = [ROOT, "exec", "alice", "probe", "", "", "--"]
    notes = write("/run/driver-notes", "", 0o666)
    with telling_driver():
        told = world.run(["bash", "-c", f'exec "$@" 6<&{fd}', "-", *argv], pass_fds=[fd]).stdout
    return notes.read_text(), told.split()


def test_root_passes_the_channel_on_unread():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.send(b"for the driver")
        notes, _ = with_descriptor_6(theirs.fileno())
        assert notes == f"channel=socket:[{os.fstat(theirs.fileno()).st_ino}]"
        assert theirs.recv(100, socket.MSG_DONTWAIT) == b"for the driver"


def test_only_a_socket_is_a_channel():
    with open("/etc/passwd") as file:
        notes, told = with_descriptor_6(file.fileno())
    assert notes == "channel=" and "HOME" in told and "/etc/passwd" not in told


@pytest.mark.parametrize("mode", ["751", "714"])
def test_a_driver_that_members_could_trace_is_refused(mode):
    sh(f"chmod {mode} {DRIVER}")
    try:
        assert_refused(usher("run", "-u", "alice", "probe"), "chmod 711")
    finally:
        sh(f"chmod 711 {DRIVER}")


def test_a_members_loader_variable_reaches_the_harness_and_not_the_driver():
    write("/home/alice/.pam_environment", "LD_LIBRARY_PATH=/home/alice\n", owner="alice")
    with edited(PAM_FILE, lambda text: text.replace(b"user_readenv=0", b"user_readenv=1")):
        seen = variables(probed(usher("run", "-u", "alice", "probe")))
        with telling_driver():
            told = usher("run", "-u", "alice", "--exec", "probe").stdout.split()
    assert seen["LD_LIBRARY_PATH"] == "/home/alice" and "+LD_LIBRARY_PATH" not in seen
    assert "HOME" in told and "LD_LIBRARY_PATH" not in told


@pytest.mark.parametrize("words", [["0"], ["-1"], ["owner"], ["--deny="]])
def test_no_word_of_the_callers_skips_the_filter(words):
    world.policy(world.POLICY + "deny_syscalls = bpf\n")
    world.profile("probe", f"program = {tool('try_calls')}\narg = {world.PROBE}\n")
    argv = [ROOT, "exec", "alice", "probe", "", ""]
    assert probed(world.run([*argv, "--"]))["argv"][1].startswith("denied=1,1,1,")
    assert_refused(world.run([*argv, *words, "--"]), "part of usher")


def test_every_system_call_that_libseccomp_knows_can_be_denied():
    names = sh(r"sed -n 's/^#define __SNR_\(\w*\).*/\1/p' /usr/include/seccomp-syscalls.h").split()
    lines = "".join(f"deny_syscalls = {name}\n" for name in set(names))
    world.policy(world.POLICY + "[allow all]\ncallers = x\nmembers = x\nharnesses = x\n" + lines)
    assert len(names) > 400 and usher("run", "-u", "alice", "probe").returncode == 0
    assert "seccomp" not in sh(f"readelf -d {ROOT}")
