"""What goes into the `usher` process, and what comes out of it."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
from collections.abc import AsyncIterable, Iterable, Mapping

from ._events import UsherError

DEFAULT_LIMIT = 64 * 2**20


def program() -> str:
    """Looked up on the backend's own PATH, whatever environment a run is given."""
    path = shutil.which("usher")
    if path is None:
        raise UsherError("system", "cannot start usher; is it on PATH?")
    return path


def terminate(usher: asyncio.subprocess.Process) -> None:
    """The process's own terminate() may reap it, and asyncio then loses its status."""
    if usher.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(usher.pid, signal.SIGTERM)


def check_name(name: object) -> None:
    if not isinstance(name, str):
        raise UsherError("usage", "a name is missing; give it as a string")


def refuse_nul(words: Iterable[str | bytes]) -> None:
    if any(b"\0" in os.fsencode(word) for word in words):
        raise UsherError("usage", "an argument or an option holds a NUL; leave that out")


async def collect(chunks: AsyncIterable[bytes], limit: int = DEFAULT_LIMIT) -> bytes:
    """All of a stream. There is a limit because the member decides how much comes."""
    whole = bytearray()
    async for chunk in chunks:
        whole += chunk
        if len(whole) > limit:
            raise UsherError("too-large", f"there are over {limit} bytes; raise the limit")
    return bytes(whole)


def as_env_file(variables: Mapping[str, str]) -> bytes:
    """See ENVIRONMENT FILES in usher(1)."""
    lines = []
    for name, value in variables.items():
        if not (name.isascii() and name.isidentifier()):
            raise UsherError("bad-env-file", "a variable has a bad name; use letters, digits and _")
        escaped = re.sub(r'["\\$]', r"\\\g<0>", value).replace("\r", r"\r")
        lines.append(f'{name}="{escaped}"\n')
    return "".join(lines).encode()
