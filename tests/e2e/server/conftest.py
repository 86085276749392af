"""These tests work in a qemu guest, and leave their world alone."""

import pytest

from guest import Guest


@pytest.fixture(scope="module")
def server(request):
    """Freshly booted, with nothing of usher: `server.sh(guest.INSTALL)` installs it."""
    with Guest(getattr(request.module, "EXTRA", ())) as booted:
        yield booted
