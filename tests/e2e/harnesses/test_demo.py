"""The story that scripts/demo tells."""

import re

import recipes
import world


def test_the_demo_shows_two_members_a_refusal_a_stop_the_broker_and_a_service():
    recipes.fresh_host()
    told = world.sh(str(world.SOURCE / "scripts/demo-story"), timeout=300)
    for member, other in (("alice", "bob"), ("bob", "alice")):
        turn = rf"RESULT: uid=\d+\({member}\).*\n/home/{member}\n.*/home/{other}.*denied\n0\n"
        assert re.search(turn, told), told
    assert re.search(r"usher: root is root.*\nexit status 125\n", told)
    assert re.search(r"alice +\d+ tail\n(.|\n)*stopped\nprocesses left for alice: 0\n", told)
    assert "counts what it finds\nRESULT: 0\n" in told, told
    assert "[new branch]      HEAD -> agents/alice/work\n ! [remote rejected] HEAD -> main" in told
    assert "\ntokens found: 0\nusher: elsewhere.example is not among the hosts" in told, told
    for row in "allowed.*PUSH +github.com", "refused.*PUSH +github.com", "refused.*elsewhere":
        assert re.search(f"# usher traffic\n(.+\n)*.*alice.*{row}", told), told
    assert re.search(r"# usher usage\n.*\n((alice|bob) .*\n){2}", told), told
    assert re.search("alice.s budget of .* is spent", told), told
