"""`usher restore`. It reads and judges the whole backup before it changes anything.

The policy's main file goes first and comes back last. usher refuses everything without it, so
nobody can launch before the suspensions, the ledger and all limits are back. Meanwhile, a mark in
the roster lets a restore that was killed be repeated.
"""

from __future__ import annotations

import gzip
import hashlib
import json
import re
import shutil
import socket
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import backup
import config
import host
import people
import providers
import restore_people
import services

MARK = host.ROSTER / "restoring"  # a line for the backup's digest, and one for each group to fill
MAIN_POLICY = host.CONFIG / "policy.conf"
OLD_PAM_FILE = host.CONFIG / "pam.from-backup"
PLACES = {"roster": host.ROSTER, "config": host.CONFIG}
SHIPPED_POLICY = "min_uid = 1000\nnever = %sudo %wheel %admin"
UNREADABLE = (
    gzip.BadGzipFile,
    zlib.error,
    tarfile.TarError,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
)

# $1 is the broker's folder. What a broker has kept here before is set aside.
UNPACK_BROKER = """
umask 077; cd "$1"
for old in ledger.db-shm ledger.db-wal ledger.db keys; do
    [ ! -e $old ] || mv $old "${aside:=$(mktemp -d before-restore.XXXXXX)}"
done
tar -x; sync -f .
[ -z "$aside" ] || echo "the broker's earlier ledger is now in $1/$aside"
"""


@dataclass
class Backup:
    digest: str
    people: people.People
    entries: dict[Path, tuple[tarfile.TarInfo, bytes]]  # by their place on this host
    pam: bytes
    brokers_part: tarfile.TarInfo | None


def content_of(archive: tarfile.TarFile, entry: tarfile.TarInfo | str) -> IO[bytes]:
    stream = archive.extractfile(entry)
    if stream is None:
        raise ValueError("not a file")
    return stream


def place_of(entry: tarfile.TarInfo) -> Path:
    top, *below = entry.name.split("/")
    is_link = entry.issym() and re.fullmatch(r"roster/folders/\d+", entry.name)
    if {"", ".", ".."} & set(below) or not (entry.isfile() or entry.isdir() or is_link):
        raise ValueError("not an entry that usher writes")
    if re.match(r"roster/folders/[^/]+/", entry.name):
        raise ValueError("below a link")
    return PLACES[top].joinpath(*below)


def digest_of(file: IO[bytes]) -> str:
    """Reading to the end has gzip verify its checksum."""
    digest = hashlib.sha256()
    with gzip.open(file) as plain:
        while block := plain.read(1 << 20):
            digest.update(block)
    file.seek(0)
    return digest.hexdigest()


def read_backup(archive: tarfile.TarFile, digest: str) -> Backup:
    index = json.load(content_of(archive, backup.INDEX))
    if index["format"] != backup.FORMAT:
        raise host.Refusal("a later release of usher made this backup; upgrade usher first")
    accounts = [people.Account(**each) for each in index["accounts"]]
    groups = [people.Group(**each) for each in index["groups"]]
    pam = content_of(archive, "pam").read()
    saved = Backup(digest, people.People(accounts, groups), {}, pam, None)
    for entry in archive:
        if entry.name == backup.BROKERS_PART:
            saved.brokers_part = entry
        elif entry.name not in (backup.INDEX, "pam"):
            content = content_of(archive, entry).read() if entry.isfile() else b""
            saved.entries[place_of(entry)] = (entry, content)
    return saved


def would_be_lost(path: Path, content: bytes) -> bool:
    if not path.is_file() or path.read_bytes() == content:
        return False
    return path != MAIN_POLICY or config.lines(config.read([path])) != config.lines(SHIPPED_POLICY)


def groups_to_fill(saved: Backup) -> list[str]:
    """A repeat goes by the mark, since the host now has the groups that the first try made."""
    if MARK.exists():
        return MARK.read_text().splitlines()[1:]
    return [group.name for group in saved.people.groups if restore_people.may_fill(group)]


def repeated_sections(saved: Backup, stem: str) -> Iterator[str]:
    """In the files that would stay beside the backup's. One repeat breaks the whole config."""
    restored = set()
    for path, (_, content) in saved.entries.items():
        if path == host.CONFIG / f"{stem}.conf" or path.match(f"{stem}.d/[!.]*.conf"):
            restored |= config.sections(content.decode("utf-8-sig", "replace"))
    for path in config.files_of(stem):
        if path not in saved.entries:
            for name in sorted(restored & config.sections(config.read([path]))):
                yield f"{path} has [{name}], as the backup does"


def broker_is_running() -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(host.BROKER_SOCKETS / "socket"))
        except (FileNotFoundError, ConnectionRefusedError):
            return False
    return True


def check_host(saved: Backup) -> None:
    is_repeat = MARK.exists() and MARK.read_text().startswith(saved.digest)
    if not is_repeat and (MARK.exists() or people.records("members") or people.records("projects")):
        raise host.Refusal("this host has members or projects already; restore on a fresh one")
    clashes = restore_people.clashes(saved.people, groups_to_fill(saved))
    contents = {path: content for path, (_, content) in saved.entries.items()}
    contents.setdefault(MAIN_POLICY, b"")  # it is removed in any case
    for path, content in contents.items():
        if would_be_lost(path, content):
            clashes.append(f"{path} differs from the backup's")
    for stem in ("policy", "broker"):
        clashes += repeated_sections(saved, stem)
    if clashes:
        raise host.Refusal(f"{', and '.join(clashes)}; remove or change that, and repeat")
    if saved.brokers_part:
        services.need_broker()
    if saved.brokers_part and not services.has_systemd() and broker_is_running():
        raise host.Refusal("the broker is running; stop it, and repeat")


def put_back(path: Path, entry: tarfile.TarInfo, content: bytes) -> None:
    """Owners go by name, since the broker's ids differ from host to host."""
    owner = host.find_account(entry.uname)
    group = host.find_group(entry.gname)
    uid = owner.pw_uid if owner else host.NOBODY
    gid = group.gr_gid if group else 0
    if entry.isdir():
        host.make_folder(path, entry.mode & 0o777, uid, gid)
    elif entry.issym():
        path.unlink(missing_ok=True)
        path.symlink_to(entry.linkname)
    else:
        host.write_file(path, content, entry.mode & 0o777, uid, gid)


def put_files_back(saved: Backup) -> None:
    for path in sorted(saved.entries, key=lambda each: each == MAIN_POLICY):
        put_back(path, *saved.entries[path])
    if host.PAM_FILE.read_bytes() != saved.pam:
        host.write_file(OLD_PAM_FILE, saved.pam, 0o644)
        print(f"the old host had another {host.PAM_FILE}; compare {OLD_PAM_FILE} with this one's")


def put_brokers_part_back(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> None:
    services.prepare_broker()
    if services.has_systemd():
        host.run("systemctl", "stop", host.BROKER)
    with tempfile.TemporaryFile(dir=host.ROSTER) as packed:
        shutil.copyfileobj(content_of(archive, entry), packed)
        packed.seek(0)
        argv = ["sh", "-ec", UNPACK_BROKER, "sh", str(host.BROKER_STATE)]
        print(host.run(*argv, user=host.BROKER, stdin=packed), end="")


def start_up() -> None:
    policy = config.read(config.files_of("policy"))
    named = config.words(policy, "harnesses")
    wanted = [name for name in providers.CLIS if name in named or "*" in named]
    for name, command in providers.clis_to_install(wanted).items():
        providers.install_cli(name, command)
    has_broker = bool(config.files_of("broker"))
    if not services.has_systemd():
        if has_broker:
            print(f"there is no systemd; start the broker with {services.START_BY_HAND}")
        return
    if has_broker:
        services.switch_on(host.BROKER)
    if any(services.RUNS in word for word in config.words(policy, "cgroup")):
        services.switch_on(services.RUNS)


def restore(path: Path) -> int:
    # Whoever can change a backup chooses the next policy, and who is in which group.
    if not host.is_trusted(path.absolute()):
        raise host.Refusal(
            f"others than root can change {path} or a folder above it; "
            "if you trust it, copy it to /root, and restore that"
        )
    with path.open("rb") as file:
        try:
            digest = digest_of(file)
            archive = tarfile.open(fileobj=file, mode="r:gz")
            saved = read_backup(archive, digest)
        except UNREADABLE:
            raise host.Refusal(f"{path} is damaged, or no backup of usher's; use another") from None
        check_host(saved)
        with host.roster_locked():
            check_host(saved)  # a member may have been added while this waited
            if not MARK.exists():
                lines = [saved.digest, *groups_to_fill(saved)]
                host.write_file(MARK, "\n".join(lines).encode(), 0o600)
            MAIN_POLICY.unlink(missing_ok=True)
            restore_people.make(saved.people, groups_to_fill(saved))
            if saved.brokers_part:
                put_brokers_part_back(archive, saved.brokers_part)
            put_files_back(saved)
    start_up()
    print(f"restored {backup.describe(saved.people)}\n\nusher check:")
    status = host.check()
    MARK.unlink()
    return status
