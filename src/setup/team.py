"""`usher setup`. It looks first, and then takes only the steps that are still needed.

Each step is whole or undone, and the policy comes last. So a run that was killed has allowed
nothing, and the next one finishes it.
"""

from __future__ import annotations

import difflib
import grp
import pwd
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import config
import features
import host
import people
import providers
import registries
import services
import summary
from providers import PROVIDERS, Provider

LONGEST_BACKEND = 32 - len("-members")

RULE = """\
[allow {backend}]
callers = {backend}
members = %{backend}-members
harnesses = {clis} shell command
actions = run enroll secrets suspend projects

enroll_group = {backend}-members
enroll_prefix = m-
enroll_uids = 20000-29999

project_prefix = p-
project_root = {project_root}

[protect {backend}]
members = %{backend}-members
broker = {upstream}
"""

Step = tuple[str, Callable[[], None]]


@dataclass
class Team:
    backend: str
    provider: Provider
    new_key: str | None
    has_key: bool
    new_clis: dict[str, Path]
    registries: dict[str, registries.Registries]

    @property
    def group(self) -> str:
        return f"{self.backend}-members"


def choose_backend(asked: str | None) -> str:
    earlier = config.words(config.POLICY.text(), "enroll_group")
    known = earlier[0].removesuffix("-members") if earlier else None
    if asked and known and asked != known:
        raise host.Refusal(f"this host is set up for the backend {known}; leave out --backend")
    name = asked if asked is not None else known or "chat"
    if not re.fullmatch(r"(?![mp]-)[a-z][a-z0-9_-]*", name) or len(name) > LONGEST_BACKEND:
        raise host.Refusal(
            f"{ascii(name)} cannot be the backend; give up to {LONGEST_BACKEND} of a-z, 0-9, _ "
            "and -, starting with a letter, and not with m- or p-"
        )
    account = host.find_account(name)
    if name in (host.BROKER, "nobody") or (account and account.pw_uid == 0):
        raise host.Refusal(f"{name} cannot be the backend; give it an account of its own")
    if not account and Path("/srv", name).exists():
        raise host.Refusal(f"/srv/{name} is in the way of the backend's home; move it away")
    return name


def choose_provider(key: str | None) -> Provider:
    """The key's. With none it is that of an earlier run, or else that of the first CLI here."""
    named = config.words(config.BROKER.text(), "api")
    upstreams = config.sections(config.BROKER.text())
    earlier = [each for each in PROVIDERS if named and f"upstream {each.name}" in upstreams]
    earlier += [each for each in PROVIDERS if each.key_file.exists()]
    if key is None:
        usable = [each for each in PROVIDERS if any(map(providers.find_cli, each.clis))]
        return [*earlier, *usable, *PROVIDERS][0]
    provider = providers.provider_of(key)
    if earlier and earlier[0] != provider:
        raise host.Refusal(
            f"this host is set up for {earlier[0].name}, and the key is for {provider.name}; "
            "add a second [upstream], as usher-broker.conf(5) describes"
        )
    return provider


def policy_text(team: Team) -> str:
    """What an earlier run has switched on stays on, even if the host now fails to give it."""
    earlier = config.POLICY.text()
    usable = {*providers.stored_clis(), *team.new_clis}
    clis = [cli for cli in team.provider.clis if cli in usable] or [team.provider.clis[0]]
    top = "# usher-policy(5) explains each key. After a change, run usher check.\n"
    rule = RULE.format(
        backend=team.backend,
        clis=" ".join(clis),
        project_root=features.PROJECT_ROOT,
        upstream=team.provider.name,
    )
    if config.words(earlier, "network") or features.has_namespaces():
        rule += "network = listed\n"
    if config.words(earlier, "cgroup") or features.has_cgroups():
        top += f"cgroup = /usher.slice/{services.RUNS}.service\n"
        rule += "memory = 4G\ncpu = 200%\ntasks = 2000\n"
    quota_on = sorted({*config.words(earlier, "quota_on"), *features.folders_with_quotas()})
    if quota_on:
        top += f"quota_on = {' '.join(quota_on)}\n"
        rule += "disk = 20G\n"
    return f"{top}\n{rule}"


def broker_text(team: Team) -> str:
    provider = team.provider
    who = f"members = %{team.group}\nmanagers = {team.backend}\n"
    text = "# usher-broker.conf(5) explains each key. After a change, run usher check.\n"
    text += f"\n[upstream {provider.name}]\napi = {provider.api}\n"
    if provider.url:
        text += f"url = {provider.url}\n"
    if team.has_key:
        text += f"key_file = {provider.key_file}\n"
    text += f"{who}budget = $20/day $200/month\n"
    for tool, found in team.registries.items():
        if found.urls:
            text += f"\n[service {tool}]\n{who}read = {' '.join(found.urls)}\n"
    return text


def make_home(name: str) -> None:
    account = pwd.getpwnam(name)
    host.make_folder(Path(account.pw_dir), 0o700, account.pw_uid, account.pw_gid)


def add_group(name: str) -> None:
    host.run("groupadd", "--system", name)


def write_key(path: Path, key: str) -> None:
    host.write_file(path, f"{key}\n".encode(), 0o640, gid=grp.getgrnam(host.BROKER).gr_gid)


def account_steps(team: Team) -> Iterator[Step]:
    name = team.backend
    home = f"/srv/{name}"
    account = host.find_account(name)
    if people.find_half_made([name, team.group, host.BROKER]):
        yield "finish the entries that an earlier run began", people.finish_half_made
    if not account:
        yield f"add the account {name}", partial(services.add_system_account, name, home)
    if (not account or account.pw_dir == home) and not Path(home).exists():
        yield f"make its home, {home}", partial(make_home, name)
    if not host.find_group(team.group):
        yield f"add the group {team.group}", partial(add_group, team.group)
    if not services.broker_is_prepared():
        yield "prepare the broker's account and folders", services.prepare_broker


def file_steps(file: config.OwnFile, body: str) -> Iterator[Step]:
    if file.text() == config.signed(body):
        return
    if file.is_edited() or file.would_clash(body):
        print(f"{file.path} stays as it is, since you have changed the config. Setup would write:")
        show_change(file, body)
        return
    yield f"write {file.path}", partial(file.write, body)


def steps(team: Team, policy: str, broker: str) -> Iterator[Step]:
    yield from account_steps(team)
    for name, command in team.new_clis.items():
        yield f"install {name} from {command}", partial(providers.install_cli, name, command)
    key_file = team.provider.key_file
    if team.new_key and not (key_file.exists() and config.read([key_file]).strip() == team.new_key):
        yield f"store the key in {key_file}", partial(write_key, key_file, team.new_key)
    yield from file_steps(config.BROKER, broker)
    units = [host.BROKER, services.RUNS] if config.words(policy, "cgroup") else [host.BROKER]
    for unit in units:
        if services.has_systemd() and not services.is_on(unit):
            yield f"enable and start {unit}", partial(services.switch_on, unit)
    yield from file_steps(config.POLICY, policy)


def show_change(file: config.OwnFile, body: str) -> None:
    old = file.text().splitlines()[1:]
    lines = difflib.unified_diff(
        old, body.splitlines(), str(file.path), str(file.path), lineterm=""
    )
    for line in lines:
        print(f"    {line}")


def has_foreign_policy() -> bool:
    if config.POLICY.path.exists():
        return not config.POLICY.text().startswith(config.MARK)
    others = config.POLICY.others() + "\n" + config.BROKER.others()
    return bool(config.sections(others) or config.words(others, "cgroup"))


def look(backend: str | None, key_file: str | None, no_key: bool, may_ask: bool) -> Team:
    name = choose_backend(backend)
    is_settled = config.BROKER.path.exists() or any(each.key_file.exists() for each in PROVIDERS)
    needs_key = not no_key and not is_settled
    key = None
    if key_file is not None or (needs_key and may_ask):
        key = providers.read_key(key_file)
    provider = choose_provider(key)
    return Team(
        backend=name,
        provider=provider,
        new_key=key,
        has_key=bool(key) or needs_key or provider.key_file.exists(),
        new_clis=providers.clis_to_install(list(provider.clis)),
        registries={"npm": registries.of_npm(), "pip": registries.of_pip()},
    )


def set_up(backend: str | None, key_file: str | None, no_key: bool, dry_run: bool) -> int:
    is_foreign = has_foreign_policy()
    only_shows = dry_run or is_foreign
    if not is_foreign:
        services.need_broker()
    team = look(backend, key_file, no_key, may_ask=not only_shows)
    policy = policy_text(team)
    broker = broker_text(team)
    if is_foreign:
        print("This host has a policy that setup did not write, so nothing is changed.")
        print("These are the files that it would add. Take from them what you want.")
        show_change(config.POLICY, policy)
        show_change(config.BROKER, broker)
        return 1
    needed = list(steps(team, policy, broker))
    for description, take in needed:
        print(f"would {description}" if dry_run else description)
        if not dry_run:
            take()
    if not needed:
        print("nothing to change")
    if dry_run:
        for file, body in ((config.POLICY, policy), (config.BROKER, broker)):
            if not file.is_edited():
                show_change(file, body)
        return 0
    print("\nusher check:")
    status = host.check()
    summary.show(team.provider, team.registries)
    return status
