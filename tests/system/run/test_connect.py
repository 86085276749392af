"""`usher connect`."""

import hashlib
import json
import random
import re
import socket
import subprocess

import pytest

import world
from dev_server import serving
from world import USHER, assert_refused, usher

PIPE = subprocess.PIPE


@pytest.fixture
def server():
    with serving() as run:
        yield run


def connect(port="3000", *options, member="alice", input="\n", **how):
    return usher("connect", "-u", member, *options, "--", port, input=input, **how)


def begin(*options, **stdio):
    return world.spawn([USHER, "connect", "-u", "alice", *options, "3000"], **stdio)


def test_each_member_has_the_port_to_themselves(server, syslog):
    with socket.create_server(("127.0.0.1", 3000)):  # the host's
        assert_refused(connect(member="bob"), "nothing listens on port 3000 of bob's")
        with serving("bob"):
            assert connect(member="bob").stdout == "bob"
            syslog.take()
            assert connect("3000", "--id=r-1").stdout == "alice"
            (line,) = syslog.decisions()
    assert re.search("allowed .* member=alice action=connect .* id=r-1 run=\\w+ port=3000$", line)
    assert connect("3006").stdout == "alice"  # on ::1 alone


def test_bytes_pass_whole_in_both_directions_at_once(server):
    data = random.Random(1).randbytes(20_000_000)
    assert connect(input=b"echo\n" + data, text=False).stdout == data
    answer = connect(input=b"digest\n" + data, text=False)
    assert (answer.returncode, answer.stdout.decode()) == (0, hashlib.sha256(data).hexdigest())


def test_input_goes_on_after_the_output_has_ended(server):
    with begin(stdin=PIPE) as relay:
        print("speak-first", file=relay.stdin, flush=True)
        assert relay.stdout.read() == "that is all"
        relay.stdin.write("one more thing")
        relay.stdin.close()
        assert server.stdout.readline() == "one more thing\n"
    assert relay.returncode == 0


def test_one_socket_may_be_stdin_and_stdout(server):
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    with ours, begin(stdin=theirs, stdout=theirs) as relay:
        theirs.close()
        ours.sendall(b"speak-first\n")
        with ours.makefile("rb") as output:
            assert output.read() == b"that is all"
        ours.sendall(b"bye")
        ours.shutdown(socket.SHUT_WR)
        assert server.stdout.readline() == "bye\n"
    assert relay.returncode == 0


def test_it_ends_when_its_client_has_gone_though_the_server_stays(server):
    with begin(stdin=PIPE) as relay:
        print("linger", file=relay.stdin, flush=True)
        assert relay.stdout.read(4) == "here"
        relay.stdin.close()
        relay.stdout.close()
        assert relay.wait(60) == 0


def test_stop_ends_it_alone(server):
    with begin("--id=preview", stdin=PIPE) as relay:
        print("linger", file=relay.stdin, flush=True)
        assert relay.stdout.read(4) == "here"
        (stopped,) = json.loads(usher("stop", "--id=preview", "--json").stdout)["runs"]
        assert stopped["harness"] == "connect" and relay.wait(60) != 0
    assert connect().stdout == "alice"


def test_a_reset_is_no_success(server):
    assert_refused(connect(input="reset\n"), "broke the connection", status=1)


def test_what_is_refused(server):
    error = json.loads(connect("3001", "--status-fd=1").stdout)
    assert (error["event"], error["code"]) == ("error", "not-listening")
    for port in ("0", "65536", "-1", "30 00", "3000x", "", "localhost:3000", "4294970296"):
        assert_refused(connect(port), "is not a port")
    assert_refused(usher("connect", "3000"), "name one with -u")
    assert_refused(usher("connect", "-u", "alice"), "one port")
    assert_refused(usher("connect", "-u", "alice", "3000", "3006"), "one port")
    assert_refused(connect("3000", "--cwd=/"), "--cwd")
    assert_refused(connect(user="bob"), "no rule names bob")
    assert_refused(connect(member="stranger"), "no rule lets chat reach ports as stranger")


def test_run_or_connect_allows_it(server):
    rule = "[allow chat]\ncallers = chat\nmembers = alice\n"
    for rest in ("harnesses = claude\n", "actions = connect\n"):
        world.policy(rule + rest)
        assert connect().stdout == "alice"
    assert_refused(usher("files", "-u", "alice", "list"), "no rule lets")
    world.policy(rule + "actions = files\n")
    assert_refused(connect(), "no rule lets")


@pytest.mark.parametrize("lines", [["network = host"], ["share = tmp"]])
def test_a_member_on_the_hosts_network_is_refused(lines):
    world.protect(*lines)
    with socket.create_server(("127.0.0.1", 3000)) as hosts:
        assert_refused(connect(), "host's network")
        hosts.setblocking(False)
        pytest.raises(BlockingIOError, hosts.accept)
