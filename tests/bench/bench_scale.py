"""A launch, `check` and `provision --all` on a large host, and on one ten times as large.

The accounts are local, each with a group of its own. Each rule names one %group of ten of them. A
launch is the median of 200 guarded ones for the last account, whose rule is the last. `check` is
the median of 20. `provision --all` is one run from empty homes on a tmpfs. The peer is `id` for the
same account, which makes NSS read the account and its groups, as a launch has to.
"""

import time

import world
from checked import altered
from crowd import add_crowd
from measure import Table, interleave
from world import USHER, sh

SIZES = ((1000, 100), (10000, 1000))


def measure(accounts, rules):
    """Milliseconds for each row."""
    last = f"m{accounts - 1}"
    with altered(":", "find /home -maxdepth 1 -name 'm[0-9]*' -exec rm -r {} +"):
        add_crowd(accounts, rules)
        start = time.perf_counter()
        sh("usher provision --all tool", timeout=1800)
        provision = (time.perf_counter() - start) * 1000
        commands = {
            "launch": ("chat", [USHER, "run", "-u", last, "tool"]),
            "id": ("chat", ["/usr/bin/id", last]),
        }
        ms = interleave(commands, rounds=200)
        ms |= interleave({"check": ("root", [USHER, "check"])}, rounds=20, warm_up=1)
        world.policy(world.POLICY.replace("chat-members", f"team{rules - 1}"))
        ms |= interleave({"one rule": commands["launch"]}, rounds=200)
    return ms | {"provision": provision, "each": provision / accounts}


world.add_accounts()
world.reset_config()
world.Syslog()
sh("usher install tool /bin/true")
small, large = (measure(*size) for size in SIZES)
growth = {name: large[name] / small[name] for name in small}

table = Table("", *(f"{a:,} accounts, {r:,} rules" for a, r in SIZES), "growth", "target")


def row(title, name, most=None, unit="ms"):
    times = (f"{each[name] / (1000 if unit == 's' else 1):.1f} {unit}" for each in (small, large))
    target = table.target(f"≤ {most}", growth[name] <= most) if most else ""
    table.row(title, *times, f"{growth[name]:.1f}", target)


row("`id MEMBER`", "id")
row("a launch", "launch", 10)
row("the same, with one rule only", "one rule")
row("`check`", "check", 12)
row("`provision --all`", "provision", unit="s")
row("the same, for each member", "each", 10)
table.finish()
