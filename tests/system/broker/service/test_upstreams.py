"""Gateways' and providers' own ways, and a config in several files or in mid-change."""

import base64
import json
import os
import threading

import pytest

import world
from brokering import CONFIG, DROP_INS, assert_refusal
from scripted_upstream import KEY

BASIC = base64.b64encode(f"team:{KEY}".encode()).decode()
BAD_KEY = {
    "openai": {"code": "invalid-argument", "error": "Incorrect API key provided: sk***ef."},
    "gemini": {"error": {"message": "sk***ef", "details": [{"reason": "API_KEY_INVALID"}]}},
}


@pytest.mark.parametrize(
    "auth,name,value",
    [
        ("Bearer", "authorization", f"Bearer {KEY}"),
        ("basic team", "authorization", f"Basic {BASIC}"),
        ('"header  api-key"', "api-key", KEY),
    ],
)
def test_auth_says_how_the_key_is_sent_and_each_form_is_masked(broker, upstream, auth, name, value):
    broker.configure(f"auth = {auth}")
    upstream.script = lambda request: request.answer(500, {"saw": request.headers[name]})
    answer = broker.run().call()
    (request,) = upstream.requests
    assert request.headers.get_all(name) == [value] and "x-api-key" not in request.headers
    assert json.loads(answer.text)["saw"].strip("*") in ("Bearer ", "Basic ", "")


def test_a_gateway_gets_its_headers_and_its_query(broker, upstream):
    broker.url += "/gateway/v1?api-version=preview"
    broker.configure("header = X-Team: design, west\nheader = Anthropic-Version: 2030-01-01")
    for target in ("/v1/messages", "/v1/messages?beta=true"):
        run = broker.run()
        own = {"x-api-key": run.token, "anthropic-version": "2023-06-01", "x-app": "cli"}
        run.call(target=target, headers=own)
    assert [request.path for request in upstream.requests] == [
        "/gateway/v1/messages?api-version=preview",
        "/gateway/v1/messages?beta=true&api-version=preview",
    ]
    headers = upstream.requests[0].headers
    assert (headers["x-team"], headers["x-app"]) == ("design, west", "cli")
    assert headers.get_all("anthropic-version") == ["2030-01-01"]


def test_a_clis_own_headers_pass_and_credentials_do_not(broker, upstream):
    own = ["session-id", "x-codex-turn-state", "x-openai-internal-codex", "x-grok-conv-id"]
    other = [
        "openai-organization",
        "chatgpt-account-id",
        "x-codex-exclude",
        "x-grok-model-override",
    ]
    run = broker.run(api="openai")
    headers = {"openai-project": run.token, "authorization": "Bearer an-old-login"}
    assert run.call(headers={**headers, **dict.fromkeys(own + other, "x")}).status == 200
    seen = upstream.requests[0].headers
    assert [name for name in (*own, *other, "openai-project") if name in seen] == own
    assert seen.get_all("authorization") == [f"Bearer {KEY}"]


def test_the_list_of_models_is_free_and_names_the_api(broker, upstream):
    broker.configure("budget = $0/day")
    upstream.script = lambda request: request.answer(200, {"data": [{"id": "m", "created": 17}]})
    run = broker.run(api="openai")
    answer = run.call(b"", "/v1/models", "GET")
    assert json.loads(answer.text) == {
        "data": [{"id": "m", "created": 17, "apiBackend": "responses"}]
    }
    assert upstream.requests[0].command == "GET"
    assert_refusal(run.call(b"{}", "/v1/models", "GET"), 400, "no body")


def test_a_websocket_is_told_to_use_http(broker):
    answer = broker.run(api="openai").call(b"", method="GET", headers={"upgrade": "websocket"})
    assert_refusal(answer, 426)


def test_a_gateways_name_for_a_model_is_forwarded(broker):
    assert broker.run().call({"model": "~anthropic/claude-opus-latest"}).status == 200


@pytest.mark.parametrize("api", BAD_KEY)
def test_a_bad_key_with_the_status_400_is_as_401(broker, upstream, api):
    upstream.script = lambda request: request.answer(
        400, BAD_KEY[api], {"content-type": "text/event-stream"}
    )
    answer = broker.run(api=api).call()
    assert_refusal(answer, 401, "refuses the broker's key")
    assert "sk*" not in answer.text and "refuses the broker's key" in broker.log()


def test_a_body_of_many_megabytes_passes_through_a_small_back(broker, upstream):
    run = broker.run()
    assert run.call().status == 200
    (back,) = broker.workers()
    before = int(world.status_of(back)["VmHWM"].split()[0])
    text = os.urandom(30 << 20).hex()
    assert run.call({"system": text}).status == 200
    assert json.loads(upstream.requests[1].body)["system"] == text
    assert int(world.status_of(back)["VmHWM"].split()[0]) - before < 30 << 10


def test_the_config_may_be_in_broker_d_alone(broker):
    text = CONFIG.read_text()
    world.write(DROP_INS / "50-team.conf", text)
    world.write(DROP_INS / "10-runs.conf", "max_runs = 1")
    world.write(DROP_INS / "50-team.conf.dpkg-old", "nonsense")
    assert "broker.conf:2 has this name too" in world.usher("check", user="root").stdout
    CONFIG.unlink()
    broker.stop()
    broker.start()
    assert "broker" not in world.usher("check", user="root").stdout
    world.eventually(lambda: not broker.workers())
    assert broker.run().call().status == 200
    assert "max_runs" in broker.run().answer["message"]


@pytest.mark.parametrize(
    "change,words",
    [
        (f"echo 'budget = plenty' >>{CONFIG}", "unknown key 'budget'"),
        (f": >{CONFIG}", "has no upstream"),
        (f"rm {CONFIG}", "there is no"),
        (f"chmod 666 {CONFIG}", "writable by others"),
    ],
)
def test_the_last_good_config_stays_while_the_new_one_is_not(broker, change, words):
    run = broker.run()
    world.sh(change)
    assert run.call().status == broker.run("bob").call().status == 200
    assert "the last good config stays" in broker.log() and words in broker.log()
    broker.configure("budget = 1/day")
    assert run.call().status == 402


def test_a_config_that_is_rewritten_in_place_refuses_nobody(broker):
    """Each time it is seen empty, and then as an upstream with no members."""
    text, is_done = CONFIG.read_text(), threading.Event()
    cut = text.index("members")

    def rewrite():
        while not is_done.wait(0.03):
            with CONFIG.open("w") as file:
                file.write(text[:cut])
                file.flush()
                is_done.wait(0.01)
                file.write(text[cut:])

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        run = broker.run()
        statuses = {run.call().status for _ in range(200)}
        assert all(broker.run().token for _ in range(20))
    finally:
        is_done.set()
        writer.join()
    assert statuses == {200}


def test_a_client_cannot_add_to_the_header_that_has_the_key(broker, upstream):
    broker.configure("auth = header x-app")
    run = broker.run()
    run.call(headers={"x-api-key": run.token, "x-app": "own", "x-grok-empty": ""})
    assert upstream.requests[0].headers.get_all("x-app") == [KEY]
