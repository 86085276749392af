"""What a member's tools need: installs into the home, commits under --confine, usual scheduling."""

import json
import os
import zipfile
from pathlib import Path

import pytest

import world
from enrolled import as_member
from world import shell, write

GIT = "git -c user.name=a -c user.email=a@b -c protocol.file.allow=always"
COMMIT = f"touch new && git add new && {GIT} commit -qm new"
REPOSITORY = f"git init -q site; cd site; mkdir src; {GIT} commit -q --allow-empty -m first"


def test_npm_and_pip_install_programs_that_the_next_run_finds():
    package = {"name": "by-npm", "version": "1.0.0", "bin": {"by-npm": "main.sh"}}
    write("/home/alice/package/package.json", json.dumps(package), owner="alice")
    write("/home/alice/package/main.sh", "#!/bin/sh\necho npm", 0o755, "alice")
    with zipfile.ZipFile("/home/alice/by_pip-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("by_pip.py", "def main(): print('pip')")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: by-pip\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nby-pip = by_pip:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"by_pip-1.dist-info/{name}", text)
    as_member("alice", "npm install -g --offline ./package && pip install --user --no-index *.whl")
    assert as_member("alice", "by-npm; by-pip") == "npm\npip\n"


def test_npm_keeps_the_hosts_settings_and_the_members_own_prefix():
    node = write("/usr/local/bin/node", "", 0o755)
    npmrc = write("/usr/local/etc/npmrc", "registry=https://packages.example.com/\n")
    show = "echo ${NPM_CONFIG_PREFIX-none} ${NPM_CONFIG_GLOBALCONFIG-none}"
    seen = as_member("alice", show)
    node.unlink()
    npmrc.unlink()
    assert seen == f"/home/alice/.local {npmrc}\n"
    write("/home/alice/.npmrc", "fund=false\r\n prefix = ~/npm\r\n", owner="alice")
    write("/home/bob/.nvm/nvm.sh", "", owner="bob")
    assert as_member("alice", show) == as_member("bob", show) == "none none\n"


def confined(script, cwd):
    result = world.run(shell(script, "--confine", "-C", cwd))
    if "needs Landlock" in result.stderr:
        pytest.skip("kernel: no Landlock")
    return result


PLACES = {
    "site/src": "true",
    "tree": "git worktree add -q ../tree",
    "tree/sub": "git worktree add -q ../tree; mkdir ../tree/sub",
    "of-bare": "git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../of-bare",
    "site/part": f"git clone -q . ../part; {GIT} submodule -q add ~/part part",
}


@pytest.mark.parametrize("cwd", PLACES)
def test_a_confined_run_commits_from_any_part_of_a_repository(cwd):
    as_member("alice", f"set -e; {REPOSITORY}; {PLACES[cwd]}")
    result = confined(f"{COMMIT} && ! touch ~/site/outside 2>/dev/null", cwd)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "setup",
    [
        "echo gitdir: ~/site/.git >.git",
        "echo gitdir: ~/site/.git/worktrees/tree >.git",
        "ln -s ~/site/.git .git",
        "mkdir -p worktrees/x; echo gitdir: worktrees/x >.git;"
        "echo ~/work/.git >worktrees/x/gitdir; echo ~/site/.git >worktrees/x/commondir",
        "git init -q ~",
    ],
)
def test_what_a_confined_run_can_write_does_not_widen_the_next(setup):
    start = f"{REPOSITORY}; git worktree add -q ../tree; mkdir ~/work; cd ~/work"
    as_member("alice", f"set -e; {start}; {setup}")
    confined("touch ~/site/.git/planted ~/.git/planted", "work")
    assert list(Path("/home/alice").rglob("planted")) == []


def test_a_member_inherits_neither_io_priority_nor_cpus():
    cpus = sorted(os.sched_getaffinity(1))
    show = "ionice; python3 -c 'import os; print(sorted(os.sched_getaffinity(0)))'"
    pinned = ["taskset", "--cpu-list", str(cpus[0]), "ionice", "--class=realtime"]
    as_chat = ["setpriv", "--reuid=chat", "--regid=chat", "--init-groups"]
    result = world.run([*pinned, *as_chat, *shell(show)], user="root")
    assert result.stdout == f"none: prio 0\n{cpus}\n", result.stderr
