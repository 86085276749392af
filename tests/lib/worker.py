"""A worker host for the OpenSSH recipe: a real sshd and a mock model in a network of their own."""

import shutil
import subprocess
from pathlib import Path

import recipes
import world

ADDRESS = "10.77.0.2"
THERE = ["ip", "netns", "exec", "worker"]
OPENSSH = world.SOURCE / "tests/.cache/openssh"


def install_openssh():
    """What Debian's packages would do, with none of the host's keys or settings."""
    shutil.rmtree("/etc/ssh", ignore_errors=True)
    world.sh(
        f"""cp -r --remove-destination {OPENSSH}/usr {OPENSSH}/etc /
        cp /usr/share/openssh/sshd_config /etc/ssh/
        getent passwd sshd || useradd --system sshd
        mkdir /run/sshd
        ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key"""
    )


def connect():
    """Joins the two networks with a cable. False if the kernel has none."""
    world.sh("ip netns add worker; ip -n worker link set lo up")
    cable = "ip link add cable type veth peer name cable netns worker"
    if "Unknown device type" in world.run(cable.split(), "root").stderr:
        return False
    world.sh(
        f"""ip address add 10.77.0.1/24 dev cable; ip link set cable up
        ip -n worker address add {ADDRESS}/24 dev cable; ip -n worker link set cable up"""
    )
    return True


def follow_recipe():
    host_key = Path("/etc/ssh/ssh_host_ed25519_key.pub").read_text()
    result = world.run(["sh", "-ec", recipes.recipe("worker-key")])
    assert result.returncode == 0, result.stderr
    world.write("/srv/chat/.ssh/known_hosts", f"{ADDRESS} {host_key}", owner="chat")
    world.write("/etc/ssh/usher-worker.keys", Path("/srv/chat/.ssh/usher-worker.pub").read_text())
    recipes.save("usher-on", "/usr/local/bin/usher-on", 0o755)
    recipes.save("usher-worker", "/usr/local/libexec/usher-worker", 0o755)
    recipes.save("sshd-config", "/etc/ssh/sshd_config.d/usher-worker.conf")


def start_sshd():
    log = world.write("/run/sshd.log", "")
    sshd = world.spawn([*THERE, "/usr/sbin/sshd", "-D", "-E", log], "root", stderr=None)
    world.eventually(lambda: "listening on 0.0.0.0" in log.read_text(), "sshd")
    return sshd


def start_model():
    """Gives the process and its URL, which means nothing outside the worker's network."""
    script = world.SOURCE / "tests/lib/mock-model-api.mjs"
    model = world.spawn([*THERE, "node", script, "0"], "root", stderr=subprocess.DEVNULL)
    return model, f"http://127.0.0.1:{int(model.stdout.readline())}"
