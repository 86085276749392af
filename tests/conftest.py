"""Fixtures for the system tests. scripts/test gives each test file a fresh world."""

import pytest

pytest.register_assert_rewrite("world", "stored", "enrolled", "promised")

import world  # noqa: E402
from upstream import MockUpstream  # noqa: E402

outcomes = {}


def pytest_addoption(parser):
    parser.addoption("--results", help="write each test's outcome to this file")
    parser.addoption("--every-fault", action="store_true", help="inject all faults, not a sample")
    parser.addoption("--full", action="store_true", help="add the tests and sizes that CI omits")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--full"):
        return
    config.hook.pytest_deselected(items=[x for x in items if x.get_closest_marker("full")])
    items[:] = [x for x in items if not x.get_closest_marker("full")]


def pytest_runtest_logreport(report):
    if report.skipped:
        outcomes[report.nodeid] = ("skipped", report.longrepr[2].removeprefix("Skipped: "))
    elif report.failed or report.when == "call":
        outcomes[report.nodeid] = (report.outcome, "")


def pytest_sessionfinish(session):
    if path := session.config.getoption("--results"):
        with open(path, "w") as results:
            for name, (outcome, reason) in outcomes.items():
                print(outcome, name, reason, sep="\t", file=results)


@pytest.fixture(scope="session", autouse=True)
def accounts():
    world.add_accounts()


@pytest.fixture(autouse=True)
def clean_slate(accounts, request):
    """Each test starts with the usual policy and empty homes, and leaves no process."""
    people = (*world.MEMBERS, "owner")
    world.reset_config()
    for name in people:
        world.empty_home(name)
    earlier = set(world.parents())
    yield
    if outcomes.get(request.node.nodeid, [None])[0] == "failed":
        world.kill_all_but(earlier)
    for name in people:
        world.kill_processes(name)


@pytest.fixture(scope="session")
def syslog_listener():
    return world.Syslog()


@pytest.fixture
def syslog(syslog_listener):
    syslog_listener.take()
    return syslog_listener


@pytest.fixture(scope="session")
def mock():
    server = world.MockModel()
    yield server
    server.close()


@pytest.fixture(scope="module")
def upstream():
    server = MockUpstream()
    yield server
    server.close()
