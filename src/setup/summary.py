"""The list with which `usher setup` ends. It goes by the config as it is, edits included."""

from __future__ import annotations

from collections.abc import Iterator

import config
import host
import providers
import services
from registries import Registries

AGAIN = "and run usher setup again"

Row = tuple[bool, str]


def values(text: str, *keys: str) -> str:
    found = {key: config.words(text, key) for key in keys}
    return ", ".join(f"{key} = {' '.join(words)}" for key, words in found.items() if words)


def cli_rows(provider: providers.Provider, policy: str) -> Iterator[Row]:
    stored = providers.stored_clis()
    named = config.words(policy, "harnesses")
    for name in providers.CLIS:
        command = providers.find_cli(name)
        if name in stored and (name in named or "*" in named):
            yield True, name
        elif command and name not in provider.clis:
            yield False, f"{name}: it needs another provider; see usher-broker.conf(5)"
        elif name in stored:
            yield False, f"{name}: no rule names it; add it to harnesses"
        elif command:
            way_out = f"if you trust it, run usher install {name} {command}"
            yield False, f"{name}: others than root can change it; {way_out}"
        elif name in named:
            yield False, f"{name}: it is not installed; run npm install -g as root, {AGAIN}"


def broker_rows(provider: providers.Provider, broker: str) -> Iterator[Row]:
    if not services.has_systemd():
        yield False, f"the broker's service: there is no systemd; run {services.START_BY_HAND}"
    if str(provider.key_file) in config.words(broker, "key_file"):
        yield True, f"the team's key for {provider.name}, which only the broker can read"
    else:
        way_out = "run usher setup --key-file FILE, or usher key set for each member"
        yield False, f"a key for the team; {way_out}"
    if config.words(broker, "budget"):
        yield True, f"for each member, {values(broker, 'budget')}"


def limit_rows(policy: str) -> Iterator[Row]:
    if "listed" in config.words(policy, "network"):
        yield True, "members apart, with no way out but the broker (network = listed)"
    else:
        way_out = "allow namespaces here, as a container does not"
        yield False, f"network = listed, so agents can reach any address; {way_out}, {AGAIN}"
    if limits := values(policy, "memory", "cpu", "tasks"):
        yield True, f"for each member, {limits}"
    else:
        way_out = "boot Linux 5.14 or later with systemd and cgroup v2"
        yield False, f"limits on memory, CPU and processes; {way_out}, {AGAIN}"
    if config.words(policy, "disk"):
        yield True, f"for each member, {values(policy, 'disk', 'quota_on')}"
    else:
        yield False, f"a limit on disk space; switch quotas on as usher-setup(8) shows, {AGAIN}"


def registry_rows(tool: str, found: Registries, broker: str) -> Iterator[Row]:
    listed = [url for url in found.urls if url in config.words(broker, "read")]
    if listed:
        yield True, f"{tool}, read-only: {' '.join(listed)}"
    for url in found.urls:
        if url not in listed:
            yield False, f"{tool} from {url}; add it to a [service]"
    for why in found.left_out:
        yield False, f"{tool}: {why}"


def show(provider: providers.Provider, registries: dict[str, Registries]) -> None:
    policy = config.read(config.files_of("policy"))
    broker = config.read(config.files_of("broker"))
    rows = [*cli_rows(provider, policy), *broker_rows(provider, broker), *limit_rows(policy)]
    for tool, found in registries.items():
        rows += registry_rows(tool, found, broker)
    print()
    for is_on, text in sorted(rows, key=lambda row: not row[0]):
        print(f"on:  {text}" if is_on else f"off: {text}")
    print(f"\nThe settings are in {config.OWN_NAME}, in {host.CONFIG}/policy.d and broker.d.")
