"""One server's life: a set-up by hand, a backend's unit, an upgrade and a reboot."""

import json
import re

import pytest

import enrolled
import guest
import packaged
import recipes
import served
import webchat
import world
from served import launch

# The guest has no network, so claude has a stand-in.
CLAUDE = """\
#!/bin/sh
case $* in
--version) echo "2.1.0 (Claude Code)" ;;
*) echo "$(id -un) $PWD ${DATABASE_URL:-$ANTHROPIC_API_KEY} $(cat)" ;;
esac
"""
ANSWER = "alice /home/alice made-up-key Say hello\n"
DEAF_TREE = "trap '' TERM HUP; setsid sleep 9999 & (sleep 9999 &); echo up; sleep 9999"
# What the guide's table of settings to leave out is tried with, where it is not "yes".
VALUES = {
    "RestrictAddressFamilies": "AF_UNIX AF_INET",
    "SystemCallArchitectures": "native",
    "SystemCallFilter": "@system-service",
    "SystemCallLog": "@reboot",
}


@pytest.fixture(scope="module")
def installed_backend(server):
    server.write("/opt/claude", CLAUDE, 0o755)
    server.sh(f"{guest.INSTALL}; usher install claude /opt/claude")
    served.add_accounts(server)
    server.write("/etc/usher/secrets/alice.env", "ANTHROPIC_API_KEY=made-up-key\n", 0o600)
    return served.Backend(server)


@pytest.fixture
def backend(server, installed_backend):
    yield installed_backend
    if server.run(f"grep -q = {served.DROP_IN}").returncode == 0:
        installed_backend.restart_with()


def in_unit(server, setting, script):
    """A launch from a unit that has this one setting."""
    return server.run(f"systemd-run -qP -p User=chat -p '{setting}' {script}")


def members_processes(server):
    return server.run("pgrep -U alice,bob; pgrep -u alice,bob").stdout.split()


def test_a_launch_from_the_unit_and_its_line_in_the_journal(server, backend):
    seen = backend.as_member("alice", "id -un; cat /proc/self/cgroup", "--id=r-1")
    assert seen == "alice\n0::/system.slice/backend.service\n"
    line = server.eventually("journalctl -t usher -o json | grep 'verdict=.* id=r-1'")
    entry = json.loads(line)
    assert re.match("verdict=allowed .*caller=chat .*member=alice ", entry["MESSAGE"])
    assert entry["SYSLOG_FACILITY"] == "10"  # authpriv


@pytest.mark.parametrize(
    "end",
    [
        "systemctl stop backend",
        "systemctl restart backend",
        """pid=$(systemctl show -P MainPID backend); kill -KILL $pid
        until systemctl show -P MainPID backend | grep -vx -e 0 -e $pid; do sleep 0.2; done""",
    ],
    ids=["stop", "restart", "crash"],
)
def test_the_backends_end_leaves_no_process_of_a_member(server, backend, end):
    backend.start(launch(DEAF_TREE, "--grace=0.5"))
    backend.as_member("bob", "setsid sleep 9999 >/dev/null 2>&1 &", "--keep-background")
    server.eventually("[ $(pgrep -c -U alice,bob -x sleep) = 4 ]")
    server.sh(end)
    assert members_processes(server) == []
    server.sh("systemctl start backend")
    assert backend.as_member("alice", "id -un") == "alice\n"


class TestTheUnit:
    @pytest.fixture
    def changes(self, server):
        """Has usher's root phase try to add an account and a cgroup. Gives what worked."""
        script = """#!/bin/sh
            /usr/sbin/useradd -m made && /usr/sbin/userdel -r made && echo account
            mkdir /sys/fs/cgroup/made && rmdir /sys/fs/cgroup/made && echo cgroup
            exit 0"""
        server.write("/opt/change", script, 0o755)
        line = "session required pam_exec.so log=/run/changes /opt/change"
        server.sh(f"echo {line} >>/etc/pam.d/usher")
        yield lambda: server.sh(
            "grep -x -e account -e cgroup /run/changes; rm /run/changes"
        ).split()
        server.sh("sed -i /pam_exec/d /etc/pam.d/usher")

    def test_root_can_change_accounts_and_cgroups_in_it(self, server, backend, changes):
        backend.as_member("alice", "true")
        assert changes() == ["account", "cgroup"]
        for setting, left in ("ProtectSystem=full", "cgroup"), (
            "ProtectControlGroups=yes",
            "account",
        ):
            assert in_unit(server, setting, launch("true")).returncode == 0
            assert changes() == [left]

    def test_its_mounts_are_the_members_too(self, server, backend):
        server.sh("touch /tmp/hosts; install -d -m 777 /usr/local/open")
        backend.sh("touch /tmp/backends")
        seen = backend.as_member("alice", "ls /tmp; touch /usr/local/open/file 2>&1; true")
        assert "backends" not in seen and "hosts" not in seen and "Read-only file system" in seen

    def test_its_cgroups_limits_are_the_members_too(self, backend):
        backend.restart_with("MemoryMax=100M", "CPUQuota=90%")
        script = (
            "cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); cat memory.max cpu.max pids.max"
        )
        assert backend.as_member("alice", script) == f"{100 << 20}\n90000 100000\n8192\n"

    @pytest.mark.parametrize(
        "policy", [[], ["OOMPolicy=stop", "Restart=no"]], ids=["as is", "stop"]
    )
    def test_a_member_out_of_memory(self, server, backend, policy):
        backend.restart_with("MemoryMax=40M", *policy)
        before = server.sh("systemctl show -P InvocationID backend").strip()
        job, _ = backend.submit(launch("exec dd if=/dev/zero of=/dev/null bs=200M count=1"), "")
        server.eventually(f"journalctl INVOCATION_ID={before} | grep 'OOM killer'")
        if policy:
            server.eventually("systemctl is-failed backend")
        else:
            assert server.eventually(f"grep . {job}.status") == "137\n"
            assert backend.sh("echo $INVOCATION_ID").strip() == before

    def test_priorities_limits_and_capabilities_are_the_backends_alone(self, server, backend):
        backend.restart_with(
            *["Nice=5", "LimitAS=1G", "LimitNOFILE=500", "OOMScoreAdjust=-500"],
            *["CPUSchedulingPolicy=batch", "AmbientCapabilities=CAP_NET_BIND_SERVICE"],
        )
        script = """echo $(nice) $(ulimit -v) $(ulimit -n) $(cat /proc/self/oom_score_adj) \\
            $(chrt -p $$ | grep -o 'SCHED_.*') \\
            $(sed -n 's/^CapEff:\\s*0*\\(.\\)/\\1/p' /proc/$$/status)"""
        assert backend.sh(script) == "5 1048576 500 -500 SCHED_BATCH 400\n"
        assert backend.as_member("alice", script) == "0 unlimited 1024 0 SCHED_OTHER 0\n"
        limits = "bob - priority 7\nbob - as 2000000\nbob - nofile 600\n"
        server.write("/etc/security/limits.d/bob.conf", limits)
        assert backend.as_member("bob", script) == "7 2000000 600 0 SCHED_OTHER 0\n"


@pytest.fixture(scope="module")
def systemd_version(server):
    return int(server.sh("systemctl --version").split()[1])


def settings_to_leave_out(row):
    table = recipes.GUIDE.read_text().split("### Settings to leave out")[1]
    cells = re.findall(r"^\| (`.*?) \|", table, re.M)
    names = re.findall("`(.*?)`", cells[row])
    return [name if "=" in name else f"{name}={VALUES.get(name, 'yes')}" for name in names]


@pytest.mark.full
@pytest.mark.usefixtures("installed_backend")
class TestSettingsToLeaveOut:
    @pytest.mark.parametrize("setting", settings_to_leave_out(0) + settings_to_leave_out(1))
    def test_those_that_undo_setuid(self, server, systemd_version, setting):
        if systemd_version >= 255 and setting in settings_to_leave_out(1):
            assert in_unit(server, setting, "grep NoNewPrivs /proc/self/status").stdout[-2] == "0"
            return
        result = in_unit(server, setting, launch("id", "--status-fd=1"))
        assert (result.returncode, json.loads(result.stdout)["code"]) == (125, "not-privileged")

    def test_those_that_close_folders(self, server):
        world.assert_refused(in_unit(server, "ProtectHome=yes", launch("true")), "/home/alice")
        server.sh("install -d -o alice /srv/project")
        result = in_unit(server, "ProtectSystem=strict", launch("touch /tmp/a /srv/project/a"))
        assert result.stderr.count("Read-only file system") == 2

    def test_those_that_take_capabilities(self, server):
        needed = {"CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP"}
        settings = [f"CapabilityBoundingSet={' '.join(needed - {name})}" for name in needed]
        for setting in [*settings, "SecureBits=noroot"]:
            world.assert_refused(in_unit(server, setting, launch("id -un")))
        enough = f"CapabilityBoundingSet={' '.join(needed)}"
        assert in_unit(server, enough, launch("id -un")).stdout == "alice\n"


@pytest.fixture
def guide(server, backend):
    """Has the backend follow docs/members.md, once root has written its rule."""

    def follow(*steps):
        script = "".join(recipes.recipe(step, enrolled.GUIDE) for step in steps)
        return backend.sh(f"cd ~; url=her-url member=m-bob\n{script}")

    rule = "/etc/usher/policy.d/50-chat.conf"
    earlier = server.sh(f"cat {rule}")
    server.write(rule, enrolled.GUIDES_RULE)
    yield follow
    server.write(rule, earlier)


def test_a_members_life_from_the_unit_with_no_root_step(server, backend, guide):
    site = ["--cwd", "/srv/projects/p-site"]
    commit = "id -un >>page; git add .; git -c user.email=a@localhost commit -qm edit"
    assert guide("sign-up", "secret", "first-run").endswith(
        "m-alice /home/m-alice her-url Say hello\n"
    )

    guide("project")
    backend.as_member("m-alice", commit, *site)
    authors = backend.as_member("m-bob", f"{commit}; git log --format=%an", *site)
    assert authors == "m-bob\nm-alice\n"
    guide("revoke", "export")
    assert "cannot enter" in backend.run(launch("true", *site, member="m-bob")).stderr
    assert "./.profile" in server.sh("tar -tf ~chat/m-alice.tar.gz").split()

    backend.as_member("m-alice", "setsid sleep 9999 >/dev/null 2>&1 &", "--keep-background")
    backend.start(launch(DEAF_TREE, member="m-alice"))
    server.sh("systemd-run -q -p User=m-alice sleep 9999")
    server.eventually("pgrep -u m-alice -c sleep | grep -x 5")
    guide("suspend")
    assert server.run("ps -o stat= -u m-alice -U m-alice | grep -v Z").stdout == ""
    assert "suspended" in backend.run(launch("true", member="m-alice")).stderr
    assert guide("resume", "first-run").endswith("her-url Say hello\n")

    rows = [line.split() for line in guide("erase", "list").splitlines()]
    printed = [line.split() for line in recipes.recipe("listed", enrolled.GUIDE).splitlines()]
    assert [row for row in printed if row not in rows] == []
    assert server.sh("ls -A /home/m-alice; find /etc/usher -name 'm-*'; pwck -qr; grpck -r") == ""
    server.eventually("journalctl -t usher | grep 'allowed.*caller=chat.*action=member-erase'")


def test_the_chats_unit_follows_the_shipped_one():
    def settings(path):
        lines = path.read_text().splitlines()
        own = re.compile("#|$|Description=|ExecStart=|Environment")
        return [line for line in lines if not own.match(line)]

    shipped = world.SOURCE / "packaging/isolation/backend.service"
    assert settings(webchat.EXAMPLE / "webchat.service") == settings(shipped)


def test_an_upgrade_and_a_reboot_lose_nothing(server, backend):
    served.follow(server, "firewall-copy", "firewall-on")
    server.sh("echo '# edited' >>/etc/usher/policy.conf")
    job = backend.start(launch("echo up; until [ -e go ]; do sleep 1; done; echo work | tee kept"))
    kept = "/etc/usher /etc/pam.d/usher /var/lib/usher /home/alice/.local"
    listing = f"find {kept} -printf '%p %m %u %l\\n' -type f -exec cksum {{}} + | sort"
    before = server.sh(listing)

    server.sh(f"cp {guest.CHECKOUT}/build/packages/*.deb /opt; {packaged.NEXT_RELEASE}")
    server.sh("dpkg --force-confold --install /opt/next/*.deb; rm -f /etc/usher/*.dpkg-dist")
    assert server.sh("dpkg-query -W usher").endswith("+next\n")
    server.sh("touch ~/go", user="alice")
    assert server.eventually(f"grep . {job}.status") == "0\n"

    boot = server.sh("cat /proc/sys/kernel/random/boot_id")
    server.reboot()
    assert server.sh("cat /proc/sys/kernel/random/boot_id") != boot
    assert server.sh(listing) == before
    assert backend.sh("echo Say hello | usher run -u alice claude -p") == ANSWER
    assert backend.as_member("alice", "cat kept") == "work\n"
    assert server.sh("usher check").endswith("0 findings\n")
