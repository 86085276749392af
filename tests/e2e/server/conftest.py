"""These tests work in a qemu guest, and leave their world alone."""

import pytest

from guest import Guest


@pytest.fixture(scope="module")
def server():
    """Freshly booted, with nothing of usher: `server.sh(guest.INSTALL)` installs it."""
    with Guest() as booted:
        yield booted
