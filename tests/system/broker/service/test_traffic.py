"""`usher traffic`, on rows that are already stored."""

import json
import os
import time

import pytest

import world
from brokering import DROP_INS, report
from stored_traffic import FOLDER, path_of, row, store
from world import assert_refused, usher

DAY = 86400


def hosts(*words, user="root"):
    return [each["host"] for each in report("traffic", *words, user=user)]


@pytest.fixture
def recorded(broker):
    store(f"{path_of('alice')}.old", row(host="a", age=3 * DAY))
    store(path_of("alice"), row(host="d", age=10, id="turn\\x091"), row(host="b", age=7200))
    store(path_of("alice", "refused"), row(host="c", age=60, verdict="refused", port=22))
    store(path_of("bob"), row("bob", "e", id="turn"))


def test_the_options_narrow_it(recorded):
    for words, found in [
        ([], "abcde"),
        (["-u", "bob"], "e"),
        (["-u", "bob", "-u", "%design"], "abcde"),
        (["-u", "nobody-here"], ""),
        (["--id", "turn"], "e"),
        (["--id", "turn\t1"], "d"),
        (["--since", "1h"], "cde"),
        (["--since", "1d", "--until", "1h"], "b"),
        (["--refused"], "c"),
        (["--refused", "-u", "bob"], ""),
    ]:
        assert "".join(hosts(*words)) == found, words
    for option in ("--since", "--until"):
        assert_refused(usher("traffic", option, "soon"), option)
    heading, line = usher("traffic", "--refused").stdout.splitlines()
    assert heading.split()[-3:] == ["SERVICE", "METHOD", "HOST"]
    assert line.split()[1:] == "alice 00000000000a refused 200 1 22 forge GET c:22".split()


def test_who_reads_whose_traffic(recorded):
    world.write(DROP_INS / "a.conf", "[tunnel db]\nmembers = bob\nmanagers = owner\nto = a.test:1")
    store(f"{path_of('bob')}.old", row("earlier", "f"))  # another account, with the same uid
    for user, found in [
        ("root", "abcdef"),
        ("chat", "abcde"),
        ("owner", "e"),
        ("alice", "abcd"),
        ("bob", "e"),
        ("stranger", ""),
    ]:
        assert "".join(sorted(hosts(user=user))) == found, user
    assert hosts("-u", "alice", user="owner") == []
    assert_refused(usher("traffic", "-u", "alice", user="bob"), "only root and managers")


def test_a_row_that_was_cut_spoils_no_other(broker):
    store(path_of("alice"), row(host="a"), row(host="cut")[:-2], "\n\0\0", row(host="b\\x1b[2J"))
    assert hosts() == ["a", "b\x1b[2J"]
    assert usher("traffic").stdout.endswith("  b\\x1b[2J\n")


def test_an_answer_has_the_newest_rows_and_tells_of_more(broker):
    store(path_of("alice"), *(row(host=i, age=30000 - i) for i in range(30000)))
    answer = json.loads(usher("traffic", "--json").stdout)
    assert [each["host"] for each in answer["traffic"]] == list(map(str, range(20000, 30000)))
    assert answer["more"] and "--until" in usher("traffic").stderr
    assert not json.loads(usher("traffic", "--json", "--since=1h").stdout)["more"]


def test_rows_age_out(broker):
    long_ago = time.time() - 31 * DAY
    os.utime(store(path_of("bob"), row("bob", age=31 * DAY)), (long_ago, long_ago))
    store(path_of("alice"), row(host="old", age=31 * DAY), row(host="new"))
    assert hosts() == hosts("--since", "90d") == ["new"]
    broker.stop()
    broker.start()
    assert os.listdir(FOLDER) == [path_of("alice").name + ".old"] and hosts() == ["new"]
