"""The cost of a launch, beside the tools that people use today.

Each tool runs /bin/true as a member, 1,000 times, in a seeded shuffle each round; the figure is the
median. usher's launch is the whole one: policy, PAM account and session, the audit line, the check
of the home's link and wrapper, seccomp. sudo and doas have Debian's PAM files and a one-line rule,
and like usher are called by an unprivileged account. The last three only work for root.
"""

import shutil

import world
from measure import Table, interleave

TRUE = "/bin/true"

world.add_accounts()
world.reset_config()
world.Syslog()
world.sh(f"usher install true {TRUE}")
world.write("/etc/sudoers.d/chat", "chat ALL=(%chat-members) NOPASSWD: ALL\n", 0o440)
world.write("/etc/doas.conf", "permit nopass chat as alice\n", 0o400)

launches = {
    "no switch": ("chat", TRUE),
    "usher, owner": ("owner", "usher run true"),
    "usher --exec": ("chat", "usher run -u alice --exec true"),
    "usher, guarded": ("chat", "usher run -u alice true"),
    "sudo": ("chat", f"sudo -n -u alice {TRUE}"),
    "doas": ("chat", f"doas -n -u alice {TRUE}"),
    "runuser": ("root", f"runuser -u alice -- {TRUE}"),
    "gosu": ("root", f"gosu alice {TRUE}"),
    "setpriv": ("root", f"setpriv --reuid alice --regid alice --init-groups {TRUE}"),
}
ms = interleave(
    {
        name: (user, [shutil.which(line.split()[0]), *line.split()[1:]])
        for name, (user, line) in launches.items()
    },
    rounds=1000,
)

table = Table("launch", "ms", "× sudo", "× doas", "target")
targets = {
    "usher --exec": table.target("≤ 1 × doas", ms["usher --exec"] <= ms["doas"]),
    "usher, guarded": table.target("≤ 0.85 × sudo", ms["usher, guarded"] <= 0.85 * ms["sudo"]),
}
for name, median in ms.items():
    ratios = (f"{median / ms[peer]:.2f}" for peer in ("sudo", "doas"))
    table.row(name, f"{median:.2f}", *ratios, targets.get(name, ""))
table.finish()
