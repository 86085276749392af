"""The policy's `disk` where no quota is enforced. Quotas are set only in tests/e2e/server."""

import json

import checked
import injection
import world
from world import usher

# A world's /home and /srv are each a tmpfs of its own, which has no quotas.
ON_HOME = "quota_on = /home\n" + world.POLICY


def refusal(*words):
    done = usher(*words)
    assert done.returncode == 125, done.stderr
    return done.stderr


def test_a_limit_that_cannot_hold_refuses_its_members_alone():
    world.protect("disk = 20G", members="alice")
    for policy, words in [
        (world.POLICY, "no quota_on"),
        (ON_HOME, "/home does not enforce user quotas"),
        ("quota_on = /srv/none\n" + world.POLICY, "cannot use /srv/none"),
    ]:
        world.policy(policy)
        done = world.run(world.shell("true", "--status-fd=1"))
        assert json.loads(done.stdout)["code"] == "cannot-limit" and words in done.stderr
        assert words in refusal("run", "-u", "alice", "--dry-run", "shell")
        assert words in refusal("files", "-u", "alice", "list", ".")
        assert world.run(world.shell("true", member="bob")).returncode == 0


def test_a_dry_run_shows_the_limit():
    world.policy(ON_HOME)
    world.protect("disk = 20G", members="alice")
    preload = injection.tool("quotas_on", "-shared", "-fPIC")
    with checked.altered(f"echo {preload} >/etc/ld.so.preload", "rm /etc/ld.so.preload"):
        text = world.run(world.shell("true", "--dry-run")).stdout
        plan = world.run(world.shell("true", "--dry-run", "--json")).stdout
    assert "\nlimits   disk=20G\n" in text
    others = dict.fromkeys(["cgroup", "memory", "cpu", "tasks"])
    assert json.loads(plan)["limits"] == {**others, "disk": 20 << 30}


def test_root_follows_no_folder_that_a_member_can_change():
    world.policy("quota_on = /home/alice\n" + world.POLICY)
    world.protect("disk = 20G", members="alice")
    assert "root" in refusal("run", "-u", "alice", "shell")


def test_infinity_needs_no_quotas():
    world.protect("disk = infinity", members="alice")
    for policy in (world.POLICY, ON_HOME):
        world.policy(policy)
        assert world.run(world.shell("true")).returncode == 0
        assert checked.findings() == []


def test_check_names_what_is_missing():
    world.protect("disk = 20G", members="alice")
    checked.assert_one(checked.findings(), "error", "quota_on = ")
    world.policy(ON_HOME + "actions = projects\nproject_prefix = p-\nproject_root = /srv/p\n")
    home, tmp, projects = checked.findings()
    assert home.startswith("error: the file system of /home does not enforce")
    assert tmp.startswith("warning: members write in /var/lib/usher-tmp,")
    assert projects.startswith("warning: members write in /srv/p,")
    world.policy("quota_on = /srv\n" + world.POLICY)
    world.protect("disk = 20G", "share = tmp", members="alice")
    found = "\n".join(checked.findings())
    assert "write in /home/alice," in found and "write in /tmp," in found
