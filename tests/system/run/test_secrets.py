"""A member's secrets file, and --env-file."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pexpect
import pytest

import world
from world import ETC, USHER, assert_refused, probed, sh, shell, usher, variables, write

SECRET = "s3cret-of-alice"
PEM = "-----BEGIN KEY-----\nabc+/=\n-----END KEY-----"
CLEAN = f"""# Keys
export K_PLAIN=one two # a comment
K_SPACED = padded\x20

K_HASH=a#b
K_EMPTY=
K_SINGLE='$HOME `id` \\n "x"'
K_DOUBLE="tab\\there \\"q\\" \\$(id) \\\\ \\d" # a comment
K_PEM="{PEM}"
K_BARE=$(touch /tmp/ran) ${{HOME}} it's
K_TWICE=first
K_TWICE=é
"""
MEANT = {
    "K_PLAIN": "one two",
    "K_SPACED": "padded",
    "K_HASH": "a#b",
    "K_EMPTY": "",
    "K_SINGLE": '$HOME `id` \\n "x"',
    "K_DOUBLE": 'tab\there "q" $(id) \\ \\d',
    "K_PEM": PEM,
    "K_BARE": "$(touch /tmp/ran) ${HOME} it's",
    "K_TWICE": "é".encode().decode("latin-1"),
}


def secrets(text, member="alice", mode=0o600):
    return write(ETC / f"secrets/{member}.env", text, mode)


def seen(*options, **how):
    found = variables(probed(usher("run", *options, "probe", **how)))
    return {name: value for name, value in found.items() if name.startswith("K_")}


@pytest.fixture(autouse=True)
def passing(clean_slate):
    world.policy(world.POLICY + "pass_env = K_*\n")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        CLEAN.replace("\nK_", "\n\t K_"),
    ],
    ids=["clean", "windows", "no last newline", "indented"],
)
def test_a_file_as_people_write_it(text):
    secrets(text)
    path = write("/srv/chat/.env", text, 0o600, "chat")
    assert seen("-u", "alice") == seen("-u", "bob", "--env-file", path) == MEANT
    assert seen("--env-file", path) == MEANT and not os.path.exists("/tmp/ran")


@pytest.mark.parametrize(
    "written,value",
    [
        ("`secret #1`", "secret #1"),
        (' `it\'s "both" \\n` # a `comment`', 'it\'s "both" \\n'),
        ("`two\r\nK_B=lines`", "two\nK_B=lines"),
        ("``", ""),
        ("`a\\` #b`", "a\\` #b"),
        ("`ends in \\`", "ends in \\"),
        ("`no pair", "`no pair"),
        ("`not`all", "`not`all"),
        ("pasted\u00a0 ", "pasted"),
    ],
)
def test_a_value_is_read_as_dotenv_reads_it(written, value):
    path = write("/srv/chat/.env", f"K_A={written}\nK_Z=`last`\n", 0o600, "chat")
    secrets(path.read_bytes())
    assert seen("--env-file", path) == seen("-u", "alice") == {"K_A": value, "K_Z": "last"}


@pytest.mark.parametrize(
    "text,line,cause",
    [
        (f"A=1\n\n{SECRET}\n", 3, "NAME=VALUE"),
        (f"A: {SECRET}\n", 1, "NAME=VALUE"),
        ("A=c2VjcmV0\nU0VDUkVUVEFJTA==\n", 2, "quotes"),
        ("A=c2VjcmV0\nc2VjcmV0cw0=", 2, "quotes"),
        (f"1A={SECRET}\n", 1, "NAME=VALUE"),
        (f'A="1\n2"\nB="{SECRET}\n', 3, "never closed"),
        (f'A="{SECRET}\nB="x"\n', 1, "after the closing quote"),
        (f"A=\u201c{SECRET}\u201d", 1, "curly"),
        (f"A={SECRET}\rB=2\r", 1, "lone CR"),
        (f"A={SECRET}".encode("utf-16"), 1, "UTF-16"),
        (f"A={SECRET * 10_000}", 1, "128 KiB"),
        (f"A={SECRET}\n" * 1001, 1001, "1000 variables"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_gives_the_line_and_never_the_value(text, line, cause):
    own = write("/srv/chat/.env", text, 0o600, "chat")
    for path, options in ((own, ["--env-file", own]), (secrets(text), ["-u", "alice"])):
        result = usher("run", *options, "probe")
        assert_refused(result, f"{path}:{line}: ", cause)
        assert SECRET not in result.stderr
    assert os.listdir("/home/alice") == []


def test_files_that_cannot_be_used():
    assert_refused(usher("run", "--env-file", "/dev/zero", "probe"), "over 1 MiB")
    assert_refused(usher("run", "--env-file", "/etc/shadow", "probe"), "Permission denied")
    for name in ("OTHER", "LD_PRELOAD"):
        how = {"input": f"{name}={SECRET}"}
        result = usher("run", "-u", "bob", "--env-file", "/dev/stdin", "probe", **how)
        assert_refused(result, name)
        assert SECRET not in result.stderr
    secrets("A=1", mode=0o640)
    assert_refused(usher("run", "-u", "alice", "probe"), "chmod 600")


def test_later_sources_win():
    names = ["K_CALLER", "K_FILE", "K_FILE2", "K_OPTION", "K_PROFILE", "K_SECRET"]

    def lines(source, first, form="{}={}\n"):
        return "".join(form.format(name, source) for name in names[first:])

    world.profile("probe", f"program = {world.PROBE}\n" + lines("profile", 4, "set_env = {}={}\n"))
    secrets(lines("secret", 5) + "HOME=/x\nUSER=x\nLOGNAME=x\nGH_TOKEN=x\n")
    options = ["-u", "alice", "--no-push", *lines("option", 3, "-e {}={} ").split()]
    options += ["--env-file", write("/srv/one", lines("file", 1))]
    options += ["--env-file", write("/srv/two", lines("file2", 2))]
    env = variables(probed(usher("run", *options, "probe", env=dict.fromkeys(names, "caller"))))
    assert [env[name] for name in names] == [name[2:].lower() for name in names]
    assert (env["HOME"], env["USER"], env["LOGNAME"]) == ("/home/alice", "alice", "alice")
    assert "GH_TOKEN" not in env


@pytest.mark.parametrize("mode", ["--guard", "--exec"])
def test_a_secret_reaches_its_member_and_shows_nowhere_else(syslog, mode):
    secrets(f"K_KEY={SECRET}\n")
    assert seen("-u", "bob", env={"K_KEY": "callers"}) == {"K_KEY": "callers"}
    assert probed(usher("run", "-u", "alice", mode, "probe"))["fds"] == [0, 1, 2]
    own = write("/srv/chat/.env", f"K_OTHER={SECRET}", 0o600, "chat")
    options = [mode, "--env-file", own, *(["--status-fd", "2"] if mode == "--guard" else [])]
    trace = ["strace", "-f", "-u", "chat", "-s", "9999", "-o", "/run/trace"]
    trace += ["-e", "trace=execve,write,sendto"]
    argv = [*trace, *shell('echo "$K_KEY$K_OTHER" | rev', *options)]
    result = world.run(argv, user="root", env={"K_KEY": "callers"})
    assert result.stdout == SECRET[::-1] * 2 + "\n"
    shown = [line for line in Path("/run/trace").read_text().splitlines() if SECRET in line]
    assert len(shown) == 1 and f'write(1, "{SECRET}' in shown[0]
    plans = [
        usher("run", "-u", "alice", *options, "-n", *more, "probe") for more in ([], ["--json"])
    ]
    assert json.loads(plans[1].stdout)["env"]["secrets"] == ["K_KEY", "K_OTHER"]
    assert "secrets  K_KEY K_OTHER\n" in plans[0].stdout
    assert SECRET not in "".join([result.stderr, *syslog.take(), *(p.stdout for p in plans)])


@pytest.mark.parametrize("who", ["", "-u alice", "-u alice --exec"])
def test_age_feeds_it_through_a_pipe_that_the_harness_does_not_inherit(who):
    script = f"""cd; rm -f key; age-keygen -o key 2>/dev/null
    echo K_KEY={SECRET} | age -e -i key >env.age
    usher run {who} --env-file <(age -d -i key env.age) probe"""
    result = probed(world.run(["bash", "-ec", script]))
    assert (variables(result)["K_KEY"], result["fds"]) == (SECRET, [0, 1, 2])


def test_a_socket_as_node_gives_its_children():
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    argv = shell("echo $K_KEY", "--env-file", f"/dev/fd/{theirs.fileno()}")
    with ours, theirs:
        run = world.spawn(argv, pass_fds=[theirs.fileno()], stderr=subprocess.STDOUT)
        ours.sendall(b"K_KEY=late\n")
    assert run.communicate()[0] == "late\n"


def test_only_a_terminal_is_told_the_number_of_secrets():
    secrets("A=1\nB=2\nA=3\nHOME=/x\n")
    for mode in ("--guard", "--exec"):
        shown = pexpect.run(f"{USHER} run -u alice {mode} shell -c 'echo $A'")
        assert shown == b"usher: 2 secrets are in the environment\r\n3\r\n"
    assert pexpect.run(f"{USHER} run -u bob shell -c true") == b""
    assert sh("usher run -u alice shell -c true 2>&1") == ""
