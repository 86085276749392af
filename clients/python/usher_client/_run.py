import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from ._events import Event, Exited, Started, UsherError
from ._options import Options, run_flags
from ._process import (
    DEFAULT_LIMIT,
    as_env_file,
    check_name,
    collect,
    program,
    refuse_nul,
    terminate,
)

STDERR_KEPT = 8192
CHUNK = 2**18


class Run:
    """A harness that runs as a member. `run` makes one."""

    def __init__(self, usher: asyncio.subprocess.Process, events: BinaryIO, options: Options):
        assert usher.stdin and usher.stdout and usher.stderr
        self.process = usher
        self.stdin = usher.stdin
        self.stdout = usher.stdout
        self._options = options
        self._stderr = b""
        self._started: Started | None = None
        self._last: Event | None = None
        self._launch_is_over = asyncio.Event()
        self._turn_to_read = asyncio.Lock()
        self._readers = [
            asyncio.create_task(self._read_events(events)),
            asyncio.create_task(self._read_stderr(usher.stderr)),
        ]

    @property
    def stderr_tail(self) -> str:
        """The last 8 KiB of stderr so far."""
        return self._stderr.decode(errors="replace")

    async def send(self, data: bytes) -> None:
        """Writes to stdin. A run that has ended takes nothing, and `exited` says why it did."""
        if not self.stdin.is_closing():
            with contextlib.suppress(ConnectionError):
                self.stdin.write(data)
                await self.stdin.drain()

    async def chunks(self) -> AsyncIterator[bytes]:
        """Stdout, as it comes."""
        while chunk := await self._read():
            yield chunk

    async def lines(self, limit: int = DEFAULT_LIMIT) -> AsyncIterator[bytes]:
        """Stdout, by lines. Those of `stdout` itself are too short for a harness's JSON."""
        line = bytearray()
        async for chunk in self.chunks():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line += end
                _check_length(line, limit)
                yield bytes(line)
                line.clear()
            line += rest
            _check_length(line, limit)
        if line:
            yield bytes(line)

    async def started(self) -> Started:
        await self._launch_is_over.wait()
        if self._started:
            return self._started
        await self.exited()
        raise UsherError("stopped", "the run ended before it started")

    async def exited(self) -> Exited:
        """Waits until every process has ended. Raises UsherError if usher refused or failed."""
        await asyncio.wait(self._readers)
        for reader in self._readers:
            reader.result()
        if self._last and self._last["event"] == "exited":
            return self._last
        if self._last and self._last["event"] == "error":
            raise UsherError(self._last.get("errno", self._last["code"]), self._last["message"])
        status = await self.process.wait()
        if status < 0:
            raise UsherError("stopped", f"usher was ended by signal {-status}")
        raise UsherError("system", self.stderr_tail.strip() or "usher ended without a report")

    def stop(self) -> None:
        """Begins to end the run. `exited` says when that is done."""
        if self._last is None:
            terminate(self.process)

    async def _end(self) -> None:
        self.stop()
        await self._close()

    async def _close(self) -> None:
        if not self.stdin.is_closing():
            self.stdin.transport.abort()
        await self._discard_stdout()  # asyncio waits for every pipe's end, as for the process
        await self.process.wait()
        await asyncio.gather(*self._readers, self.stdin.wait_closed(), return_exceptions=True)

    async def _read(self) -> bytes:
        async with self._turn_to_read:  # a task may still be reading when the block is left
            return await self.stdout.read(CHUNK)

    async def _discard_stdout(self) -> None:
        while not self.stdout.at_eof():
            try:
                await self._read()
            except RuntimeError:  # a task is waiting on `stdout` itself
                await asyncio.sleep(0.01)

    async def _read_events(self, pipe: BinaryIO) -> None:
        lines = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(lines)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, pipe)
        try:
            async for line in lines:
                self._note(json.loads(line))
        except Exception:
            self.stop()
            raise
        finally:
            transport.close()
            self._launch_is_over.set()

    def _note(self, event: Event) -> None:
        if event["event"] == "started":
            self._started = event
            self._launch_is_over.set()
        if event["event"] in ("exited", "error"):
            self._last = event
        if self._options.on_event:
            self._options.on_event(event)

    async def _read_stderr(self, stderr: asyncio.StreamReader) -> None:
        try:
            while chunk := await stderr.read(CHUNK):
                self._stderr = (self._stderr + chunk)[-STDERR_KEPT:]
                if self._options.on_stderr:
                    self._options.on_stderr(chunk)
        except Exception:
            self.stop()
            while await stderr.read(CHUNK):
                pass
            raise


def _check_length(line: bytearray, limit: int) -> None:
    if len(line) > limit:
        raise UsherError("too-large", f"a line has over {limit} bytes; raise the limit")


def check_arguments(args: object) -> None:
    if isinstance(args, (str, bytes)):
        raise UsherError("usage", "the arguments are not a list; give a list of strings")


@contextlib.asynccontextmanager
async def run(
    member: str, harness: str, args: Sequence[str | bytes] = (), options: Options = Options()
) -> AsyncIterator[Run]:
    """Starts a harness as a member. Leaving the block, as by cancellation, ends the whole run."""
    check_arguments(args)
    async with launch("run", member, ["--", harness, *args], options) as running:
        yield running


@contextlib.asynccontextmanager
async def launch(
    command: str, member: str, rest: Sequence[str | bytes], options: Options
) -> AsyncIterator[Run]:
    """The same, for any command that takes these options and --status-fd."""
    check_name(member)
    words = [f"--user={member}", *run_flags(options), *rest]
    running = Run(*await spawn(command, words, options), options)
    try:
        yield running
    finally:
        await running._end()


async def spawn(
    command: str, rest: Sequence[str | bytes], options: Options
) -> tuple[asyncio.subprocess.Process, BinaryIO]:
    """Starts `usher`, with a pipe for its events."""
    refuse_nul(rest)
    read_end, write_end = os.pipe()
    with contextlib.ExitStack() as for_usher, contextlib.ExitStack() as on_failure:
        for_usher.callback(os.close, write_end)
        events = on_failure.enter_context(open(read_end, "rb", buffering=0))
        words = [f"--status-fd={write_end}"]
        descriptors = [write_end, *options.pass_fds]
        if options.secrets:
            secrets = for_usher.enter_context(open(os.memfd_create("secrets"), "wb"))
            secrets.write(as_env_file(options.secrets))
            secrets.seek(0)
            words.append(f"--env-file=/dev/fd/{secrets.fileno()}")
            descriptors.append(secrets.fileno())
        usher = await asyncio.create_subprocess_exec(
            program(),
            command,
            *words,
            *rest,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            pass_fds=descriptors,
            env=_environment(options),
            limit=CHUNK,
        )
        on_failure.pop_all()
    return usher, events


def _environment(options: Options) -> dict[str, str] | None:
    """Where detached runs are kept is not up to `env`."""
    if options.env is None:
        return None
    return {**options.env, "HOME": os.environ.get("HOME", "")}


@dataclass(frozen=True)
class Output:
    stdout: bytes
    stderr: str
    exited: Exited


async def output(
    member: str,
    harness: str,
    args: Sequence[str | bytes] = (),
    options: Options = Options(),
    *,
    input: bytes = b"",
    limit: int = DEFAULT_LIMIT,
) -> Output:
    """Runs a harness to its end, and gives its output. A status other than 0 is not an error."""
    async with run(member, harness, args, options) as running:
        running.stdin.write(input)
        running.stdin.close()
        stdout = await collect(running.chunks(), limit)
        exited = await running.exited()
        return Output(stdout, running.stderr_tail, exited)
