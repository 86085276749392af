"""The URLs from which a member's npm and pip would fetch packages."""

from __future__ import annotations

import configparser
import ipaddress
import json
import re
import shutil
import stat
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import host

ENVIRONMENT = Path("/etc/environment")  # PAM gives its variables to each run
PIP_FILES = (Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf"), Path("/usr/pip.conf"))
PYPI = "https://pypi.org/simple/"
PYPI_FILES = "https://files.pythonhosted.org/"


@dataclass
class Registries:
    urls: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # why, and the way out

    def add(self, url: str) -> None:
        try:
            plain = without_credentials(url)
        except ValueError as why:
            self.left_out.append(f"a registry {why}")
            return
        if plain not in self.urls:
            self.urls.append(plain)

    def trusts(self, path: Path) -> bool:
        if host.is_trusted(path):
            return True
        self.left_out.append(f"others than root can change {path}; make it root's alone")
        return False

    def read(self, path: Path) -> str:
        """Nothing from a file that members cannot read, since their tools would not obey it."""
        if not path.is_file() or not path.stat().st_mode & stat.S_IROTH or not self.trusts(path):
            return ""
        return path.read_text("utf-8-sig", "replace")

    def variables(self, name_pattern: str) -> dict[str, str]:
        pattern = rf"""^\s*(?:export\s+)?({name_pattern})=["']?([^"'\n]*)"""
        return dict(re.findall(pattern, self.read(ENVIRONMENT), re.MULTILINE))


def is_local(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_link_local or address.is_unspecified


def without_credentials(url: str) -> str:
    """A URL for all that is below this one. No error quotes it, since it may hold a password."""
    odd = ValueError("has a URL that setup cannot copy; add a [service] for it")
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        raise odd from None
    address = parts.netloc.rpartition("@")[2].lower()
    plain = f"{parts.scheme}://{address}{parts.path.rstrip('/')}/"
    segment = r"[\w~+-][\w.~+-]*/"
    if not re.fullmatch(rf"https?://([\w.-]+|\[[\w:]+\])(:\d+)?/({segment})*", plain, re.ASCII):
        raise odd
    if is_local(parts.hostname or ""):
        raise ValueError("is on this host, and members have their own localhost; add a [tunnel]")
    return plain


def of_npm() -> Registries:
    """npm is asked, since each build of it keeps its settings in another place."""
    found = Registries()
    npm = shutil.which("npm", path=host.MEMBERS_PATH)
    if not npm:
        found.left_out.append("npm is not installed; install it, and run usher setup again")
    if not npm or not found.trusts(Path(npm)):
        return found
    variables = found.variables("NPM_CONFIG_REGISTRY|npm_config_registry")
    env = [f"{name}={value}" for name, value in variables.items()]
    env += [f"PATH={host.MEMBERS_PATH}", "HOME=/nonexistent"]
    ask = [npm, "config", "list", "--json", "--no-update-notifier", "--logs-max=0"]
    try:
        settings = json.loads(host.run("env", "-i", *env, *ask, user="nobody"))
    except (host.Refusal, ValueError):
        found.left_out.append("npm config list fails; mend that, and run usher setup again")
        return found
    source = Path(settings["globalconfig"])
    if source.exists() and not found.trusts(source):
        return found
    if "registry" not in settings:  # newer releases of npm hide one that has a password
        found.left_out.append("its registry needs a password; add a [service] with a key_file")
    for name, value in settings.items():
        if re.fullmatch(r"(@.*:)?registry", name):
            found.add(str(value))
    return found


def pip_settings(found: Registries) -> dict[str, str]:
    """In pip's order, where the last wins."""
    parser = configparser.RawConfigParser(strict=False)
    for path in PIP_FILES:
        try:
            parser.read_string(found.read(path))
        except configparser.Error:
            found.left_out.append(f"{path} is not valid; mend it, and run usher setup again")
    pairs = [
        pair for name in ("global", "install") if name in parser for pair in parser.items(name)
    ]
    pairs += found.variables("PIP_INDEX_URL|PIP_EXTRA_INDEX_URL").items()
    return {name.lower().replace("_", "-").removeprefix("pip-"): value for name, value in pairs}


def of_pip() -> Registries:
    """pip is not asked, since each virtual environment brings its own."""
    found = Registries()
    settings = pip_settings(found)
    if found.left_out:
        return found  # the host may mean to keep its members from PyPI
    for index in [settings.get("index-url", PYPI), *settings.get("extra-index-url", "").split()]:
        found.add(re.sub(r"/\+?simple/?$", "/", index))  # an index's files are beside its pages
    if PYPI.removesuffix("simple/") in found.urls:
        found.add(PYPI_FILES)
    return found
