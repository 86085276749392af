"""Detached runs, through both clients."""

import pytest

import clients
import world
from clients import code_of
from detached import assert_nothing_left, await_state, detach, states


@pytest.fixture(autouse=True)
def no_holder_left(clean_slate):
    yield
    world.usher("stop", "--all", "--forget", "--grace=0")


def start(backend):
    args = '"alice", "shell", ["-c", "echo one; cat; echo oops >&2; exit 3"]'
    return backend.do(
        node=f'return detach({args}, {{ id: "turn", env: {{}} }})',
        python=f'return await detach({args}, Options(id="turn", env={{}}))',
    )


def test_a_run_is_started_found_and_read_from_an_offset(backend):
    started = start(backend)
    assert code_of(lambda: start(backend)) == "id-taken"
    assert backend.call("runs.stop", all=True, attached=True) == []
    [row] = backend.call("runs.list", id="turn")
    assert (row["run"], row["state"], row["detachable"]) == (started["run"], "detached", True)
    first = backend.do(
        node="""
        const running = attach({ id: "turn" });
        const [bytes] = await running.stdout.take(1).toArray();
        running.leave();
        return [String(bytes), await running.exited.catch((error) => error.code)];""",
        python="""
        async with attach(id="turn") as running:
            text = (await running.stdout.readline()).decode()
        try:
            await running.exited()
        except UsherError as error:
            return text, error.code""",
    )
    assert first == ["one\n", "detached"]
    text, stderr, attached, exited = backend.do(
        node=f"""
        const running = attach({{ run: "{row['run']}" }}, {{ from: 2, keep: true }});
        running.stdin.end("two");
        const text = Buffer.concat(await running.stdout.toArray()).toString();
        const exited = await running.exited;
        return [text, running.stderrTail, await running.attached, exited];""",
        python=f"""
        async with attach(run="{row['run']}", offset=2, keep=True) as running:
            await running.send(b"two")
            running.stdin.close()
            text = (await running.stdout.read()).decode()
            exited = await running.exited()
            return text, running.stderr_tail, await running.attached(), exited""",
    )
    assert (text, stderr, attached["from"], exited["status"]) == ("e\ntwo", "oops\n", 2, 3)
    assert [row["state"] for row in backend.call("runs.stop", id="turn")] == ["ended"]
    assert states() == {}


def test_stop_ends_the_run_and_a_missing_one_is_an_error(backend):
    bodies = dict(
        node="""
        const running = attach({ id: "turn" });
        running.stop();
        return (await running.exited).reason;""",
        python="""
        async with attach(id="turn") as running:
            running.stop()
            return (await running.exited())["reason"]""",
    )
    detach("read x")
    assert backend.do(**bodies) == "stopped"
    detach("read x")
    assert len(backend.call("runs.stop", id="turn", forget=True)) == 1
    assert code_of(lambda: backend.do(**bodies)) == "no-such-run"


@pytest.mark.parametrize("language", clients.LANGUAGES)
def test_the_backends_death_does_not_end_the_input(language):
    detach("cat; echo ended")
    backend = clients.Backend(language)
    backend.begin(
        node='await attach({ id: "turn" }).exited',
        python='async with attach(id="turn") as running: await running.exited()',
    )
    await_state("attached")
    backend.process.kill()
    backend.process.communicate()
    await_state("detached")
    result = world.usher("attach", "--id=turn", "--close-stdin", input="still there\n")
    assert result.stdout == "still there\nended\n"
    assert_nothing_left()
