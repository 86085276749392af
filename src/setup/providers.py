"""The model providers, their keys, and the CLIs that can use each."""

from __future__ import annotations

import getpass
import json
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import host

LONGEST_KEY_FILE = 4096
# Where root's npm puts a CLI, and where claude's own installer does.
CLI_PATH = f"{host.MEMBERS_PATH}:/root/.local/bin"


@dataclass(frozen=True)
class Provider:
    name: str
    api: str
    key_prefixes: tuple[str, ...]
    clis: tuple[str, ...]
    url: str = ""

    @property
    def key_file(self) -> Path:
        return host.CONFIG / "keys" / self.name


# A bare "sk-" is not here: gateways use it too, and a key must not go to a provider by a guess.
PROVIDERS = (
    Provider("anthropic", "anthropic", ("sk-ant-",), ("claude", "opencode")),
    Provider("openai", "openai", ("sk-proj-", "sk-svcacct-"), ("codex",)),
    Provider("gemini", "gemini", ("AIza",), ("gemini",)),
    Provider("xai", "openai", ("xai-",), ("grok",), "https://api.x.ai/v1"),
)
CLIS = [cli for provider in PROVIDERS for cli in provider.clis]


def read_key(key_file: str | None) -> str:
    if key_file is not None:
        with open(key_file, "rb") as file:
            content = file.read(LONGEST_KEY_FILE + 1)
    elif sys.stdin.isatty():
        content = getpass.getpass("The team's API key (it is not shown): ").encode()
    else:
        content = sys.stdin.buffer.read(LONGEST_KEY_FILE + 1)
    key = content.decode("utf-8-sig", "replace").strip()
    if not key:
        raise host.Refusal("there is no key; give --key-file FILE, or --no-key")
    if len(content) > LONGEST_KEY_FILE or not re.fullmatch(r"[\w.-]{16,}", key, re.ASCII):
        raise host.Refusal(
            "that is not one whole API key; give it alone, as UTF-8 text, with no name or quotes"
        )
    return key


def provider_of(key: str) -> Provider:
    for provider in PROVIDERS:
        if key.startswith(provider.key_prefixes):
            return provider
    prefixes = ", ".join(prefix for each in PROVIDERS for prefix in each.key_prefixes)
    raise host.Refusal(
        f"the key starts with none of {prefixes}, so its provider is unknown; "
        "use --no-key, and then set url and key_file as usher-broker.conf(5) describes"
    )


def stored_clis() -> set[str]:
    harnesses = json.loads(host.run(host.USHER, "list", "--json"))["harnesses"]
    return {each["name"] for each in harnesses if each["current"] or each["program"]}


def find_cli(name: str) -> Path | None:
    found = shutil.which(name, path=CLI_PATH)
    return Path(found) if found else None


def cli_is_trusted(command: Path) -> bool:
    """`usher install` takes an npm command's program from below its package, so that counts too."""
    if not host.is_trusted(command):
        return False
    inside_npm = re.match(r".*?/node_modules/[^/]+", str(command.resolve()))
    return not inside_npm or all(map(host.is_roots, Path(inside_npm[0]).rglob("*")))


def clis_to_install(names: list[str]) -> dict[str, Path]:
    """One that is in the store stays: the admin may have chosen its version."""
    stored = stored_clis()
    found = {name: find_cli(name) for name in names if name not in stored}
    return {name: path for name, path in found.items() if path and cli_is_trusted(path)}


def install_cli(name: str, command: Path) -> None:
    host.run(host.USHER, "install", name, command)
