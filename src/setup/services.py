"""The broker's account, and usher's two systemd units."""

from __future__ import annotations

import pwd
from pathlib import Path

import host

RUNS = "usher-runs"
START_BY_HAND = f"usher enter {host.BROKER} {host.BROKER_PROGRAM} &"


def has_systemd() -> bool:
    return Path("/run/systemd/system").is_dir()


def need_broker() -> None:
    if not host.BROKER_PROGRAM.exists():
        raise host.Refusal(f"{host.BROKER_PROGRAM} is missing; install the package usher-broker")


def add_system_account(name: str, home: str) -> None:
    """The group comes by itself: useradd, killed half way, would leave an account without one."""
    if not host.find_group(name):
        host.run("groupadd", "--system", name)
    options = [f"--gid={name}", f"--home-dir={home}", "--shell=/usr/sbin/nologin"]
    host.run("useradd", "--system", "--no-create-home", *options, name)


def broker_is_prepared() -> bool:
    has_folders = host.BROKER_STATE.is_dir() and host.BROKER_SOCKETS.is_dir()
    return has_folders and host.find_account(host.BROKER) is not None


def prepare_broker() -> None:
    """What the package and systemd would do, where they have not."""
    if not host.find_account(host.BROKER):
        add_system_account(host.BROKER, "/")
    account = pwd.getpwnam(host.BROKER)
    host.make_folder(host.BROKER_STATE, 0o700, account.pw_uid, account.pw_gid)
    host.make_folder(host.BROKER_SOCKETS, 0o755, account.pw_uid, account.pw_gid)


def is_on(unit: str) -> bool:
    return all(host.succeeds("systemctl", state, unit) for state in ("is-enabled", "is-active"))


def switch_on(unit: str) -> None:
    host.run("systemctl", "enable", "--now", unit)
