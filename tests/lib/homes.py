"""Homes on file systems that are full, read-only or otherwise lacking."""

import contextlib
import os
import pwd
from pathlib import Path

import pytest

import world
from world import sh

HOME = Path("/home/alice")
TMP = HOME / ".cache/usher/tmp"


def spare_tmp(parent="/tmp"):
    return Path(f"{parent}/usher-tmp-{pwd.getpwnam('alice').pw_uid}/tmp")


def forget_spares():
    sh("rm -rf /tmp/usher-tmp-* /var/tmp/usher-tmp-* /dev/shm/usher-tmp-*")


@contextlib.contextmanager
def mounted(arguments, folder=HOME):
    sh(f"mount {arguments} {folder}")
    try:
        yield
    finally:
        sh(f"umount --lazy {folder}")


def small_home(size="8m", inodes=300):
    uid = pwd.getpwnam("alice").pw_uid
    return mounted(f"-t tmpfs -o size={size},nr_inodes={inodes},mode=700,uid={uid} small")


@contextlib.contextmanager
def fuse_home(options=""):
    """Its files are in /srv/real."""
    if not os.path.exists("/dev/fuse"):
        pytest.skip("kernel: no FUSE")
    sh(f"rm -rf /srv/real; install -d -o alice /srv/real; bindfs {options} /srv/real {HOME}")
    try:
        yield
    finally:
        sh(f"umount --lazy {HOME}")


def use_up_inodes():
    world.run(
        ["sh", "-c", "mkdir junk; while true >junk/$((n += 1)); do :; done"], "alice", cwd=HOME
    )
    assert os.statvfs(HOME).f_favail == 0


def use_up_space():
    world.run(["sh", "-c", "mkdir junk; cat /dev/zero >junk/big"], "alice", cwd=HOME)
    assert os.statvfs(HOME).f_bavail == 0


def make_read_only():
    sh(f"mount -o remount,ro {HOME}")


def make_noexec():
    sh(f"mount -o remount,noexec {HOME}")


def need_loop_devices():
    if "ext4" not in Path("/proc/filesystems").read_text() or not os.path.exists(
        "/sys/block/loop0"
    ):
        pytest.skip("kernel: no ext4 or no loop devices")
    if not os.path.exists("/dev/loop-control"):
        sh("mknod /dev/loop-control c 10 237")
        sh("for n in $(seq 0 15); do mknod /dev/loop$n b 7 $n; done")


def aged_home(young=()):
    """Mounts a copy of alice's home in which all but `young` was last used in 2020.

    No call can set a file's ctime, so it is written into a disk image."""
    need_loop_devices()
    names = ["/", *(f"/{path.relative_to(HOME)}" for path in HOME.rglob("*"))]
    old = [name for name in names if HOME / name[1:] not in young]
    script = [f'sif "{name}" {time}time 20200101' for name in old for time in "acm"]
    script += ["sif / uid " + str(HOME.stat().st_uid), "rmdir lost+found"]
    sh(f"rm -f /srv/disk; mkfs.ext4 -q -d {HOME} /srv/disk 16m")
    sh("debugfs -w -f - /srv/disk", input="\n".join(script))
    return mounted("-o loop,noatime /srv/disk")
