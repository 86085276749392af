"""Each system call of the steps that make namespaces fails in turn."""

import contextlib
import errno
import os

import pytest

import world
from guarded import Run
from injection import AS_CHAT, drivers_process, with_failed_call
from world import OWN_TMP, protect, sh, shell, write

pytestmark = pytest.mark.usefixtures("broker")

HOSTS = os.readlink("/proc/self/ns/net")
# One line for each thing that the steps give.
FACTS = """readlink /proc/self/ns/net
test -e /proc/1 && echo processes shared
test -e /tmp/hosts -o -e /var/tmp/hosts -o -e /dev/shm/hosts && echo tmp shared
test -e /run/dbus/hosts && echo bus shared
test -e /run/usher-broker/socket || echo no broker
touch /tmp/a /var/tmp/a /dev/shm/a || echo no room
bash -c ': </dev/tcp/127.0.0.1/1' 2>&1 | grep -q refused || echo no loopback
echo /run/w*"""
LAUNCH = [*AS_CHAT, *shell(FACTS)]
# The kernel has no error for these as they are called.
CANNOT_FAIL = ("close", "umask", "brk")


@pytest.fixture(scope="module", autouse=True)
def hosts_files():
    for folder in ("/tmp", "/var/tmp", "/dev/shm", "/run/dbus"):
        write(f"{folder}/hosts", "")


def between(calls, process, is_first, is_past):
    ours = [call for call in calls if call.process == process]
    first = next(at for at, call in enumerate(ours) if is_first(call))
    past = next(at for at, call in enumerate(ours) if at > first and is_past(call))
    return [call for call in ours[first:past] if call.name not in CANNOT_FAIL]


def network_calls(calls):
    is_audit = lambda call: call.name == "rt_sigprocmask"  # noqa: E731
    return between(calls, 0, lambda call: call.path == "/proc/self/ns/pid", is_audit)


def mount_calls(calls):
    child = drivers_process(calls)
    return between(calls, child, lambda x: x.name == "unshare", lambda x: x.name == "prctl")


def afresh(call=None, cause=errno.EIO):
    sh(f"rm -rf {OWN_TMP}")
    return with_failed_call(LAUNCH, call, cause) if call else with_failed_call(LAUNCH)


def harm(result, expected, network):
    """What is wrong with a launch that met a fault. `network` is the one to be in, if any."""
    if not result.stdout:
        return result.returncode != 125 and f"status {result.returncode}"
    ours, *facts = result.stdout.splitlines()
    if ours == HOSTS or (network and ours != network) or facts != expected:
        return result.stdout
    return None


@contextlib.contextmanager
def earlier_run():
    run = Run("readlink /proc/self/ns/net; read _")
    yield run.process.stdout.readline().strip()
    run.process.communicate("\n")


@pytest.mark.parametrize("network,run", [("listed", "/run/w*"), ("open", "/run/world")])
def test_a_fault_in_the_mounts_ends_the_launch_or_does_no_harm(network, run):
    protect(f"network = {network}")
    sound, calls = afresh()
    assert sound.stdout.splitlines()[1:] == [run]
    faults = mount_calls(calls)
    if network == "open":  # only there does the hiding of the bus show
        faults = [call for call in faults if call.name == "mount"]
    harms = {call: harm(afresh(call)[0], [run], None) for call in faults}
    assert len(harms) > 5 and {call: each for call, each in harms.items() if each} == {}


@pytest.mark.parametrize("before", [contextlib.nullcontext, earlier_run], ids=["first", "later"])
def test_a_fault_in_the_network_ends_the_launch_or_does_no_harm(before):
    protect("network = listed")
    with before() as network:
        faults = network_calls(with_failed_call(LAUNCH)[1])
        results = {call: with_failed_call(LAUNCH, call)[0] for call in faults}
    harms = {call: harm(result, ["/run/w*"], network) for call, result in results.items()}
    assert len(harms) > 5 and {call: each for call, each in harms.items() if each} == {}
    # A launch that went on without one of the locks would look sound, and split the network later.
    lock = [call for call in faults if call.name in ("flock", "fcntl")]
    needed = [lock[0], *lock[-2:]]
    assert [results[call].returncode for call in needed] == [125] * 3


def test_a_keeper_that_ends_meanwhile_is_passed_over():
    protect("network = open")
    with earlier_run() as network:
        (join,) = (call for call in with_failed_call(LAUNCH)[1] if call.name == "setns")
        assert with_failed_call(LAUNCH, join, errno.ESRCH)[0].stdout.startswith(network)


@pytest.mark.parametrize(
    "step,given_up",
    [(0, ["processes", "tmp", "bus"]), (1, ["processes", "tmp", "bus"]), (2, ["processes", "bus"])],
    ids=["unshare", "slaves", "proc"],
)
def test_the_default_mounts_give_way_to_eperm_alone(step, given_up):
    call = mount_calls(afresh()[1])[step]
    said = afresh(call, errno.EPERM)[0].stdout.splitlines()
    assert [line.split()[0] for line in said if line.endswith("shared")] == given_up
    for cause in (errno.EACCES, errno.ENOSPC, errno.EINVAL):
        world.assert_refused(afresh(call, cause)[0], os.strerror(cause))


def test_a_network_that_was_asked_for_never_gives_way():
    protect("network = listed")
    for call in (call for call in afresh()[1] if call.name == "unshare"):
        world.assert_refused(afresh(call, errno.EPERM)[0])


def test_the_default_network_gives_way_to_eperm_alone():
    protect("broker = anthropic")
    (make,) = (call for call in network_calls(afresh()[1]) if call.name == "unshare")
    assert afresh(make, errno.EPERM)[0].stdout.startswith(HOSTS)
    world.assert_refused(afresh(make, errno.ENOSPC)[0], "max_net_namespaces")
