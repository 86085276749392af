"""Looking things up in usher's config, and the files in it that `usher setup` keeps."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import host

OWN_NAME = "50-setup.conf"
MARK = "# Written by usher setup."


def files_of(stem: str) -> list[Path]:
    """The files of "policy" or of "broker"."""
    paths = [host.CONFIG / f"{stem}.conf", *sorted(host.CONFIG.glob(f"{stem}.d/[!.]*.conf"))]
    return [path for path in paths if path.exists()]


def read(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text("utf-8-sig", "replace") for path in paths)


def read_all() -> str:
    return read([*files_of("policy"), *files_of("broker")])


def split(value: str) -> Iterator[str]:
    for quoted, plain in re.findall(r'"([^"]*)"|([^\s,]+)', value):
        if plain.startswith("#"):
            return
        yield quoted or plain


def words(text: str, key: str) -> list[str]:
    """The key's values in all sections. Judging the config is left to `usher check`."""
    values = re.findall(rf"^[ \t]*{key}[ \t]*=(.*)", text, re.MULTILINE | re.IGNORECASE)
    return [word for value in values for word in split(value)]


def sections(text: str) -> set[str]:
    headers = re.findall(r"^[ \t]*\[(.*?)\]", text, re.MULTILINE)
    return {" ".join(split(header)).lower() for header in headers}


def lines(text: str) -> list[list[str]]:
    """The words of each line that says something."""
    return [found for line in text.splitlines() if (found := list(split(line)))]


def signed(body: str) -> str:
    """The digest tells a later run whether an admin has edited the file."""
    digest = hashlib.sha256(body.encode()).hexdigest()[:16]
    return f"{MARK} Edit it as you like: setup then leaves it alone. ({digest})\n{body}"


@dataclass
class OwnFile:
    stem: str

    @property
    def path(self) -> Path:
        return host.CONFIG / f"{self.stem}.d" / OWN_NAME

    def text(self) -> str:
        return read([self.path]) if self.path.exists() else ""

    def others(self) -> str:
        return read(path for path in files_of(self.stem) if path != self.path)

    def is_edited(self) -> bool:
        text = self.text()
        return self.path.exists() and text != signed(text.partition("\n")[2])

    def would_clash(self, body: str) -> bool:
        """Whether it would repeat what may stand only once, and so break the whole config."""
        others = self.others()
        if words(body, "cgroup") and words(others, "cgroup"):
            return True
        return bool(sections(body) & sections(others))

    def write(self, body: str) -> None:
        host.write_file(self.path, signed(body).encode(), 0o644)


POLICY = OwnFile("policy")
BROKER = OwnFile("broker")
