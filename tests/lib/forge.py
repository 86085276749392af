"""What a developer's tools speak to, each behind a key: the real `git http-backend`, and mocks of
GitHub's API, an npm registry and an MCP server."""

import base64
import contextlib
import hashlib
import io
import json
import subprocess
import tarfile
from pathlib import Path

import world

ROOT = Path("/srv/forge")
REPOSITORIES = f"""rm -rf {ROOT}; mkdir -p {ROOT}/acme; cd {ROOT}
export GIT_AUTHOR_NAME=Acme GIT_AUTHOR_EMAIL=acme@example.com
export GIT_COMMITTER_NAME=Acme GIT_COMMITTER_EMAIL=acme@example.com
git init -q -b main work; cd work
echo library >README; git add .; git commit -qm one; git clone -q --bare . ../acme/library.git
printf '[submodule "library"]\\npath = library\\nurl = ../library.git\\n' >.gitmodules
git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),library
echo site >README; git add README .gitmodules; git commit -qm two; git branch agents/bob/work
git clone -q --bare . ../acme/site.git; git clone -q --bare . ../other/secret.git
cat >>../acme/site.git/config <<END
[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
[receive]
advertisePushOptions = true
certNonceSeed = seed
unpackLimit = 1
END
"""


def basic(key):
    return "Basic " + base64.b64encode(f"x-access-token:{key}".encode()).decode()


def behind(authorization, answer):
    """Serves only requests that have this value in their Authorization."""

    def check(request):
        if request.headers.get_all("Authorization") == [authorization]:
            return answer(request)
        request.body()
        request.reply("bad credentials\n", 401, {"WWW-Authenticate": 'Basic realm="forge"'})

    return check


def reply_json(request, value, status=200):
    request.reply(json.dumps(value), status, {"Content-Type": "application/json"})


def make_repositories():
    """acme/site has two commits, a branch of bob's, and acme/library as a submodule."""
    world.sh(REPOSITORIES)


def refs(repository="acme/site"):
    listed = world.sh(f"git -C {ROOT}/{repository}.git for-each-ref")
    return {line.split()[2]: line.split()[0] for line in listed.splitlines()}


def git(request):
    """Takes a repository's URL with or without .git, as GitHub does."""
    path, _, query = request.path.partition("?")
    env = {
        "GIT_PROJECT_ROOT": str(ROOT),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "key",
        "REQUEST_METHOD": request.command,
        "PATH_INFO": path,
        "QUERY_STRING": query,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        "HTTP_GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
    }
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": False}
    with world.spawn(["git", "http-backend"], user="root", env=env, **pipes) as backend:
        with contextlib.suppress(BrokenPipeError), backend.stdin:
            backend.stdin.writelines(request.pieces())
        lines = iter(backend.stdout.readline, b"\r\n")
        headers = dict(line.decode().strip().split(": ", 1) for line in lines)
        status = int(headers.pop("Status", "200").split()[0])
        request.stream(iter(lambda: backend.stdout.read1(1 << 20), b""), status, headers)


class Api:
    """Opens pull requests, and keeps them in `pulls`."""

    def __init__(self):
        self.pulls = []

    def __call__(self, request):
        body = request.body()
        if (request.command, request.path) != ("POST", "/repos/acme/site/pulls"):
            return reply_json(request, {"message": "Not Found"}, 404)
        pull = json.loads(body)
        if f"refs/heads/{pull['head']}" not in refs():
            return reply_json(request, {"message": "Validation Failed"}, 422)
        self.pulls.append(pull)
        url = f"https://github.com/acme/site/pull/{len(self.pulls)}"
        reply_json(request, {"number": len(self.pulls), "html_url": url}, 201)


class Registry:
    """Has the one package @acme/ui."""

    MANIFEST = {"name": "@acme/ui", "version": "1.0.0"}
    TARBALL = "/@acme/ui/-/ui-1.0.0.tgz"

    def __init__(self):
        packed, manifest = io.BytesIO(), json.dumps(self.MANIFEST).encode()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            entry = tarfile.TarInfo("package/package.json")
            entry.size = len(manifest)
            archive.addfile(entry, io.BytesIO(manifest))
        self.tarball = packed.getvalue()

    def __call__(self, request):
        request.body()
        if request.path == self.TARBALL:
            return request.reply(self.tarball)
        if request.path.lower() != "/@acme%2fui":
            return reply_json(request, {"error": "Not found"}, 404)
        dist = {
            "tarball": f"https://{request.server.name}{self.TARBALL}",
            "integrity": "sha512-"
            + base64.b64encode(hashlib.sha512(self.tarball).digest()).decode(),
        }
        versions = {"1.0.0": {**self.MANIFEST, "dist": dist}}
        reply_json(
            request, {"name": "@acme/ui", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        )


def mcp(request):
    """Streamable HTTP, which answers each call with one server-sent event."""
    body = request.body()
    if request.command != "POST":
        return request.reply(status=405)
    call = json.loads(body)
    if "id" not in call:
        return request.reply(status=202)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tickets", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "find_ticket", "inputSchema": {"type": "object"}}]},
    }
    outcome = {"error": {"code": -32601, "message": "Method not found"}}
    if call["method"] in results:
        outcome = {"result": results[call["method"]]}
    event = (
        f"event: message\ndata: {json.dumps({'jsonrpc': '2.0', 'id': call['id'], **outcome})}\n\n"
    )
    request.stream([event.encode()], headers={"Content-Type": "text/event-stream"})
