"""The README's install steps, as printed, by an admin with sudo, and with the real claude.

A world has usher already, and neither a network nor systemd. tests/e2e/server runs all the steps.
"""

import re

import recipes
import team_host
import world
from recipes import MODELS, README, recipe

STEPS = recipes.recipes(README)


def step(script, **options):
    admin = {"user": "owner", "cwd": "/home/owner"}
    return world.run(["bash", "-eo", "pipefail", "-c", script], **admin, **options)


def follow_the_guide_to_models():
    def as_backend(name):
        return world.run(["sh", "-ec", recipe(name, MODELS)]).stdout

    assert re.search(r"^m-alice .*\$", as_backend("usage"), re.M)
    world.write("/root/openai.key", "made-up-second-key\n", 0o600)
    world.sh(recipe("second-key", MODELS), cwd="/root")
    recipes.save("second-upstream", "/etc/usher/broker.d/60-openai.conf", page=MODELS)
    budgets = as_backend("budget")
    assert re.search(r"m-alice .*\$50", budgets) and "openai" in budgets, budgets


def test_the_steps_lead_to_a_members_first_turn(upstream):
    section = re.search(r"^## Install\n(.*?)^## ", README.read_text(), re.M | re.S)[1]
    assert section.count("```") == 2 * len(STEPS)
    assert [*STEPS] == ["claude", "install", "first-turn"]
    fetched = (recipes.NPM / "fetched").read_text()
    assert STEPS["claude"].strip().removeprefix("sudo ") + "@" in fetched  # scripts/setup ran it
    _, set_up = STEPS["install"].splitlines()

    with team_host.fresh():
        world.write("/etc/sudoers.d/owner", "owner ALL = (ALL) NOPASSWD: ALL\n", 0o440)
        world.sh(f"cd {recipes.NPM}; cp -RP --parents bin/claude lib/*/@anthropic-ai /usr/local")
        world.write(upstream.ca_file.with_name("key"), team_host.KEY, 0o600)
        assert "\non:  claude\n" in step(set_up, input=team_host.KEY).stdout
        team_host.point_at(upstream)
        with team_host.running_broker():
            turn = step(STEPS["first-turn"], timeout=300)
            follow_the_guide_to_models()

    assert "\nRESULT: " in turn.stdout, turn.stdout + turn.stderr
    assert {each["headers"]["x-api-key"] for each in upstream.requests()} == {team_host.KEY}
