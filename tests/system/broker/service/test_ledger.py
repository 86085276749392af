"""The ledger through a full disk, a held lock, a move, a backup and pruning."""

import sqlite3
import stat
import time
from contextlib import closing, contextmanager

import pytest

import brokering
import world
from brokering import ACCOUNT, LEDGER, PROGRAM, STATE, answer_on, assert_refusal, budgets
from scripted_upstream import INPUT, OUTPUT, answer_at_once, stream_until

OLD_ROWS = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
INSERT INTO requests SELECT ?, 1, 'm', NULL, NULL, 'u', NULL, 1, 0, 0, 0, 0, 200, 'exact', 0
FROM n"""


@pytest.fixture
def small_disk():
    brokering.prepare()
    world.sh(f"mount -t tmpfs -o size=1m small {STATE}")
    yield
    world.sh(f"umount --lazy {STATE}")


def fill_disk():
    world.sh(f"! cat /dev/zero >>{STATE}/filler")


@contextmanager
def locked():
    with closing(sqlite3.connect(LEDGER, brokering.SECONDS, isolation_level=None)) as ledger:
        ledger.execute("BEGIN IMMEDIATE")
        yield


def outputs(broker, count):
    return [(row["output"], row["outcome"]) for row in broker.rows(count)]


def test_turns_go_on_and_are_booked_on_a_full_disk(small_disk, broker):
    broker.configure("budget = 150k/day")
    fill_disk()
    for member in world.MEMBERS:
        run = broker.run(member)
        assert [run.call().status for _ in range(150)] == [200] * 150
        fill_disk()
    assert_refusal(run.call(), 402, "is spent")
    assert [row["output"] for row in brokering.usage()] == [150 * OUTPUT] * 2
    assert "is full" in world.usher("check", user="root").stdout


def test_once_the_reserve_is_gone_too_the_member_is_told(small_disk, broker, upstream):
    run = broker.run(id="x" * 200)
    fill_disk()
    answer = world.eventually(lambda: (x := run.call()).status != 200 and x, seconds=300)
    assert_refusal(answer, 402, "ledger", "full")
    (STATE / "filler").unlink()
    assert run.call().status == 200
    world.eventually(lambda: brokering.usage()[0]["output"] == len(upstream.requests) * OUTPUT)


def test_answers_that_end_under_a_lock_are_booked_later(broker, upstream):
    upstream.script = stream_until(upstream.gate)
    run = broker.run()
    sent = [run.send() for _ in range(5)]
    world.eventually(lambda: len(upstream.requests) == 5)
    with locked():
        upstream.gate.set()
        assert all("message_delta" in answer_on(each).text for each in sent)
        run.end()
        upstream.script = answer_at_once
        waits = broker.run("bob").send()
        assert broker.rows() == [] and "will be booked later" in broker.log()
    assert answer_on(waits).status == 200
    assert outputs(broker, 6) == [(OUTPUT, "exact")] * 6


def test_a_ledger_that_is_moved_away_gives_nobody_their_budget_back(broker):
    broker.configure("budget = 2k/day")
    run = broker.run()
    assert run.call().status == 200
    world.sh(f"mkdir {STATE}/away; mv {LEDGER}* {STATE}/away")
    assert_refusal(run.call(), 503, "is gone")
    assert_refusal(broker.run().call(), 503, "is gone")
    assert "is gone" in world.usher("check", user="root").stdout and not LEDGER.exists()
    world.sh(f"mv {STATE}/away/* {STATE}")
    assert [run.call().status for _ in range(2)] == [200, 402]


def test_a_new_ledger_is_announced(broker):
    broker.stop()
    broker.start()
    assert broker.log().count("a new one begins") == 1


def maintain(*args, user=ACCOUNT):
    return world.run([PROGRAM, *args], user=user)


def under_load(broker, *args):
    """The command's result, and how many requests were answered while it ran."""
    run, answered = broker.run(), 0
    command = world.spawn([PROGRAM, *args], user=ACCOUNT)
    while command.poll() is None:
        assert run.call().status == 200
        answered += 1
    assert command.returncode == 0 and answered > 0, command.stderr.read()
    return command.stdout.read(), answered


def test_a_backup_ends_under_load_and_can_be_restored(broker):
    broker.sql(OLD_ROWS, 100_000, 86400)
    budgets("-u", "bob", "anthropic", "$7/day")
    copy = STATE / "copy.db"
    under_load(broker, "--backup", copy)
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert "File exists" in maintain("--backup", copy).stderr
    broker.runs[0].end()
    world.eventually(lambda: not broker.workers())
    broker.stop()
    assert sorted(path.name for path in STATE.iterdir()) == ["copy.db", "ledger.db", "locks"]
    copy.rename(LEDGER)
    broker.start()
    assert brokering.usage("-u", "m")[0]["requests"] == 100_000
    assert budgets("-u", "bob", "anthropic")[0]["limit"] == 7


def test_old_rows_are_pruned_between_requests_and_stay_spent(broker):
    broker.sql(OLD_ROWS, 50_000, int(time.time()) - 3 * 86400)
    sums = "SELECT * FROM spent WHERE upstream = 'u'"
    before = broker.sql(sums)
    said, answered = under_load(broker, "--prune", "2")
    assert said == "deleted 50000 rows\n" and broker.sql(sums) == before
    assert [(row["member"], row["input"]) for row in brokering.usage()] == [
        ("alice", answered * INPUT)
    ]


def test_what_the_commands_refuse(broker):
    for args, user, words in [
        (["--prune", "0"], ACCOUNT, "days to keep"),
        (["--prune", "90d"], ACCOUNT, "days to keep"),
        (["--prune"], ACCOUNT, "--help"),
        (["--backup", "/etc/copy"], ACCOUNT, "cannot write /etc/copy"),
        (["--backup", "/tmp/copy"], "root", "not run as root"),
        (["--backup", "/tmp/copy"], "alice", "ledger"),
    ]:
        result = maintain(*args, user=user)
        assert result.returncode == 125 and words in result.stderr, result.stderr


def test_usage_takes_a_group_of_thousands(broker):
    broker.run().call()
    names = [f"member-with-a-long-name-{number:08}" for number in range(2500)]
    chosen = [word for name in (*names, "alice") for word in ("-u", name)]
    assert [row["member"] for row in brokering.usage(*chosen)] == ["alice"]
