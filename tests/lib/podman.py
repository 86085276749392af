"""Debian's Podman inside the world, and the shipped Containerfile built with it.

The world has no network, so the two base images are stand-ins that scripts/packages/podman.sh
gathered: a bare Debian whose apt reads a folder, and the same with Node.js and npm's cache.
"""

import json
import shlex
from pathlib import Path

import world
from entering import protect_cgroups

CACHE = world.SOURCE / "tests/.cache"
DOWNLOADS = CACHE / "containerfile"
TOOLS = Path("/opt/tools")
DEBIAN = "docker.io/library/debian:12-slim"
NODE = "docker.io/library/node:22-bookworm-slim"

# Containers share the world's network, where the mock is, and get no cgroups or higher limits.
CONFIG = {
    "containers.conf": """
        [containers]
        cgroups = "disabled"
        netns = "host"
        default_sysctls = []
        default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
        keyring = false
        log_driver = "k8s-file"
        [engine]
        cgroup_manager = "cgroupfs"
        events_logger = "none"
        pull_policy = "never"
        image_copy_tmp_dir = "/tmp"
        """,
    "storage.conf": """
        [storage]
        driver = "overlay"
        graphroot = "/srv/containers"
        runroot = "/run/containers"
        """,
    "registries.conf": """
        [[registry]]
        location = "docker.io"
        blocked = true
        """,
}

ROOTLESS_STORAGE = '[storage]\ndriver = "overlay"\n'

# The guide's commands start with `docker`. A build also gets what it would have downloaded.
DOCKER = f"""#!/bin/sh
[ "$1" = build ] || exec podman "$@"
shift
exec podman build --pull-never --isolation=chroot --ulimit=nofile=1024:1024 \\
    --ulimit=nproc=4096:4096 --volume={DOWNLOADS}:/downloads:ro --volume={TOOLS}:/tools "$@"
"""


def install():
    protect_cgroups()
    # crun does not run beside cgroup v1, so the world sees the v2 hierarchy alone.
    if Path("/sys/fs/cgroup/unified").is_mount():
        world.sh("mount --bind -o ro /sys/fs/cgroup/unified /sys/fs/cgroup")
    unpack = "tar -c * | tar -xC / --no-same-owner --keep-directory-symlink --skip-old-files"
    world.sh(unpack, cwd=CACHE / "podman")
    for name, text in CONFIG.items():
        world.write(Path("/etc/containers", name), text)
    world.write("/usr/local/bin/docker", DOCKER, 0o755)


def add_debian():
    world.sh(
        f"""mkdir /mnt/base; cd /mnt/base; tar -xf {DOWNLOADS}/base.tar
        rm -f etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] file:/downloads/packages ./' >etc/apt/sources.list
        printf 'FROM scratch\\nCOPY . /\\nENV PATH=%s\\n' "$PATH" >/mnt/Containerfile
        docker build --quiet -f /mnt/Containerfile -t {DEBIAN} .
        rm -r /mnt/base"""
    )


def add_node():
    registry = (DOWNLOADS / "npm/registry").read_text().strip()
    npm = "/downloads/npm/node_modules/npm/bin/npm-cli.js --offline --cache=/tools/cache"
    world.write(TOOLS / "npm", f'#!/bin/sh\nexec node {npm} --registry={registry} "$@"\n', 0o755)
    world.sh(
        f"""cp -r {DOWNLOADS}/npm/cache "$(command -v node)" .
        ldd "$(command -v node)" | grep -o '/[^ ]*' | xargs cp -t .""",
        cwd=TOOLS,
    )
    derive(NODE, DEBIAN, "ENV PATH=/tools:$PATH LD_LIBRARY_PATH=/tools")


def derive(name, base, lines):
    """Builds an image from lines of a Containerfile."""
    world.sh(f"docker build --quiet -t {name} -", input=f"FROM {base}\n{lines}\n", timeout=600)


def share_image(name, user):
    """Gives a user's rootless Podman the image, and returns the words that run as them."""
    home = Path("/home", user)
    world.write(home / ".config/containers/storage.conf", ROOTLESS_STORAGE, owner=user)
    world.sh(f"install -d -m 700 -o {user} /run/rootless")
    become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
    become += ["env", f"HOME={home}", "XDG_RUNTIME_DIR=/run/rootless"]
    world.sh(f"podman save {name} | {shlex.join(become)} podman load --quiet", timeout=600)
    return become


def set_up(variables):
    """Every container gets these variables."""
    entries = json.dumps([f"{name}={value}" for name, value in variables.items()])
    world.write("/etc/containers/containers.conf.d/env.conf", f"[containers]\nenv = {entries}\n")
    TOOLS.mkdir()
    install()
    add_debian()
    add_node()
