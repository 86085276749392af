"""The accounts and groups that a backup holds, and making them again on another host."""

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


def account_clashes(account: Account) -> Iterator[str]:
    namesake = host.find_account(account.name)
    holder = host.find_account(account.uid)
    if namesake and not account.is_member:
        return
    if namesake and namesake.pw_uid != account.uid:
        yield f"the account {account.name} has uid {namesake.pw_uid} here, not {account.uid}"
    elif namesake and is_ushers(account.comment) and not is_ushers(namesake.pw_gecos):
        yield f"there is another account {account.name} here"
    elif holder and not namesake:
        hint = "" if account.is_member else f" (or add {account.name} yourself, with any uid)"
        yield f"the account {holder.pw_name} has uid {account.uid}, which is {account.name}'s{hint}"


def is_ushers(comment: str) -> bool:
    return "made-by-usher" in comment


def group_clashes(group: Group) -> Iterator[str]:
    namesake = host.find_group(group.name)
    holder = host.find_group(group.gid)
    if namesake and namesake.gr_gid != group.gid:
        yield f"the group {group.name} has gid {namesake.gr_gid} here, not {group.gid}"
    elif holder and not namesake:
        yield f"the group {holder.gr_name} has gid {group.gid}, which is {group.name}'s"
    elif namesake and group.kind == "project" and set(namesake.gr_mem) - set(group.members):
        yield f"there is another group {group.name} here"


def clashes(people: People) -> list[str]:
    """Files, keys, suspensions and spending go by ids, so none may pass to somebody else."""
    found = [clash for account in people.accounts for clash in account_clashes(account)]
    ready = [
        each for each in people.accounts if not each.is_member and host.find_account(each.name)
    ]
    for group in people.groups:
        if group.owns_files and group.name not in (each.group for each in ready):
            found += group_clashes(group)
    return found


def add_group(group: Group) -> None:
    number = "--system" if host.find_group(group.gid) else f"--gid={group.gid}"
    host.run("groupadd", number, "--", group.name)


def add_account(account: Account) -> None:
    """With no password, as `usher member add` makes one. Its home is for the admin to bring back."""
    options = [f"--uid={account.uid}", f"--gid={account.group}", f"--comment={account.comment}"]
    options += [f"--home-dir={account.home}", f"--shell={account.shell}", "--inactive=-1"]
    options += [f"--expiredate={account.expires}", "--key=PASS_MAX_DAYS=-1", "--groups="]
    options += ["--key=SUB_UID_COUNT=0", "--key=SUB_GID_COUNT=0"]
    host.run("useradd", *options, "--no-create-home", "--no-log-init", "--", account.name)


def fill_group(group: Group, may_join: bool) -> None:
    entry = host.find_group(group.name)
    present = entry.gr_mem if entry else []
    missing = [name for name in group.members if name not in present]
    joining = [name for name in missing if may_join and host.find_account(name)]
    if joining:
        host.run("gpasswd", f"--members={','.join(present + joining)}", "--", group.name)
    for name in sorted(set(missing) - set(joining)):
        print(f"{name} was in the group {group.name}; if that is still right, add them yourself")


def groups_to_fill(people: People) -> list[str]:
    """Any other group that this host has may mean something here, as sudo and docker do."""
    groups = people.groups
    return [
        g.name for g in groups if g.kind in ("project", "enroll") or not host.find_group(g.name)
    ]


def make(people: People, to_fill: list[str]) -> None:
    """Leaves what is there already, so that it can be repeated."""
    half_made = find_half_made([a.name for a in people.accounts] + [g.name for g in people.groups])
    if half_made:
        finish_half_made()
    # Those that need their gid come first, before any other is given it.
    for group in sorted(people.groups, key=lambda each: not each.owns_files):
        if not host.find_group(group.name):
            add_group(group)
    for account in people.accounts:
        if account.is_local and not host.find_account(account.name):
            add_account(account)
        elif is_ushers(account.comment) and account.name in half_made:
            ageing = ["--maxdays=-1", f"--expiredate={account.expires or -1}"]
            host.run("chage", *ageing, "--", account.name)
    for group in people.groups:
        fill_group(group, group.name in to_fill)
