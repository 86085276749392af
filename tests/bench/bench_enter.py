"""Container entry, beside gosu and chown -R.

The launch: root runs /bin/true as an account that has further groups, 1,000 times, in a seeded
shuffle each round. The volume: 100,000 files in 1,000 folders on a tmpfs, all of which have the
right owner already, as on every start but the first; 15 times. usher-enter's time there includes
the switch and the command. Figures are medians.
"""

import shutil

import world
from measure import Table, interleave

TRUE = "/bin/true"
ENTER = shutil.which("usher-enter")

world.add_accounts()
world.sh(
    """for folder in $(seq 1000); do
        mkdir -p /mnt/volume/$folder; cd /mnt/volume/$folder; touch $(seq 100)
    done
    chown -R alice:alice /mnt/volume"""
)
launches = {
    "gosu": [shutil.which("gosu"), "alice", TRUE],
    "usher-enter": [ENTER, "alice", TRUE],
    "usher enter": [world.USHER, "enter", "alice", TRUE],
    "usher-enter --setup --init": [ENTER, "--setup", "--init", "alice", TRUE],
}
volumes = {
    "chown -R": [shutil.which("chown"), "-R", "alice:alice", "/mnt/volume"],
    "usher-enter --chown": [ENTER, "--chown", "/mnt/volume", "alice", TRUE],
}
limits = {"usher-enter": 0.9, "usher-enter --chown": 1}

table = Table("command", "ms", "ratio", "target")
for commands, peer, rounds in ((launches, "gosu", 1000), (volumes, "chown -R", 15)):
    ms = interleave({name: ("root", argv) for name, argv in commands.items()}, rounds, warm_up=3)
    for name, median in ms.items():
        ratio, limit = median / ms[peer], limits.get(name)
        target = table.target(f"≤ {limit} × {peer}", ratio <= limit) if limit else ""
        table.row(name, f"{median:.2f}", f"{ratio:.2f} × {peer}", target)
table.finish()
