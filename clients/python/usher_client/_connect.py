"""`usher connect`; see usher-connect(1)."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from ._events import Exited, UsherError
from ._options import Options
from ._run import launch


@contextlib.asynccontextmanager
async def connect(
    member: str, port: int, *, id: str | None = None, timeout: float | str | None = None
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    """Connects to a port on the member's own localhost. Leaving the block ends the connection."""
    async with launch("connect", member, ["--", str(port)], Options(id=id, timeout=timeout)) as run:
        await run.started()
        yield run.stdout, run.stdin
        # Where both sides have ended, the last of the input may still be on its way.
        if run.stdout.at_eof() and run.stdin.is_closing():
            _check_ending(await run.exited())


def _check_ending(exited: Exited) -> None:
    if exited.get("status") == 0:
        return
    if exited["reason"] == "timeout":
        raise UsherError("timeout", "the connection took too long")
    if exited.get("status") == 1:
        raise UsherError("ECONNRESET", "the member's server broke the connection")
    raise UsherError("stopped", "the connection was stopped")
