"""The broker as a member's way out, to hosts of the tests' own."""

import pytest

import outside
import world


@pytest.fixture(scope="module")
def net(accounts):
    return outside.Outside()


@pytest.fixture
def broker(net, clean_slate):
    net.forget()
    world.protect("network = listed")
    with outside.start_broker() as running:
        yield running
        assert "died of signal" not in running.log()
