"""What this host's kernel and init can give to members."""

from __future__ import annotations

import ctypes
import os
import struct
from pathlib import Path

import host
import services

PROJECT_ROOT = Path("/srv/projects")

# From quotactl(2).
SYS_QUOTACTL_FD = 443
GET_USER_QUOTA_STATE = 0x580500  # QCMD(Q_XGETQSTAT, USRQUOTA)
USER_LIMITS_ENFORCED = 2  # FS_QUOTA_UDQ_ENFD


def has_namespaces() -> bool:
    return host.succeeds("unshare", "--mount", "--net", "true")


def has_cgroups() -> bool:
    top = Path("/sys/fs/cgroup")
    if not services.has_systemd() or not (top / "init.scope/cgroup.kill").exists():
        return False
    return {"cpu", "memory", "pids"} <= set((top / "cgroup.controllers").read_text().split())


def enforces_quotas(folder: Path) -> bool:
    state = ctypes.create_string_buffer(256)
    descriptor = os.open(folder, os.O_PATH)
    result = ctypes.CDLL(None).syscall(SYS_QUOTACTL_FD, descriptor, GET_USER_QUOTA_STATE, 0, state)
    os.close(descriptor)
    (flags,) = struct.unpack_from("2xH", state.raw)
    return bool(result == 0 and flags & USER_LIMITS_ENFORCED)


def folders_with_quotas() -> list[str]:
    """Of those that hold members' homes, projects and /tmp."""
    homes = host.run("useradd", "--defaults").partition("HOME=")[2].split("\n")[0]
    projects = PROJECT_ROOT if PROJECT_ROOT.is_mount() else PROJECT_ROOT.parent
    own_tmp = host.STATE / "usher-tmp"
    folders = [Path(homes), projects, own_tmp if own_tmp.is_mount() else host.STATE]
    return [str(folder) for folder in folders if folder.is_dir() and enforces_quotas(folder)]
