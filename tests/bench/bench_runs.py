"""`usher ps` and `usher stop --all` over 1,000 idle runs of one caller.

`usher ps` and `ps -ef` take turns, and the figure is the median of 21. The stop is timed once,
and each run obeys TERM. There is no cgroup, so usher has to read /proc, as ps does.
"""

import resource
import subprocess
import time

import world
from measure import Table, interleave
from world import USHER

RUNS = 1000

world.add_accounts()
world.reset_config()
most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

launch = world.shell("echo up; exec sleep 999")
runs = [world.spawn(launch, stderr=subprocess.DEVNULL) for _ in range(RUNS)]
assert all(run.stdout.readline() == "up\n" for run in runs)
assert len(world.usher("ps").stdout.splitlines()) == 1 + RUNS

commands = {"usher": ("chat", [USHER, "ps"]), "ps": ("chat", ["/bin/ps", "-ef"])}
ms = interleave(commands, rounds=21, warm_up=2)
start = time.perf_counter()
assert world.usher("stop", "--all").returncode == 0
seconds = time.perf_counter() - start
left = len(world.processes("alice"))

ratio = ms["usher"] / ms["ps"]
table = Table(f"{RUNS:,} runs", "result", "target")
table.row("`ps -ef`", f"{ms['ps']:.0f} ms", "")
table.row("`usher ps`", f"{ms['usher']:.0f} ms, {ratio:.2f} ×", table.target("≤ 2 ×", ratio <= 2))
table.row("`usher stop --all`", f"{seconds:.2f} s", table.target("≤ 2 s", seconds <= 2))
table.row("processes left", left, table.target("0", left == 0))
table.finish()
