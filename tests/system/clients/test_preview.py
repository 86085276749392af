"""The guide's recipe for previews, between an HTTP client and a real dev server."""

import http.client
import json
import socket
import subprocess
import urllib.parse

import pytest

import recipes
import world
from dev_server import serving

WS = world.SOURCE / "tests/recipes/node_modules/ws"
DEV_SERVER = f"""
const server = require("http").createServer((request, response) => {{
  if (request.url === "/cut") return response.write("half", () => request.socket.destroy());
  let size = 0;
  request.on("data", (bytes) => (size += bytes.length));
  const seen = {{ url: request.url, ...request.headers }};
  request.on("end", () => response.end(JSON.stringify({{ size, ...seen }})));
}});
new (require("{WS}").Server)({{ server }}).on("connection", (socket, request) => {{
  socket.send(JSON.stringify(request.headers));
  socket.on("message", (text) => socket.send(`${{text}} from ${{process.env.USER}}`));
}});
server.listen(3000, "localhost", () => console.log("ready"));
"""
BACKEND = """
import { createInterface } from "node:readline";
await new Promise((done) => previews.listen(8081, "127.0.0.1", done));
for await (const line of createInterface(process.stdin))
  console.log(previewLink(...JSON.parse(line)));
"""
PAGE = f"""
const headers = JSON.parse(process.argv[1]);
const socket = new (require("{WS}"))("ws://127.0.0.1:8081/", {{ headers }});
socket.on("open", () => socket.send("hello")).on("error", () => console.log("refused"));
socket.on("message", (text) => {{
  console.log(`${{text}}`);
  if (text.includes("hello")) socket.close();
}});
"""


@pytest.fixture
def link():
    with serving(argv=["node", "-e", DEV_SERVER]):
        with world.spawn(recipes.script(BACKEND, "preview.mjs"), stdin=subprocess.PIPE) as backend:

            def link(member, port=3000):
                print(json.dumps([member, port]), file=backend.stdin, flush=True)
                return urllib.parse.urlsplit(backend.stdout.readline().strip())

            try:
                yield link
                assert backend.poll() is None, backend.stderr.read()
            finally:
                backend.kill()


def get(headers, target="/", body=None):
    connection = http.client.HTTPConnection("127.0.0.1", 8081, timeout=60)
    connection.request(
        "POST" if body else "GET", target, body, {"connection": "keep-alive", **headers}
    )
    return connection.getresponse()


def follow(url):
    return get({"host": url.netloc}, url.path)


def enter(url):
    """The headers of a browser that has followed the link."""
    return {"host": url.netloc, "cookie": follow(url).headers["set-cookie"].split(";")[0]}


def over_websocket(headers):
    return world.run(["node", "-e", PAGE, json.dumps(headers)]).stdout.splitlines()


def test_the_member_gets_pages_and_websockets_and_the_server_no_ticket(link):
    alice = enter(link("alice"))
    alice = {**alice, "cookie": f"a=1; {alice['cookie']}", "origin": f"https://{alice['host']}"}
    seen = json.load(get(alice, "/page?x=1", b"x" * 3_000_000))
    assert (seen["url"], seen["size"], seen["cookie"]) == ("/page?x=1", 3_000_000, "a=1")
    assert (seen["host"], seen["origin"]) == ("localhost:3000", "http://localhost:3000")
    first, second = over_websocket(alice)
    assert (json.loads(first)["cookie"], second) == ("a=1", "hello from alice")
    pytest.raises(http.client.IncompleteRead, get(alice, "/cut").read)
    with socket.create_connection(("127.0.0.1", 8081)) as dropped:
        head = "".join(f"{name}: {value}\r\n" for name, value in alice.items())
        dropped.sendall(f"POST / HTTP/1.1\r\n{head}content-length: 9\r\n\r\nhalf".encode())
    assert [get(alice).status for _ in range(3)] == [200] * 3
    assert get(enter(link("alice", 3001))).status == 502
    world.eventually(lambda: len(world.processes("alice")) == 1, "only the dev server")


def test_nobody_else_is_let_in(link):
    url = link("alice")
    alice, bob = enter(url), enter(link("bob"))
    assert len({alice["host"], bob["host"], link("alice", 3001).netloc}) == 3
    assert follow(url).status == 403  # a link works once
    assert follow(link("bob")._replace(netloc=alice["host"])).status == 403
    assert get(bob).status == 502  # his own port 3000
    for headers in (
        {"host": alice["host"]},
        {**alice, "cookie": bob["cookie"]},
        {**alice, "cookie": alice["cookie"][:-1]},
        {**alice, "origin": f"https://{bob['host']}"},
    ):
        assert get(headers).status == 403 and over_websocket(headers) == ["refused"]
