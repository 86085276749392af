"""Launches and running harnesses, while versions are installed, pruned and removed around them."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import stored
import world
from stored import EVERY_KIND, STORE, admin, install, launched, objects
from world import USHER, usher, write


@pytest.fixture(autouse=True)
def store():
    stored.empty_store()


@EVERY_KIND
def test_prune_keeps_the_current_the_previous_and_the_running(tree, copy):
    idle, running = install("v0", tree, copy), install("v1", tree)
    (STORE / "harnesses/tool").write_text(
        f"{(STORE / 'harnesses/tool').read_text().splitlines()[0]}\n"
        f"{idle} 1 1 1{' bin/tool' if tree else ''}\n"
    )
    run = stored.running()
    kept = {install("v2", tree), install("v3", tree)}
    assert f"kept {running}" in admin("prune").stdout
    assert objects() == kept | {running} and launched() == "v3"
    assert run.communicate("\n")[0] == "v1 v1\n"
    assert admin("prune").stdout.endswith("1 deleted, 2 kept\n") and objects() == kept
    stored.results("provision", "-u", "alice")
    assert not list(stored.SHARE.rglob(f"{running}*"))


def test_prune_keeps_a_running_program_whatever_it_calls_itself():
    digest = admin("install", "tool", "/bin/bash").stdout.split()[-1]
    script = "exec -a other /proc/$$/exe -c 'echo up; read line'"
    run = world.spawn([USHER, "run", "-u", "bob", "tool", "-c", script], stdin=subprocess.PIPE)
    assert run.stdout.readline() == "up\n"
    install("v2"), install("v3")
    assert admin("prune").returncode == 0 and digest in objects()
    run.communicate("\n")


def test_prune_keeps_what_another_harness_uses():
    shared = install("v1", name="other")
    install("v1"), install("v2"), install("v3")
    assert admin("prune").returncode == 0 and shared in objects()


@EVERY_KIND
def test_an_upgrade_during_launches_gives_each_a_whole_version(tree, copy):
    install("v0", tree, copy)
    argv = [USHER, "run", "-u", "alice", "tool"]
    runs = []
    for number in range(1, 9):
        runs += [world.spawn(argv) for _ in range(5)]
        time.sleep(0.002 * number)
        install(f"v{number}", tree)
    for run in runs:
        out, err = run.communicate()
        assert (run.returncode, err) == (0, "") and len(set(out.split())) == 1, out
    assert launched() == "v8"


@EVERY_KIND
@pytest.mark.parametrize("caller,member", [("chat", ["-u", "alice"]), ("alice", [])])
def test_a_run_keeps_its_version_when_its_home_is_upgraded(tree, copy, caller, member):
    install("v1", tree, copy)
    argv = [USHER, "run", *member, "tool", "echo up; read line"]
    run = world.spawn(argv, user=caller, stdin=subprocess.PIPE)
    assert run.stdout.readline() == "up\n"
    install("v2", tree)
    assert launched() == "v2"
    assert run.communicate("\n") == ("v1 v1\n", "")


@EVERY_KIND
@pytest.mark.parametrize("next_is_tree", [False, True])
def test_a_launch_that_waited_for_its_home_runs_what_it_provisioned(tree, copy, next_is_tree):
    install("v1", tree, copy)
    assert launched() == "v1"
    install("v2", tree)
    with stored.waiting_for_the_home() as (run, _):
        install("v3", next_is_tree)
    assert run.communicate() == ("v3 v3\n", "")


@EVERY_KIND
def test_a_file_runs_by_its_name_in_the_home_and_a_tree_by_its_version(tree, copy):
    digest = install("v1", tree, copy)
    top = stored.SHARE / ".tool" / digest if copy else STORE / f"objects/{digest}.tree"
    program = str(top / "bin/tool" if tree else stored.BINARY)
    plan = json.loads(usher("run", "-u", "alice", "--dry-run", "--json", "tool").stdout)
    assert (plan["program"], plan["argv"]) == (program, [program])
    assert usher("run", "-u", "alice", "tool", 'echo "$0"; exit').stdout == program + "\n"


@pytest.mark.parametrize(
    "hand_over,read",
    [('export DATA="$data"', 'cat "$DATA"'), ('exec 7<"${data%/*}"', "cat /dev/fd/7/data")],
)
def test_prune_keeps_a_tree_whose_program_has_handed_over_to_another(hand_over, read):
    script = f"data=${{0%/*}}/data\n{hand_over}\nexec env -u _ sh -c 'echo up; read line; {read}'\n"
    write("/srv/source/old/tool", "#!/bin/sh\n" + script, 0o755)
    write("/srv/source/old/data", "old")
    assert admin("install", "tool", "/srv/source/old", "--entry", "tool").returncode == 0
    run = stored.running()
    install("v2"), install("v3")
    assert admin("prune").stdout.endswith("0 deleted, 3 kept\n")
    assert run.communicate("\n") == ("old", "")


def test_prune_keeps_what_a_launch_may_be_about_to_execute():
    install("v1"), launched()
    chosen = install("v2")
    with stored.waiting_for_the_home() as (run, driver):
        install("v3"), install("v4")
        assert f"kept {chosen} of tool: process {driver} " in admin("prune").stdout
    assert run.communicate() == ("v4 v4\n", "")


@EVERY_KIND
def test_remove_leaves_a_running_harness_its_files(tree, copy):
    install("v1", tree, copy)
    run = stored.running()
    (row,) = stored.results("provision", "-u", "alice", "--remove")
    assert any("may be using it" in note for note in row["notes"]) == (tree and copy)
    assert run.communicate("\n") == ("v1 v1\n", "")
    stored.results("provision", "-u", "alice", "--remove")
    assert not stored.SHARE.exists()


def test_remove_leaves_a_harness_that_shows_only_its_name_its_files():
    install("v1", tree=True, copy=True)
    script = '($data = $ARGV[0]) =~ s,bin/tool,data,; $0 = "tool"; $| = 1; print "up\\n"; <STDIN>;'
    run = stored.running(f"exec perl -e '{script} exec cat, $data' $0")
    stored.results("provision", "-u", "alice", "--remove")
    assert run.communicate("\n") == ("v1", "")


def test_another_members_run_does_not_hold_up_remove():
    install("v1", tree=True, copy=True)
    launched("bob")
    run = stored.running()
    stored.results("provision", "-u", "bob", "--remove")
    assert not os.path.exists("/home/bob/.local/share/usher")
    assert run.communicate("\n") == ("v1 v1\n", "")


def test_a_launch_goes_on_when_the_lock_that_it_waited_for_is_removed():
    install("v1"), launched(), install("v2")
    with stored.waiting_for_the_home() as (run, driver):
        os.kill(driver, signal.SIGSTOP)
        world.eventually(lambda: world.state(driver) == "T", "the stop")
    stored.results("provision", "-u", "alice", "--remove")
    assert not stored.LOCK.exists()
    os.kill(driver, signal.SIGCONT)
    assert run.communicate() == ("v2 v2\n", "")
    assert stored.faults() == []


def test_a_launch_goes_on_when_a_folder_that_it_has_just_made_is_removed():
    install("v1")
    trace = ["strace", "-f", "-o", "/run/trace", "-u", "chat", "-P", stored.LOCK.parent]
    gone = ["-e", "inject=/mkdir:error=ENOENT:when=1"]
    result = world.run([*trace, *gone, USHER, "run", "-u", "alice", "tool"], user="root")
    assert "INJECTED" in Path("/run/trace").read_text()
    assert (result.stdout, result.stderr) == ("v1 v1\n", "")


def test_an_old_copy_that_cannot_be_tidied_stops_provision_and_not_a_run():
    install("v1", tree=True, copy=True)
    assert usher("run", "-u", "alice", "tool", 'touch "${0%/*}/cache"').returncode == 0
    stored.as_alice(f"for n in $(seq 9); do touch {stored.BINARY}~$n; done")
    install("v2", tree=True), install("v3", tree=True), admin("prune")
    result = usher("run", "-u", "alice", "tool")
    assert (result.returncode, result.stdout) == (0, "v3 v3\n") and "are taken" in result.stderr
    (row,) = stored.results("provision", "-u", "alice", status=125)
    assert "are taken" in row["error"]["message"]


def test_a_copy_that_cannot_be_stamped_is_compared_at_each_launch():
    """A folder that cannot be listed has the effect of a file that comes and goes."""
    digest = install("v1", tree=True, copy=True)
    assert usher("run", "-u", "alice", "tool", 'mkdir -m 0 "${0%/*}/cache"').returncode == 0
    assert launched() == "v1"
    stored.as_alice(f"printf v9 >{stored.SHARE}/.tool/{digest}/lib/data")
    assert launched() == "v1"
