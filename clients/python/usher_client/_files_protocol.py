"""How the client talks to files.sh."""

import os
import posixpath
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from dataclasses import dataclass
from typing import Literal

from ._events import UsherError

Path = str | bytes | os.PathLike[str]
Data = str | bytes | Iterable[bytes] | AsyncIterable[bytes]
Type = Literal["file", "directory", "link", "other"]

PATH_MAX = 4095
# Each piece costs the script one process, and the backend this much memory.
PIECE = 8 * 2**20

RECORD = re.compile(r"(\S) (\d+) ([0-7]+) (-?[\d.]+)\0([^\0]*)\0([^\0]*)\0")
LEADING_DOTS = re.compile(r"^(\./)+(?=[^/])")
TYPES: dict[str, Type] = {"f": "file", "d": "directory", "l": "link"}

CODES = {
    "No such file or directory": "ENOENT",
    "Directory nonexistent": "ENOENT",  # dash's words for it
    "Permission denied": "EACCES",
    "Operation not permitted": "EPERM",
    "File exists": "EEXIST",
    "Is a directory": "EISDIR",
    "with non-directory": "EISDIR",  # mv's
    "Not a directory": "ENOTDIR",
    "Directory not empty": "ENOTEMPTY",
    "File name too long": "ENAMETOOLONG",
    "Too many levels of symbolic links": "ELOOP",
    "No space left on device": "ENOSPC",
    "Disk quota exceeded": "EDQUOT",
    "Read-only file system": "EROFS",
    "Not a regular file": "not-regular",
}


@dataclass(frozen=True)
class Entry:
    """Bytes that are not UTF-8 are surrogates in its texts, as in `os.listdir`."""

    path: str
    type: Type
    size: int
    mode: int
    modified: float
    target: str | None

    @property
    def name(self) -> str:
        return posixpath.basename(self.path.rstrip("/"))


def encode_path(path: Path) -> bytes:
    """It starts with / or ./, so no program takes it for an option."""
    raw = os.fsencode(path)
    if not raw or b"\0" in raw:
        raise UsherError("usage", "a path is empty or holds a NUL; give a file's name")
    if len(raw) > PATH_MAX:
        raise UsherError("ENAMETOOLONG", f"a path has over {PATH_MAX} bytes; use a shorter one")
    escaped = raw.replace(b"\\", b"\\\\")
    return escaped if escaped.startswith(b"/") else b"./" + escaped


def parse_entries(listing: bytes) -> list[Entry]:
    text = os.fsdecode(listing)
    entries = []
    at = 0
    while record := RECORD.match(text, at):
        letter, size, mode, seconds, found, target = record.groups()
        path = LEADING_DOTS.sub("", found)
        kind = TYPES.get(letter, "other")
        entries.append(Entry(path, kind, int(size), int(mode, 8), float(seconds), target or None))
        at = record.end()
    return sorted(entries, key=lambda entry: entry.path)


async def in_pieces(data: Data) -> AsyncIterator[bytes]:
    held: list[bytes] = []
    size = 0
    async for chunk in _chunks_of(data):
        # A source may fill the same buffer again while this one is held.
        whole = chunk if isinstance(chunk, bytes) else memoryview(chunk).tobytes()
        held.append(whole)
        size += len(whole)
        if size >= PIECE:
            for part in (b"%d\n" % size, *held):
                yield part
            held = []
            size = 0
    yield b"".join([b"%d\n" % size, *held, b"end\n"])


async def _chunks_of(data: Data) -> AsyncIterator[bytes]:
    if isinstance(data, str):
        yield data.encode()
    elif isinstance(data, (bytes, bytearray, memoryview)):
        yield bytes(data)
    elif isinstance(data, AsyncIterable):
        async for chunk in data:
            yield chunk
    else:
        for chunk in data:
            yield chunk


def failure(operation: str, path: Path, reason: str, stderr: str) -> UsherError:
    what = f"cannot {operation} {os.fsdecode(path)!r}"
    if reason == "timeout":
        return UsherError("timeout", f"{what}: it took too long")
    if reason != "exit":
        return UsherError("stopped", f"{what}: the run was stopped")
    said = stderr.strip()
    for words, code in CODES.items():
        if said.endswith(words):
            return UsherError(code, f"{what}: {words}")
    return UsherError("file-failed", f"{what}: {said!r}")
