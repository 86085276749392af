"""The mock model as a provider: over TLS on loopback. The top of mock-upstream.mjs steers it."""

import collections
import json
import secrets
from pathlib import Path

import world

FOLDER = Path("/srv/upstream")
KINDS = ("input", "output", "cache_read", "cache_write")
CERTIFICATES = f"""mkdir -p {FOLDER}; cd {FOLDER}
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
$new -subj /CN=upstream -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
$new -subj /CN=127.0.0.1 -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
"""


class MockUpstream:
    """Serves all three apis at `url`, to a client that trusts `ca_file` and sends `key`."""

    def __init__(self):
        world.sh(CERTIFICATES)
        self.ca_file = FOLDER / "ca.pem"
        self.forget()
        self.rotate()
        script = world.SOURCE / "tests/lib/mock-upstream.mjs"
        self.process = world.spawn(["node", script, FOLDER], user="root", stderr=None)
        self.url = f"https://127.0.0.1:{int(self.process.stdout.readline())}"

    def rotate(self):
        """From now on only a new key is accepted."""
        self.key = f"sk-made-up-{secrets.token_hex(20)}"
        world.write(FOLDER / "key", self.key, 0o600)
        return self.key

    def forget(self):
        world.write(FOLDER / "log", "", 0o600)

    def requests(self):
        """Each has method, url, headers, api, model, status, stream and tokens."""
        return [json.loads(line) for line in (FOLDER / "log").read_text().splitlines()]

    def totals(self):
        """What it would bill, by kind. `input` is without cached tokens, `output` with thoughts."""
        counted = collections.Counter()
        for request in self.requests():
            counted.update(request["tokens"])
        return {kind: counted[kind] for kind in KINDS}

    def close(self):
        self.process.kill()
        self.process.wait()
