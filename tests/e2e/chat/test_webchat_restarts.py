"""Members' turns go on while the chat's server is restarted. With --full there are twenty."""

import pwd
import signal
from pathlib import Path

import webchat
import world
from webchat import SITE, Client, fields
from world import eventually

COMMAND = "echo ran | tee -a count >/dev/null; until [ -e go ]; do sleep 0.5; done; id -un"


def test_no_turn_is_lost_and_no_command_runs_twice(broker, server, alice, mock, request):
    count = 20 if request.config.getoption("--full") else 4
    invited = [alice.json("POST", "members", {"name": f"No. {each}"}) for each in range(count)]
    clients = {each["account"]: Client(f"{SITE}#{each['token']}") for each in invited}
    homes = {account: Path(pwd.getpwnam(account).pw_dir) for account in clients}
    earlier_requests = len(mock.requests())
    turns = {account: client.send(f"RUN<<{COMMAND}>>") for account, client in clients.items()}

    def questions():
        return {account: client.question(turns[account]) for account, client in clients.items()}

    server.restart(signal.SIGKILL)  # while the turns are at every stage of their start
    asked = questions()
    assert [clients[each].follow(turns[each]) for each in clients if not asked[each]] == []
    server.restart()
    assert questions() == asked
    for account, client in clients.items():
        client.json("POST", asked[account], {"answer": "allow"})
    eventually(lambda: all((home / "count").exists() for home in homes.values()), seconds=300)

    server.kill()  # half of the turns end while there is no server
    for account in list(clients)[::2]:
        world.write(homes[account] / "go", "")
    answered = count + len(list(clients)[::2])
    broker.rows(answered)
    server.start()
    for account, client in clients.items():
        world.write(homes[account] / "go", "")
        entries = client.follow(turns[account])
        assert [entry["type"] for entry in entries] == ["prompt", "tool", "output", "text"]
        assert fields(entries, "text") == [f"RESULT: {account}"]
        assert (homes[account] / "count").read_text() == "ran\n"
    assert sum(bool(each.get("tools")) for each in mock.requests()[earlier_requests:]) == 2 * count
    eventually(lambda: world.processes("chat") == [server.process.pid], "the runs' end")


def test_a_prompt_that_claude_may_not_have_is_sent_again_and_runs_once(broker, server, alice):
    conversation = alice.send("RUN<<echo ran | tee -a count>>")
    ((prompt_id,),) = webchat.sql("SELECT unheard FROM conversations")
    question = alice.question(conversation)
    server.kill()
    webchat.sql("UPDATE conversations SET unheard = ?", [(prompt_id,)])
    server.start()
    assert alice.question(conversation) == question
    alice.json("POST", question, {"answer": "all"})
    entries = alice.follow(conversation)
    assert [entry["type"] for entry in entries] == ["prompt", "tool", "output", "text"]
    assert prompt_id and Path("/home/alice/count").read_text() == "ran\n"
