"""One backend and one browser serve all the tests of a file."""

import pytest

import brokering
import enrolled
import webchat
import world
from browser import Browser
from webchat import Client

# The mock counts 10 tokens in and 5 out, so each request costs 15 cents.
PRICES = "[price *]\ninput = 10000\noutput = 10000\ncache_read = 0\ncache_write = 0\n"


@pytest.fixture(scope="module")
def backend(accounts, mock):
    webchat.install()
    world.sh(f"usher install claude {world.CLAUDE}")
    server = webchat.Server({**mock.claude_env, "DATABASE_URL": "backend-only"})
    yield server
    server.kill()


@pytest.fixture
def server(clean_slate, backend):
    """It is left with no turn, conversation or member."""
    yield backend
    world.reset_config()

    def all_ended():
        world.usher("stop", "--all", "--grace", "0")
        return not webchat.sql("SELECT id FROM conversations WHERE running")

    world.eventually(all_ended, "the turns' end", seconds=120)
    for table in ("entries", "conversations", "sessions", "people"):
        webchat.sql(f"DELETE FROM {table}")


@pytest.fixture
def broker(server, mock):
    """With the chat's own rule."""
    with enrolled.host():
        world.policy("")
        world.write(world.ETC / "policy.d/chat.conf", webchat.RULE.read_text())
        config = {"each": "budget = $5/day", "prices": PRICES}
        with brokering.Broker(mock.url, "sk-of-the-team", **config) as running:
            yield running


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def open_tab(chromium):
    yield chromium.open
    assert chromium.close_tabs() == []


@pytest.fixture
def alice(server):
    return Client.invited("--admin", "alice")


@pytest.fixture
def bob(server):
    return Client.invited("bob")
