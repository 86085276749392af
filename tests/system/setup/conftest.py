import pytest

import team_host


@pytest.fixture(autouse=True)
def fresh_host(clean_slate):
    with team_host.fresh():
        team_host.stand_in_for_npm()
        yield
