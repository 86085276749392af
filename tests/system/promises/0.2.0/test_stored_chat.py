"""The database of 0.2.0's web chat opens whole: people, links, sessions and conversations."""

import json
import time

import pytest

import webchat
import world
from promised import cut_to, printed_by_the_release
from webchat import Client

EACH_PERSON = pytest.mark.parametrize("account", ["m-alice", "m-bob"])


@pytest.fixture(scope="module")
def installed_chat():
    webchat.install()


@pytest.fixture
def server(upgraded_host, installed_chat):
    started = webchat.Server({})
    yield started
    started.kill()


@pytest.fixture
def then(server):
    return printed_by_the_release("chat")


def signed_in(then, account):
    return Client(then["people"][account]["link"])


@EACH_PERSON
def test_a_link_leads_to_the_same_conversations(then, account):
    client, stored = signed_in(then, account), then["people"][account]
    entries = {each: client.follow(each) for each in client.conversations()}
    listed = next(client.frames())["conversations"]
    assert cut_to(listed, stored["list"]) == stored["list"]
    assert cut_to(entries, stored["entries"]) == stored["entries"]


def test_the_team_has_the_same_admins_and_suspensions(then):
    alice, bob = signed_in(then, "m-alice"), signed_in(then, "m-bob")
    assert cut_to(alice.json("GET", "members"), then["team"]) == then["team"]
    assert bob.request("GET", "members").status == 403
    bob.headers = {}  # a browser in which nobody is signed in
    suspended = {"token": then["suspended_token"]}
    assert bob.request("POST", "session", suspended).status == 401
    alice.json("DELETE", f"members/{then['team'][-1]['account']}/suspension")
    assert bob.request("POST", "session", suspended).status == 200


def test_a_browser_stays_signed_in(then):
    stored = then["people"]
    age = int(time.time() * 1000) - stored["m-bob"]["list"][0]["updated"]
    webchat.sql("UPDATE sessions SET expires = expires + ?", [(age,)])
    client = Client(stored["m-alice"]["link"])
    client.headers = stored["m-bob"]["headers"]
    assert client.conversations() == list(stored["m-bob"]["entries"])


def test_an_attachment_can_be_downloaded(then):
    ((prompt, _),) = then["people"]["m-bob"]["entries"].values()
    response = signed_in(then, "m-bob").request("GET", f"file?path={prompt['files'][0]['path']}")
    assert response.read() == b"attached"


def test_a_conversation_goes_on_in_its_folder_and_its_session(then):
    record = "import json, os, sys; json.dump([os.getcwd(), *sys.argv], open('seen', 'w'))"
    stand_in = world.write("/srv/tools/claude", f"#!/usr/bin/python3\n{record}\n", 0o755)
    world.profile("claude", f"program = {stand_in}\n")
    (site,) = [each for each in then["people"]["m-alice"]["list"] if each["title"] == "The site"]
    alice = signed_in(then, "m-alice")
    alice.follow(alice.send("go on", site["id"]))
    folder, *arguments = json.loads(world.sh("cat /srv/projects/p-site/seen"))
    assert folder == site["folder"] and site["session"] in " ".join(arguments)
