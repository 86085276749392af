"""A host with many local accounts, groups and rules."""

import os

import world

FIRST_UID = 10000
FIRST_TEAM_GID = 40000


def add_crowd(accounts, rules, mode=0o700):
    """Accounts m0, m1, ..., each with a home and a group of its own, shared out evenly among the
    groups team0, team1, ..., and a policy with one rule for each team."""
    names = [f"m{number}" for number in range(accounts)]
    with open("/etc/passwd", "a") as passwd, open("/etc/shadow", "a") as shadow:
        with open("/etc/group", "a") as group:
            for uid, name in enumerate(names, FIRST_UID):
                print(f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh", file=passwd)
                print(f"{name}:!:::::::", file=shadow)
                print(f"{name}:x:{uid}:", file=group)
                os.mkdir(f"/home/{name}", mode)
                os.chown(f"/home/{name}", uid, uid)
            for team in range(rules):
                members = ",".join(names[team::rules])
                print(f"team{team}:x:{FIRST_TEAM_GID + team}:{members}", file=group)
    rule = (
        "[allow team{0}]\ncallers = chat\nmembers = %team{0}\nharnesses = *\npass_env = KEY_{0}\n"
    )
    world.policy("never = %sudo %wheel %admin\n" + "".join(map(rule.format, range(rules))))
