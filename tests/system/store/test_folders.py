"""verify and provision name each folder that a launch needs and the member cannot use."""

import pytest

import homes
import stored
import world
from homes import HOME, TMP
from stored import as_alice, install, launched, results
from world import sh, usher

PROFILE = """state_dir = ${HOME}/.tool
state_dir = ${HOME}/.config/tool
[when ${HOME}/.tool.json]
set_env = OLD_STATE=1
"""


@pytest.fixture(autouse=True)
def used_home(clean_slate):
    stored.empty_store()
    homes.forget_spares()
    install("v1")
    world.profile("tool", PROFILE)
    launched()


def findings(command, *args, user="root"):
    (row,) = results(command, *(args or ["-u", "alice", "tool"]), user=user, status=1)
    assert row["state"] == "faulty"
    assert all("; " in finding["message"] for finding in row["findings"])
    return [(finding["fault"], finding["message"].split()[0]) for finding in row["findings"]]


@pytest.mark.parametrize(
    "script,fault,path",
    [
        ("chown root .tool", "not-owned", ".tool"),
        ("chown root .tool; chmod 755 .tool", "not-owned", ".tool"),
        ("chown root .config", "not-owned", ".config"),
        ("rm -r .config; mkdir .config", "not-owned", ".config"),
        ("chmod 500 .tool", "not-writable", ".tool"),
        ("chmod 300 .tool", "not-writable", ".tool"),
        ("chmod 600 .config", "not-writable", ".config"),
        ("rmdir .tool; chmod 500 .", "not-writable", "."),
        ("rmdir .tool; touch .tool", "not-a-folder", ".tool"),
        ("rmdir .tool; ln -s /gone .tool", "not-a-folder", ".tool"),
        ("touch .tool/history", "not-owned", ".tool/history"),
        ("install -d -o alice .tool/a; mkdir -p .tool/a/b/c", "not-owned", ".tool/a/b"),
        ("mv .tool real; ln -s real .tool; touch real/x", "not-owned", ".tool/x"),
        ("touch .tool.json", "not-owned", ".tool.json"),
        (f"chown root {TMP}", "not-owned", TMP),
        (f"chown root {TMP}; chmod 777 {TMP}", "not-owned", TMP),
        ("rm -r .cache; mkdir .cache", "not-owned", ".cache"),
        (f"chmod 500 {TMP}", "not-writable", TMP),
        ("chmod 500 .local/bin", "not-writable", ".local/bin"),
        ("chmod 500 .local/share/usher", "not-writable", ".local/share/usher"),
        ("chmod 500 .local/share/usher/.tool", "not-writable", ".local/share/usher/.tool"),
    ],
)
def test_both_name_the_folder(script, fault, path):
    sh(script, cwd=HOME)
    before = world.snapshot("/home")
    assert findings("verify") == [(fault, str(HOME / path))]
    assert world.snapshot("/home") == before
    assert findings("provision") == [(fault, str(HOME / path))]


@pytest.mark.parametrize(
    "script",
    [
        "rm -r .tool .config .cache",
        "chown root:design .tool; chmod 770 .tool",
        "ln -s /etc/passwd .tool/link; install -o alice -m 444 /dev/null .tool/object",
        "install -d -o alice -m 555 .tool/modules",
        "mv .config real; ln -s real .config",
    ],
)
def test_what_a_launch_can_use_is_no_fault(script):
    sh(script, cwd=HOME)
    assert stored.faults() == [] and results("provision", "-u", "alice")[0]["state"] == "ok"


def test_many_files_of_roots_make_one_finding():
    sh("cd .tool; touch $(seq 500)", cwd=HOME)
    (row,) = results("verify", "-u", "alice", status=1)
    (finding,) = row["findings"]
    assert "499 more" in finding["message"] and f"chown -R alice {HOME}/.tool" in finding["message"]


def test_a_harness_whose_profile_names_a_program():
    sh(f"chown root {TMP}")
    for command in ("verify", "provision"):
        assert findings(command, "-u", "alice", "shell") == [("not-owned", str(TMP))]


def test_the_owners_state_is_checked_and_not_their_tmpdir():
    sh(f"chown root {TMP} {HOME}/.tool")
    assert findings("verify", "tool", user="alice") == [("not-owned", f"{HOME}/.tool")]


def test_a_run_says_that_its_state_cannot_be_saved():
    sh(f"chown root {HOME}/.tool")
    result = usher("run", "-u", "alice", "tool")
    assert result.stdout == "v1 v1\n" and f"{HOME}/.tool belongs to another" in result.stderr


@pytest.mark.parametrize(
    "mishap,fault",
    [
        (homes.use_up_inodes, "no-space"),
        (homes.use_up_space, "no-space"),
        (homes.make_read_only, "read-only"),
    ],
)
def test_a_home_that_takes_no_more(mishap, fault):
    with homes.small_home():
        launched()
        mishap()
        assert [name for name, _ in findings("verify")] == [fault]
        result = stored.admin("provision", "-u", "alice")
        assert result.returncode != 0 and " ok" not in result.stdout


def test_a_noexec_home_is_a_note():
    with homes.small_home():
        homes.make_noexec()
        launched()
        (row,) = results("verify", "-u", "alice")
    assert any("noexec" in note and "wrapper" in note for note in row["notes"])


def test_an_owner_whose_folders_are_roots_runs_from_the_store():
    as_alice("rm -r .local")
    sh(f"mkdir -p {HOME}/.local/share/volume")
    result = usher("run", "tool", user="alice")
    assert result.stdout == "v1 v1\n" and f"{HOME}/.local belongs to another" in result.stderr
    assert "from the store" in result.stderr
