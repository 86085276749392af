"""--chown on trees that their user has written."""

import os
from pathlib import Path

import pytest

import world
from entering import ENTER, assert_warned, enter, mounted, owner, refusing_chown
from world import assert_refused, snapshot

TREE, OUTSIDE = Path("/mnt/tree"), Path("/mnt/outside")
VOLUME = Path("/mnt/volume")
IDS = (4242, 4343)


def chown(folder=TREE, before=(), **options):
    argv = [*before, ENTER, "--chown", folder, "4242:4343", "echo", "ran"]
    return world.run(argv, user="root", **options)


@pytest.fixture(autouse=True)
def trees():
    world.sh(
        """rm -rf tree outside; mkdir -p tree/sub/deep outside/folder
        touch tree/file tree/sub/deep/file outside/secret outside/folder/file""",
        cwd="/mnt",
    )


def test_links_lead_nowhere_and_a_second_run_changes_nothing():
    world.sh(
        """ln -s ../outside/secret relative; ln -s /mnt/outside folder; ln -s nowhere dangling
        ln -s .. sub/loop; ln ../outside/secret hard; mkfifo fifo; mknod device c 1 3
        touch "$(printf 'new\\nline')" ./-R half; chown 4242 half""",
        cwd=TREE,
    )
    outside = snapshot(OUTSIDE)
    assert_warned(chown(), "several links", "2 in")
    assert snapshot(OUTSIDE) == outside
    assert {Path(path).name for path in snapshot(TREE) if owner(path) != IDS} == {"hard", "device"}
    before = snapshot("/mnt")
    assert chown().stdout == "ran\n"
    assert snapshot("/mnt") == before


def test_only_what_differs_is_touched():
    chown()
    os.chown(TREE / "sub/deep/file", 0, 0)
    before = snapshot(TREE)
    trace = chown(before=["strace", "-e", "trace=fchownat"], env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert trace.stderr.count("fchownat(") == 1
    assert {path for path, _ in snapshot(TREE).items() - before.items()} <= {
        f"{TREE}/sub/deep/file"
    }
    assert owner(TREE / "sub/deep/file") == IDS


def test_it_stays_on_one_mount_even_of_the_same_file_system():
    outside = snapshot(OUTSIDE)
    with mounted(OUTSIDE / "folder", TREE / "sub"), mounted(OUTSIDE / "secret", TREE / "file"):
        assert chown().stderr == ""
    assert snapshot(OUTSIDE) == outside and owner(TREE) == IDS


def test_several_folders_and_the_home():
    world.write("/home/alice/roots", "")
    result = enter("--chown", "~", "--chown", "tree/sub/", "alice", "true", cwd="/mnt")
    assert (result.returncode, result.stderr) == (0, "")
    assert Path("/home/alice/roots").owner() == (TREE / "sub/deep").owner() == "alice"
    assert TREE.owner() == "root"


@pytest.mark.parametrize("path", ["link", "link/", "link/folder", "file", "missing", ""])
def test_the_folder_must_be_real(path):
    (TREE / "link").symlink_to(OUTSIDE)
    before = snapshot("/mnt")
    assert_refused(chown(path, cwd=TREE), "no link in it")
    assert snapshot("/mnt") == before


@pytest.mark.parametrize("path", ["/", "//", "/mnt/..", ".", "~"])
def test_never_the_root_folder(path):
    # Without the capability, a broken guard would give another message and do no harm.
    assert_refused(chown(path, ["setpriv", "--bounding-set=-chown"]), "the root folder")


def test_a_failure_names_what_is_missing_and_runs_nothing():
    assert_refused(chown(before=["setpriv", "--bounding-set=-chown"]), "CAP_CHOWN")
    with mounted(TREE, TREE, "ro"):
        assert_refused(chown(), "Read-only file system")
    world.sh(f"chown bob {TREE}/sub; chmod 700 {TREE}/sub")
    blind = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    assert_refused(chown(before=blind), f"{TREE}/sub", "CAP_DAC_OVERRIDE")
    assert owner(TREE) == (0, 0)


@pytest.mark.parametrize("mode, folder", [("777", ""), ("777", "sub"), ("g+w", "")])
def test_a_writable_volume_that_refuses_chown_is_a_warning(mode, folder):
    world.sh(f"chgrp -R 4343 {OUTSIDE}; mkdir {OUTSIDE}/sub; chmod -R {mode} {OUTSIDE}")
    with refusing_chown(OUTSIDE, VOLUME):
        result = chown(VOLUME / folder)
    assert result.stdout == "ran\n"
    assert_warned(result, str(VOLUME), "Operation not permitted", "can write")


def test_a_volume_that_refuses_chown_and_writing_runs_nothing():
    with refusing_chown(OUTSIDE, VOLUME):
        assert_refused(chown(VOLUME), str(VOLUME), "Operation not permitted")


def test_a_writable_volume_needs_no_capability():
    TREE.chmod(0o777)
    assert_warned(chown(before=["setpriv", "--bounding-set=-chown"]), "CAP_CHOWN")


@pytest.mark.parametrize("folder", ["", "sub"])
def test_a_volume_that_is_closed_to_root_alone_is_a_warning(folder):
    """As on NFS with root_squash."""
    world.sh(f"chown -R 4242 {TREE}; chmod 700 {TREE}")
    blind = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    assert_warned(chown(TREE / folder, blind), "Permission denied", "can write")


def test_one_file_that_refuses_does_not_hold_up_the_rest():
    world.sh(f"chattr +i {TREE}/sub/deep/file")
    result = chown()
    world.sh(f"chattr -i {TREE}/sub/deep/file")
    assert_warned(result, "sub/deep/file")
    assert {path for path in snapshot(TREE) if owner(path) != IDS} == {f"{TREE}/sub/deep/file"}


def test_a_bottomless_tree_is_an_error():
    world.sh(f"mkdir -p {'d/' * 1100}", cwd=TREE)
    assert_refused(chown(before=["prlimit", "--nofile=2000"]), "1000 deep")


def test_a_user_is_told_only_of_a_folder_that_is_closed_to_them():
    assert_warned(enter("--chown", TREE, "alice", "true", user="alice"), "only root")
    assert enter("--chown", "~", "alice", "true", user="alice").stderr == ""
