"""Provisioning the real claude, and whether a launch pays for a binary's size.

Members are local accounts with empty homes on a tmpfs. Each provision is one run from empty homes;
the figure is the median of three. The peer is a loop of `sudo -u MEMBER cp` over five members.
Disk is what the files and folders of one home would take in 4 kB blocks. The launches are 500 each,
interleaved, of /bin/true as it is and padded to claude's size.
"""

import os
import re
import statistics
import time
from pathlib import Path

import world
from measure import Table, interleave
from world import CLAUDE, sh, write

BLOCK = 4096
NAMES = [f"m{number}" for number in range(1000)]


def seconds(script):
    start = time.perf_counter()
    sh(script, timeout=600)
    return time.perf_counter() - start


def provision(group):
    sh("find /home/m* -mindepth 1 -delete")
    return seconds(f"usher provision -u %{group} claude")


def add_members():
    with open("/etc/passwd", "a") as passwd, open("/etc/shadow", "a") as shadow:
        for uid, name in enumerate(NAMES, 10000):
            print(f"{name}:x:{uid}:9000::/home/{name}:/bin/sh", file=passwd)
            print(f"{name}:!:::::::", file=shadow)
            os.mkdir(f"/home/{name}", 0o700)
            os.chown(f"/home/{name}", uid, 9000)
    sh(f"groupadd -g 9000 thousand; groupadd -U {','.join(NAMES[:100])} hundred")


def launch_ratio(how):
    for name in ("small", "large"):
        world.profile(name, f"provision = {how}")
    argvs = {
        name: ("chat", [world.USHER, "run", "-u", "alice", name]) for name in ("small", "large")
    }
    ms = interleave(argvs, rounds=500)
    return ms["large"] / ms["small"]


world.add_accounts()
world.reset_config()
world.Syslog()
sh(f"cp /bin/true /srv/large; truncate -s {CLAUDE.stat().st_size} /srv/large")
sh(f"usher install claude {CLAUDE}; usher install small /bin/true; usher install large /srv/large")
ratios = {how: launch_ratio(how) for how in ("link", "copy")}
add_members()
write(world.ETC / "policy.conf", world.POLICY.replace("%chat-members", "%thousand"))

hundred, thousand = (
    statistics.median(provision(g) for _ in range(3)) for g in ("hundred", "thousand")
)
disk = sum(max(1, -(-p.lstat().st_size // BLOCK)) for p in Path("/home/m0").rglob("*")) * BLOCK
verify = seconds("usher verify --all claude")
sh("strace -y -o /run/trace -e trace=read usher verify --all claude", timeout=600)
hashed = sum(map(int, re.findall(r"/objects/.* = (\d+)\n", Path("/run/trace").read_text())))
hashed /= CLAUDE.stat().st_size
peer = seconds(f"for m in m0 m1 m2 m3 m4; do sudo -u $m cp {CLAUDE} /home/$m/claude; done") / 5

table = Table("", "usher", "`sudo -u MEMBER cp`", "target")
table.row("1,000 members", f"{thousand:.1f} s", "", table.target("< 10 s", thousand < 10))
table.row("time for each", f"{thousand:.1f} ms", f"{peer * 1000:.0f} ms", "")
sizes = f"{disk // 1000} kB", f"{CLAUDE.stat().st_size // 10**6} MB"
table.row("disk for each", *sizes, table.target("< 64 kB", disk < 64000))
growth = thousand / hundred
table.row("1,000 members, × 100", f"{growth:.1f}", "", table.target("≤ 12", growth <= 12))
table.row("`verify --all`", f"{verify:.1f} s", "", "")
table.row("times that it reads the binary", f"{hashed:g}", "", table.target("1", hashed == 1))
for how, ratio in ratios.items():
    met = table.target("≤ 1.05", ratio <= 1.05)
    table.row(f"launch of a large {how}, × a small one", f"{ratio:.2f}", "", met)
table.finish()
