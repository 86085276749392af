"""What keeping members apart costs a launch, beside the tools that people would use for it.

Each runs /bin/true, in a seeded shuffle each round; the figure is the median. The first table has
1,000 rounds, and the second 30. "Everything on" is `network = listed` with the broker, an upstream,
a service and a tunnel, with --redact and --confine. It is a first launch each time, so it also
makes the network. A world has no cgroups, so limits are not in it. sandbox-runtime has a list of
hosts. Podman runs a bare Debian as root, with no network and no cgroups: its fastest.

The argument is a divisor for the rounds, for a quick look.
"""

import json
import shutil
import sys

import brokering
import podman
import world
from measure import Table, interleave

TRUE = "/bin/true"
DIVISOR = int(sys.argv[1]) if sys.argv[1:] else 1
SANDBOX = world.SOURCE / "tests/bench/node_modules/.bin/srt"
WAYS_OUT = """\
[service packages]
members = %chat-members
read = https://packages.example.com/
[tunnel db]
members = %chat-members
to = db.example.com:5432
local_port = 5432
"""
SANDBOX_SETTINGS = {
    "network": {"allowedDomains": ["packages.example.com"], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
}
# Each has an account, so that one policy serves all.
PROTECTION = {
    "shared": ["share = processes tmp"],
    "default": ["share = none"],
    "network": ["network = open", "broker = none"],
    "listed": ["network = listed", "broker = anthropic"],
}


def launch(member, *options):
    return "chat", [world.USHER, "run", "-u", member, *options, "true"]


world.add_accounts()
world.reset_config()
world.Syslog()
world.sh(f"usher install true {TRUE}; mkdir /run/dbus")
world.profile("true", "[api anthropic]\nset_env = TOKEN=${BROKER_TOKEN}\n")
for member, lines in PROTECTION.items():
    world.sh(f"useradd -m -G chat-members {member}; install -d -o {member} ~{member}/work")
    world.protect(*lines, members=member, name=member)
broker = brokering.Broker("https://models.example.com", "sk-made-up-key-for-a-benchmark")
world.write(brokering.DROP_INS / "ways-out.conf", WAYS_OUT)

ms = interleave({name: launch(name) for name in ("shared", "default", "network")}, 1000 // DIVISOR)
added = Table("guarded launch", "ms", "× no namespace", "target")
added.row("`share = processes tmp`", f"{ms['shared']:.2f}", "1.00", "")
ratio = ms["default"] / ms["shared"]
added.row(
    "by default", f"{ms['default']:.2f}", f"{ratio:.2f}", added.target("≤ 1.08", ratio <= 1.08)
)
ratio = ms["network"] / ms["shared"]
added.row("`network = open`, with its proxy", f"{ms['network']:.2f}", f"{ratio:.2f}", "")

world.sh(
    "tar -c * | tar -xC / --keep-directory-symlink --skip-old-files", cwd=podman.CACHE / "sandbox"
)
world.write("/home/owner/.srt-settings.json", json.dumps(SANDBOX_SETTINGS), owner="owner")
podman.TOOLS.mkdir()
podman.install()
podman.add_debian()
container = [shutil.which("podman"), "run", "--rm", "--network=none", podman.DEBIAN, TRUE]
launches = {
    "usher, everything on": launch("listed", "--redact", "--confine", "--cwd=work"),
    "sandbox-runtime": ("owner", [shutil.which("node"), str(SANDBOX), TRUE]),
    "podman run": ("root", container),
}
ms = interleave(launches, 30 // min(DIVISOR, 6), warm_up=2)

print()
peers = Table("launch", "ms", "× usher", "target")
ours = ms["usher, everything on"]
for name, least in zip(launches, (None, 20, 10)):
    target = peers.target(f"≥ {least}", ms[name] >= least * ours) if least else ""
    peers.row(name, f"{ms[name]:.1f}", f"{ms[name] / ours:.1f}", target)
broker.close()
sys.exit(0 if added.met and peers.met else 1)
