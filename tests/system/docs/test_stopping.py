"""What the guides say about stopping a run: signal usher alone, and not its keeper too."""

import re
import signal

import pytest

import world
from world import SOURCE, eventually, process_names, processes


@pytest.fixture
def busy_run():
    run = world.spawn(world.shell("(setsid tail -f /dev/null &); exec sleep infinity"))
    eventually(lambda: sorted(process_names("alice").values()) == ["sleep", "tail"], "the tree")
    return run


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_signal_to_usher_alone_ends_the_tree(busy_run, number):
    busy_run.send_signal(number)
    busy_run.wait()
    eventually(lambda: not processes("alice"), "the tree's end")


def test_killing_the_keeper_too_leaves_background_processes(busy_run):
    usher_and_keeper = " ".join(map(str, processes("chat")))
    script = f"kill -STOP {usher_and_keeper} && kill -KILL {usher_and_keeper}"
    assert world.run(["sh", "-c", script]).returncode == 0
    busy_run.wait()
    eventually(lambda: not processes("chat"), "the keeper's end")
    eventually(lambda: [*process_names("alice").values()] == ["tail"], "the harness's end")


@pytest.mark.parametrize("page", ["README.md", "docs/backends.md", "docs/troubleshooting.md"])
def test_the_guides_say_so(page):
    text = (SOURCE / page).read_text()
    assert re.search(r"`usher`\s+alone", text) and "even if killed" not in text
