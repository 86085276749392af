"""docs/operating.md: members' limits, and all else that needs a real cgroup v2."""

import json
import shlex

import pytest

import guest
import packaged
import recipes
import served
import world
from served import launch

GUIDE = world.SOURCE / "docs/operating.md"
TOP = "/sys/fs/cgroup/usher.slice/usher-runs.service"
OVERRIDE = "/etc/usher/policy.d/10-test.conf"
DEAF_TREE = "trap '' TERM HUP; setsid sleep 9999 & (sleep 9999 &); echo up; sleep 9999"
IDLE = "echo up; exec sleep 9999"
# Holds its buffer until the sleep ends, since nobody reads the pipe. It says "up" once it has it.
HOLD = "dd if=/dev/zero bs={}M count=1 | {{ head -c 1 >/dev/null; echo up; sleep 9999; }}"
FORK_LOOP = """perl -MPOSIX -e '$SIG{TERM} = "IGNORE"; $| = 1; $first = $$; while (1) {
    $pid = fork; if ($$ == $first && !defined $pid) { print "full\n"; $first = 0 }
    setsid if defined $pid && !$pid }'"""


def printed(name):
    return recipes.recipe(name, GUIDE)


@pytest.fixture(scope="module")
def installed(server):
    """The guide's limits, under the shipped unit."""
    server.sh(guest.INSTALL)
    served.add_accounts(server)
    assert server.run("systemctl is-active usher-runs").stdout == "inactive\n"
    assert server.sh(served.LIMIT_MEMBERS).endswith("0 findings\n")
    return served.Backend(server)


@pytest.fixture
def backend(server, installed):
    yield installed
    server.sh(f"rm -f {OVERRIDE}; usher stop --all --grace=0 || [ $? = 1 ]")


def limit(server, member, lines):
    server.write(OVERRIDE, f"[protect test]\nmembers = {member}\n{lines}\n")


def cgroup_of(member):
    return f"{TOP}/$(id -u {member})"


def runs(backend):
    return json.loads(backend.sh("usher ps --json"))["runs"]


def last_event(server, job):
    server.eventually(f"test -s {job}.status")
    return json.loads(server.sh(f"grep '^{{' {job}.err | tail -n 1"))


def left_of(server, member):
    """The processes that live. The dead may wait a moment for systemd to reap them."""
    return server.run(f"ps -U {member} -o stat= | grep -v Z").stdout.split()


def kill_keepers(server):
    server.sh(f"kill -KILL $(cat {TOP}/keepers/cgroup.procs)")


def test_the_guides_limits_are_the_kernels(server, backend):
    script = f"cd {cgroup_of('alice')}; cat memory.max memory.swap.max cpu.max pids.max"
    assert backend.as_member("alice", script) == f"{4 << 30}\n0\n200000 100000\n2000\n"
    plan = backend.as_member("alice", "true", "--dry-run")
    assert "memory=4G cpu=200% tasks=2000" in plan
    ends = server.eventually(printed("ends"))
    assert " ended=exit status=0 " in ends and " oom_kills=0 " in ends


def test_two_callers_runs_share_the_members_limit(server, backend):
    limit(server, "alice", "memory = 50M")
    backend.start(launch(HOLD.format(30)))
    backend.as_member("bob", "dd if=/dev/zero of=/dev/null bs=60M count=1")
    kills = f"grep -x 'oom_kill [0-9]*' {cgroup_of('alice')}/memory.events"
    before = server.sh(kills)
    server.run(launch("exec dd if=/dev/zero of=/dev/null bs=30M count=1"))
    assert server.sh(kills) != before


def test_a_member_who_allocates_without_end_is_killed_alone(server, backend):
    limit(server, "alice", "memory = 30 MB")
    backend.start(launch(IDLE, member="bob"))
    result = backend.run(launch("exec tail /dev/zero", "--status-fd=1"))
    end = json.loads(result.stdout.splitlines()[-1])
    assert (end["signal"], end["reason"], end["oom_kills"]) == (9, "exit", 1)
    # The kernel lets a process that it is killing go a little over.
    assert 25 << 20 < end["peak_memory"] < 45 << 20 and end["cpu_seconds"] > 0
    assert "the member's memory limit is 30M" in result.stderr
    assert [run["member"] for run in runs(backend)] == ["bob"]


def test_the_unit_bounds_all_members_together(server, backend):
    assert 1 << 30 < int(server.sh(f"cat {TOP}/memory.max")) < 3 << 29  # of under 2 GiB
    server.sh(printed("together").replace("60%", "60M"))
    try:
        backend.start(launch(IDLE, member="bob"))
        assert backend.run(launch("exec tail /dev/zero")).returncode == 137
        assert [run["member"] for run in runs(backend)] == ["bob"]
    finally:
        server.sh(printed("together"))


def test_fifty_spinning_processes_get_no_more_than_one(server, backend):
    spin = "echo up; while :; do :; done"
    backend.start(launch(spin, member="bob"))
    crowd = "for i in $(seq 50); do { read x <go; while :; do :; done; } & done; echo up; wait"
    backend.start(launch(f"mkfifo go; {crowd}"))
    used = "; ".join(f"head -n 1 {cgroup_of(name)}/cpu.stat" for name in ("alice", "bob"))
    lines = server.sh(f": >~alice/go; sleep 1; {used}; sleep 2; {used}; pgrep -c -U alice -r R")
    *counts, spinning = [int(line.split()[-1]) for line in lines.splitlines()]
    assert spinning == 50
    assert 0 < counts[2] - counts[0] < 1.5 * (counts[3] - counts[1])


def test_a_member_can_neither_leave_nor_raise_a_limit(backend):
    script = f"""own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
        for folder in $own $own/.. {TOP} {TOP}/keepers {TOP}/holder /sys/fs/cgroup; do
            echo $$ >$folder/cgroup.procs && echo moved
            echo max >$folder/memory.max && echo raised
            echo 1 >$folder/cgroup.kill && echo killed
            mkdir $folder/mine && echo made
        done 2>/dev/null
        cd $own/..; pwd -P; echo {cgroup_of("alice")}"""
    found, expected = backend.as_member("alice", script).splitlines()
    assert found == expected


def test_a_caller_cannot_skip_them_by_calling_usher_root(server, backend):
    argv = [world.ROOT, "exec", "alice", "shell", "", "", "--", "-c", "cat /proc/self/cgroup"]
    member = server.sh("id -u alice").strip()
    assert f"/usher-runs.service/{member}/" in backend.sh(shlex.join(argv))


class TestNothingOutlivesARun:
    def test_a_spinning_fork_loop(self, server, backend):
        limit(server, "alice", "tasks = 60")
        job = backend.start(launch("exec " + FORK_LOOP, "--status-fd=2", "--id=conversation-17"))
        backend.sh(printed("stop"))
        assert left_of(server, "alice") == []
        end = last_event(server, job)
        assert (end["reason"], end["leftovers"], end["survivors"]) == ("stopped", 59, 0)

    def test_a_killed_keeper(self, server, backend):
        job = backend.start(launch(DEAF_TREE, "--status-fd=2"))
        kill_keepers(server)
        assert last_event(server, job)["code"] == "keeper-lost"
        assert left_of(server, "alice") == []

    def test_a_killed_backend(self, server, backend):
        backend.start(launch(DEAF_TREE, "--grace=1h"))
        old = server.sh("systemctl show -P MainPID backend").strip()
        server.sh("systemctl kill -s KILL backend")
        server.eventually("! pgrep -U alice")
        server.eventually(f"systemctl show -P MainPID backend | grep -vx -e 0 -e {old}")

    def test_usher_and_the_keeper_killed_together(self, server, backend):
        backend.start(launch(DEAF_TREE, "--id=orphan"))
        both = "$(pgrep -U chat usher)"
        server.sh(f"pids={both}; kill -STOP $pids; kill -KILL $pids")
        (run,) = runs(backend)
        assert (run["id"], run["caller"], run["guarded"]) == ("orphan", "chat", False)
        assert run["processes"] >= 2 and run["memory"] > 0
        assert server.run("usher stop --all", user="bob").returncode == 1
        backend.sh(f"usher stop --grace=0.1 {run['run']}")
        assert left_of(server, "alice") == []

    def test_runs_without_a_keeper_get_term_first(self, server, backend):
        polite = "trap 'touch polite; exit' TERM; echo up; sleep 9999 & wait"
        backend.start(launch(polite, "--exec"))
        backend.as_member("bob", "setsid sleep 9999 >/dev/null 2>&1 &", "--keep-background")
        assert {run["member"] for run in runs(backend)} == {"alice", "bob"}
        backend.sh("usher stop --all --grace=1h")
        assert left_of(server, "alice,bob") == []
        server.sh("rm ~alice/polite")

    def test_the_backends_unit_ends_them_too(self, server, backend):
        backend.start(launch(IDLE, "--exec"))
        server.sh("systemctl restart backend")
        assert left_of(server, "alice") == []


COUNTER = """n=0; touch /tmp/$$
until [ -e enough ]; do echo $((n += 1)); sleep 0.3; done
[ -e /tmp/$$ ] && echo last; exit 7"""
# A backend that appends each run's lines to a file, whose size is thus its offset.
READER = """\
#!/bin/bash
# Release {release}.
cd /srv/chat/lines
declare -A fds
for id in plain limited; do
    from=$(stat -c %s $id)
    exec {{fd}}< <(exec usher attach --keep --id $id --from $from --status-fd 9 9>$id.events)
    fds[$id]=$fd
done
while ((${{#fds[@]}})); do
    for id in "${{!fds[@]}}"; do
        if read -r line <&${{fds[$id]}}; then echo "$line" >>$id; else unset "fds[$id]"; fi
    done
    echo {release} >reading
done
exec sleep 9999
"""


def deploy(server, release):
    """Upgrades the backend, restarts or kills it, and waits until the new one has read a line."""
    server.write("/opt/backend/new", READER.format(release=release), 0o755)
    kill = "systemctl kill --kill-whom=main -s KILL backend"
    server.sh(
        f"""mv /opt/backend/new /opt/backend/reader
        {kill if release % 2 else "systemctl restart backend"}
        timeout 300 sh -c 'until grep -qx {release} ~chat/lines/reading; do sleep 0.2; done'"""
    )


def test_detached_runs_live_through_deploys_and_an_upgrade_of_usher(server, backend, request):
    """One of the two has a cgroup, and the other is in the backend's."""
    deploys = 20 if request.config.getoption("--full") else 4
    config = "/etc/usher/policy.d/20-limits.conf"
    server.sh("mkdir ~/lines; cd ~/lines; touch plain limited reading", user="chat")
    server.sh(f"mv {config} /run/limits.conf")
    backend.as_member("alice", COUNTER, "--detach", "--id=plain")
    server.sh(f"mv /run/limits.conf {config}")
    limited = backend.as_member("alice", COUNTER, "--detach", "--id=limited").strip()
    assert server.sh(f"cat {TOP}/$(id -u alice)/{limited}/cgroup.procs") != ""
    backend.start(launch(IDLE, member="bob"))

    server.write("/opt/backend/reader", READER.format(release=0), 0o755)
    reader = ["ExecStart=", "ExecStart=/opt/backend/reader", "[Unit]", "StartLimitIntervalSec=0"]
    backend.restart_with(*reader)
    try:
        assert left_of(server, "bob") == []
        for release in range(1, deploys + 1):
            deploy(server, release)
            if release == deploys // 2:
                server.sh(guest.INSTALL)
        server.sh("touch ~alice/enough")
        for name in ("plain", "limited"):
            end = server.eventually(f"grep exited ~chat/lines/{name}.events")
            lines = server.eventually(f"cd ~chat/lines; grep -q last {name} && cat {name}").split()
            assert lines == [*map(str, range(1, len(lines))), "last"] and len(lines) > deploys
            assert json.loads(end)["status"] == 7
        server.sh("usher stop --all", user="chat")
        server.eventually("! pgrep -U chat usher")
        assert server.sh("ls ~chat/.local/state/usher") == ""
    finally:
        backend.restart_with()


def test_exec_is_no_way_round_tasks(server, backend):
    limit(server, "alice", "tasks = 1")
    backend.start(launch(IDLE, "--exec"))
    world.assert_refused(backend.run(launch("echo ran", "--exec")), "limit on tasks")


def test_empty_cgroups_do_not_pile_up(server, backend):
    """tests/bench/bench_limits.py counts them after a thousand runs."""
    backend.sh(f"for i in 1 2 3 4 5; do {launch('true')}; {launch('true', '--exec')}; done")
    assert len(server.sh(f"find {cgroup_of('alice')} -mindepth 1 -type d").split()) == 1


def test_an_upgrade_ends_no_run_and_a_stop_of_the_unit_ends_all(server, backend):
    backend.start(launch(DEAF_TREE))
    server.sh(f"cp {guest.CHECKOUT}/build/packages/*.deb /opt; {packaged.NEXT_RELEASE}")
    server.sh("dpkg --force-confold --install /opt/next/*.deb; rm -f /etc/usher/*.dpkg-dist")
    (run,) = runs(backend)
    assert (run["guarded"], run["processes"]) == (True, 4)
    server.sh("systemctl stop usher-runs")
    try:
        assert left_of(server, "alice") == runs(backend) == []
        assert_cannot_limit(backend.run, "usher-runs", "there is no cgroup")
    finally:
        server.sh("systemctl start usher-runs")
    assert backend.as_member("alice", "id -un") == "alice\n"


def assert_cannot_limit(run, refusal, finding):
    result = run(launch("id", "--status-fd=1"))
    assert (result.returncode, json.loads(result.stdout)["code"]) == (125, "cannot-limit")
    assert refusal in result.stderr
    checked = run("usher check")
    assert checked.returncode == 1 and finding in checked.stdout, checked.stdout


def test_a_read_only_mount_and_its_cure(server, backend):
    unit = "systemd-run -qP -p User=chat -p ProtectControlGroups=yes"
    assert_cannot_limit(lambda line: server.run(f"{unit} {line}"), "ReadWritePaths", "read-only")
    cure = "-p ReadWritePaths=-/sys/fs/cgroup/usher.slice"
    assert server.sh(f"{unit} {cure} {launch('id -un')}") == "alice\n"


@pytest.mark.parametrize(
    "make, finding",
    [
        ("mkdir -p /sys/fs/cgroup/bare/inner", "lacks the controller memory"),
        ("systemd-run -u busy -p Delegate=yes sleep 9999", "has a process of its own"),
    ],
    ids=["a missing controller", "a busy cgroup"],
)
def test_a_cgroup_that_cannot_hold_runs(server, backend, make, finding):
    cgroup = "/bare/inner" if "bare" in make else "/system.slice/busy.service"
    policy = "/etc/usher/policy.d/20-limits.conf"
    server.sh(f"{make}; sed -i.kept 's|^cgroup.*|cgroup = {cgroup}|' {policy}")
    try:
        assert_cannot_limit(backend.run, "usher check tells why", finding)
    finally:
        server.sh(f"mv {policy}.kept {policy}")
