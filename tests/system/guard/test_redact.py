"""--redact on pipes, terminals and logs. tests/unit/usher/redact has the forms in full."""

import base64
import json
import os
import pty
import random
import subprocess
import urllib.parse

import pytest

import world
from guarded import EITHER
from world import ETC, assert_refused, shell, usher, write

KEY = 'sk-made-up/0123456789+"é" ' + "Zq7" * 30
OWN = "the member's own\nin two lines"
# Writes each piece of a plan once it is told to.
STEPS = """import ast, os, sys
for piece in ast.literal_eval(open("/run/plan").read()):
    os.write(1, piece)
    sys.stdin.readline()"""


@pytest.fixture(autouse=True)
def secrets(clean_slate):
    world.policy(world.POLICY + "pass_env = KEY SHORT PLAIN BIG*\n")
    write("/run/keys.env", f"KEY='{KEY}'\nSHORT=1234567\n")
    write(ETC / "secrets/alice.env", f'OWN="{OWN}"\n', 0o600)


def redacted(script, *options, member="alice"):
    return shell(script, "--redact", "--env-file", "/run/keys.env", *options, member=member)


def caller(member):
    return "chat" if member else "owner"


@EITHER
def test_both_streams_lose_the_files_values_and_nothing_else(member):
    script = 'echo "<$KEY> $SHORT $PLAIN"; printf "<%s>" "$KEY" >&2; printf sk-made'
    argv = redacted(script, "-e", "PLAIN=no secret at all", member=member)
    result = world.run(argv, user=caller(member))
    assert (result.stdout, result.stderr) == ("<****> 1234567 no secret at all\nsk-made", "<****>")


def test_it_is_off_unless_asked_for_and_needs_the_guard():
    assert world.run(shell('printf %s "$OWN"')).stdout == OWN
    assert world.run(shell('printf %s "$OWN"', "--redact")).stdout == "****"
    assert world.run(shell("echo no secrets", "--redact", member="bob")).stdout == "no secrets\n"
    assert_refused(world.run(shell("true", "--redact", "--exec")), "--redact needs a guard")
    plan = json.loads(world.run(redacted("true", "-n", "--json")).stdout)
    assert plan["restrictions"] == ["redact"]


def test_what_real_tools_make_of_a_secret():
    script = """printf %s "$KEY" | base64
        python3 -c 'import json, os; print(json.dumps(json.dumps(os.environ["OWN"])))'
        node -p 'JSON.stringify(process.env.KEY) + encodeURIComponent(process.env.KEY)'"""
    wrapped, twice, node = world.run(redacted(script)).stdout.splitlines()
    assert wrapped.startswith("****") and len(wrapped) <= 7
    assert (twice, node) == (r'"\"****\""', '"****"****')


def test_a_secret_of_several_lines_is_hidden_when_a_shell_joins_them():
    assert world.run(redacted("echo $OWN")).stdout == "****\n"


SETTINGS = {
    "APP_ENV": "production",
    "HOST": "127.0.0.1",
    "SIZE": "10485760",
    "AWS_REGION": "eu-central-1",
    "API_URL": "https://api.example.com/v1",
    "GIT_AUTHOR_EMAIL": "alice@example.com",
}
NO_SETTINGS = {
    "DB_PASSWORD": "development",
    "PIN": "87654321",
    "CARD": "4111111111111111",
    "DB": "correcthorse",
    "DATABASE_URL": "postgres://app:hunter2@db/app",
    "ALERT_URL": "https://example.com/T0/Zq7Zq7Zq7Zq7Zq7Zq7",
}


@pytest.mark.parametrize("file", ["/run/keys.env", ETC / "secrets/alice.env"])
def test_plain_settings_stay_and_json_stays_valid(file):
    every = SETTINGS | NO_SETTINGS
    world.policy(world.POLICY + f"pass_env = KEY SHORT {' '.join(every)}\n")
    write(file, "".join(f"{name}={value}\n" for name, value in every.items())).chmod(
        0o600 if "secrets" in str(file) else 0o644
    )
    script = f"""echo '{{"size":'$SIZE', "pin":'$PIN'}}'; printenv {' '.join(every)}"""
    first, *lines = world.run(redacted(script)).stdout.splitlines()
    assert json.loads(first) == {"size": 10485760, "pin": 9999}
    assert lines == [*SETTINGS.values(), *["****"] * len(NO_SETTINGS)]


def test_the_log_a_job_and_a_staged_launch():
    log = write("/srv/chat/log", "", owner="chat")
    world.run(redacted('echo "run $KEY"', "--log", log))
    options = ["-u", "alice", "--redact", "--env-file", "/run/keys.env", "--log", log]
    job = usher("job", *options, "--test", 'echo "test $OWN"', "shell", "-c", 'echo "job $KEY"')
    line = usher("stage", *options, "shell", "-c", 'echo "staged $KEY"').stdout
    world.run(["sh", "-c", line])
    assert json.loads(job.stdout)["summary"] == "job ****"
    assert log.read_text() == "run ****\njob ****\ntest ****\nstaged ****\n"


def test_a_value_that_was_replaced_is_hidden_too():
    write("/run/old.env", "KEY=the-value-before\n")
    argv = shell("cat /run/old.env", "--redact", "--env-file=/run/old.env", "-e", "KEY=newer")
    assert world.run(argv).stdout == "KEY=****\n"


def test_a_secret_that_is_also_the_test_command_does_not_change_the_command():
    write("/home/alice/Makefile", "test:\n\ttrue\n", owner="alice")
    write(ETC / "secrets/alice.env", "COMMAND=make test\n", 0o600)
    job = usher("job", "-u", "alice", "--redact", "--test", "auto", "shell", "-c", "true")
    assert json.loads(job.stdout)["test"]["command"] == "make test" and job.returncode == 0


def test_more_secrets_than_the_channel_holds_at_once():
    values = [random.Random(n).randbytes(60_000).hex() for n in range(8)]
    write("/run/keys.env", "".join(f"BIG{n}={value}\n" for n, value in enumerate(values)))
    assert world.run(redacted("printenv BIG0 BIG7")).stdout == "****\n****\n"


def test_a_launch_that_fails_still_says_why():
    assert_refused(world.run(redacted("true", "-C", "nowhere")), "nowhere")
    assert_refused(world.run(redacted("true", member="stranger")))


def test_a_driver_that_cannot_tell_the_secrets_starts_no_harness():
    world.policy(world.POLICY + "deny_syscalls = sendto\n")
    assert_refused(world.run(shell('echo "$OWN"', "--redact")), "what to redact")


def test_output_that_is_lost_at_the_very_end_is_reported():
    with open("/dev/full", "w") as full:
        result = world.run(redacted("printf sk-made"), stdout=full)
    assert result.returncode == 125 and "output was lost" in result.stderr


class Stepper:
    """A run whose writes each reach usher alone, on pipes or on a terminal."""

    def __init__(self, pieces, on_terminal):
        write("/run/plan", repr(pieces))
        self.reader, writer = pty.openpty() if on_terminal else os.pipe()
        argv = redacted(f"exec python3 -c '{STEPS}'")
        self.process = world.spawn(argv, stdin=subprocess.PIPE, stdout=writer, text=False)
        os.close(writer)

    def expect(self, expected):
        seen = b""
        while len(seen) < len(expected):
            seen += os.read(self.reader, 4096).replace(b"\r", b"")
        assert seen == expected
        os.write(self.process.stdin.fileno(), b"\n")

    def finish(self):
        self.process.communicate(timeout=120)
        os.close(self.reader)
        assert self.process.returncode == 0


@pytest.mark.parametrize("on_terminal", [False, True], ids=["pipe", "terminal"])
def test_a_prompt_appears_at_once_and_no_cut_lets_a_secret_through(on_terminal):
    """Each write is a prompt and the start of a secret, and the next waits for the prompt."""
    dice = random.Random(os.environ.get("USHER_TEST_SEED", "1"))
    forms = [
        str.encode,
        lambda text: json.dumps(text)[1:-1].encode(),
        lambda text: urllib.parse.quote_plus(text).encode(),
        lambda text: base64.b64encode(text.encode())[: len(text.encode()) * 8 // 6],
    ]
    pieces, rest = [], b""
    for _ in range(200):
        form = dice.choice(forms)(dice.choice([KEY, OWN]))
        cut = dice.randrange(len(form))
        pieces.append(rest + b"? " + form[:cut])
        rest = form[cut:]
    run = Stepper([*pieces, rest + b"? "], on_terminal)
    run.expect(b"? ")
    for _ in pieces:
        run.expect(b"****? ")
    run.finish()
