"""Runs examples/webchat as its guide says, and calls its API."""

import base64
import configparser
import http.client
import json
import re
import secrets
import shlex
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import world

EXAMPLE = world.SOURCE / "examples/webchat"
RULE = EXAMPLE / "demo/policy.conf"
INSTALLED = Path("/opt/usher/examples/webchat")
STATE = Path("/srv/chat/.local/state/webchat")
SITE = "http://127.0.0.1:8080/"


def install():
    copy = "cp -r --parents examples/webchat clients/node /opt/usher"
    world.sh(f"mkdir /opt/usher; {copy}; chmod -R a+rX /opt/usher", cwd=world.SOURCE)


def unit():
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(EXAMPLE / "webchat.service")
    return parser["Service"]


def invite(*words):
    return world.run(["node", INSTALLED / "invite.js", *words])


def demo_examples():
    """The messages that the demo tells people to try."""
    return re.findall(r"^    ([A-Z]+<<.*>>)", (EXAMPLE / "demo/inside").read_text(), re.M)


def sql(statement, rows=((),)):
    """Runs a statement on the chat's database, once for each row of values."""
    with closing(sqlite3.connect(STATE / "chat.db", 120)) as database, database:
        return [found for row in rows for found in database.execute(statement, row)]


def store_conversation(member, entries, title="Stored"):
    """A conversation that no claude had to write. Gives its id."""
    name = secrets.token_hex(8)
    columns = "conversations (id, member, title, updated)"
    sql(f"INSERT INTO {columns} VALUES (?, ?, ?, 86400000)", [(name, member, title)])
    rows = [(name, at + 1, each["type"], json.dumps(each)) for at, each in enumerate(entries)]
    sql("INSERT INTO entries VALUES (?, ?, ?, NULL, ?)", rows)
    return name


def thousand_messages():
    answer = "Answer **{}**\n\n- a list\n\n```js\nconst sum = (a, b) => a + b;\n```"
    for number in range(500):
        yield {"type": "prompt", "text": f"Question {number}"}
        yield {"type": "text", "text": answer.format(number)}


def stand_in(script):
    """For where only the chat's own behaviour matters, since claude is slow to start."""
    program = world.write("/usr/local/bin/stand-in", f"#!/bin/sh\n{script}\n", 0o755)
    world.profile("claude", f"program = {program}\n")


def path_id(path):
    return base64.urlsafe_b64encode(path.encode()).decode().rstrip("=")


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

    def restart(self, how=signal.SIGTERM):
        """As its unit does it."""
        self.process.send_signal(how)
        self.process.wait()
        world.run(shlex.split(unit()["ExecStopPost"].lstrip("-")))
        self.start()


class Client:
    """Whoever holds a sign-in link."""

    def __init__(self, link):
        self.link = link.strip()
        self.headers = {}
        response = self.request("POST", "session", {"token": self.link.split("#")[1]})
        assert response.status == 200, response.read()
        self.headers["Cookie"] = response.headers["Set-Cookie"].split(";")[0]
        self.headers["X-Secret"] = json.load(response)["secret"]

    @classmethod
    def invited(cls, *words):
        return cls(invite(*words).stdout)

    def request(self, method, path, body=None, headers=()):
        connection = http.client.HTTPConnection("127.0.0.1:8080", timeout=300)
        usual = {"Content-Type": "application/json", "Connection": "close", **self.headers}
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, f"/api/{path}", body, {**usual, **dict(headers)})
        return connection.getresponse()

    def json(self, method, path, body=None):
        response = self.request(method, path, body)
        assert response.status == 200, response.read()
        return json.load(response)

    def post(self, text, conversation="", **fields):
        message = {"key": secrets.token_hex(16), "text": text, "conversation": conversation}
        return self.request("POST", "messages", {**message, **fields})

    def send(self, text, conversation="", **fields):
        """Starts a turn, and gives the conversation's id."""
        response = self.post(text, conversation, **fields)
        assert response.status == 200, response.read()
        return json.load(response)["id"]

    def frames(self, conversation=""):
        return map(json.loads, self.request("GET", f"events?c={conversation}"))

    def question(self, conversation):
        """The route that answers the turn's question, once it has one. None if it ends without."""
        for frame in self.frames(conversation):
            if frame.get("turn", "as before") is None:
                return None
            if question := (frame.get("turn") or {}).get("question"):
                return f"conversations/{conversation}/questions/{question['id']}"

    def allow(self, conversation):
        self.json("POST", self.question(conversation), {"answer": "all"})
        return conversation

    def follow(self, conversation):
        """The entries, once no turn is running."""
        entries = []
        for frame in self.frames(conversation):
            entries += frame["entries"]
            if frame.get("turn", "as before") is None:
                return entries

    def conversations(self):
        return [each["id"] for each in next(self.frames())["conversations"]]


def fields(entries, kind, field="text"):
    return [entry[field] for entry in entries if entry["type"] == kind]
