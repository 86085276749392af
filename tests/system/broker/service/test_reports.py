"""`usher usage` and `usher budget`."""

import time

import pytest

import world
from brokering import budgets, usage


@pytest.fixture
def used(broker):
    """Each answer has 100 tokens of input and 900 of output, and costs $0.0138."""
    broker.configure("budget = $20/day 5M/month\ntotal_budget = $3000/month")
    first = broker.run(run="00000000000a", id="turn-1")
    for model in ("claude-a", "claude-b"):
        first.call({"model": model})
    first.call(target="/")
    broker.run("bob", run="00000000000b", id="turn-2").call({"model": "claude-a"})
    return broker


def column(rows, name):
    return [row[name] for row in rows]


def test_usage_as_a_table(used):
    assert world.usher("usage").stdout.splitlines() == [
        "MEMBER  REQUESTS  INPUT  OUTPUT  CACHE_READ  CACHE_WRITE  COST",
        "alice   2         200    1800    0           0            $0.0276  1 refused",
        "bob     1         100    900     0           0            $0.0138",
    ]
    heading, line = world.usher("usage", "--by", "run", "-u", "bob").stdout.splitlines()
    assert heading.split()[:5] == ["RUN", "TIME", "MEMBER", "ID", "REQUESTS"]
    assert line.split()[0] == "00000000000b" and line.split()[2:5] == ["bob", "turn-2", "1"]


def test_usage_is_grouped_and_narrowed(used):
    used.sql("UPDATE requests SET time = 86400 * 365 WHERE member = 'bob'")
    by_model = usage("--by", "model")
    assert column(by_model, "model") == [None, "claude-a", "claude-b"]
    assert column(by_model, "requests") == [0, 2, 1]
    today = time.strftime("%F", time.gmtime(used.rows()[0]["time"]))
    assert column(usage("--by", "day"), "day")[:2] == ["1971-01-01", today]
    assert column(usage("--by", "run"), "id") == ["turn-2", "turn-1"]
    for options, members in [
        (["-u", "bob"], ["bob"]),
        (["-u", "%design", "-u", "nobody-here"], ["alice"]),
        (["--id", "turn-2"], ["bob"]),
        (["--id", "turn"], []),
        (["--since", "7d"], ["alice"]),
        (["--since", "1971-01"], ["alice", "bob"]),
        (["--since", "1971-01-02"], ["alice"]),
        (["--since", "1971-01-01T00:00:01Z"], ["alice"]),
    ]:
        assert column(usage(*options), "member") == members, options


def test_an_answer_has_only_so_many_lines(broker):
    broker.sql("DROP TRIGGER add_to_spent")  # for speed
    broker.sql(
        """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        INSERT INTO requests
        SELECT i, 1, 'm', i, NULL, 'u', NULL, 1, 0, 0, 0, 0, 200, 'exact', 0 FROM n"""
    )
    world.assert_refused(world.usher("usage", "--by", "run", user="root"), "100000 lines")
    assert column(usage(), "input") == [100001]


def test_who_reads_which_rows(used):
    for user, members in [("alice", ["alice"]), ("stranger", []), ("chat", ["alice", "bob"])]:
        assert column(usage(user=user), "member") == members
    assert usage("--id", "turn-2", user="alice") == []
    world.assert_refused(world.usher("usage", "-u", "bob", user="alice"), "only root and managers")
    config = world.ETC / "broker.conf"
    config.write_text(config.read_text().replace("managers = chat\n", "", 1))
    assert usage(user="chat") == []  # it still manages the other upstreams
    assert len(usage(user="root")) == 2


def test_budgets_as_a_table(used):
    budgets("-u", "bob", "anthropic", "$50/day 1M/day")
    assert world.usher("budget", "anthropic").stdout.splitlines() == [
        "UPSTREAM   MEMBER  BUDGET                SPENT    HELD   LEFT",
        "anthropic  (all)   $3000.00/month        $0.0414  $0.00  $2999.96",
        "anthropic  alice   $20.00/day            $0.0276  $0.00  $19.97",
        "anthropic  alice   5000000 tokens/month  2000     0      4998000",
        "anthropic  bob     $50.00/day            $0.0138  $0.00  $49.99    set for this member",
        "anthropic  bob     1000000 tokens/day    1000     0      999000    set for this member",
        "anthropic  bob     5000000 tokens/month  1000     0      4999000",
    ]


def test_a_member_sees_their_own_budget_alone(used):
    assert set(column(budgets(user="alice"), "member")) == {"alice"}
    day, month = budgets("-u", "alice", "anthropic", user="alice")
    assert (day["limit"], day["spent"], day["left"], day["own"]) == (20, 0.0276, 19.9724, False)
    assert day["renews"].endswith("T00:00:00Z") and month["renews"].endswith("-01T00:00:00Z")
    assert time.strftime("%FT%TZ", time.gmtime()) < day["renews"] <= month["renews"]
    used.configure()
    (row,) = budgets("anthropic", user="alice")
    assert (row["limit"], row["left"], row["spent"]) == (None, None, 2000)


def test_what_the_commands_refuse(used):
    before = budgets()
    for user, line, words in [
        ("alice", "budget -u alice anthropic 9M/day", "only root"),
        ("alice", "budget -u alice anthropic default", "only root"),
        ("alice", "budget -u bob", "only root"),
        ("alice", "budget -u nobody-here", "only root"),
        ("stranger", "budget", "stranger is a member of no upstream"),
        ("chat", "budget anthropic 9M/day", "name them with -u"),
        ("chat", "budget -u nobody-here anthropic 9M/day", "no account"),
        ("chat", "budget -u stranger anthropic 9M/day", "member of no upstream named anthropic"),
        ("root", "budget -u alice nothing 9M/day", "no upstream named nothing"),
        ("chat", "budget -u alice anthropic 9M/week", "not a budget"),
        ("chat", "budget -u alice anthropic 0/day", "single quotes"),
        ("chat", "budget -u alice anthropic default 9M/day", "not a budget"),
        ("chat", "budget -u alice -u bob", "twice"),
        ("chat", "usage --by colour", "member, model, day or run"),
        ("chat", "usage --since 2027-02-30", "--since"),
        ("chat", "usage -u %nobody-here", "no group"),
        ("chat", "usage -u %audio", "lists no members"),
    ]:
        world.assert_refused(world.usher(*line.split(), user=user), words)
    world.assert_refused(world.usher("budget", "-u", "alice", "anthropic", ""), "empty")
    assert budgets() == before
