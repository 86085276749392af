import pytest

import clients


@pytest.fixture(params=clients.LANGUAGES)
def backend(request, clean_slate):
    with clients.backend(request.param) as started:
        yield started
