"""usher job."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

import world
from world import USHER, assert_refused, eventually, processes, sh, usher, write

PROJECT = Path("/home/alice/project")
RESULT = {"type": "result", "subtype": "success", "is_error": False, "result": "done"}
WHERE = ["-u", "alice", "-C", "project"]


@pytest.fixture(autouse=True)
def project(clean_slate):
    write(PROJECT / "answer", "41\n", owner="alice")
    Path("/srv/chat/log").unlink(missing_ok=True)


def job(*args, **how):
    """The report, whose `ok` must agree with the exit status, after a job that left nothing."""
    return report_of(usher("job", *WHERE, *args, **how))


def timed_job(has_begun, *args, **how):
    """The same for a job whose timeout must come after `has_begun` is true."""

    def attempt(seconds):
        result = usher("job", *WHERE, "--timeout", seconds, *args, **how)
        if has_begun():
            return report_of(result)
        eventually(lambda: not processes("alice") + processes("chat"))

    return world.with_time_to_begin(attempt)


def report_of(result):
    assert result.stdout.count("\n") == 1, result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    assert processes("alice") + processes("chat") == []
    return report


def outcome(report):
    return report["ok"], report["harness"]["result"], report["test"]["result"]


class TestWithClaude:
    @pytest.fixture(autouse=True)
    def claude(self, project, mock):
        sh(f"usher install claude {world.CLAUDE}")
        world.policy(world.POLICY + f"pass_env = {' '.join(mock.claude_env)}\n")
        write(PROJECT / "Makefile", "test:\n\tgrep 42 answer\n", owner="alice")
        self.env = dict(mock.claude_env)

    def ask(self, prompt, *options, allowed=("--allowedTools", "Bash")):
        args = [*options, "claude", "-p", "--output-format", "json", *allowed]
        return job("--log", "/srv/chat/log", *args, env=self.env, input=prompt)

    def test_a_job_that_fixes_the_test(self):
        report = self.ask("RUN<<echo 42 >answer; echo fixed>>", "--test", "auto", "--confine")
        assert outcome(report) == (True, "passed", "passed")
        assert (report["summary"], report["test"]["command"]) == ("RESULT: fixed", "make test")
        assert report["cost_usd"] > 0 and report["harness"]["seconds"] > 0
        log = Path("/srv/chat/log").read_text()
        assert '"type":"result"' in log and log.endswith("grep 42 answer\n42\n")

    def test_a_job_that_does_not(self):
        assert outcome(self.ask("RUN<<true>>", "--test", "auto")) == (False, "passed", "failed")

    def test_a_job_that_times_out(self, mock):
        earlier = len(mock.requests())

        def has_asked():
            return any(request.get("tools") for request in mock.requests()[earlier:])

        args = ["--test", "auto", "claude", "-p", "--output-format", "json"]
        report = timed_job(has_asked, *args, env=self.env, input="HANG")
        assert outcome(report) == (False, "timed-out", "skipped")

    def test_a_job_that_is_not_logged_in(self):
        del self.env["ANTHROPIC_API_KEY"]
        report = self.ask("RUN<<true>>", "--test", "auto")
        assert outcome(report) == (False, "failed", "skipped") and "log" in report["summary"]

    def test_claude_may_run_the_test_command_and_no_other(self):
        write(PROJECT / "check", "#!/bin/sh\necho ran $1 >>count\n", 0o755, "alice")
        command = "./check one 2>&1 | ./check two && ./check three"
        for asked in ("./check four", command):
            self.ask(f"RUN<<{asked}>>", "--test", command, allowed=("--permission-mode", "default"))
        ran = (PROJECT / "count").read_text().split()
        assert (ran.count("three"), ran.count("four")) == (3, 0)


def line(**changes):
    return json.dumps({**RESULT, **changes})


@pytest.mark.parametrize(
    "lines,status,ok,summary",
    [
        ([line(result="first", is_error=True), "noise", line(), '{"type":"x"}'], 0, True, "done"),
        ([line(), line(is_error=True, result="second")], 0, False, "second"),
        ([line(subtype="error_max_turns", result=None)], 0, False, "error_max_turns"),
        ([line(is_error=None)], 0, False, "done"),
        ([line()], 3, False, "done"),
        ([line() + "\r"], 0, True, "done"),
        ([str(n) for n in range(30)], 0, True, "\n".join(str(n) for n in range(10, 30))),
        (['{"type": "result"', "\udcff"], 1, False, '{"type": "result"\n\ufffd'),
        ([], 0, True, ""),
    ],
)
def test_the_last_result_line_decides_and_else_the_status(lines, status, ok, summary):
    how = {"input": "\n".join(lines), "errors": "surrogateescape"}
    report = job("shell", "-c", f"cat; exit {status}", **how)
    assert (report["ok"], report["summary"], report["cost_usd"]) == (ok, summary, None)
    assert report["test"] == {"command": None, "result": "skipped", "seconds": 0}


@pytest.mark.parametrize(
    "written,read",
    [
        (r"\ud83d", "\ufffd"),
        (r"\uDE00\uD83D\uD83D\uDE00", "\ufffd\ufffd\U0001f600"),
        (r"\ud83d\n\ud83d\u0041", "\ufffd\n\ufffdA"),
        (r"\u0000", "\ufffd"),
        ("\udcf0\udc9f", "\ufffd\ufffd"),
        (r"\\ud83d \\\ud83d", "\\ud83d \\\ufffd"),
    ],
    ids=["half an emoji", "halves and a whole", "other escapes", "NUL", "cut UTF-8", "backslashes"],
)
@pytest.mark.parametrize("is_error", [False, True])
def test_no_text_in_a_summary_changes_the_verdict_or_cuts_the_rest(written, read, is_error):
    result = {**RESULT, "is_error": is_error, "result": "a@z", "input": {"@": "@"}}
    text = json.dumps(result, separators=(",", ":")).replace("@", written)
    report = job("--test", "true", "shell", "-c", "cat", input=text, errors="surrogateescape")
    assert report["summary"] == f"a{read}z"
    assert outcome(report) == (
        (False, "failed", "skipped") if is_error else (True, *["passed"] * 2)
    )


def test_a_profile_can_require_a_result_line():
    world.profile("strict", "program = /bin/sh\njob_result = required\n")
    assert outcome(job("strict", "-c", "echo fine")) == (False, "failed", "skipped")
    assert job("strict", "-c", "cat", input=line(total_cost_usd=0.25))["cost_usd"] == 0.25


def test_memory_stays_bounded():
    flood = "head -c 150M /dev/zero | tr '\\0' x; echo; yes line | head -c 50M; cat"
    argv = ["time", "-f", "%M", USHER, "job", *WHERE, "shell", "-c", flood]
    result = world.run(argv, input=line())
    assert json.loads(result.stdout)["summary"] == "done" and int(result.stderr) < 60_000
    overlong = json.dumps({**RESULT, "result": "x" * 3_000_000}, separators=(",", ":"))
    report = job("shell", "-c", "cat", input=f"{line()}\n{overlong}")
    assert not report["ok"] and "2 MiB" in report["summary"]


@pytest.mark.parametrize(
    "files,command",
    [
        ({"Makefile": "all test: x\n", "Cargo.toml": ""}, "make test"),
        ({"makefile": "test:\r\n"}, "make test"),
        (
            {"Makefile": "test := x\n.PHONY: test\npytest:\n# test:\n", "Cargo.toml": ""},
            "cargo test",
        ),
        ({"go.mod": "", "package.json": '{"scripts": {"test": "x"}}'}, "go test ./..."),
        ({"package.json": '\ufeff{"scripts": {"test": "x"}}'}, "npm test"),
        ({"package.json": '{"test": "x", "scripts": {}}', "uv.lock": ""}, "uv run pytest"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, None),
        ({"tests/test_a.py": ""}, "python3 -m pytest"),
    ],
)
def test_auto_picks_the_command(files, command):
    for name, text in files.items():
        write(PROJECT / name, text, 0o600, "alice")
    write("/home/alice/.local/bin/uv", "", 0o755, "alice")
    assert job("--test", "auto", "shell", "-c", "false")["test"]["command"] == command


def test_auto_looks_again_after_a_harness_that_may_have_added_tests():
    assert outcome(job("--test", "auto", "shell", "-c", "true")) == (True, "passed", "skipped")
    report = job("--test", "auto", "shell", "-c", "echo 'test: ; false' >Makefile")
    assert outcome(report) == (False, "passed", "failed")


@pytest.mark.parametrize("how", ["option", "profile"])
def test_the_tests_run_under_the_same_restrictions(how):
    world.profile(
        "agent",
        "program = /bin/true\n" + ("[when ${HOME}]\nconfine = yes" if how == "profile" else ""),
    )
    test = 'test "$GIT_TERMINAL_PROMPT" = 0 && touch here && ! touch ~/there && ! read line'
    report = job(*(["--confine"] if how == "option" else []), "--test", test, "agent", input="x\n")
    assert outcome(report) == (True, "passed", "passed")


def test_tests_that_time_out_or_cannot_start():
    test = "setsid sleep 99 & touch begun; sleep 99"
    report = timed_job((PROJECT / "begun").exists, "--test", test, "shell", "-c", "true")
    assert outcome(report) == (False, "passed", "timed-out")
    report = job("--test", "true", "shell", "-c", "rm -r ../project")
    assert outcome(report) == (False, "passed", "failed")


def test_the_profile_allows_each_part_of_the_command():
    world.profile("agent", "program = /bin/echo\ntest_arg = --allow\ntest_arg = <{}>\n")
    report = job("--test", "true 2>&1 | cat && echo 'a;b'", "agent", "last")
    assert report["summary"] == "--allow <true 2>&1> --allow <cat> --allow <echo 'a;b'> last"


def test_a_dry_run_shows_what_allows_the_test():
    world.profile("agent", "program = /bin/echo\ntest_arg = <{}>\n")
    assert "/bin/echo <a> <b>\n" in usher("job", "-n", "--test", "a|b", "agent").stdout


def test_a_variable_of_the_harnesss_own_and_a_shell_that_warns():
    world.profile("agent", "program = /bin/true\npass_env = OWN\n")
    world.profile("shell", "program = /bin/bash\nset_env = LC_ALL=none\n")
    write(PROJECT / "Makefile", "test:\n", owner="alice")
    assert outcome(job("-e", "OWN=1", "--test", "auto", "agent")) == (True, "passed", "passed")


def test_the_owner_and_the_events():
    result = usher("job", "--status-fd", "2", "--test", "true", "probe", user="owner")
    events = [json.loads(line) for line in result.stderr.splitlines()]
    assert [event.get("harness") or event["event"] for event in events] == [
        *("probe", "exited", "shell", "exited")
    ]
    assert outcome(json.loads(result.stdout)) == (True, "passed", "passed")
    assert "under    no-push" in usher("job", "-n", "probe", user="owner").stdout


def test_what_is_refused_is_refused_before_the_harness_runs():
    world.profile("agent", "program = /usr/bin/touch\narg = ran\n")
    for options, cause in (
        (["--test", "echo 'open"], "--test"),
        (["--test", " "], "empty"),
        (["--exec"], "guard"),
        (["--log", "/etc/log"], "/etc/log"),
        (["--wait", "1"], "usher stage"),
    ):
        assert_refused(usher("job", *WHERE, *options, "agent"), cause)
    assert_refused(usher("job", *WHERE, "codex"), "not installed", status=127)
    world.policy(world.POLICY.replace("*", "agent"))
    assert_refused(usher("job", *WHERE, "--test", "true", "agent"), "no rule", "shell")
    assert not (PROJECT / "ran").exists()


def test_a_log_that_cannot_be_written_is_told():
    result = usher("job", "--log", "/dev/full", "shell", "-c", "echo x")
    assert result.returncode == 125 and "log is not whole" in result.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL, "lifeline"])
def test_a_stopped_job_leaves_no_process_and_runs_no_tests(how):
    script = "trap 'exit 0' TERM; setsid sleep 99 & touch up; sleep 99 & wait"
    argv = [
        USHER,
        "job",
        *WHERE,
        "--lifeline",
        "0",
        "--test",
        "touch tested",
        "shell",
        "-c",
        script,
    ]
    run = world.spawn(argv, stdin=subprocess.PIPE)
    eventually(lambda: os.path.exists(PROJECT / "up"), "the harness")
    run.stdin.close() if how == "lifeline" else run.send_signal(how)
    printed = run.stdout.read()
    assert run.wait() == (-how if how == signal.SIGKILL else 1)
    assert how == signal.SIGKILL or outcome(json.loads(printed)) == (False, "failed", "skipped")
    eventually(lambda: not processes("alice") + processes("chat"), "the tree's end")
    assert not (PROJECT / "tested").exists()
