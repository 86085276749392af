"""The accounts and groups that a backup holds."""

from __future__ import annotations

import pwd
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import config
import host


@dataclass
class Account:
    name: str
    uid: int
    group: str
    comment: str
    home: str
    shell: str
    expires: str  # in days since 1970, or empty: a suspension sets it
    is_member: bool  # else a backend, which may have another uid on the next host
    is_local: bool  # else a directory's, which is never made here


@dataclass
class Group:
    name: str
    gid: int
    members: list[str]
    # "project", "own" for an account's first group, "enroll" for an enroll_group, or "named"
    kind: str

    @property
    def owns_files(self) -> bool:
        return self.kind in ("project", "own")


@dataclass
class People:
    accounts: list[Account]
    groups: list[Group]


def local_entries(database: str) -> dict[str, list[str]]:
    path = Path("/etc", database)
    lines = path.read_text(errors="surrogateescape").splitlines() if path.exists() else []
    return {line.partition(":")[0]: line.split(":") for line in lines}


def find_half_made(names: list[str]) -> set[str]:
    """The system's tools write a shadow file last, so one that was killed leaves that behind."""
    passwd, shadow, group, gshadow = map(local_entries, ("passwd", "shadow", "group", "gshadow"))
    accounts = passwd.keys() - shadow.keys()
    groups = {name for name in group if gshadow and group[name][3:] != gshadow.get(name, [])[3:]}
    return (accounts | groups).intersection(names)


def finish_half_made() -> None:
    host.run("pwconv")
    host.run("grpconv")


def records(folder: str) -> dict[str, list[str]]:
    """One folder of the roster: each record's state and number, by its name."""
    return {path.name: path.read_text().split() for path in host.ROSTER.glob(f"{folder}/[!.]*")}


def find_named(word: str) -> pwd.struct_passwd | None:
    return host.find_account(int(word) if word.isdecimal() else word)


def expand(words: list[str]) -> Iterator[str]:
    """The words' accounts, with each %group's members in its place."""
    for word in words:
        if not word.startswith("%"):
            yield word
        elif group := host.find_group(word[1:]):
            yield from group.gr_mem
            passwd = local_entries("passwd")
            yield from (name for name in passwd if passwd[name][3:4] == [str(group.gr_gid)])


def project_names() -> list[str]:
    """Those whose group is still the one that usher made."""
    made = records("projects")
    groups = filter(None, map(host.find_group, made))
    return [each.gr_name for each in groups if made[each.gr_name][1:2] == [str(each.gr_gid)]]


def gather_accounts(members: list[str], backends: list[str]) -> list[Account]:
    passwd = local_entries("passwd")
    shadow = local_entries("shadow")
    found = {}
    for words, is_member in ((backends, False), (members, True)):
        for entry in filter(None, map(find_named, expand(words))):
            group = host.find_group(entry.pw_gid)
            found[entry.pw_name] = Account(
                name=entry.pw_name,
                uid=entry.pw_uid,
                group=group.gr_name if group else str(entry.pw_gid),
                comment=entry.pw_gecos,
                home=entry.pw_dir,
                shell=entry.pw_shell,
                expires="".join(shadow.get(entry.pw_name, [])[7:8]),
                is_member=is_member,
                is_local=entry.pw_name in passwd,
            )
    return [each for each in found.values() if each.uid != 0]


def gather() -> People:
    """Whoever the config names or the roster has a record of. Call it under the roster's lock."""
    text = config.read_all()
    projects = project_names()
    backends = config.words(text, "callers") + config.words(text, "managers")
    members = config.words(text, "members") + [f"%{name}" for name in projects]
    accounts = gather_accounts([*members, *records("members"), *records("suspended")], backends)

    kinds = {word[1:]: "named" for word in members + backends if word.startswith("%")}
    kinds.update({each.group: "own" for each in accounts if each.is_local})
    kinds.update({name: "enroll" for name in config.words(text, "enroll_group")})
    kinds.update({name: "project" for name in projects})
    entries = filter(None, map(host.find_group, kinds.keys() & local_entries("group").keys()))
    groups = [
        Group(each.gr_name, each.gr_gid, each.gr_mem, kinds[each.gr_name]) for each in entries
    ]
    return People(accounts, sorted(groups, key=lambda group: group.gid))
