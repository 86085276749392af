"""What a harness gets: identity, argv, environment, descriptors and the rest."""

import grp
import json
import os
import pwd
import shutil
import subprocess
from pathlib import Path

import pytest

import world
from world import PROBE, USHER, assert_refused, probed, profile, shell, usher, variables, write

BACKEND_ENV = {"ANTHROPIC_API_KEY": "backend-key", "DATABASE_URL": "x", "TERM": "vt100"}
AWKWARD = ["", " a  b ", "--cwd=/", "--", "-u", "$(id)", "*", "a\nb", "\\", "'\"", b"\xff\xfe"]
NPMRC = (
    Path(shutil.which("node", path=world.PATH) or "/usr/bin/node").resolve().parents[1]
    / "etc/npmrc"
)


def base_env(name):
    home = f"/home/{name}"
    return {
        "HOME": home,
        "USER": name,
        "LOGNAME": name,
        "SHELL": "/bin/bash",
        "PATH": f"/usr/local/bin:/usr/bin:/bin:{home}/.local/bin",
        "TMPDIR": f"{home}/.cache/usher/tmp",
        "NPM_CONFIG_PREFIX": f"{home}/.local",
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        **({"NPM_CONFIG_GLOBALCONFIG": str(NPMRC)} if NPMRC.exists() else {}),
    }


def probe(*options, harness="probe", args=(), **how):
    return probed(usher("run", *options, harness, *args, **how))


@pytest.mark.parametrize("mode", ["--guard", "--exec"])
@pytest.mark.parametrize("caller", ["chat", "root"])
@pytest.mark.parametrize("name", world.MEMBERS)
def test_a_member_gets_their_identity_and_nothing_of_the_callers(name, caller, mode):
    account = pwd.getpwnam(name)
    with open("/etc/passwd") as leak:
        seen = probe("-u", name, mode, user=caller, env=BACKEND_ENV, pass_fds=[leak.fileno()])
    status = seen["status"]
    assert status["Uid"].split() == [str(account.pw_uid)] * 4
    assert status["Gid"].split() == [str(account.pw_gid)] * 4
    groups = {grp.getgrgid(int(gid)).gr_name for gid in status["Groups"].split()}
    assert groups == {name, "chat-members"} | ({"design"} if name == "alice" else set())
    for key in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb", "SigBlk", "SigIgn"):
        assert int(status[key], 16) == 0, key
    assert (status["NoNewPrivs"], status["Seccomp"], status["Umask"]) == ("1", "2", "0077")
    assert (seen["cwd"], seen["fds"], seen["argv"]) == (account.pw_dir, [0, 1, 2], [PROBE])
    assert variables(seen) == {**base_env(name), "TERM": "vt100"}
    made = os.stat(base_env(name)["TMPDIR"])
    assert (made.st_uid, made.st_mode & 0o777) == (account.pw_uid, 0o700)


def test_a_group_change_is_seen_by_the_next_launch():
    world.sh("gpasswd -a bob design")
    try:
        assert "(design)" in world.run(shell("id", member="bob")).stdout
    finally:
        world.sh("gpasswd -d bob design")
    assert world.run(shell("id -Gn", member="bob")).stdout == "bob chat-members\n"


def test_a_member_can_be_named_by_uid():
    uid = str(pwd.getpwnam("bob").pw_uid)
    assert variables(probe("-u", uid)) == base_env("bob")


def test_of_two_names_for_one_uid_each_has_its_own_groups():
    world.sh("useradd -o -u $(id -u alice) -g alice -d /home/alice -G chat-members alias")
    try:
        result = world.run(shell("echo $USER; id -G", member="alias"))
    finally:
        world.sh("userdel -f alias")
    name, gids = result.stdout.splitlines()
    assert name == "alias" and str(grp.getgrnam("design").gr_gid) not in gids.split()


@pytest.mark.parametrize("options", [["-u", "alice"], ["-u", "alice", "--exec"], [], ["--guard"]])
def test_arguments_arrive_byte_for_byte(options):
    args = [*AWKWARD, "x" * 100_000]
    seen = probe(*options, args=args)
    assert [x.encode("latin-1") for x in seen["argv"]] == [os.fsencode(x) for x in [PROBE, *args]]


@pytest.mark.parametrize("mode", ["--exec", "--guard"])
def test_a_harness_that_declares_nothing_gets_what_a_direct_exec_gives(mode):
    write("/etc/usher/claude/settings.json", "{}")
    write("/etc/usher/claude/bin/tool", "#!/bin/sh\n", 0o755)
    world.sh(f"usher install plain {PROBE}")
    how = {"user": "owner", "env": {**BACKEND_ENV, "odd name": "=x="}, "cwd": "/tmp", "umask": 0o27}
    with open("/etc/passwd") as extra:
        how["pass_fds"] = [extra.fileno()]
        direct = probed(world.run([PROBE, "a"], **how))
        seen = probe(mode, harness="plain", args=["a"], **how)
    assert seen["argv"] == ["/home/owner/.local/share/usher/plain", "a"]
    for key in ("env", "fds", "cwd", "limits", "subreaper", "personality", "oom_score_adj"):
        assert seen[key] == direct[key], key
    for key in ("Uid", "Gid", "Groups", "Umask", "SigBlk", "SigIgn", "NoNewPrivs", "CapBnd"):
        assert seen["status"][key] == direct["status"][key], key
    assert variables(probe("-u", "alice", harness="plain")) == base_env("alice")


def test_the_shell_profile_changes_nothing():
    script = "cat /proc/$$/cmdline; echo; cat /proc/$$/environ; :"
    argv, env = world.run(shell(script)).stdout.split("\n")
    assert argv.split("\0")[:-1] == ["/bin/sh", "-c", script]
    assert dict(entry.split("=") for entry in env.split("\0")[:-1]) == base_env("alice")


class TestClaudeProfile:
    """The shipped profile, with the probe in the store under claude's name."""

    SETTINGS = "/etc/usher/claude/settings.json"
    FLAGS = ["--settings", SETTINGS, "--setting-sources", "user,project,local"]

    @pytest.fixture(autouse=True)
    def installed(self):
        world.sh(f"usher install claude {PROBE}")

    @staticmethod
    def changes(home):
        return {
            "DISABLE_UPDATES": "1",
            "CLAUDE_CONFIG_DIR": f"{home}/.claude",
            "CLAUDE_SECURESTORAGE_CONFIG_DIR": f"{home}/.claude",
        }

    def test_a_member_gets_the_protocol_and_no_credentials(self):
        protocol = {"CLAUDE_CODE_ENTRYPOINT": "sdk-ts", "CLAUDE_CODE_SDK_X": "1"}
        env = {**protocol, "ANTHROPIC_API_KEY": "k", "CLAUDE_CODE_OAUTH_TOKEN": "t"}
        seen = probe("-u", "alice", harness="claude", args=["-p"], env=env)
        assert seen["argv"] == ["/home/alice/.local/share/usher/claude", "-p"]
        assert variables(seen) == {**base_env("alice"), **protocol, **self.changes("/home/alice")}
        assert os.stat("/home/alice/.claude").st_mode & 0o777 == 0o700

    def test_the_owner_gets_the_same_changes(self):
        write(self.SETTINGS, "{}")
        seen = probe(harness="claude", args=["-p"], user="owner", env=BACKEND_ENV)
        assert seen["argv"] == ["/home/owner/.local/share/usher/claude", *self.FLAGS, "-p"]
        own = {"HOME": "/home/owner", "PATH": world.PATH, **BACKEND_ENV}
        assert variables(seen) == {**own, **self.changes("/home/owner")}

    @pytest.mark.parametrize("args", [[], ["-p", "logs"], ["logs", "1"], ["--args-from-env"]])
    def test_the_settings_flags_lead_except_before_a_subcommand(self, args):
        write(self.SETTINGS, "{}")
        flags = [] if args and args[0] != "-p" else self.FLAGS
        assert probe("-u", "bob", harness="claude", args=args)["argv"][1:] == flags + args

    def test_a_member_with_old_state_keeps_it(self):
        write("/home/bob/.claude.json", "{}", owner="bob")
        expected = {**base_env("bob"), **self.changes("/home/bob")}
        del expected["CLAUDE_CONFIG_DIR"]
        assert variables(probe("-u", "bob", harness="claude")) == expected

    def test_the_prefix_leads_path_only_when_an_executable_stands_there(self):
        def path():
            return variables(probe("-u", "bob", harness="claude"))["PATH"]

        folder = world.ETC / "claude/bin"
        plain = base_env("bob")["PATH"]
        assert path() == plain
        write(folder / "README", "not a program")
        (folder / "subfolder").mkdir()
        (folder / "dangling").symlink_to("nowhere")
        assert path() == plain
        write(folder / "gh", "#!/bin/sh\n", 0o755)
        assert path() == f"{folder}:{plain}"


def test_every_profile_key():
    profile(
        "full",
        f"""program = /bin/false
        arg = --user=${{USER}}:${{UID}}
        arg = "two words # kept"
        arg = ""
        pass_env = MINE YOURS_*
        set_env = GREETING="a, b"
        set_env = HOME=/elsewhere
        unset_env = TERM, USER
        state_dir = ${{HOME}}/.state/deep
        [when /etc/passwd]
        program = {PROBE}
        set_env = MINE=profile
        [when /missing]
        arg = never
        [unless /missing]
        arg = unless
        [unless ${{HOME}}]
        arg = never
        """,
    )
    env = {"TERM": "x", "MINE": "caller", "YOURS_1": "y", "OTHER": "z"}
    seen = probe("-u", "alice", harness="full", args=["last"], env=env)
    uid = pwd.getpwnam("alice").pw_uid
    assert seen["argv"][1:] == [f"--user=alice:{uid}", "two words # kept", "", "unless", "last"]
    added = {"MINE": "profile", "YOURS_1": "y", "GREETING": "a, b"}
    assert variables(seen) == {**base_env("alice"), **added}
    assert os.stat("/home/alice/.state/deep").st_mode & 0o777 == 0o700


def test_the_admins_profile_replaces_the_shipped_one():
    profile("shell", f"program = {PROBE}\n")
    assert probe("-u", "bob", harness="shell")["argv"] == [PROBE]


def test_the_first_matching_rule_gives_variables_umask_and_path():
    rule = "[allow {}]\ncallers = chat\nmembers = {}\nharnesses = probe\n"
    first = "pass_env = HTTPS_PROXY APP_*\numask = 007\npath = ${HOME}/bin:/opt/${USER}\n"
    world.policy(rule.format("a", "alice") + first + rule.format("b", "alice bob"))
    env = {"HTTPS_PROXY": "p", "HTTPS_PROXY2": "no", "APP_A": "a", "LC_TIME": "C", "TZ": "UTC"}
    seen = probe("-u", "alice", "-e", "APP_B=b=c", "-e", "APP_A=late", "-e", "APP_UNSET", env=env)
    passed = {"HTTPS_PROXY": "p", "APP_A": "late", "APP_B": "b=c", "LC_TIME": "C", "TZ": "UTC"}
    expected = {**base_env("alice"), **passed, "PATH": "/home/alice/bin:/opt/alice"}
    expected.pop("NPM_CONFIG_GLOBALCONFIG", None)  # node is not on this PATH
    assert variables(seen) == expected
    assert seen["status"]["Umask"] == "0007"
    assert variables(probe("-u", "bob", env=env)) == {
        **base_env("bob"),
        "LC_TIME": "C",
        "TZ": "UTC",
    }


def test_root_passes_only_what_it_names():
    seen = probe("-u", "bob", "-e", "NAMED", user="root", env={"NAMED": "1", "UNNAMED": "2"})
    assert variables(seen) == {**base_env("bob"), "NAMED": "1"}


def test_pams_variables_and_limits_apply_and_the_caller_comes_later():
    write("/etc/environment", "FROM_PAM=1\nLANG=pam\nHOME=/pam\n")
    limits = write("/etc/security/limits.d/test.conf", "bob - nofile 777\n")
    try:
        seen = probe("-u", "bob", env={"LANG": "caller"})
    finally:
        write("/etc/environment", "")
        limits.unlink()
    assert variables(seen) == {**base_env("bob"), "FROM_PAM": "1", "LANG": "caller"}
    assert "Max open files 777 777" in " ".join(seen["limits"].split())


@pytest.mark.parametrize("cwd", ["project", "~/project", "/home/alice/project"])
def test_cwd_is_entered_as_the_member(cwd):
    write("/home/alice/project/file", "", owner="alice")
    assert probe("-u", "alice", "--cwd", cwd)["cwd"] == "/home/alice/project"


def test_the_owners_cwd_is_relative_to_where_they_stand():
    seen = probe("-C", "share", user="owner", cwd="/usr", env={"PWD": "/usr"})
    assert seen["cwd"] == variables(seen)["PWD"] == "/usr/share"


@pytest.mark.parametrize("options", [[], ["-u", "alice", "--exec"]])
def test_owner_and_exec_runs_keep_their_pid(options):
    process = world.spawn([USHER, "run", *options, "probe"])
    assert json.loads(process.communicate()[0])["pid"] == process.pid


@pytest.mark.parametrize("options", [[], ["--guard"], ["-u", "bob"], ["-u", "bob", "--exec"]])
@pytest.mark.parametrize("script,status", [("exit 0", 0), ("exit 42", 42), ("kill -USR1 $$", -10)])
def test_the_status_is_the_harnesss_own(options, script, status):
    result = usher("run", *options, "shell", "-c", f"cat; {script}", input="in")
    assert (result.returncode, result.stdout, result.stderr) == (status, "in", "")


@pytest.mark.parametrize("options,ignored", [([], 1), (["--guard"], 1), (["-u", "bob"], 0)])
def test_only_the_owner_keeps_nohup(options, ignored):
    seen = probed(world.run(["nohup", USHER, "run", *options, "probe"]))
    assert int(seen["status"]["SigIgn"], 16) == ignored


@pytest.mark.parametrize("options", [[], ["-u", "bob"], ["-u", "bob", "--exec"]])
def test_a_program_that_cannot_run(options):
    write("/srv/no-mode", "#!/bin/sh\n")
    write("/srv/no-interpreter", "#!/missing\n", 0o755)
    write("/srv/no-format", "plain text\n", 0o755)
    for name, status in (("no-mode", 126), ("no-interpreter", 126), ("no-format", 126), ("x", 127)):
        profile(name, f"program = /srv/{name}\n")
        assert_refused(usher("run", *options, name), f"/srv/{name}", status=status)
    assert_refused(usher("run", *options, "unknown"), "unknown", status=127)


def test_a_dry_run_prints_the_real_plan_and_changes_nothing():
    world.sh(f"usher install claude {PROBE}")
    before = world.snapshot("/home")
    options, how = ["-u", "alice", "-C", "/tmp"], {"env": BACKEND_ENV}
    as_json = usher("run", *options, "-n", "--json", "claude", "a b", **how)
    as_text = usher("run", *options, "--dry-run", "claude", "a b", "\x1b[2J", **how)
    assert world.snapshot("/home") == before
    seen = probe(*options, harness="claude", args=["a b"], **how)
    plan = json.loads(as_json.stdout)
    assert (plan["account"], plan["cwd"], plan["argv"]) == ("alice", seen["cwd"], seen["argv"])
    assert plan["program"] == seen["argv"][0]
    assert plan["env"]["kept"] == sorted(variables(seen))
    assert plan["env"]["dropped"] == ["ANTHROPIC_API_KEY", "DATABASE_URL"]
    assert ' "a b" \\x1b[2J\n' in as_text.stdout and "ANTHROPIC_API_KEY" in as_text.stdout
    assert "backend-key" not in as_json.stdout + as_text.stdout


def test_a_missing_home_is_made_by_a_run_and_not_by_a_dry_run():
    world.sh("rm -r /home/bob")
    assert_refused(usher("run", "-u", "bob", "-n", "probe"), "/home/bob")
    assert not os.path.exists("/home/bob")
    assert probe("-u", "bob")["cwd"] == "/home/bob"
    made = os.stat("/home/bob")
    assert (made.st_uid, made.st_mode & 0o777) == (pwd.getpwnam("bob").pw_uid, 0o700)


def test_no_process_of_a_run_is_root_and_the_member_cannot_touch_the_keeper():
    process = world.spawn(shell("echo $PPID; read x"), stdin=subprocess.PIPE)
    keeper = int(process.stdout.readline())
    status = world.status_of(keeper)
    chat, alice = (str(pwd.getpwnam(name).pw_uid) for name in ("chat", "alice"))
    assert status["Uid"].split() == [chat, alice, chat, alice]
    assert (int(status["CapPrm"], 16), status["Groups"]) == (0, "")
    for attempt in (f"kill -0 {keeper}", f"cat /proc/{keeper}/environ", f"ls /proc/{keeper}/fd"):
        assert world.run(["sh", "-c", attempt], user="alice").returncode != 0, attempt
    assert world.run(["cat", f"/proc/{keeper}/environ"]).returncode != 0
    process.communicate("\n")


@pytest.mark.parametrize(
    "args,cause",
    [
        ([], "command is missing"),
        (["frobnicate"], "no command"),
        (["run"], "harness is missing"),
        (["run", "--time", "1", "probe"], "--time"),
        (["run", "-x", "probe"], "-x"),
        (["run", "--cwd"], "value is missing"),
        (["run", "-u", "alice", "-u", "bob", "probe"], "twice"),
        (["run", "--exec", "--guard", "probe"], "needs a guard"),
        (["run", "--exec", "--timeout", "1", "probe"], "--timeout needs a guard"),
        (["run", "--exec", "--log", "/tmp/x", "probe"], "--log needs a guard"),
        (["run", "--timeout", "0", "probe"], "zero"),
        (["run", "--grace", "soon", "probe"], "soon"),
        (["run", "--status-fd", "9", "probe"], "not a descriptor"),
        (["run", "--lifeline", "1", "probe"], "open for reading"),
        (["run", "--lifeline", "0", "probe"], "not a pipe"),
        (["run", "--json", "probe"], "--dry-run"),
        (["run", "--id", "x" * 201, "probe"], "200"),
        (["run", "-e", "sk-secret", "probe"], "NAME"),
        (["run", "/bin/sh"], "cannot be a harness"),
    ],
)
def test_bad_usage(args, cause):
    result = usher(*args)
    assert_refused(result, cause)
    assert "sk-secret" not in result.stderr
