"""The recipe for workers, with a real sshd in a second network namespace."""

import base64
import os
import signal
import subprocess
from pathlib import Path

import pytest

import recipes
import worker
import world
from worker import ADDRESS
from world import eventually, processes

ON_WORKER = ["usher-on", ADDRESS]
SSH = ["ssh", "-F", "none", "-i", "/srv/chat/.ssh/usher-worker", "-o", "BatchMode=yes"]
BUSY = "(setsid tail -f /dev/null &); touch up; tail -f /dev/null"


@pytest.fixture(scope="module")
def model_url(accounts):
    if not worker.connect():
        pytest.skip("kernel: no veth devices")
    world.sh(f"usher install claude {world.CLAUDE}")
    worker.install_openssh()
    worker.follow_recipe()
    model, url = worker.start_model()
    sshd = worker.start_sshd()
    yield url
    for process in (model, sshd):
        process.kill()
        process.wait()


@pytest.fixture(autouse=True)
def member(clean_slate, model_url):
    recipes.point_at(model_url, "alice")
    yield
    world.kill_processes("chat")


def start_busy_turn(*parent):
    argv = [*parent, *ON_WORKER, "alice", "claude", "-p", "--allowedTools=Bash"]
    with world.write("/run/prompt", f"RUN<<{BUSY}>>").open() as prompt:
        process = world.spawn(argv, stdin=prompt, stderr=None)
    eventually(Path("/home/alice/up").exists, "the tool call", seconds=120)
    assert len(processes("alice")) >= 3
    return process


def assert_tree_ends():
    eventually(lambda: not processes("alice") + processes("chat"), "the tree's end", seconds=90)


def request(*words):
    return base64.b64encode("".join(f"{word}\0" for word in words).encode()).decode()


def test_a_turn_completes_on_the_worker():
    result = world.run(
        ["sh", "-c", recipes.recipe("on-worker")],
        input="RUN<<id -un; readlink /proc/self/ns/net>>",
        env={"worker": ADDRESS, "member": "alice"},
    )
    there = f"net:[{os.stat('/run/netns/worker').st_ino}]"
    assert there != os.readlink("/proc/self/ns/net")
    assert result.stdout == f"RESULT: alice\n{there}\n", result.stderr


def test_the_sdk_recipe_works_through_usher_on():
    turn = f"""
    import {{ query }} from "@anthropic-ai/claude-agent-sdk";
    const options = {{ allowedTools: ["Bash"], ...onWorker("{ADDRESS}", "alice") }};
    for await (const message of query({{ prompt: process.argv[2], options }})) {{
      if (message.type === "result") console.log(message.result);
    }}"""
    script = recipes.script(turn, "on-worker.mjs")
    result = world.run([*script, "RUN<<id -un; echo $CLAUDE_CODE_ENTRYPOINT>>"])
    assert result.stdout == "RESULT: alice\nsdk-ts\n", result.stderr


def test_arguments_input_and_status_arrive_exactly():
    words = [b"", b"a b", b"'\"\\", b"$(id) `id` ; * ~", b"\n", b"-u", bytes(range(1, 256)), b""]
    words.append(b"x" * 89_000)
    script = r'printf "%s\0" "$@"; cat; exit 7'
    argv = [*ON_WORKER, "alice", "shell", "-c", script, "sh", *words]
    sent = b"\n~.\n" + bytes(range(256))
    result = world.run(argv, input=sent, text=False)
    assert result.returncode == 7, result.stderr
    assert result.stdout == b"".join(word + b"\0" for word in words) + sent


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_stop_ends_the_tree_there(number):
    process = start_busy_turn()
    process.send_signal(number)
    process.wait(timeout=60)
    assert_tree_ends()


def test_the_backends_death_ends_the_tree_there():
    process = start_busy_turn("sh", "-c", '"$@"; :', "backend")
    process.kill()
    process.wait()
    assert_tree_ends()


def test_a_silent_network_ends_the_tree_there():
    process = start_busy_turn()
    world.sh("ip link set cable down")
    try:
        assert process.wait(timeout=90) == 255
        assert_tree_ends()
    finally:
        world.sh("ip link set cable up; ip neigh flush all; ip -n worker neigh flush all")


@pytest.mark.parametrize(
    "words",
    [["root", "shell"], ["chat", "shell"], ["", "shell"], ["alice", "--log=/tmp/made", "shell"]],
    ids=["root", "backend", "empty", "option"],
)
def test_the_workers_policy_decides_and_the_client_gives_no_options(words):
    result = world.run([*ON_WORKER, *words, "-c", "touch /tmp/made"])
    assert result.returncode in (125, 127) and result.stderr.startswith("usher: "), result.stderr
    assert world.sh("find /tmp /var/lib -name made") == ""


@pytest.mark.parametrize(
    "argv",
    [[ADDRESS], [ADDRESS, "touch /tmp/made"], ["-s", ADDRESS, "sftp"], [ADDRESS, request("alice")]],
    ids=["login", "command", "sftp", "no-harness"],
)
def test_the_key_runs_nothing_else(argv):
    result = world.run([*SSH, "-T", *argv], input="touch /tmp/made\n")
    assert (result.returncode, result.stdout) == (125, "")
    # sshd drops a subsystem's stderr.
    assert "only runs a harness" in result.stderr or "sftp" in argv
    assert world.sh("find /tmp /var/lib -name made") == ""


def test_the_key_gets_no_terminal_and_forwards_nothing(model_url):
    def refusal(*argv):
        result = world.run([*SSH, *argv], stderr=subprocess.STDOUT)
        assert result.returncode == 255, result.stdout
        return result.stdout

    harmless = request("alice", "shell", "-c", ":")
    listen = ["-o", "ExitOnForwardFailure=yes", "-R", "9000:127.0.0.1:9000"]
    assert "PTY allocation request failed" in refusal("-tt", ADDRESS, harmless)
    assert "forwarding failed" in refusal(*listen, ADDRESS, harmless)
    assert "prohibited" in refusal("-W", model_url.removeprefix("http://"), ADDRESS)
