import pytest

import brokering


@pytest.fixture
def broker(clean_slate):
    """A network of the member's own needs one. No test here calls an upstream."""
    with brokering.Broker("https://models.test", "sk-made-up-key-that-is-never-sent") as running:
        yield running
