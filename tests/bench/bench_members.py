"""From sign-up to the end of the first launch, beside the same with sudo.

An unprivileged account runs `usher member add NAME` and `usher run -u NAME true`, or
`sudo useradd -m -G chat-members NAME` and `sudo -u NAME true`, through one shell. usher's launch
includes setting the harness up in the new home. The two take turns in a seeded shuffle, and the
figure is the median of 41 rounds. After each, the account files are put back, so that their size
stays the same. The accounts that are there already are members that usher made.

    scripts/world env PYTHONPATH=tests/lib python3 tests/bench/bench_members.py ROUNDS [ACCOUNTS...]
"""

import os
import random
import shutil
import statistics
import sys

import enrolled
import world
from enrolled import FILES, ROSTER
from measure import Table, start_launcher

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 41
SIZES = [int(word) for word in sys.argv[2:]] or [100, 5000]
WARM_UP = 2
SCRIPTS = {
    "usher": "usher member add m-new && usher run -u m-new true",
    "sudo": "sudo -n /usr/sbin/useradd -m -G chat-members m-new && sudo -n -u m-new /bin/true",
}
SAVED = [*FILES, *(FILES[0].with_name(name) for name in ("subuid", "subgid"))]


def grow_to(count):
    """Writes what that many `usher member add` would have left, but for the homes."""
    have = len(os.listdir(ROSTER / "members"))
    new = {f"m-{number}": 20000 + number for number in range(have, count)}
    lines = {
        "passwd": "{0}:x:{1}:{1}:{0},,,,made-by-usher:/home/{0}:/bin/bash\n",
        "shadow": "{0}:!:20000:0::7:::\n",
        "group": "{0}:x:{1}:\n",
        "gshadow": "{0}:!::\n",
    }
    for path in FILES:
        rows = path.read_text().splitlines()
        rows = [",".join([row, *new]) if row.startswith("chat-members:") else row for row in rows]
        added = "".join(lines[path.name].format(*each) for each in new.items())
        path.write_text("\n".join(rows) + "\n" + added)
    for name, uid in new.items():
        (ROSTER / f"members/{name}").write_text(f"made {uid} chat\n")
        (ROSTER / f"ids/{uid}").touch()


def medians():
    sys.stdout.flush()
    launchers = {name: start_launcher("chat", ["/bin/sh", "-c", SCRIPTS[name]]) for name in SCRIPTS}
    saved = {path: path.read_bytes() for path in SAVED}
    times = {name: [] for name in SCRIPTS}
    order = random.Random(1)
    for _ in range(WARM_UP + ROUNDS):
        for name in order.sample(list(SCRIPTS), len(SCRIPTS)):
            _, ask, answer = launchers[name]
            os.write(ask, b"g")
            times[name].append(float(os.read(answer, 20)))
            (ROSTER / f"ids/{enrolled.entry('passwd', 'm-new')[2]}").unlink(missing_ok=True)
            (ROSTER / "members/m-new").unlink(missing_ok=True)
            shutil.rmtree("/home/m-new")
            for path, contents in saved.items():
                path.write_bytes(contents)
    for pid, ask, _ in launchers.values():
        os.write(ask, b"q")
        os.waitpid(pid, 0)
    return {name: statistics.median(each[WARM_UP:]) for name, each in times.items()}


world.add_accounts()
world.reset_config()
world.Syslog()
world.policy("never = %sudo %wheel %admin\n" + enrolled.CHAT.replace("20999", "29999"))
world.sh("usher install true /bin/true; usher member list")
rules = "chat ALL=(root) NOPASSWD: /usr/sbin/useradd\nchat ALL=(%chat-members) NOPASSWD: ALL\n"
world.write("/etc/sudoers.d/chat", rules, 0o440)

table = Table("accounts", "usher, ms", "sudo, ms", "× sudo", "target")
for size in SIZES:
    grow_to(size)
    ms = medians()
    ratio = ms["usher"] / ms["sudo"]
    cells = (f"{size:,}", f"{ms['usher']:.1f}", f"{ms['sudo']:.1f}", f"{ratio:.2f}")
    table.row(*cells, table.target("≤ 1.2", ratio <= 1.2))
table.finish()
