"""Runs examples/webchat as its guide says, and calls its API."""

import configparser
import http.client
import json
import shlex
from pathlib import Path

import world

EXAMPLE = world.SOURCE / "examples/webchat"
INSTALLED = Path("/opt/webchat")


def install():
    world.sh(f"cp -r {EXAMPLE} /opt/; chmod -R a+rX {INSTALLED}")


def unit():
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(EXAMPLE / "webchat.service")
    return parser["Service"]


def invite(*words):
    return world.run(["node", INSTALLED / "invite.js", *words])


class Server:
    """The backend, with the unit's user, command and environment. It logs to our stderr."""

    def __init__(self, env):
        self.env = env
        self.start()

    def start(self):
        service = unit()
        env = dict(each.split("=", 1) for each in shlex.split(service["Environment"]))
        command = shlex.split(service["ExecStart"])
        self.process = world.spawn(command, service["User"], env={**env, **self.env}, stderr=None)
        assert self.process.stdout.readline() == "listening on http://127.0.0.1:8080\n"

    def kill(self):
        self.process.kill()
        self.process.wait()


class Client:
    """Whoever holds a sign-in link."""

    def __init__(self, link):
        self.link = link.strip()
        self.address, self.token = self.link.removeprefix("http://").split("/#")

    @classmethod
    def invited(cls, member):
        return cls(invite(member).stdout)

    def request(self, method, path="", body=None, headers=()):
        connection = http.client.HTTPConnection(self.address, timeout=300)
        headers = {"Authorization": f"Bearer {self.token}", "Connection": "close", **dict(headers)}
        connection.request(method, f"/api/conversations{path}", body, headers)
        return connection.getresponse()

    def post(self, prompt, conversation=None, **fields):
        path = f"/{conversation}" if conversation else ""
        return self.request("POST", path, json.dumps({"prompt": prompt, **fields}))

    def send(self, prompt, conversation=None, **fields):
        """Starts a turn, and gives the conversation's id."""
        response = self.post(prompt, conversation, **fields)
        assert response.status == 200, response.read()
        return json.load(response)["id"]

    def follow(self, conversation):
        """The entries as they come, until no turn is running."""
        return map(json.loads, self.request("GET", f"/{conversation}"))

    def conversations(self):
        return [each["id"] for each in json.load(self.request("GET"))["conversations"]]


def fields(entries, kind, field="text"):
    return [entry[field] for entry in entries if entry["type"] == kind]
