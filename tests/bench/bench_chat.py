"""A chat backend under load, and usher's share of the wait for an answer.

Both use the real claude and the mock model, which answers at once: a real model's delay would only
make the share smaller.

The wait is the Agent SDK's, from query() to the first streamed event: through usher, and with
claude started directly by the member. Turns alternate in a seeded shuffle, and figures are medians.
The difference of the two is within claude's own noise, so the share comes from a steadier figure:
what a whole guarded launch of /bin/true, its ending included, costs above a direct one.

The load is 20 members on examples/webchat. Each one's tool call waits until all 20 are running.

The long conversation has 1,000 messages in Markdown. It is timed in Chromium, from the request for
its address to its drawn end, beside one of two messages. Then all of it is shown, and keys
are typed.
"""

import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import webchat
import world
from browser import Browser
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
    conversation = client.send(f"RUN<<{meet}; id -un>>")
    entries = client.follow(client.allow(conversation))
    answer = webchat.fields(entries, "text")
    return answer == [f"RESULT: {member}"] and not webchat.fields(entries, "error")


def load():
    """How many turns went wrong, how many processes were left, and the seconds for all."""
    for member in MEMBERS:
        world.sh(f"useradd -m -K HOME_MODE=0700 -s /bin/bash -G chat-members {member}")
    Path("/run/arrived").mkdir()
    Path("/run/arrived").chmod(0o1777)
    clients = [webchat.Client.invited(member) for member in MEMBERS]
    start = time.perf_counter()
    with ThreadPoolExecutor(len(MEMBERS)) as pool:
        wrong = list(pool.map(turn_is_right, MEMBERS, clients)).count(False)
    seconds = time.perf_counter() - start
    left = sum(len(world.processes(member)) for member in MEMBERS)
    return wrong, left, seconds


OPEN = """const start = performance.now();
    await page.goto(args[0], { waitUntil: "commit" });
    await page.waitForFunction(() => document.querySelector(".text"));
    await page.evaluate(() => new Promise(requestAnimationFrame));
    return performance.now() - start"""
SHOW_ALL = """while (await page.locator("#earlier").count()) {
        const shown = await page.locator(".prompt").count();
        await page.click("#earlier");
        await page.locator(".prompt").nth(shown).waitFor();
    }"""
TYPE = """await page.focus("#prompt");
    const start = performance.now();
    for (let count = 0; count < 50; count++) {
        await page.keyboard.press("x");
        await page.evaluate(() => new Promise(requestAnimationFrame));
    }
    return (performance.now() - start) / 50"""


def page_ms(tab, entries):
    """The times to open a conversation, and from a key to the next frame."""
    address = f"{webchat.SITE}?c={webchat.store_conversation('alice', entries)}"
    opening = statistics.median(tab.run(OPEN, address) for _ in range(7))
    tab.run(SHOW_ALL)
    assert len(tab.texts(".prompt, .text")) == len(entries)
    return opening, tab.run(TYPE)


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

webchat.install()
server = webchat.Server(mock.claude_env)
browser = Browser()
tab = browser.open(webchat.invite("alice").stdout.strip())
messages = list(webchat.thousand_messages())
short_open, short_key = page_ms(tab, messages[:2])
long_open, long_key = page_ms(tab, messages)
browser.close()
opened = f"{long_open:.0f} ms, {long_open / short_open:.1f} times as long as 2"
table.row("1,000 messages: opened in", opened, table.target("1 s", long_open < 1000))
typed = f"{long_key:.0f} ms, {long_key / short_key:.1f} times as long as 2"
table.row("1,000 messages, all shown: a key is drawn in", typed, "")

wrong, left, seconds = load()
server.kill()
at_once = f"{len(MEMBERS)} members' first turns at once"
table.row(f"{at_once}: all done in", f"{seconds:.1f} s", "")
table.row(f"{at_once}: errors", wrong, table.target("0", wrong == 0))
table.row(f"{at_once}: processes left", left, table.target("0", left == 0))
table.finish()
