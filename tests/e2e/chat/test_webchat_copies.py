"""The copies that the web chat has a command's shell keep of its output."""

import os

import world
from world import sh

ENTRIES = world.SOURCE / "examples/webchat/entries.js"


def run_as_the_chat_would(command, home):
    wrap = (
        f"import('{ENTRIES}').then((it) => console.log(it.keepingOutput('new', process.argv[1])))"
    )
    wrapped = world.run(["node", "-e", wrap, command], user="root").stdout
    shell = ["env", f"HOME={home}", "bash", "-c", f"exec >~/output; {wrapped}"]
    return world.run(shell, user="root").returncode


def test_copies_go_after_30_days_and_the_commands_status_stays(tmp_path):
    copies = tmp_path / ".cache/webchat"
    assert run_as_the_chat_would("set -e; true", tmp_path) == 0
    assert run_as_the_chat_would("seq 9999; exit 3", tmp_path) == 3
    sh("touch -d '31 days ago' old.txt; touch -d '29 days ago' recent.txt", cwd=copies)
    assert run_as_the_chat_would("true", tmp_path) == 0
    assert sorted(os.listdir(copies)) == ["new.txt", "recent.txt"]
