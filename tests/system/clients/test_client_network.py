"""The clients' `connect`, `traffic` and `keys`."""

import hashlib

import brokering
import world
from clients import code_of
from dev_server import serving
from stored_traffic import path_of, row, store


def talk(backend, first, repeats=0, port=3000, member="alice"):
    """Sends a line and so many bytes, ends its side, and gives all that comes."""
    return backend.do(
        node=f"""const socket = await connect("{member}", {port!r});
            socket.end("{first}\\n" + "x".repeat({repeats}));
            let text = "";
            socket.on("data", (bytes) => (text += bytes));
            await new Promise((done, fail) => socket.on("close", done).on("error", fail));
            return text""",
        python=f"""
            async with connect("{member}", {port!r}) as (reader, writer):
                writer.write(b"{first}\\n" + b"x" * {repeats})
                writer.write_eof()
                return (await reader.read()).decode()""",
    )


def test_connect(backend):
    with serving():
        assert talk(backend, "") == "alice"
        assert talk(backend, "echo", 3_000_000) == "x" * 3_000_000
        assert talk(backend, "digest", 999_999) == hashlib.sha256(b"x" * 999_999).hexdigest()
        assert code_of(lambda: talk(backend, "reset")) == "ECONNRESET"
        assert code_of(lambda: talk(backend, "", port=3001)) == "not-listening"
        assert code_of(lambda: talk(backend, "", port="--help")) == "usage"
        assert code_of(lambda: talk(backend, "", member="stranger")) == "not-allowed"


def test_what_is_written_after_the_servers_end_arrives(backend):
    with serving() as server:
        backend.do(
            node="""const socket = await connect("alice", 3000);
                socket.write("speak-first\\n");
                socket.resume().on("end", () => socket.end("x".repeat(60000)));
                await new Promise((done) => socket.on("close", done))""",
            python="""
                async with connect("alice", 3000) as (reader, writer):
                    writer.write(b"speak-first\\n")
                    await reader.read()
                    writer.write(b"x" * 60000)
                    writer.write_eof()""",
        )
        assert server.stdout.readline() == "x" * 60000 + "\n"


def test_a_connection_that_is_dropped_leaves_no_process(backend):
    with serving():
        before = world.processes("alice")
        backend.do(
            node="""const socket = await connect("alice", 3000);
                socket.write("linger\\n");
                socket.on("data", () => socket.destroy());
                await new Promise((done) => socket.on("close", done))""",
            python="""
                async with connect("alice", 3000) as (reader, writer):
                    writer.write(b"linger\\n")
                    await reader.read(1)""",
        )
        assert world.processes("alice") == before


def test_traffic_and_keys(backend):
    with brokering.Broker("http://127.0.0.1:1", "made-up-key"):
        store(path_of("alice"), row(age=7200, id="turn"))
        store(path_of("bob", "refused"), row("bob", "stranger.test", verdict="refused"))
        (refused,) = backend.call("traffic", refused=True, since="1h")
        assert (refused["member"], refused["host"], refused["id"]) == ("bob", "stranger.test", None)
        assert len(backend.call("traffic", member="alice", id="turn", until="1h")) == 1
        assert backend.refusal("traffic", member=None) == "usage"

        assert backend.call("keys.set", "alice", "openai", "made-up-own-key\r\n") == "set"
        (key,) = backend.call("keys.list")
        assert (key["member"], key["name"], key["own"]) == ("alice", "openai", True)
        assert [each["own"] for each in backend.call("keys.list", member="bob")] == [False] * 3
        for bad in (None, "", "two words in it", "made-up-kéy"):
            assert backend.refusal("keys.set", "alice", "openai", bad) == "usage"
        assert backend.refusal("keys.set", None, "openai", "made-up-own-key") == "usage"
        assert backend.refusal("keys.set", "alice", "--help", "made-up-own-key") == "not-allowed"
        assert backend.refusal("keys.list", member=None) == "usage"
        assert backend.call("keys.unset", "alice", "openai") == "unset"
        assert backend.call("keys.unset", "alice", "openai") == "absent"
