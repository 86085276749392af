"""codex's threads, each of which keeps its provider's name, once the policy names a broker."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

import brokering
import recipes
import world
from world import USHER, usher, write

EXEC = ["exec", "--json", "--skip-git-repo-check", "--sandbox", "danger-full-access"]
PROVIDERS = ["openai", "usher", "gateway"]  # the built-in one, the broker's, and the member's own


@pytest.fixture(scope="module", autouse=True)
def installed(accounts):
    world.sh(f"usher install codex {recipes.NPM}/bin/codex")


@pytest.fixture(autouse=True)
def broker(clean_slate, upstream):
    upstream.forget()
    with brokering.Broker(upstream.url, upstream.key, upstream.ca_file) as running:
        yield running


def protect():
    """On the host's network, where a thread that went round the broker would reach the mock."""
    world.protect("broker = openai", "network = host", members="alice")


def turn(*args):
    """Gives the thread's id."""
    result = usher("run", "-u", "alice", "--timeout", "100", "codex", *args, "RUN<<true>>")
    assert result.returncode == 0 and "RESULT: " in result.stdout, result.stdout + result.stderr
    return json.loads(result.stdout.splitlines()[0])["thread_id"]


def old_thread(provider, url):
    """Made with no broker, on a login and a config that stay in the home."""
    config = f'openai_base_url = "{url}/v1"\n'
    config += f'[model_providers.gateway]\nname = "Gateway"\nbase_url = "{url}/v1"\n'
    config += f'[model_providers."my gateway.v2"]\nname = "Mine"\nbase_url = "{url}/v1"\n'
    write("/home/alice/.codex/config.toml", config, owner="alice")
    write("/home/alice/.codex/auth.json", '{"OPENAI_API_KEY": "old-login"}', owner="alice")
    ours = f'model_providers.usher={{name="usher",base_url="{url}/v1"}}'
    return turn("-c", f"model_provider={provider}", "-c", ours, *EXEC)


class AppServer:
    def __init__(self):
        argv = [USHER, "run", "-u", "alice", "--timeout", "100", "codex", "app-server"]
        self.process = world.spawn(argv, stdin=subprocess.PIPE, stderr=None)
        self.call("initialize", clientInfo={"name": "test", "version": "1"})

    def until(self, key, value):
        return next(each for each in map(json.loads, self.process.stdout) if each.get(key) == value)

    def call(self, method, **params):
        request = {"id": method, "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.until("id", method)
        assert "result" in answer, answer
        return answer["result"]

    def threads(self, **filters):
        listed = self.call("thread/list", sourceKinds=["exec"], **filters)
        return {thread["id"] for thread in listed["data"]}

    def go_on(self, thread):
        self.call("thread/resume", threadId=thread)
        self.call("turn/start", threadId=thread, input=[{"type": "text", "text": "Go on"}])
        ended = self.until("method", "turn/completed")["params"]["turn"]
        assert ended["status"] == "completed", ended


@pytest.mark.parametrize("provider", [*PROVIDERS, "my gateway.v2"])
def test_an_old_thread_is_listed_and_goes_on_through_the_broker(broker, upstream, mock, provider):
    old = old_thread(provider, mock.url)
    before = mock.requests()
    protect()
    assert turn(*EXEC, "resume", "--last") == old
    new = turn(*EXEC)
    server = AppServer()
    assert server.threads() == {old, new}
    upstream.forget()
    server.go_on(old)
    server.process.communicate()
    assert [request["status"] for request in upstream.requests()] == [200]
    assert "openai-project" not in upstream.requests()[0]["headers"]
    assert mock.requests() == before


def test_a_thread_from_the_archive_goes_on_through_the_broker(upstream, mock):
    old = old_thread("gateway", mock.url)
    before = mock.requests()
    server = AppServer()
    server.call("thread/archive", threadId=old)
    server.process.communicate()
    protect()
    server = AppServer()
    server.call("thread/unarchive", threadId=old)
    server.go_on(old)
    server.process.communicate()
    assert [request["status"] for request in upstream.requests()] == [200]
    assert mock.requests() == before


def test_a_home_with_threads_of_every_provider(upstream, mock):
    threads = [old_thread(provider, mock.url) for provider in PROVIDERS]
    before = mock.requests()
    Path("/home/alice/.codex/auth.json").unlink()
    protect()
    for thread in threads:
        assert turn(*EXEC, "resume", thread) == thread
    upstream.forget()
    server = AppServer()
    assert server.threads(modelProviders=[]) == set(threads)
    for thread in threads:
        server.go_on(thread)
    server.process.communicate()
    assert [request["status"] for request in upstream.requests()] == [200] * 3
    assert mock.requests() == before


@pytest.mark.parametrize("has_login,provider", [(True, "openai"), (False, "usher")])
def test_on_a_terminal_no_provider_is_chosen_that_would_ask_for_a_login(has_login, provider):
    thread = '{"type":"session_meta","payload":{"model_provider":"openai"}}\n'
    write("/home/alice/.codex/sessions/2026/01/01/rollout-1.jsonl", thread, owner="alice")
    if has_login:
        write("/home/alice/.codex/auth.json", "{}", owner="alice")
    keyboard, terminal = pty.openpty()
    result = world.run(["/usr/share/usher/launchers/codex", "echo"], user="alice", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert result.stdout.split()[0] == f'--config=model_provider="{provider}"'


def test_codexs_own_headers_reach_the_provider(upstream):
    protect()
    thread = turn(*EXEC)
    headers = upstream.requests()[-1]["headers"]
    assert (headers["session-id"], headers["originator"]) == (thread, "codex_exec")
    assert json.loads(headers["x-codex-turn-metadata"])["thread_id"] == thread
    assert headers["x-openai-internal-codex-responses-lite"] == "true"


@pytest.mark.parametrize(
    "args,config,is_told",
    [
        (["-c", "web_search=live"], "", True),
        (['--config=web_search="live"'], "", True),
        (["--search"], "", True),
        ([], 'web_search = "live"\r\n', True),
        (["-c", "web_search=disabled"], "", False),
    ],
)
def test_a_member_who_asks_for_web_search_is_told_which_models_have_it(args, config, is_told):
    protect()
    write("/home/alice/.codex/config.toml", config, owner="alice")
    result = usher("run", "-u", "alice", "codex", *args, "--version")
    assert result.returncode == 0 and ("cannot search the web" in result.stderr) == is_told
