"""The broker and the member's network hold for a detached run."""

import brokering
import outside
import world
from detached import Reader, detach

APIS = "[api anthropic]\nset_env = URL=${BROKER_URL}\nset_env = TOKEN=${BROKER_TOKEN}\n"
CALL = '{"model":"claude-test","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}'
STATUS = "curl -s -o /dev/null -w '%{http_code}\\n'"


def test_a_service_is_reached_and_no_other_host_whoever_reads():
    net = outside.Outside()
    listed = net.host("listed.test", lambda request: request.reply(b"hello"))
    other = net.host("other.test", lambda request: request.reply(b"hello"))
    world.protect("network = listed")
    with outside.start_broker():
        outside.configure(outside.service("docs", "read = https://listed.test/"))
        detach(f"while read host; do {STATUS} https://$host/; done")
        Reader().send(b"listed.test\n").expect(b"200").kill()
        reader = Reader("--from=4", "--close-stdin").send(b"other.test\nlisted.test\n")
        refused, again = reader.finish()[0].split()
    assert refused != again == b"200"
    assert (len(listed.requests), len(other.requests)) == (2, 0)


def test_its_model_calls_are_booked_under_its_id(upstream):
    world.profile("shell", f"program = /bin/sh\n{APIS}")
    world.protect("broker = anthropic")
    headers = '-H "x-api-key: $TOKEN" -H "anthropic-version: 2023-06-01"'
    call = f"""{STATUS} {headers} --json '{CALL}' $URL/v1/messages"""
    with brokering.Broker(upstream.url, upstream.key, upstream.ca_file) as broker:
        detach(f"while read x; do {call}; done")
        Reader().send(b"\n").expect(b"200").kill()
        assert Reader("--close-stdin").send(b"\n").finish()[0] == b"200\n200\n"
        broker.rows(2)
        [row] = brokering.usage("--id", "turn")
    assert (row["member"], row["requests"]) == ("alice", 2)
