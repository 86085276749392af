"""`usher backup`. The file is a gzipped tar archive:

usher.json    the format's number, and the accounts and groups
config/       /etc/usher, with what its links lead to
pam           /etc/pam.d/usher
roster/       /var/lib/usher-accounts
broker.tar    the ledger and members' keys, packed and unpacked by the broker's account alone
"""

from __future__ import annotations

import dataclasses
import io
import json
import os
import stat
import tarfile
import tempfile
from pathlib import Path
from typing import IO

import config
import host
import people

FORMAT = 1
INDEX = "usher.json"
BROKERS_PART = "broker.tar"

# $1 is the broker's folder, and $2 its program. The broker holds this lock while it changes a key.
PACK_BROKER = """
umask 077; cd "$1"
rm -rf backup.part; mkdir backup.part; trap 'rm -rf backup.part' EXIT
[ ! -e ledger.db ] || "$2" --backup backup.part/ledger.db >&2
[ ! -e keys ] || flock . cp -a keys backup.part
tar -C backup.part --exclude='.usher-*' -c .
"""


def is_backup(path: Path) -> bool:
    try:
        with tarfile.open(path, "r:gz") as archive:
            first = archive.next()
            return first is not None and first.name == INDEX
    except (tarfile.TarError, EOFError):
        return False


def check_target(path: Path) -> None:
    if not path.parent.is_dir():
        raise host.Refusal(f"{path.parent} is not a folder; make it, or name another file")
    if any(path.resolve().is_relative_to(each) for each in (host.CONFIG, host.ROSTER)):
        raise host.Refusal(f"{path} would be part of its own backup; choose another folder")
    if os.path.lexists(path) and not (stat.S_ISREG(path.lstat().st_mode) and is_backup(path)):
        raise host.Refusal(f"{path} exists, and is not an earlier backup; name a new file")


def add_stream(archive: tarfile.TarFile, name: str, stream: IO[bytes]) -> None:
    entry = tarfile.TarInfo(name)
    entry.mode = 0o600
    entry.size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    archive.addfile(entry, stream)


def is_lasting(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Leaves out the lock, drafts, and what is no file at all."""
    if not (entry.isfile() or entry.isdir() or entry.issym()):
        return None
    name = Path(entry.name).name
    is_draft = name.startswith(".usher-") or (name.startswith(".") and name.endswith(".part"))
    return None if is_draft or entry.name in ("roster/lock", "roster/restoring") else entry


def add_roots_part(archive: tarfile.TarFile) -> people.People:
    found = people.gather()
    index = json.dumps({"format": FORMAT, **dataclasses.asdict(found)}, indent=1)
    add_stream(archive, INDEX, io.BytesIO(index.encode()))
    archive.add(host.ROSTER, "roster", filter=is_lasting)
    archive.dereference = True
    archive.add(host.CONFIG, "config", filter=is_lasting)
    archive.add(host.PAM_FILE, "pam")
    return found


def name_what_is_elsewhere() -> None:
    text = config.read(config.files_of("broker"))
    for name in config.words(text, "key_file") + config.words(text, "ca_file"):
        if not Path(name).is_relative_to(host.CONFIG):
            print(f"{name} is outside {host.CONFIG}, so it is not in the backup")


def back_up(path: Path) -> int:
    check_target(path)
    has_broker = host.BROKER_STATE.is_dir()
    with host.replacing(path, 0o600) as file, tempfile.TemporaryFile(dir=path.parent) as packed:
        if os.fstat(file.fileno()).st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            raise host.Refusal(f"{path.parent} cannot keep a file private; choose another folder")
        # The broker's part is the older, so it has no uid that the roster would give out again.
        if has_broker:
            arguments = [host.BROKER_STATE, host.BROKER_PROGRAM]
            host.run("sh", "-ec", PACK_BROKER, "sh", *arguments, user=host.BROKER, stdout=packed)
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
            with host.roster_locked():
                found = add_roots_part(archive)
            if has_broker:
                add_stream(archive, BROKERS_PART, packed)
    name_what_is_elsewhere()
    print(f"saved {describe(found)} in {path}")
    return 0


def describe(found: people.People) -> str:
    members = sum(account.is_member for account in found.accounts)
    projects = sum(group.kind == "project" for group in found.groups)
    return f"the config, {members} member(s) and {projects} project(s)"
