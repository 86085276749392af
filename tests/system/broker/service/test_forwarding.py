"""What is forwarded and what is not, and that one run's trouble is no other's."""

import gzip
import http.client
import json
import socket
import threading

import pytest

import scripted_upstream
import world
from brokering import answer_on, assert_refusal
from scripted_upstream import DELTA, END, KEY, OUTPUT, START

OTHER_TARGETS = {
    "anthropic": """/ /v1/files /v1/models /v1/messages/batches /v1/messages/ //v1/messages
        /v1/Messages /v1/%6dessages /v1%2fmessages /v1/messages%00 /v1/messages%00/../files
        /v1/messages/../files /v1/files/../messages /v1/messages/%2e%2e/files /v1/messages;x
        /v1/messages? /v1/messages?beta=true&x=1 /v1/messages#x /v1/responses *
        http://127.0.0.1:1/v1/messages""",
    "openai": """/v1/responses/resp_1 /v1/responses/resp_1/cancel /v1/conversations /v1/files
        /v1/chat/completions /v1/responses?background=true /v1/messages""",
    "gemini": """/v1beta/cachedContents /upload/v1beta/files /v1beta/models/m:batchGenerateContent
        /v1beta/models/:generateContent /v1beta/models/../tunedModels/m:generateContent
        /v1beta/models/..%2ffiles:generateContent /v1beta/models/m%3agenerateContent
        /v1beta/models/m:generateContent?key=x /v1beta/models/m:streamGenerateContent""",
}


@pytest.mark.parametrize("api", OTHER_TARGETS)
def test_every_other_path_and_method_is_refused(broker, upstream, api):
    run = broker.run(api=api)
    targets = OTHER_TARGETS[api].split()
    for target in targets:
        assert_refusal(run.call(target=target), 404, "model calls")
    methods = ["GET", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS", "post"]
    assert {run.call(method=method).status for method in methods} == {404}
    assert upstream.requests == []
    assert [row["outcome"] for row in broker.rows()] == ["refused"] * len(targets + methods)


def test_a_body_that_names_a_stored_object_is_refused(broker, upstream):
    """tests/unit/broker/api/test_call.c has every such field."""
    for api, body, word in [
        ("anthropic", {"container": "container_1"}, "container"),
        ("openai", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("gemini", {"cached_content": "cachedContents/1"}, "cachedContent"),
        ("openai", gzip.compress(b'{"model": "m", "conversation": "c"}'), "not compressed"),
        ("openai", b"", "JSON"),
    ]:
        answer = broker.run(api=api).call(body)
        assert_refusal(answer, 400, word)
        assert answer.headers["x-should-retry"] == "false"
    assert upstream.requests == []


def test_the_body_goes_unchanged_and_only_known_headers_with_it(broker, upstream):
    run = broker.run()
    body = json.dumps({"model": "m", "system": 'é\\"' * 500_000}, indent=3).encode()
    wanted = {"anthropic-beta": "one,two", "anthropic-version": "2023-06-01", "user-agent": "cli"}
    unwanted = ["cookie", "openai-project", "x-goog-user-project", "x-http-method-override"]
    headers = {"x-api-key": run.token, "host": "other", **wanted, **dict.fromkeys(unwanted, "x")}
    chunked = iter([body[:10], body[10:]])
    assert run.call(chunked, "/v1/messages?beta=true", headers=headers).status == 200
    (request,) = upstream.requests
    assert (request.path, request.body) == ("/v1/messages?beta=true", body)
    assert {name: request.headers[name] for name in wanted} == wanted
    assert [name for name in unwanted if name in request.headers] == []
    assert request.headers["host"] in upstream.url


def test_a_body_over_the_limit_is_refused_before_it_is_sent(broker):
    run = broker.run()
    headers = {"x-api-key": run.token, "content-length": (128 << 20) + 1}
    assert_refusal(run.call(b"", headers=headers), 413, "128 MiB")
    with pytest.raises(ConnectionError):
        run.call(bytes(1 << 20) for _ in range(1000))
    assert [row["status"] for row in broker.rows()] == [413, 413]
    assert run.call().status == 200


@pytest.mark.parametrize("status", [307, 429, 529])
def test_an_upstreams_error_passes_with_its_retry_headers_and_costs_nothing(
    broker, upstream, status
):
    passed = {"retry-after": "7", "x-should-retry": "true", "anthropic-ratelimit-x": "0"}
    hidden = {"location": upstream.url, "set-cookie": "a=b", "anthropic-organization-id": "org"}
    headers = {**passed, **hidden, "request-id": KEY}
    upstream.script = lambda request: request.answer(status, b"busy", headers)
    answer = broker.run().call()
    assert (answer.status, answer.text, len(upstream.requests)) == (status, "busy", 1)
    assert {name: answer.headers[name] for name in passed} == passed
    assert [name for name in hidden if name in answer.headers] == []
    assert answer.headers["request-id"] == "*" * len(KEY)
    (row,) = broker.rows()
    assert (row["status"], row["input"], row["cost"]) == (status, 0, 0)


def test_a_compressed_answer_is_metered_and_masked(broker, upstream):
    body = gzip.compress(json.dumps({"usage": {"output_tokens": 5}, "key": KEY}).encode())
    upstream.script = lambda request: request.answer(200, body, {"content-encoding": "gzip"})
    assert json.loads(broker.run().call().text)["key"] == "*" * len(KEY)
    assert broker.rows()[0]["output"] == 5


def test_each_event_is_passed_on_as_it_comes(broker, upstream):
    """The upstream sends the next only when the client has the last."""
    received = threading.Semaphore(0)
    events = [START, {"type": "ping"}, *[DELTA] * 20, END]

    def script(request):
        request.begin()
        for event in events:
            request.events(event)
            received.acquire()
        request.finish_stream()

    upstream.script = script
    answer = broker.run().send().getresponse()
    for event in events:
        _, data, blank = (answer.readline() for _ in range(3))
        assert (json.loads(data.removeprefix(b"data: ")), blank) == (event, b"\n")
        received.release()
    assert answer.read() == b""
    assert broker.rows()[0]["output"] == OUTPUT


def test_one_connection_carries_many_requests(broker):
    run = broker.run()
    connection = run.send()
    port = connection.sock.getsockname()
    for target, status in [("/", 200), ("/v1/messages", 404), ("/", 200)]:
        answer = connection.getresponse()
        assert (answer.status, bool(answer.read())) == (status, True)
        connection.request("POST", target, b'{"model": "m"}', {"x-api-key": run.token})
    assert connection.sock.getsockname() == port


def test_a_slow_client_holds_up_nothing(broker, upstream):
    """Its answer is taken whole and settled, so not even a nearly spent budget waits for it."""
    broker.configure("total_budget = 2500/day")
    long = {**DELTA, "text": "x" * (1 << 20)}

    def script(request):
        request.begin(START, *[long] * 12)
        request.finish_stream(END)

    upstream.script = script
    run = broker.run()
    unread = run.send()
    with socket.create_connection(("127.0.0.1", run.port)) as stalled:
        stalled.sendall(b"POST /v1/messages HTTP/1.1\r\nx-api")
        assert broker.rows(1)[0]["output"] == OUTPUT
        upstream.script = scripted_upstream.answer_at_once
        assert broker.run("bob").call().status == run.call().status == 200
    assert answer_on(unread).text.count("x" * (1 << 20)) == 12


def test_a_hung_upstream_holds_up_its_own_request_alone(broker, upstream):
    upstream.script = lambda request: upstream.gate.wait()
    run = broker.run()
    hung = run.send()
    world.eventually(lambda: upstream.requests)
    upstream.script = scripted_upstream.answer_at_once
    assert run.call().status == broker.run("bob").call().status == 200
    upstream.requests[0].cut()
    upstream.gate.set()
    answer = answer_on(hung)
    assert_refusal(answer, 502, "no answer from anthropic")
    assert answer.headers["x-should-retry"] == "true"
    assert broker.rows()[-1]["outcome"] == "estimated"


def test_a_stream_that_is_cut_does_not_look_whole(broker, upstream):
    def script(request):
        request.begin(START, *[DELTA] * 50)
        request.chunk(KEY[:-1].encode())
        request.cut()

    upstream.script = script
    with pytest.raises(http.client.IncompleteRead) as cut:
        broker.run().call()
    assert cut.value.partial.count(b"Hello") == 50 and KEY[:8].encode() not in cut.value.partial
    (row,) = broker.rows()
    assert (row["input"], row["outcome"]) == (scripted_upstream.INPUT, "estimated")
    assert 50 <= row["output"] <= 1000
