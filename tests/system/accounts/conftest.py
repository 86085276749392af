import pytest

import enrolled


@pytest.fixture(autouse=True)
def host(clean_slate):
    with enrolled.host():
        yield
