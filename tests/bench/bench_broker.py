"""What the broker costs, beside direct calls and nginx as a plain proxy.

First byte: a 50 kB request with 25 tools, streamed from the mock provider over TLS, on connections
that are kept open. The three ways are shuffled each round, and the figure is the median. The
broker has its ledger and three limits on. Events: an upstream stamps each with the time, and sends
one every 2 ms. Streams: each is a run of its own, and all are open at once, over TLS; memory is
the PSS of all the broker's processes. Usage: 20 members, 5 models, 100 days and 20,000 runs; the
best of three. Then the last hour alone, with and without those rows. Bursts: 30 members each make
three requests at once, which ask for 128,000 tokens, take half a second and cost $0.03.

An argument such as 0.1 scales every count down, to try the benchmark out.
"""

import http.client
import json
import random
import socket
import ssl
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import brokering
import scripted_upstream
import world
from brokering import Broker
from measure import Table, interleave
from upstream import MockUpstream

SCALE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
ROUNDS, STREAMS, ROWS = (int(count * SCALE) for count in (1000, 500, 1_000_000))
BUDGETS = "budget = $9000/day $90000/month\ntotal_budget = $900000/month"
NGINX = """daemon off; master_process off; pid /run/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; keepalive_requests 1000000; client_body_buffer_size 1m;
    client_body_temp_path /tmp; proxy_temp_path /tmp; fastcgi_temp_path /tmp;
    uwsgi_temp_path /tmp; scgi_temp_path /tmp;
    upstream provider {{ server {host}; keepalive 4; keepalive_requests 1000000; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass {scheme}://provider; proxy_buffering off;
            proxy_http_version 1.1; proxy_set_header Connection "";
        }}
    }}
}}"""
PROFILE = """program = /bin/true
[api anthropic]
set_env = URL=${BROKER_URL}
set_env = TOKEN=${BROKER_TOKEN}
"""
FILL = """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?1)
INSERT INTO requests SELECT 1700000000 + i * 8640000 / ?1, 5000 + i / 50 % 20,
    'member-' || (i / 50 % 20), printf('%012x', i / 50), 'turn-' || (i / 50), 'anthropic',
    'claude-model-' || (i % 5), 100, 900, 30000, 2000, 30300000, 200, 'exact', 0 FROM n"""


def body_of(words):
    field = {"type": "string", "description": "What this argument is for. " * 6}
    schema = {"type": "object", "properties": dict.fromkeys("abcd", field), "required": ["a"]}
    tool = {"description": 'Does "one" thing.\n' * 45, "input_schema": schema}
    body = {
        **brokering.model_call("anthropic", stream=True)[1],
        "system": "Be brief. " * 700,
        "messages": [{"role": "user", "content": words}],
        "tools": [{"name": f"tool{number}", **tool} for number in range(25)],
    }
    return json.dumps(body).encode()


def start_nginx(url, port):
    scheme, host = url.split("://")
    config = world.write(f"/run/nginx-{port}.conf", NGINX.format(**locals()))
    program = world.SOURCE / "tests/.cache/nginx/usr/sbin/nginx"
    world.spawn([program, "-e", "stderr", "-c", config], user="root", stderr=None)
    world.eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0, "nginx")


def three_ways(url, key, run, nginx_port, ca_file=None):
    """For each way, an open connection and the key that it takes."""
    start_nginx(url, nginx_port)
    host = url.split("://")[1]
    direct = http.client.HTTPConnection(host)
    if ca_file:
        context = ssl.create_default_context(cafile=ca_file)
        direct = http.client.HTTPSConnection(host, context=context)
    return {
        "direct": (direct, key),
        "nginx": (http.client.HTTPConnection("127.0.0.1", nginx_port), key),
        "usher": (http.client.HTTPConnection("127.0.0.1", run.port), run.token),
    }


def begin(connection, key, body):
    headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
    connection.request("POST", "/v1/messages", body, headers)
    answer = connection.getresponse()
    assert answer.status == 200, answer.read()
    return answer


def first_byte_ms(ways):
    body, order = body_of("Hello"), random.Random(1)
    times = {name: [] for name in ways}
    for _ in range(20 + ROUNDS):
        for name in order.sample(list(ways), len(ways)):
            start = time.perf_counter()
            answer = begin(*ways[name], body)
            answer.read(1)
            times[name].append((time.perf_counter() - start) * 1000)
            answer.read()
    return {name: statistics.median(each[20:]) for name, each in times.items()}


def send_stamps(request):
    request.begin()
    for _ in range(ROUNDS):
        time.sleep(0.002)
        request.events({"type": "ping", "sent": time.perf_counter()})
    request.finish_stream(scripted_upstream.END)


def event_ms(way):
    lines = begin(*way, body_of("Hello"))
    arrivals = [(time.perf_counter(), line) for line in lines if b'"sent"' in line]
    return statistics.median((at - json.loads(line[6:])["sent"]) * 1000 for at, line in arrivals)


def launch_ms():
    world.profile("true", PROFILE)
    launch = [world.USHER, "run", "-u", "alice"]
    commands = {"plain": [*launch, "true"], "brokered": [*launch, "--broker", "anthropic", "true"]}
    return interleave({name: ("chat", argv) for name, argv in commands.items()}, ROUNDS)


def pss_kb(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def many_streams(broker):
    """How many failed, and the memory for each."""
    runs = [broker.run(world.MEMBERS[number % 2]) for number in range(STREAMS)]
    before = len(broker.rows())
    sent = [run.send(body_of(f"DRIP[{2000 + 10 * STREAMS}]")) for run in runs]
    answers = [connection.getresponse() for connection in sent]
    memory_kb = sum(map(pss_kb, world.processes(brokering.ACCOUNT)))
    assert len(broker.rows()) == before, "a stream ended before the last had begun"
    failed = sum(b"message_stop" not in answer.read() for answer in answers)
    failed += sum(row["outcome"] != "exact" for row in broker.rows(before + STREAMS)[before:])
    return failed, memory_kb / STREAMS


def usage_seconds(options, tries=3):
    def once():
        start = time.perf_counter()
        world.sh(f"usher usage {options} >/dev/null")
        return time.perf_counter() - start

    return min(once() for _ in range(tries))


def answer_slowly(request):
    request.begin(scripted_upstream.START)
    time.sleep(0.5)
    request.finish_stream({"type": "message_delta", "usage": {"output_tokens": 1980}})


def burst_seconds(broker, setting):
    broker.configure(setting)
    runs = [broker.run(f"burster{number}") for number in range(30)]
    start = time.perf_counter()
    with ThreadPoolExecutor(90) as pool:
        answers = pool.map(lambda run: run.call({"max_tokens": 128_000}, stream=True), runs * 3)
        assert {answer.status for answer in answers} == {200}
    return time.perf_counter() - start


def delay_row(title, ms):
    added = ms["usher"] - ms["direct"]
    cells = (f"{ms[way]:.2f} ms" for way in ("direct", "nginx", "usher"))
    table.row(title, *cells, table.target(f"adds {added:.2f}, < 1 ms", added < 1))


world.add_accounts()
world.reset_config()
world.Syslog()
provider = MockUpstream()
stamping = scripted_upstream.ScriptedUpstream()
stamping.script = send_stamps
table = Table("", "direct", "nginx", "usher", "target")

with Broker(stamping.url, scripted_upstream.KEY, each=BUDGETS) as broker:
    ways = three_ways(stamping.url, scripted_upstream.KEY, broker.run(), 8001)
    delay_row("an event's way", {name: event_ms(way) for name, way in ways.items()})

    stamping.script = answer_slowly
    world.sh("for n in $(seq 0 29); do useradd -G chat-members burster$n; done")
    pairs = [[burst_seconds(broker, x) for x in ("", "total_budget = $20/day")] for _ in range(3)]
    without, under = (min(times) for times in zip(*pairs))
    target = table.target(f"{under / without:.2f} × with none, ≤ 1.2", under <= 1.2 * without)
    table.row("bursts under `total_budget = $20/day`", "", "", f"{under:.2f} s", target)

settings = {"each": BUDGETS, "top": "max_runs = 500"}
with Broker(provider.url, provider.key, provider.ca_file, **settings) as broker:
    time.sleep(1)  # a config that has just changed is read again for each request
    ways = three_ways(provider.url, provider.key, broker.run(), 8002, provider.ca_file)
    delay_row("first byte", first_byte_ms(ways))
    broker.runs[0].end()

    ms = launch_ms()
    added = ms["brokered"] - ms["plain"]
    target = table.target(f"adds {added:.2f}, < 2 ms", added < 2)
    table.row("launch", f"{ms['plain']:.2f} ms", "", f"{ms['brokered']:.2f} ms", target)

    failed, each_kb = many_streams(broker)
    table.row(f"failed of {STREAMS} streams at once", "", "", failed, table.target("0", not failed))
    table.row("PSS for each", "", "", f"{each_kb:.0f} kB", table.target("< 2 MB", each_kb < 2000))

    young = usage_seconds("--since 1h", 20)
    broker.sql(FILL, ROWS)
    for by in ("member", "model", "day", "run"):
        seconds = usage_seconds(f"--by {by}")
        table.row(f"`usage --by {by}`, {ROWS:,} rows", "", "", f"{seconds:.2f} s", "")
    old = usage_seconds("--since 1h", 20)
    target = table.target(f"{old / young:.2f} × without them, < 1.5", old < 1.5 * young)
    table.row(f"`usage --since 1h`, {ROWS:,} older rows", "", "", f"{old * 1000:.1f} ms", target)
table.finish()
