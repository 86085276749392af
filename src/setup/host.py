"""Where usher is installed, and the few ways in which these commands act on the host."""

from __future__ import annotations

import fcntl
import grp
import os
import pwd
import stat
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

# usher-admin sets these, in an environment that has nothing of the caller's.
USHER = Path(os.environ["BINDIR"], "usher")
BROKER_PROGRAM = Path(os.environ["PKGLIBEXECDIR"], "usher-broker")
CONFIG = Path(os.environ["SYSCONFDIR"], "usher")
PAM_FILE = Path(os.environ["SYSCONFDIR"], "pam.d/usher")
STATE = Path(os.environ["LOCALSTATEDIR"], "lib")

ROSTER = STATE / "usher-accounts"
NOBODY = 65534
BROKER = "usher-broker"
BROKER_STATE = STATE / BROKER
BROKER_SOCKETS = Path("/run", BROKER)
MEMBERS_PATH = "/usr/local/bin:/usr/bin:/bin"


class Refusal(Exception):
    """Ends the command. Its text is "cause; the way out"."""


def find_account(name_or_uid: str | int) -> pwd.struct_passwd | None:
    try:
        if isinstance(name_or_uid, int):
            return pwd.getpwuid(name_or_uid)
        return pwd.getpwnam(name_or_uid)
    except KeyError:
        return None


def find_group(name_or_gid: str | int) -> grp.struct_group | None:
    try:
        if isinstance(name_or_gid, int):
            return grp.getgrgid(name_or_gid)
        return grp.getgrnam(name_or_gid)
    except KeyError:
        return None


def run(
    *argv: str | Path,
    user: str = "root",
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    stdout: IO[bytes] | int = subprocess.PIPE,
) -> str:
    """Gives the output of a command that must succeed."""
    account = pwd.getpwnam(user)
    result = subprocess.run(
        argv,
        stdin=stdin,
        stdout=stdout,
        stderr=subprocess.PIPE,
        user=account.pw_uid,
        group=account.pw_gid,
        extra_groups=[],
        cwd="/",
        start_new_session=user != "root",  # away from root's terminal
    )
    if result.returncode != 0:
        said = " ".join(result.stderr.decode(errors="replace").split())
        raise Refusal(f"{Path(argv[0]).name} failed: {ascii(said)}; mend that, and repeat")
    return (result.stdout or b"").decode(errors="replace")


def succeeds(*argv: str | Path) -> bool:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def check() -> int:
    """Shows `usher check`, and gives its status."""
    return subprocess.run([USHER, "check"]).returncode


@contextmanager
def locked(path: Path, flags: int = os.O_RDONLY) -> Iterator[None]:
    descriptor = os.open(path, flags, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def roster_locked() -> Iterator[None]:
    """Holds off `usher member` and `usher project`."""
    make_folder(ROSTER, 0o711)
    with locked(ROSTER / "lock", os.O_RDWR | os.O_CREAT):
        yield


def draft_of(path: Path) -> Path:
    """Always the same name, so that a repeat clears what a kill has left."""
    return path.with_name(f".{path.name}.part")


@contextmanager
def replacing(path: Path, mode: int, uid: int = 0, gid: int = 0) -> Iterator[BinaryIO]:
    """A file that takes the path's place once it is whole."""
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fchown(descriptor, uid, gid)
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, content: bytes, mode: int, uid: int = 0, gid: int = 0) -> None:
    make_folder(path.parent, 0o755)
    with replacing(path, mode, uid, gid) as file:
        file.write(content)


def make_folder(path: Path, mode: int, uid: int = 0, gid: int = 0) -> None:
    """It appears with its owner and mode, or not at all. One that exists stays as it is."""
    if os.path.lexists(path):
        return
    draft = draft_of(path)
    draft.mkdir(0o700, parents=True, exist_ok=True)
    os.chown(draft, uid, gid)
    draft.chmod(mode)
    draft.rename(path)


def is_roots(path: Path) -> bool:
    status = path.lstat()
    is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not path.is_symlink()
    return status.st_uid == 0 and not is_shared


def is_trusted(path: Path) -> bool:
    """Whether only root can change a path that exists, or anything on the way to it."""
    for step in [*reversed(path.parents), path]:
        if not is_roots(step):
            return False
        if step.is_symlink() and not is_trusted(step.parent / os.readlink(step)):
            return False
    return True
