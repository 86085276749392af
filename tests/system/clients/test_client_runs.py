"""Runs, and the commands that answer with --json, through both clients."""

import json
import os
import signal
from pathlib import Path
import subprocess

import pytest

import brokering
import enrolled
import world
from clients import code_of
from world import eventually, processes, write

BUSY = '["-c", "(setsid tail -f /dev/null &); echo up; exec tail -f /dev/null"]'


def output(backend, member, harness, args, **options):
    in_node = json.dumps(options).replace("no_push", "noPush").replace("env_files", "envFiles")
    words = ", ".join(json.dumps(each) for each in (member, harness, args))
    return backend.do(
        node=f"return output({words}, {in_node})",
        python=f"return await output({member!r}, {harness!r}, {args!r}, Options(**{options!r}))",
    )


def test_streams_and_events(backend):
    script = json.dumps(["-c", "id -un; cat; echo oops >&2; exit 3"])
    lines, stderr, started, exited, events = backend.do(
        node=f"""
        const events = [];
        const onEvent = (event) => events.push(event);
        const running = run("alice", "shell", {script}, {{ id: "turn", onEvent }});
        running.stdin.end("sent");
        const exited = await running.exited;
        const text = Buffer.concat(await running.stdout.toArray()).toString();
        return [text.split("\\n"), running.stderrTail, await running.started, exited, events];""",
        python=f"""
        events = []
        options = Options(id="turn", on_event=events.append)
        async with run("alice", "shell", {script}, options) as running:
            await running.send(b"sent")
            running.stdin.close()
            exited = await running.exited()
            lines = [line.decode() async for line in running.lines()]
            return lines, running.stderr_tail, await running.started(), exited, events""",
    )
    assert (lines, stderr, events) == (["alice", "sent"], "oops\n", [started, exited])
    assert (started["member"], exited["id"], exited["status"]) == ("alice", "turn", 3)


def test_much_input_and_a_flood_on_stderr_block_nothing(backend):
    script = json.dumps(["-c", "head -c 3000000 /dev/zero >&2; cat"])
    sizes = backend.do(
        node=f"""
        const done = await output("alice", "shell", {script}, {{ input: Buffer.alloc(3e6) }});
        return [done.stdout.length, done.stderr.length];""",
        python=f"""
        done = await output("alice", "shell", {script}, input=bytes(3_000_000))
        return len(done.stdout), len(done.stderr)""",
    )
    assert sizes == [3_000_000, 8192]


def test_options_reach_usher(backend):
    write("/home/alice/-my project/file", "", owner="alice")
    script = "pwd; echo $GIT_TERMINAL_PROMPT $LC_FILE; touch ~/outside || cat $0"
    given = str(write("/srv/chat/given", "copied\n", 0o600, "chat"))
    options = {"cwd": "-my project", "confine": True, "no_push": True, "redact": True}
    options["env_files"] = [str(write("/run/some.env", "LC_FILE=a-long-secret\n"))]
    done = output(backend, "alice", "shell", ["-c", script, given], give=[given], **options)
    assert done["stdout"] == b"/home/alice/-my project\n0 ****\ncopied\n", done


def test_secrets_arrive_exactly(backend):
    value = " a \"b\" 'c' `d` $e \\n \\ #f\r\ng\té "
    done = output(backend, "alice", "command", ["printenv", "LC_X"], secrets={"LC_X": value})
    assert done["stdout"] == f"{value}\n".encode()


def test_a_descriptor_is_passed_under_its_number(backend):
    write("/srv/chat/private", "through", 0o600, "chat")
    done = backend.do(
        node="""
        const passFds = { 7: fs.openSync("/srv/chat/private") };
        return output("alice", "command", ["bash", "-c", "cat <&7"], { passFds });""",
        python="""
        with open("/srv/chat/private") as file:
            command = ["bash", "-c", f"cat <&{file.fileno()}"]
            return await output("alice", "command", command, Options(pass_fds=[file.fileno()]))""",
    )
    assert done["stdout"] == b"through"


def test_errors_carry_ushers_code(backend):
    def refusal(member="alice", harness="command", **options):
        return code_of(lambda: output(backend, member, harness, ["true"], **options))

    assert refusal("stranger") == "not-allowed"
    assert refusal(harness="--help") in ("no-such-harness", "usage")
    assert refusal(cwd="none") == "bad-cwd"
    assert refusal(timeout="soon") == "usage"
    assert refusal(secrets={"OTHER": "x"}) == "env-not-allowed"
    assert refusal(secrets={"LC_A=1\nLC_B": "x"}) == "bad-env-file"
    assert refusal(confined=True) in ("usage", "TypeError")
    for nobody in (None, ""):
        assert refusal(nobody) == "usage"


def test_a_value_never_swallows_the_next_option(backend):
    done = output(backend, "alice", "shell", ["-c", "touch ~/x"], cwd="/usr", id=True, confine=True)
    assert done["exited"]["id"].lower() == "true" and done["exited"]["status"] == 1


def test_arguments_that_no_program_can_take(backend):
    assert code_of(lambda: output(backend, "alice", "command", "id")) == "usage"
    assert code_of(lambda: output(backend, "alice", "command", ["id", "a\0"])) == "usage"
    assert code_of(lambda: output(backend, "alice", "command", ["id"], cwd="a\0")) == "usage"
    assert backend.refusal("runs.list", id="a\0") == "usage"


def test_a_misspelt_choice_does_not_choose_everybody(backend):
    for function in ("runs.list", "runs.stop", "usage", "budgets.list"):
        assert backend.refusal(function, user="alice") in ("usage", "TypeError")
    assert backend.refusal("runs.stop", user="alice", id="turn") in ("usage", "TypeError")


def test_a_choice_without_a_value_does_not_choose_everybody(backend):
    busy = world.spawn(world.shell("echo up; exec tail -f /dev/null"))
    assert busy.stdout.readline() == "up\n"
    for function, name, others in [
        ("runs.stop", "id", {"member": "alice"}),
        ("runs.stop", "run", {"member": "alice"}),
        ("runs.stop", "member", {"all": True}),
        ("runs.list", "member", {}),
        ("runs.list", "id", {}),
        ("usage", "member", {}),
        ("usage", "id", {}),
        ("budgets.list", "member", {}),
        ("budgets.list", "upstream", {}),
    ]:
        attempt = {
            "node": f"await {function}({{ ...{json.dumps(others)}, {name}: undefined }})",
            "python": f"await {function}(**{others!r}, {name}=None)",
        }
        assert code_of(lambda: backend.do(**attempt)) == "usage", (function, name)
        for nothing in (None, False, [], ""):
            assert backend.refusal(function, **others, **{name: nothing}) == "usage", function
    assert backend.refusal("usage", "alice") in ("usage", "TypeError")
    assert busy.poll() is None
    busy.terminate()
    busy.communicate(timeout=60)


def test_a_callback_that_fails_ends_the_run_and_not_the_backend(backend):
    backend.begin(
        node=f"""
        const onEvent = () => {{ throw new RangeError(); }};
        await output("alice", "shell", {BUSY}, {{ onEvent }});""",
        python=f"""
        await output("alice", "shell", {BUSY}, Options(on_event=lambda _: {{}}["none"]))""",
    )
    assert code_of(backend.finish) in ("RangeError", "KeyError")
    assert processes("alice") == []


def test_what_is_kept_in_the_background_holds_up_nothing(backend):
    done = backend.do(
        node="""
        const options = { keepBackground: true };
        return output("alice", "shell", ["-c", "sleep 999 & echo $!"], options);""",
        python="""
        options = Options(keep_background=True)
        return await output("alice", "shell", ["-c", "sleep 999 & echo $!"], options)""",
    )
    os.kill(int(done["stdout"]), signal.SIGKILL)
    assert done["exited"]["leftovers"] == 1


@pytest.mark.parametrize("backend", ["python"], indirect=True)
@pytest.mark.parametrize("reading", ["anext(running.lines(), b'')", "running.stdout.read(1)"])
def test_the_block_can_be_left_while_a_task_reads(backend, reading):
    backend.do(
        python=f"""
        async with run("alice", "shell", {BUSY}) as running:
            await running.stdout.readline()
            reader = asyncio.ensure_future({reading})
            await asyncio.sleep(0)
        await reader"""
    )
    assert processes("alice") == []


@pytest.mark.parametrize("backend", ["python"], indirect=True)
def test_a_whole_line_over_the_limit(backend):
    attempt = """
        async with run("alice", "command", ["echo", "123456"]) as running:
            return [line async for line in running.lines(5)]"""
    assert code_of(lambda: backend.do(python=attempt)) == "too-large"


def test_a_host_without_usher(backend):
    backend.do(node='process.env.PATH = "/none"', python='os.environ["PATH"] = "/none"')
    assert backend.refusal("home.list") == "system"
    assert backend.refusal("home.write", "file", "new") == "system"
    assert backend.refusal("runs.list") == "system"


def test_a_timeout_is_an_ending(backend):
    done = output(backend, "alice", "command", ["tail", "-f", "/dev/null"], timeout=0.5)
    assert done["exited"]["reason"] == "timeout"


def test_an_abort_or_a_cancellation_returns_when_all_has_ended(backend):
    backend.begin(
        node=f"""
        const stop = new AbortController();
        const running = run("alice", "shell", {BUSY}, {{ signal: stop.signal }});
        running.stdout.on("data", () => stop.abort());
        await running.exited;""",
        python=f"""
        async with run("alice", "shell", {BUSY}) as running:
            await running.stdout.readline()
            asyncio.current_task().cancel()
            await running.exited()""",
    )
    assert code_of(backend.finish) in ("AbortError", "CancelledError")
    assert processes("alice") == []


def test_a_stop_at_once_leaves_nothing(backend):
    backend.do(
        node=f"""
        const running = run("alice", "shell", {BUSY});
        running.stop();
        await running.exited.catch((error) => {{ if (error.code !== "stopped") throw error; }});""",
        python=f"""
        async with run("alice", "shell", {BUSY}):
            pass""",
    )
    assert processes("alice") == []


def test_no_descriptor_is_leaked(backend):
    def count_after(rounds):
        for _ in range(rounds):
            backend.call("home.write", "file", "new")
            backend.refusal("home.read_all", "none")
            code_of(lambda: output(backend, "stranger", "command", [], secrets={"LC_X": "x"}))
        return lambda: len(list(Path(f"/proc/{backend.process.pid}/fd").iterdir()))

    before = count_after(1)()
    count = count_after(5)
    eventually(lambda: count() <= before, "the descriptors to be closed")


def test_runs_are_listed_and_stopped(backend):
    busy = world.spawn(world.shell("echo up; exec tail -f /dev/null", "--id=-turn"))
    assert busy.stdout.readline() == "up\n"
    assert backend.call("runs.list", member="bob") == []
    (listed,) = backend.call("runs.list", member="alice", id="-turn")
    assert backend.call("runs.stop", id="other") == []
    assert backend.refusal("runs.stop", grace=1) == "usage"
    (stopped,) = backend.call("runs.stop", run=listed["run"], grace=0)
    assert stopped["id"] == "-turn" and processes("alice") == []
    busy.communicate(timeout=60)


@pytest.mark.parametrize(
    "words, key, code",
    [
        (["ps", "--id="], "runs", "usage"),
        (["stop"], "runs", "usage"),
        (["usage"], "usage", "broker-unavailable"),
        (["budget"], "budgets", "broker-unavailable"),
    ],
)
def test_a_command_gives_its_error_as_json(words, key, code):
    plain, done = world.usher(*words), world.usher(*words, "--json")
    world.assert_refused(plain)
    error = {"code": code, "message": plain.stderr.removeprefix("usher: ").rstrip()}
    assert json.loads(done.stdout) == {"ok": False, key: [], "error": error}
    assert (done.returncode, done.stderr) == (125, "")


def test_a_list_of_runs_that_may_lack_some_is_an_error(backend):
    busy = world.spawn(world.shell("echo up; exec tail -f /dev/null"))
    assert busy.stdout.readline() == "up\n"
    world.policy("no such line\n")
    assert backend.refusal("runs.list") == "bad-config"
    assert backend.refusal("runs.stop", all=True) == "bad-config"
    busy.communicate(timeout=60)


@pytest.fixture
def host():
    with enrolled.host():
        yield


def test_members_and_projects(host, backend):
    assert [backend.call("members.add", "m-eve") for _ in range(2)] == ["added", "exists"]
    assert backend.call("members.set_secrets", "m-eve", {"KEY": 'a"\nb'}) == "replaced"
    assert enrolled.as_member("m-eve", "printenv KEY") == 'a"\nb\n'
    assert backend.call("projects.add", "p-site") == "added"
    assert backend.call("projects.grant", "p-site", "m-eve") == "granted"
    assert [each["members"] for each in backend.call("projects.list")] == [["m-eve"]]
    assert backend.call("projects.revoke", "p-site", "m-eve") == "revoked"
    assert backend.refusal("members.erase", "m-eve") == "not-suspended"
    assert backend.refusal("members.add", "--help") in ("bad-name", "not-allowed")
    assert backend.refusal("members.suspend", None) == "usage"
    steps = ["suspend", "resume", "suspend", "erase"]
    states = [backend.call(f"members.{step}", "m-eve") for step in steps]
    assert states == ["suspended", "resumed", "suspended", "erased"]
    listed = {each["member"]: each["state"] for each in backend.call("members.list")}
    assert listed["m-eve"] == "erased"


def test_parts_of_secrets_and_a_git_identity(host, backend):
    show = "echo ${A-} ${B-}; git var GIT_COMMITTER_IDENT | cut -d'>' -f1"
    assert backend.call("members.set_secrets", "bob", {"A": "1"}) == "replaced"
    backend.call("members.set_secrets", "bob", {"B": "2"}, part="b")
    backend.call("members.set_git_identity", "bob", name='Bö "$B" O\'Neil', email="b@example.com")
    assert enrolled.as_member("bob", show) == '1 2\nBö "$B" O\'Neil <b@example.com\n'
    for name in ("", " . ", "a\nb", "a <b>", None):
        assert backend.refusal("members.set_git_identity", "bob", name=name, email="b@c") == "usage"
    assert backend.refusal("members.clear_secrets", "bob", part=None) == "usage"
    assert backend.call("members.set_secrets", "bob", {}) == "replaced"
    assert enrolled.as_member("bob", show).startswith("2\nBö")
    assert backend.call("members.clear_secrets", "bob", part="b") == "cleared"
    assert enrolled.as_member("bob", show).startswith("\nBö")
    backend.call("members.clear_secrets", "bob")
    assert enrolled.as_member("bob", "env | grep -c ^GIT_ || true") == "0\n"


def test_repair_and_erase_of_a_project(host, backend):
    enrolled.must("project add p-site")
    enrolled.must("project grant p-site bob")
    roots = world.write("/srv/projects/p-site/roots", "", 0o600)
    assert backend.call("projects.repair", "p-site") == {"skipped": [str(roots)]}
    assert backend.refusal("projects.erase", "p-site") == "project-in-use"
    run = world.spawn(world.shell("echo; read _", member="bob"), stdin=subprocess.PIPE)
    run.stdout.readline()
    backend.do(
        node='await projects.revoke("p-site", "bob", { keepRuns: true })',
        python='await projects.revoke("p-site", "bob", keep_runs=True)',
    )
    assert (run.communicate("\n"), run.returncode) == (("", ""), 0)
    assert backend.call("projects.erase", "p-site") == "erased"


def test_usage_and_budgets(backend, mock):
    with brokering.Broker(mock.url, "made-up-key") as broker:
        broker.run(id="turn").call()
        broker.rows(1)
        (line,) = backend.call("usage", member="alice", since="1d", by="run")
        assert (line["id"], line["requests"]) == ("turn", 1)
        assert backend.call("usage", id="other") == []
        (budget,) = backend.call("budgets.set", "alice", "anthropic", ["$50/day"])
        assert (budget["member"], budget["limit"], budget["own"]) == ("alice", 50, True)
        assert backend.call("budgets.list", member="alice", upstream="anthropic") == [budget]
        (credited,) = backend.call("budgets.credit", "alice", "anthropic", "$0.000001")
        assert credited["spent"] == pytest.approx(budget["spent"] - 0.000001)
        assert backend.call("usage", member="alice")[0]["credited"] == 0.000001
        for amount in (5, "", "five"):
            assert backend.refusal("budgets.credit", "alice", "anthropic", amount) == "usage"
        assert backend.refusal("budgets.set", "alice", "anthropic", []) == "usage"
        assert backend.refusal("budgets.set", None, "anthropic", ["default"]) == "usage"
        assert backend.refusal("budgets.set", "alice", "anthropic", ["5/day"]) == "usage"
        assert backend.refusal("usage", since="soon") == "usage"


@pytest.mark.parametrize("backend", ["node"], indirect=True)
def test_claude_is_given_only_the_files_that_its_options_name(backend):
    for name in ("named", "secret"):
        write(f"/srv/chat/{name}", name, 0o600, "chat")
    printed = backend.do(
        node="""
        const settings = "/srv/chat/named";
        const options = claudeOptions("alice", { settings }, { harness: "shell" });
        const args = ["-c", 'cat "$1" "${3#*=}"', "--settings", settings];
        args.push("--model", "--settings=/srv/chat/secret");
        const claude = options.spawnClaudeCodeProcess({ args, env: process.env });
        return (await claude.stdout.toArray()).join("");"""
    )
    assert printed == "named"


@pytest.mark.parametrize("backend", ["node"], indirect=True)
def test_the_sdks_options_that_would_lose_or_show_data_are_refused(backend):
    spawn = 'claudeOptions("alice", %s, { harness: "shell" }).spawnClaudeCodeProcess'
    launch = '({ args: ["-c", "echo $1", "--managed-settings", "{}"], env: process.env })'
    for attempt in ('claudeOptions("alice", { sessionStore: {} })', spawn % "{}" + launch):
        assert code_of(lambda: backend.do(node=attempt)) == "usage"
    asked_for = spawn % '{ managedSettingsDelivery: "argv" }' + launch
    assert backend.do(node=f"return {asked_for}.stdout.toArray()") == [b"{}\n"]


@pytest.mark.parametrize("backend", ["node"], indirect=True)
def test_a_node_child_has_its_ipc_channel(backend):
    answer = backend.do(
        node="""
        const child = "process.once('message', (sent) => process.send([sent, process.env.USER]))";
        const running = run("alice", "command", ["node", "-e", child], { passFds: { 3: "ipc" } });
        running.process.send("hello");
        const answer = await new Promise((resolve) => running.process.on("message", resolve));
        await running.exited;
        return answer;"""
    )
    assert answer == ["hello", "alice"]
