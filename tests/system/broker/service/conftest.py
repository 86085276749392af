"""The broker alone, with a plain HTTP client in place of a harness."""

import pytest

from brokering import Broker
from scripted_upstream import KEY, ScriptedUpstream


@pytest.fixture
def upstream():
    server = ScriptedUpstream()
    yield server
    server.close()


@pytest.fixture
def broker(upstream):
    with Broker(upstream.url, KEY) as running:
        yield running
