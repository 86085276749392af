"""scripts/demo --webchat. This world stands for the host, and the demo makes its own inside it."""

import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import webchat
import world
from browser import Browser


@pytest.fixture(scope="module")
def demo():
    """The command, with the checkout back at the path that its build remembers."""
    makefile = (world.BUILD / "Makefile").read_text()
    paths = dict(re.findall(r"^abs_top_(srcdir|builddir) = (.*)", makefile, re.M))
    top, build = (Path(paths[name]).resolve() for name in ("srcdir", "builddir"))
    for folder, place in ((world.SOURCE, top), (world.BUILD, build)):
        place.mkdir(parents=True, exist_ok=True)
        subprocess.run(["mount", "--bind", folder, place], check=True)
    return ["env", f"USHER_BUILD={build}", top / "scripts/demo", "--webchat"]


def told_by(process):
    told = ""
    while "Ctrl-C ends" not in told:
        line = process.stdout.readline()
        assert line, told
        told += line
    return told


def traces():
    """What the demo could leave on its host."""
    pids = {path.name for path in Path("/proc").glob("[0-9]*")}
    return pids, Path("/etc/passwd").read_text(), list(Path("/tmp").glob("tmp.*"))


def test_its_links_work_in_the_hosts_browser_and_ctrl_c_leaves_nothing(demo):
    if world.sh("findmnt --noheadings --output FSTYPE /") == "overlay\n":
        pytest.skip("kernel: overlays stack only two deep, and this machine's files are on one")
    before = traces()
    process = world.spawn([*demo, "--port", "0"], "root", stderr=subprocess.STDOUT)
    told = told_by(process)
    links = dict(re.findall(r"^ +(\w+) +(http://127\.0\.0\.1:\d+/#\S+)$", told, re.M))
    assert list(links) == ["alice", "bob"]
    browser = Browser()
    assert browser.open(links["bob"]).texts("#member") == ["bob"]
    tab = browser.open(links["alice"])
    look, pry, linger, _, say = examples = webchat.demo_examples()
    assert all(example in told for example in examples)
    tab.ask(look)
    tab.ask(pry, "Allow")
    tab.ask(say)
    assert "(alice)" in tab.texts(".output")[0] and "Permission denied" in tab.texts(".output")[1]
    tab.press("Team")
    assert "of $5.00 today" in tab.wait_for("#members .budget")
    tab.press("New conversation")
    tab.send(linger)
    tab.press("Allow")
    process.send_signal(signal.SIGINT)
    process.wait(timeout=60)
    browser.close()
    world.eventually(lambda: traces() == before, "the demo's end")


def test_a_port_that_is_taken_or_is_none_is_named(demo):
    with socket.create_server(("127.0.0.1", 8080)):
        taken = world.run(demo, "root")
    assert taken.returncode == 1 and "choose another port with --port" in taken.stderr
    wrong = world.run([*demo, "--port", "http"], "root")
    assert wrong.returncode == 1 and "'http' is not a port" in wrong.stderr
