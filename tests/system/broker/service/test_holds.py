"""Holds, the queue, cuts and credits."""

import contextlib
import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import brokering
import world
from brokering import answer_on, assert_refusal, budgets
from scripted_upstream import DELTA, END, START, answer_at_once, stream_until

LONGEST = {"max_tokens": 128_000}


def waiting(broker):
    return len(broker.sql("SELECT * FROM queue"))


def test_a_total_that_is_far_from_spent_keeps_nobody_waiting(broker, upstream):
    broker.configure("total_budget = $20/day")
    upstream.script = stream_until(upstream.gate)
    runs = [broker.run(member) for member in world.MEMBERS * 5]
    sent = [run.send(LONGEST, stream=True) for run in runs * 9]
    world.eventually(lambda: len(upstream.requests) == 90)
    upstream.gate.set()
    assert {answer_on(each).status for each in sent} == {200}


def test_requests_that_wait_go_in_order(broker, upstream):
    """Each holds all of the total, and uses almost none of it."""
    broker.configure("total_budget = 1000/day")
    turns = threading.Semaphore(0)

    def script(request):
        turns.acquire()
        request.answer(200, {"usage": {"input_tokens": 1, "output_tokens": 1}})

    upstream.script = script
    alice, bob = broker.run(), broker.run("bob")
    sent = []
    for number, run in enumerate([alice, bob, alice, alice, bob, alice]):
        sent.append(run.send({"model": f"m{number}"}))
        world.eventually(lambda: upstream.requests and waiting(broker) == number)
    turns.release(len(sent))
    assert {answer_on(each).status for each in sent} == {200}
    assert [row["model"] for row in broker.rows()] == [f"m{number}" for number in range(6)]
    assert waiting(broker) == 0


def test_a_request_whose_body_came_last_does_not_block_the_queue(broker, upstream):
    broker.configure("total_budget = 1000/day")
    upstream.script = lambda request: upstream.gate.wait() and request.answer(500, b"")
    holding = broker.run("bob").send()
    world.eventually(lambda: upstream.requests)
    run, body = broker.run(), b'{"model": "late"}'
    late = run.send(body[:1], headers={"x-api-key": run.token, "content-length": len(body)})
    assert run.call(target="/").status == 404
    early = run.send()
    world.eventually(lambda: waiting(broker) == 1)
    late.send(body[1:])
    world.eventually(lambda: waiting(broker) == 2)
    upstream.gate.set()
    world.eventually(lambda: len(upstream.requests) == 3)
    assert {answer_on(each).status for each in (holding, early, late)} == {500}


def test_a_hold_does_not_rely_on_the_cache(broker, upstream):
    broker.configure("budget = $5/day")
    long = {"messages": [{"role": "user", "content": "word " * 200_000}]}
    upstream.script = lambda request: request.answer(200, {"usage": {"input_tokens": 200_000}})
    run = broker.run()
    assert run.call(long).status == 200
    upstream.script = lambda request: upstream.gate.wait()
    with contextlib.closing(run.send(long)):
        world.eventually(lambda: len(upstream.requests) == 2)
        assert budgets("anthropic", user="alice")[0]["reserved"] > 0.6


def test_who_waits_for_their_own_budget_keeps_nobody_else(broker, upstream):
    broker.configure("budget = 1000/day\ntotal_budget = 1M/day")
    upstream.script = stream_until(upstream.gate)
    run = broker.run()
    sent = [run.send(), run.send()]
    world.eventually(lambda: upstream.requests and waiting(broker) == 1)
    upstream.script = answer_at_once
    assert broker.run("bob").call().status == 200
    upstream.gate.set()
    assert sorted(answer_on(each).status for each in sent) == [200, 402]


def test_a_hold_ends_with_its_run(broker, upstream):
    broker.configure("total_budget = 12500/day")
    search = {"type": "content_block_start", "content_block": {"type": "server_tool_use"}}
    upstream.script = stream_until(upstream.gate, search)
    alice = broker.run()
    hanging = alice.send({"tools": [{"type": "web_search_20250305"}]}, stream=True)
    hanging.getresponse()
    upstream.script = answer_at_once
    bobs = broker.run("bob").send()
    world.eventually(lambda: waiting(broker) == 1)
    alice.end()
    assert answer_on(bobs).status == 200
    assert {row["reserved"] for row in budgets("anthropic")} == {0}


@pytest.mark.parametrize("setting", ["budget", "total_budget"])
def test_fifty_requests_for_the_longest_answer_pass_a_budget_by_a_tenth(broker, upstream, setting):
    """The provider writes a little more each time that the client has had the last. Each answer
    stays under a twentieth of the budget, since a larger one may be the one that is let finish."""
    broker.configure(f"{setting} = 60k/day")
    paces = {f"m{number}": threading.Semaphore(0) for number in range(50)}

    def script(request):
        pace = paces[json.loads(request.body)["model"]]
        request.begin(START)
        for _ in range(80):
            pace.acquire(timeout=brokering.SECONDS)
            if upstream.gate.is_set():
                return
            request.events({**DELTA, "delta": {"type": "text_delta", "text": " word" * 30}})
        request.finish_stream({**END, "usage": {"output_tokens": 80 * 30}})

    def follow(model):
        answer = runs[len(model) % 2].send({**LONGEST, "model": model}, stream=True).getresponse()
        with contextlib.suppress(http.client.IncompleteRead):
            for line in answer:
                if line == b"\n":
                    paces[model].release()
        paces[model].release()

    upstream.script = script
    runs = [broker.run(), broker.run("bob" if "total" in setting else "alice")]
    with ThreadPoolExecutor(len(paces)) as pool:
        list(pool.map(follow, paces))
    rows = broker.rows(50)
    assert 60_000 <= sum(row["input"] + row["output"] for row in rows) <= 66_000
    assert "was cut, since" in broker.log()
    assert_refusal(runs[0].call(), 402, "60000 tokens")


def test_one_request_may_pass_a_budget_by_any_amount(broker, upstream):
    broker.configure("budget = 1k/day")
    upstream.script = stream_until(upstream.gate, *[DELTA] * 5000)
    streaming = broker.run().send(LONGEST, stream=True)
    world.eventually(lambda: budgets(user="alice")[0]["reserved"] > 5500)
    upstream.gate.set()
    assert END["type"] in answer_on(streaming).text


def limits(member="alice"):
    rows = budgets("-u", member, "anthropic")
    return {row["period"]: (row["limit"], row["own"]) for row in rows}


def test_a_new_limit_for_one_period_keeps_the_other(broker, syslog):
    broker.configure("budget = $5/day $50/month")
    budgets("-u", "alice", "anthropic", "$50.25/day", user="chat")
    assert limits() == {"day": (50.25, True), "month": (50, False)}
    broker.configure("budget = $5/day $70/month")
    assert limits() == {"day": (50.25, True), "month": (70, False)}
    budgets("-u", "alice", "anthropic", "unlimited/month")
    assert limits() == {"day": (50.25, True)}
    budgets("-u", "alice", "anthropic", "2M/day")
    assert limits() == {"day": (2_000_000, True)}
    budgets("-u", "alice", "anthropic", "default")
    assert limits() == limits("bob") == {"day": (5, False), "month": (70, False)}
    first, *rest = (line for line in syslog.decisions() if "action=budget" in line)
    assert "caller=chat " in first and len(rest) == 3
    assert "member=alice action=budget upstream=anthropic budget=$50.25/day" in first


def test_a_credit_gives_spending_back_in_a_row_of_its_own(broker, syslog):
    broker.configure("budget = $0.02/day 1M/day\ntotal_budget = $9/month")
    run = broker.run()
    assert [run.call().status for _ in range(3)] == [200, 200, 402]
    dollars, tokens = budgets("-u", "alice", "anthropic", "--credit", "$0.01", user="chat")
    assert (dollars["spent"], tokens["spent"]) == (0.0176, 2000)
    assert budgets("-u", "alice", "anthropic", "--credit", "1.5k")[1]["spent"] == 500
    assert budgets("anthropic")[0]["spent"] == 0.0176
    assert [row["outcome"] for row in broker.rows()[3:]] == ["credit"] * 2
    (row,) = brokering.usage()
    assert (row["requests"], row["input"], row["cost"], row["credited"]) == (2, 200, 0.0176, 0.01)
    assert "$0.01 given back" in world.usher("usage").stdout
    assert any("action=credit upstream=anthropic credit=$0.01" in x for x in syslog.decisions())
    assert run.call().status == 200


def test_what_a_credit_refuses(broker):
    broker.run().call()
    for user, line, words in [
        ("alice", "-u alice anthropic --credit $0.01", "only root"),
        ("chat", "-u alice anthropic --credit $5", "has spent only $0.0138"),
        ("chat", "-u alice anthropic --credit $-1", "not an amount"),
        ("chat", "-u alice anthropic --credit $0", "not an amount"),
        ("chat", "-u alice anthropic --credit $1/day", "not an amount"),
        ("chat", "-u alice anthropic --credit 0", "single quotes"),
        ("chat", "-u alice --credit $0.01", "needs a member and an upstream"),
        ("chat", "-u alice anthropic 9M/day --credit $0.01", "no budget"),
    ]:
        world.assert_refused(world.usher("budget", *line.split(), user=user), words)
    assert len(broker.rows()) == 1
