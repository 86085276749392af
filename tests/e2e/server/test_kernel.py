"""The tests that lean hardest on the kernel, again on Debian's own."""

import pytest

import guest
import world

EXTRA = [world.BUILD / "tests/probe"]
PYTEST = "python3 -m pytest -q -p no:cacheprovider --tb=short --durations=15 --results=/run/results"
# Those whose outcome depends most on the kernel's version.
IN_CI = """a_stop_is_term sigkill_of_usher changing_its_pid children_of_threads killing_all_that
backend_dying killed_keeper keep_background confine_allows""".split()


@pytest.fixture(scope="module", autouse=True)
def as_world(server):
    """The guest is as disposable as a world, so it only has to look like one."""
    server.sh(guest.INSTALL)
    server.sh(
        f"""mkdir -p {world.SOURCE} {world.BUILD}/tests
        mount --bind {guest.CHECKOUT} {world.SOURCE}
        mount --bind {guest.EXTRA} {world.BUILD}/tests"""
    )


def test_the_guard_and_confine(server, request):
    files = "tests/system/guard/test_guard.py tests/system/run/test_restrictions.py"
    # Git's part has nothing to do with the kernel. A fork loop takes all of an emulated processor,
    # so that the test gets no time to stop it.
    choice = "not push and not git and not hooks"
    if server.accelerator == "tcg":
        choice += " and not fork_loop"
    if not request.config.getoption("--full"):
        choice += f" and ({' or '.join(IN_CI)})"
    namespace = "unshare --pid --fork --mount-proc tini --"
    server.sh(f"cd {world.SOURCE}; {namespace} {PYTEST} {files} -k '{choice}'", seconds=1500)
    results = server.sh("cat /run/results").splitlines()
    assert [line for line in results if not line.startswith("passed")] == []
    for name in ("test_a_stop_is_term_then_grace_then_kill", "test_confine_allows_writes"):
        assert any(name in line for line in results)
