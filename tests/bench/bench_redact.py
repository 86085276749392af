"""What --redact costs, with 20 secrets shaped like providers' keys.

cat sends 256 MiB through a guarded run to a reader, and the figure is the median of five passes.
The source code is usher's own; the JSON is the same as lines of a harness's stream; and base64 is
the worst that real output gets, since every byte of it could begin a secret. Each 4 MiB holds a
secret, and the reader's count of bytes shows that each was replaced.
"""

import base64
import json
import random
import statistics
import time

import world
from measure import Table

BLOCK = 4 * 1024 * 1024
BLOCKS = 64
dice = random.Random(1)
PREFIXES = ["sk-ant-api03-", "ghp_", "AIza", "xoxb-", ""] * 4
SECRETS = [each + base64.urlsafe_b64encode(dice.randbytes(45)).decode() for each in PREFIXES]


def samples():
    sources = [path.read_text() for path in sorted(world.SOURCE.glob("src/**/*.c"))]
    lines = [json.dumps({"type": "tool_result", "content": text}) + "\n" for text in sources]
    yield "source code", "".join(sources).encode()
    yield "JSON lines", "".join(lines).encode()
    yield "base64", base64.encodebytes(dice.randbytes(BLOCK))


def megabytes_a_second(expected_size, *options):
    script = f"exec cat {' '.join(['/run/sample'] * BLOCKS)}"
    start = time.perf_counter()
    run = world.spawn(world.shell(script, *options))
    counted = int(world.sh("wc -c", stdin=run.stdout))
    assert run.wait() == 0 and counted == expected_size * BLOCKS
    return BLOCK * BLOCKS / 1e6 / (time.perf_counter() - start)


world.add_accounts()
world.reset_config()
entries = "".join(f"KEY{number}={secret}\n" for number, secret in enumerate(SECRETS))
world.write(world.ETC / "secrets/alice.env", entries, 0o600)

table = Table("output", "MB/s with --redact", "MB/s without", "ratio", "target")
for name, text in samples():
    block = (SECRETS[0].encode() + b" " + text * (BLOCK // len(text) + 1))[:BLOCK]
    world.write("/run/sample", block)
    redacted_size = BLOCK - len(SECRETS[0]) + len("****")
    pairs = [
        (megabytes_a_second(redacted_size, "--redact"), megabytes_a_second(BLOCK)) for _ in range(5)
    ]
    redacted, plain = map(statistics.median, zip(*pairs))
    met = table.target("≥ 300 MB/s", redacted >= 300)
    table.row(name, f"{redacted:.0f}", f"{plain:.0f}", f"{redacted / plain:.2f}", met)
table.finish()
