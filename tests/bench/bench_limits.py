"""What limits add to a launch, in the guest of scripts/server, which has systemd and cgroup v2.

A guarded launch of /bin/true, with and without the limits of docs/operating.md, takes turns with
`systemd-run --scope --uid` under the same limits, which only root can use. The figure is the median
of 100. More launches then bring those with limits to 1,000, and the member's cgroups are counted.
Without KVM the processor is emulated, and every time is many times too long.
"""

import os
import random
import statistics
import sys
from pathlib import Path

from measure import Table, start_launcher

ROUNDS, RUNS = 100, 1000
LIMITS = Path("/etc/usher/policy.d/20-limits.conf")
MEMBERS = Path("/sys/fs/cgroup/usher.slice/usher-runs.service")
USHER = ("chat", "/usr/bin/usher run -u alice true".split())
SCOPE = "/usr/bin/systemd-run -q --scope --uid=alice -pMemoryMax=4G -pCPUQuota=200% -pTasksMax=2000"
COMMANDS = {
    "no limits": USHER,
    "limits": USHER,
    "systemd-run": ("root", [*SCOPE.split(), "/bin/true"]),
}


def measure():
    limits = LIMITS.read_text()
    launchers = {name: start_launcher(*command) for name, command in COMMANDS.items()}
    times = {name: [] for name in COMMANDS}

    def launch(name):
        LIMITS.write_text(limits if name == "limits" else "")
        _, ask, answer = launchers[name]
        os.write(ask, b"g")
        return float(os.read(answer, 20))

    order = random.Random(1)
    for _ in range(ROUNDS):
        for name in order.sample(list(COMMANDS), len(COMMANDS)):
            times[name].append(launch(name))
    for _ in range(RUNS - ROUNDS):
        launch("limits")
    for _, ask, _ in launchers.values():
        os.write(ask, b"q")
    return {name: statistics.median(each) for name, each in times.items()}


def inside():
    ms = measure()
    left = len(list(MEMBERS.glob("[0-9]*/*/cgroup.procs")))
    table = Table("launch", "ms", "× no limits", "target")
    targets = {"limits": table.target("≤ 1.2", ms["limits"] <= 1.2 * ms["no limits"])}
    for name, median in ms.items():
        table.row(name, f"{median:.0f}", f"{median / ms['no limits']:.2f}", targets.get(name, ""))
    table.row(f"cgroups left after {RUNS:,} runs", "", left, table.target("≤ 1", left <= 1))
    table.finish()


def outside():
    import guest
    import served

    with guest.Guest() as server:
        server.sh(guest.INSTALL)
        served.add_accounts(server)
        server.sh(served.LIMIT_MEMBERS)
        server.sh("usher install true /bin/true")
        script = f"python3 -B {guest.CHECKOUT}/tests/bench/bench_limits.py inside"
        sys.exit(server.stream(script, guest.show, seconds=3600))


if sys.argv[1:] == ["inside"]:
    inside()
else:
    outside()
