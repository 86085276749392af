"""A chat backend under load, and usher's share of the wait for an answer.

Both use the real claude and the mock model, which answers at once: a real model's delay would only
make the share smaller.

The wait is the Agent SDK's, from query() to the first streamed event: through usher, and with
claude started directly by the member. Turns alternate in a seeded shuffle, and figures are medians.
The difference of the two is within claude's own noise, so the share comes from a steadier figure:
what a whole guarded launch of /bin/true, its ending included, costs above a direct one.

The load is 20 members on examples/webchat. Each one's tool call waits until all 20 are running.
"""

import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import webchat
import world
from measure import Table, interleave

MEMBERS = [f"member{number}" for number in range(20)]
ROUNDS, WARM_UP = 40, 2
TIMER = ["node", world.SOURCE / "tests/bench/first-message.mjs"]


def first_message_ms(env):
    """The times of each way to start claude."""
    ways = {
        "usher": ("chat", "/", [world.USHER, "run", "-u", "alice", "claude"]),
        "direct": ("alice", "/home/alice", ["/home/alice/.local/share/usher/claude"]),
    }
    assert world.usher("run", "-u", "alice", "claude", "--version").returncode == 0
    timers = {
        name: world.spawn([*TIMER, *argv], user, cwd=cwd, env=env, stdin=subprocess.PIPE)
        for name, (user, cwd, argv) in ways.items()
    }
    times = {name: [] for name in ways}
    order = random.Random(1)
    for _ in range(WARM_UP + ROUNDS):
        for name in order.sample(list(ways), len(ways)):
            print("RUN<<true>>", file=timers[name].stdin, flush=True)
            times[name].append(float(timers[name].stdout.readline()))
    for timer in timers.values():
        timer.communicate()
    return {name: each[WARM_UP:] for name, each in times.items()}


def launch_cost_ms():
    guarded = [world.USHER, "run", "-u", "alice", "true"]
    ms = interleave({"usher": ("chat", guarded), "direct": ("chat", ["/bin/true"])})
    return ms["usher"] - ms["direct"]


def turn_is_right(member, client):
    arrived = "$(ls /run/arrived | wc -l)"
    meet = f"touch /run/arrived/$USER; until [ {arrived} = {len(MEMBERS)} ]; do sleep 0.2; done"
    entries = list(client.follow(client.send(f"RUN<<{meet}; id -un>>")))
    answer = webchat.fields(entries, "text")
    return answer == [f"RESULT: {member}"] and not webchat.fields(entries, "error")


def load(env):
    """How many turns went wrong, how many processes were left, and the seconds for all."""
    for member in MEMBERS:
        world.sh(f"useradd -m -K HOME_MODE=0700 -s /bin/bash -G chat-members {member}")
    Path("/run/arrived").mkdir()
    Path("/run/arrived").chmod(0o1777)
    webchat.install()
    server = webchat.Server(env)
    clients = [webchat.Client.invited(member) for member in MEMBERS]
    start = time.perf_counter()
    with ThreadPoolExecutor(len(MEMBERS)) as pool:
        wrong = list(pool.map(turn_is_right, MEMBERS, clients)).count(False)
    seconds = time.perf_counter() - start
    left = sum(len(world.processes(member)) for member in MEMBERS)
    server.kill()
    return wrong, left, seconds


def with_quartiles(times):
    low, median, high = statistics.quantiles(times)
    return f"{median:.0f} ms (quartiles {low:.0f} to {high:.0f})"


world.add_accounts()
world.reset_config()
world.Syslog()
world.sh(f"usher install claude {world.CLAUDE}; usher install true /bin/true")
cost = launch_cost_ms()
mock = world.MockModel()
world.policy(world.POLICY + f"pass_env = {' '.join(mock.claude_env)}\n")

table = Table("chat", "result", "target")
waits = first_message_ms(mock.claude_env)
table.row("first streamed message, claude directly", with_quartiles(waits["direct"]), "")
table.row("first streamed message, through usher", with_quartiles(waits["usher"]), "")
share = cost / statistics.median(waits["usher"])
table.row("usher's share of it", f"{cost:.1f} ms, {share:.1%}", "")

wrong, left, seconds = load(mock.claude_env)
at_once = f"{len(MEMBERS)} members' first turns at once"
table.row(f"{at_once}: all done in", f"{seconds:.1f} s", "")
table.row(f"{at_once}: errors", wrong, table.target("0", wrong == 0))
table.row(f"{at_once}: processes left", left, table.target("0", left == 0))
table.finish()
