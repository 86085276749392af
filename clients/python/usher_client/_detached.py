"""Runs that outlive the backend. See DETACHED RUNS in usher(1)."""

import asyncio
import contextlib
import os
import signal
from collections.abc import AsyncIterator, Callable, Sequence
from typing import BinaryIO

from . import runs
from ._events import Attached, Event, Exited, Started, UsherError
from ._options import Options, flags
from ._process import terminate
from ._run import Run, check_arguments, launch, spawn


class Attachment(Run):
    """The reader of a detached run. `attach` makes one."""

    def __init__(self, usher: asyncio.subprocess.Process, events: BinaryIO, options: Options):
        super().__init__(usher, events, options)
        self._attached: Attached | None = None
        self._has_left = False
        self._stopping: asyncio.Task[None] | None = None
        self._passing_end_on = asyncio.create_task(self._pass_end_on())

    async def attached(self) -> Attached:
        await self.started()
        assert self._attached
        return self._attached

    async def exited(self) -> Exited:
        try:
            return await super().exited()
        except UsherError as error:
            if not self._has_left or error.code != "stopped":
                raise
        raise UsherError("detached", "this reader has left, and the run goes on; attach again")

    def leave(self) -> None:
        """Lets go of the run, which goes on."""
        self._has_left = True
        if self._last is None:
            terminate(self.process)

    def stop(self) -> None:
        """Begins to end the run. Read stdout to its end, and `exited` says when that is done."""
        if self._last is None and self._stopping is None:
            self._stopping = asyncio.create_task(self._stop())

    async def _stop(self) -> None:
        try:
            await runs.stop(run=(await self.started())["run"])
        except UsherError:
            self.leave()

    # The backend's death closes stdin too, so an end that is meant takes a signal as well.
    async def _pass_end_on(self) -> None:
        with contextlib.suppress(ConnectionError, ProcessLookupError):
            await self.stdin.wait_closed()
            await self._launch_is_over.wait()
            if not self._has_left and self._last is None and self.process.returncode is None:
                os.kill(self.process.pid, signal.SIGUSR1)

    async def _end(self) -> None:
        if self._stopping:
            await asyncio.wait([self._stopping])
        self.leave()
        await self._close()
        await self._passing_end_on

    def _note(self, event: Event) -> None:
        if event["event"] == "attached":
            self._attached = event
        super()._note(event)


async def detach(
    member: str, harness: str, args: Sequence[str | bytes], options: Options, *, tty: bool = False
) -> Started:
    """Starts a harness as a member, in a run that outlives the backend. It needs `options.id`."""
    check_arguments(args)
    words = [*flags({"detach": True, "tty": tty}), "--", harness, *args]
    async with launch("run", member, words, options) as starting:
        started = await starting.started()
        try:
            await starting.exited()
        except UsherError:
            pass  # no last event comes
        except Exception:
            await runs.stop(run=started["run"], forget=True)
            raise
        return started


@contextlib.asynccontextmanager
async def attach(
    *,
    id: str | None = None,
    run: str | None = None,
    offset: int | None = None,
    keep: bool = False,
    on_event: Callable[[Event], object] | None = None,
    on_stderr: Callable[[bytes], object] | None = None,
) -> AsyncIterator[Attachment]:
    """Joins a detached run, after `offset` bytes of its stdout. It goes on after the block."""
    words = flags({"id": id, "from": offset, "keep": keep}) + ([] if run is None else ["--", run])
    options = Options(on_event=on_event, on_stderr=on_stderr)
    running = Attachment(*await spawn("attach", words, options), options)
    try:
        yield running
    finally:
        await running._end()
