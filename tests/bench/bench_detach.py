"""Detached runs, beside tmux and dtach.

Output: the median of five passes from dd to a reader, as a share of a plain pipe's bytes. On pipes
a pass has 1 GiB. tmux and dtach have only terminals, so there a pass has 32 MiB, and the reader
holds the other side of a pty. Attach: the median of 100 times from the start of the command to the
echo of a key, after 60 MiB of output (tmux and dtach: 1 MiB, of which they keep a screen or
nothing), less the time of `usher --version`. Idle: 1,000 runs of usher's, and 100 of each peer's.
Memory is the PSS of the launcher's own processes divided by the runs, and wake-ups are their
threads' context switches over five seconds. RUNS in the environment gives another number of runs.
"""

import contextlib
import itertools
import os
import re
import statistics
import subprocess
import time
import tty
from pathlib import Path

import world
from measure import Table
from world import USHER

RUNS = int(os.environ.get("RUNS", 1000))
MIB = 2**20
PIPES = "usher, pipes"
TOOLS = [PIPES, "usher, terminal", "tmux", "dtach"]
TMUX = ["tmux", "-f", "/dev/null"]
names = (f"run{number}" for number in itertools.count())


def start(tool, script):
    """Gives the command that attaches."""
    name = next(names)
    if tool == "tmux":
        argv, attach = [*TMUX, "new", "-ds", name, script], [*TMUX, "attach", "-t", name]
    elif tool == "dtach":
        socket = f"/srv/chat/{name}"
        argv, attach = ["dtach", "-n", socket, "sh", "-c", script], ["dtach", "-a", socket, "-E"]
    else:
        argv = world.shell(script, "--detach", f"--id={name}", *["--tty"] * (tool != PIPES))
        attach = [USHER, "attach", f"--id={name}"]
    assert world.run(argv, stdout=subprocess.DEVNULL, stderr=None).returncode == 0
    return attach


def end_all():
    world.usher("stop", "--all", "--forget")
    world.kill_processes("chat")


@contextlib.contextmanager
def reader(argv, on_pipes):
    """Gives the descriptors to type on and to read from."""
    if on_pipes:
        (stdin, keys), (screen, stdout) = os.pipe(), os.pipe()
    else:
        keys, stdin = screen, stdout = os.openpty()
        tty.setraw(stdin)
    process = world.spawn(argv, env={"TERM": "xterm"}, stdin=stdin, stdout=stdout, stderr=stdout)
    try:
        yield keys, screen
    finally:
        process.kill()
        process.wait()
        for fd in {stdin, keys, screen, stdout}:
            os.close(fd)


def await_mark(screen, mark):
    while mark not in os.read(screen, MIB):
        pass


def flood(mib):
    return f"dd if=/dev/zero bs=64k count={mib * 16} status=none"


def speed(tool):
    """In MiB/s. The tool None is a plain pipe."""
    on_pipes = tool in (None, PIPES)
    mib = 1024 if on_pipes else 32
    script = f"read x; {flood(mib)}; echo @; read x"
    with reader(start(tool, script) if tool else ["sh", "-c", script], on_pipes) as (keys, screen):
        time.sleep(0.3)
        began = time.perf_counter()
        os.write(keys, b"\n")
        await_mark(screen, b"@")
        seconds = time.perf_counter() - began
    end_all()
    return mib / seconds


def time_ms(argv, on_pipes, mark):
    began = time.perf_counter()
    with reader(argv, on_pipes) as (keys, screen):
        os.write(keys, b"x\n")
        await_mark(screen, mark)
        return (time.perf_counter() - began) * 1000


def attach_ms(tool):
    kept = 60 if tool.startswith("usher") else 1
    attach = start(
        tool, f"{flood(kept)}; touch ~/ready; n=0; while read x; do echo @$((n+=1)); done"
    )
    ready = Path("/home/alice/ready" if tool.startswith("usher") else "/srv/chat/ready")
    world.eventually(ready.exists)
    ready.unlink()
    if tool == PIPES:
        attach.append(f"--from={kept * MIB}")
    bare, times = [], []
    for number in range(1, 101):
        bare.append(time_ms([USHER, "--version"], True, b"usher"))
        times.append(time_ms(attach, tool == PIPES, b"@%d" % number))
    end_all()
    return statistics.median(times) - statistics.median(bare)


def total(pids, files, pattern):
    texts = (path.read_text() for pid in pids for path in Path(f"/proc/{pid}").glob(files))
    return sum(int(number) for text in texts for number in re.findall(pattern, text))


def idle_runs(tool):
    """kB for each run, and wake-ups."""
    count = RUNS if tool.startswith("usher") else RUNS // 10
    for _ in range(count):
        start(tool, "echo up; exec cat")
    pids = [pid for pid, name in world.process_names("chat").items() if name != "cat"]
    time.sleep(1)
    memory = total(pids, "smaps_rollup", r"\nPss: +(\d+)") / count
    before = total(pids, "task/*/status", r"ctxt_switches:\s+(\d+)")
    time.sleep(5)
    wakes = total(pids, "task/*/status", r"ctxt_switches:\s+(\d+)") - before
    end_all()
    return memory, wakes


world.add_accounts()
world.reset_config()

table = Table("", *TOOLS, "target")
passes = [[speed(tool) for tool in (None, *TOOLS)] for _ in range(5)]
plain, *speeds = map(statistics.median, zip(*passes))
cells = [f"{each / plain:.2f}" for each in speeds]
met = table.target("≥ 0.5 on pipes", speeds[0] >= plain / 2)
table.row(f"output, × a plain pipe ({plain / 1024:.1f} GiB/s)", *cells, met)
ms = [attach_ms(tool) for tool in TOOLS]
cells = [f"{each:.1f} ms" for each in ms]
table.row("an attach, above a bare `usher`", *cells, table.target("< 5 ms", max(ms[:2]) < 5))
memory, wakes = zip(*map(idle_runs, TOOLS))
cells = [f"{kb:.0f} kB" for kb in memory]
table.row("PSS of an idle run", *cells, table.target("< 1 MB", max(memory[:2]) < 1000))
table.row("wake-ups of all idle runs in 5 s", *wakes, table.target("0", max(wakes[:2]) == 0))
table.finish()
