"""Making a backup's accounts and groups again, on another host."""

from __future__ import annotations

from collections.abc import Iterator

import host
from people import Account, Group, People, find_half_made, finish_half_made

FIRST_USERS_GID = 1000


def is_ushers(comment: str) -> bool:
    return "made-by-usher" in comment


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


def group_clashes(group: Group) -> Iterator[str]:
    namesake = host.find_group(group.name)
    holder = host.find_group(group.gid)
    if namesake and namesake.gr_gid != group.gid:
        yield f"the group {group.name} has gid {namesake.gr_gid} here, not {group.gid}"
    elif holder and not namesake:
        yield f"the group {holder.gr_name} has gid {group.gid}, which is {group.name}'s"
    elif namesake and group.kind == "project" and set(namesake.gr_mem) - set(group.members):
        yield f"there is another group {group.name} here"


def may_be_first(group: Group, account: Account, to_fill: list[str]) -> bool:
    if group.gid == host.NOBODY:
        return True
    # Such as docker, which a package that is installed later would give its meaning.
    is_systems = group.kind == "own" and group.gid < FIRST_USERS_GID and group.name != account.name
    return group.name in to_fill and not is_systems


def foreign_first_groups(people: People, to_fill: list[str]) -> Iterator[str]:
    """A first group gives as much as any other, but an account cannot be made without one."""
    saved = {group.name: group for group in people.groups}
    for account in people.accounts:
        if not account.is_local or host.find_account(account.name):
            continue
        if account.group not in saved or not may_be_first(saved[account.group], account, to_fill):
            comment = f" and the comment '{account.comment}'" if is_ushers(account.comment) else ""
            yield (
                f"{account.name}'s group {account.group} is not usher's to give "
                f"(add {account.name} yourself, with uid {account.uid}{comment})"
            )


def clashes(people: People, to_fill: list[str]) -> list[str]:
    """Files, keys, suspensions and spending go by ids, so none may pass to somebody else."""
    found = [clash for account in people.accounts for clash in account_clashes(account)]
    found += foreign_first_groups(people, to_fill)
    backends = [each for each in people.accounts if not each.is_member]
    not_needed = {each.group for each in backends if host.find_account(each.name)}
    for group in people.groups:
        if group.owns_files and group.name not in not_needed:
            found += group_clashes(group)
    return found


def may_fill(group: Group) -> bool:
    """Any other group that this host has may mean something here, as sudo and docker do."""
    return group.kind in ("project", "enroll") or not host.find_group(group.name)


def add_group(group: Group) -> None:
    number = "--system" if host.find_group(group.gid) else f"--gid={group.gid}"
    host.run("groupadd", number, "--", group.name)


def add_account(account: Account, groups: list[str]) -> None:
    """With no password, as `usher member add` makes one, but with no home either."""
    options = [f"--uid={account.uid}", f"--gid={account.group}", f"--groups={','.join(groups)}"]
    options += [f"--comment={account.comment}", f"--home-dir={account.home}"]
    options += [f"--shell={account.shell}", f"--expiredate={account.expires}", "--inactive=-1"]
    options += ["--key=PASS_MAX_DAYS=-1", "--key=SUB_UID_COUNT=0", "--key=SUB_GID_COUNT=0"]
    host.run("useradd", *options, "--no-create-home", "--no-log-init", "--", account.name)


def add_missing_members(group: Group, may_join: bool) -> None:
    entry = host.find_group(group.name)
    for name in sorted(set(group.members).difference(entry.gr_mem if entry else [])):
        if may_join and host.find_account(name):
            host.run("gpasswd", "--add", name, "--", group.name)
        else:
            print(f"{name} was in the group {group.name}; if that is still right, add them")


def make(people: People, to_fill: list[str]) -> None:
    """Leaves what is there already, so that it can be repeated."""
    names = [each.name for each in people.accounts] + [each.name for each in people.groups]
    half_made = find_half_made(names)
    if half_made:
        finish_half_made()
    # Those that need their gid come first, before any other is given it.
    for group in sorted(people.groups, key=lambda each: not each.owns_files):
        if not host.find_group(group.name):
            add_group(group)
    shared = [group for group in people.groups if group.members and group.name in to_fill]
    for account in people.accounts:
        if account.is_local and not host.find_account(account.name):
            add_account(account, [each.name for each in shared if account.name in each.members])
        elif is_ushers(account.comment) and account.name in half_made:
            ageing = ["--maxdays=-1", f"--expiredate={account.expires or -1}"]
            host.run("chage", *ageing, "--", account.name)
    for group in people.groups:
        add_missing_members(group, may_join=group.name in to_fill)
