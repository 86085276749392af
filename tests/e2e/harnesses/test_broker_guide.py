"""docs/broker.md, from the key on. The packages' tests cover its systemctl."""

import re

import brokering
import recipes
import world

GUIDE = world.SOURCE / "docs/broker.md"
TURN = "echo 'Say hello' | sudo -u chat usher run -u alice claude -p"


def follow(name, **options):
    result = world.run(["bash", "-ec", recipes.recipe(name, GUIDE)], user="root", **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_from_a_key_to_a_budget(upstream):
    recipes.set_up()
    brokering.prepare()
    follow("key", input=upstream.key + "\n")
    follow("config")
    with brokering.CONFIG.open("a") as config:
        config.write(f"url = {upstream.url}\nca_file = {upstream.ca_file}\n")
    broker = world.spawn([brokering.PROGRAM], user=brokering.ACCOUNT)
    assert "a new one begins" in broker.stderr.readline()
    assert broker.stderr.readline() == "usher-broker: ready\n"

    shown = follow("first-turn", timeout=300)
    assert re.search(r"^0 findings\nRESULT: .*\n.*\nalice +2 .*\$", shown, re.M), shown
    follow("protect")
    assert world.sh(TURN, timeout=300).startswith("RESULT: ")
    assert {request["headers"]["x-api-key"] for request in upstream.requests()} == {upstream.key}
    assert re.search(r"alice .*\$50", follow("budget"))
