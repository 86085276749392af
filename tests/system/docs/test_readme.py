"""The README's install steps, as printed, by an admin with sudo.

A world has usher already and no network, so tests/e2e/server runs the first step.
"""

import re

import pytest

import recipes
import world
from recipes import README

STEPS = recipes.recipes(README)


@pytest.fixture
def fresh_host(clean_slate):
    recipes.fresh_host()
    world.write("/etc/sudoers.d/owner", "owner ALL = (ALL) NOPASSWD: ALL\n", 0o440)
    yield
    world.sh("useradd bob")  # clean_slate looks for his processes


def step(script, **options):
    admin = {"user": "owner", "cwd": "/home/owner"}
    result = world.run(["bash", "-eo", "pipefail", "-c", script], **admin, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_steps_lead_to_a_members_first_turn(fresh_host, mock):
    section = re.search(r"^## Install\n(.*?)^## ", README.read_text(), re.M | re.S)[1]
    assert section.count("```") == 2 * len(STEPS)
    assert [*STEPS] == ["install-usher", "install-claude", "accounts", "rule", "key", "first-turn"]

    npm, install = STEPS["install-claude"].splitlines()
    fetched = (recipes.NPM / "fetched").read_text()
    assert f"{npm.removeprefix('sudo ')}@" in fetched  # scripts/setup ran it, with a version
    step(install)
    step(STEPS["accounts"])
    assert step(STEPS["rule"]).splitlines()[-1] == "0 findings"
    step(STEPS["key"], input="made-up-key-of-alice\n")
    recipes.point_at(mock.url, "alice", key=False)
    recipes.age_by_a_year("alice")
    answer = step(STEPS["first-turn"])

    assert answer.startswith("RESULT: "), answer
    calls = [each for each in mock.requests() if "/messages" in each["url"]]
    assert {each["key"] for each in calls} == {"made-up-key-of-alice"}
    assert world.sh("stat -c %a /home/alice /srv/chat") == "700\n700\n"
