"""The story that scripts/demo tells."""

import re

import recipes
import world


def test_the_demo_shows_two_members_a_refusal_and_a_stop():
    recipes.fresh_host()
    told = world.sh(str(world.SOURCE / "scripts/demo-story"), timeout=300)
    for member, other in (("alice", "bob"), ("bob", "alice")):
        turn = rf"RESULT: uid=\d+\({member}\).*\n/home/{member}\n.*/home/{other}.*denied\n0\n"
        assert re.search(turn, told), told
    assert re.search(r"usher: root is root.*\nexit status 125\n", told)
    assert re.search(r"alice +\d+ tail\n(.|\n)*stopped\nprocesses left for alice: 0\n", told)
