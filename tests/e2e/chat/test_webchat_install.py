"""`usher setup` and then the chat's installer, with the real claude. systemd and npm have stand-ins
here; tests/e2e/server has the real unit."""

from pathlib import Path

import pytest

import team_host
import webchat
import world
from recipes import recipe
from webchat import SITE, Client, fields

INSTALL = webchat.EXAMPLE / "install"


@pytest.fixture
def host(mock):
    with team_host.fresh():
        team_host.stand_in_for_npm()
        team_host.set_up()
        world.sh(f"usher install claude {world.CLAUDE}; mkdir -p /run/systemd/system")
        world.sh(f"sed -i '/^api = /a url = {mock.url}' {team_host.BROKER}")
        team_host.stand_in("systemctl", 'echo "$@" >>/run/asked-of-systemd')
        team_host.stand_in("npm", f"ln -s {webchat.EXAMPLE}/node_modules .")
        yield {"PATH": f"/usr/local/bin:{world.sh('echo $PATH').strip()}"}


def test_from_the_two_commands_to_a_first_answer(host):
    for words in (["Alice Day"], [""], ["a\nb"], ["alice", "chat.example.com"], ["a", "b", "c"]):
        refused = world.run([INSTALL, *words], "root", env=host)
        assert refused.returncode == 1 and refused.stderr.startswith("webchat: "), words
    assert not webchat.INSTALLED.exists()

    command = recipe("install", webchat.EXAMPLE / "README.md").removeprefix("sudo ")
    link = world.sh(command, cwd=world.SOURCE, env=host).split()[-1]
    assert Path("/run/asked-of-systemd").read_text().endswith("restart webchat\n")
    assert world.sh("find /opt/usher ! -type l -perm /022 -o ! -user root") == ""

    team_host.stand_in("npm", "exit 1")
    assert world.run([INSTALL], "root", env=host).returncode == 1  # and the old copy still runs
    with team_host.running_broker():
        server = webchat.Server({})
        alice = Client(link.replace("https://chat.example.com/", SITE))
        entries = alice.follow(alice.allow(alice.send("RUN<<touch a; git var GIT_AUTHOR_IDENT>>")))
        assert fields(entries, "output")[0].startswith("alice <m-alice@")
        assert [entry["type"] for entry in entries] == ["prompt", "tool", "output", "text"]
        assert {"npm", "anthropic"} <= {each["name"] for each in alice.json("GET", "me/tokens")}
        assert alice.json("GET", "projects") == []
        server.kill()
