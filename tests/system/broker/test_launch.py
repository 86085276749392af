"""A run's side of the broker: what it gets, what it loses, and when it is refused."""

import json
import socket
import subprocess

import pytest

import brokering
import checked
import ports
import world
from world import ETC, PROBE, USHER, assert_refused, probed, usher, variables, write

APIS = """
[api anthropic]
set_env = URL=${BROKER_URL}
set_env = TOKEN=${BROKER_TOKEN}
[api gemini]
"""
# One model call, as a harness that can be pointed at anthropic makes it.
CALL = """import json, os, urllib.request
body = {"model": "claude-test", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
headers = {"x-api-key": os.environ["TOKEN"], "anthropic-version": "2023-06-01"}
url = os.environ["URL"] + "/v1/messages"
call = urllib.request.Request(url, json.dumps(body).encode(), headers)
print(json.load(urllib.request.urlopen(call))["content"][0]["text"])
"""
ASK = ["client", "-c", "python3 /run/call.py"]
LEFT = {"ANTHROPIC_API_KEY": "left-behind", "ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}
OTHERS = {"OPENAI_API_KEY": "of-another-api"}


@pytest.fixture(autouse=True)
def broker(clean_slate, upstream):
    world.policy(world.POLICY + "pass_env = ANTHROPIC_* OPENAI_* TOKEN NO_PROXY no_proxy http_*\n")
    world.profile("client", f"program = /bin/sh\n{APIS}")
    world.profile("probe", f"program = {PROBE}\n{APIS}")
    write("/run/call.py", CALL)
    upstream.forget()
    with brokering.Broker(upstream.url, upstream.key, upstream.ca_file) as running:
        yield running


def brokered(*args, upstream="anthropic", command="run", **options):
    return usher(command, "-u", "alice", "--broker", upstream, *args, **options)


def error_code(*args):
    result = usher("run", "--status-fd", "2", *args)
    assert (result.returncode, result.stdout) == (125, ""), result.stderr
    return json.loads(result.stderr.splitlines()[0])["code"]


def as_bob(*argv):
    return world.run(argv, user="bob")


def test_a_member_an_owner_exec_a_job_and_a_staged_launch_are_each_served(broker, upstream):
    owner = [USHER, "run", "--broker", "anthropic"]
    said = [
        brokered("--id", "guarded", *ASK).stdout,
        brokered("--id", "exec", "--exec", *ASK).stdout,
        brokered("--id", "confined", "--confine", "-C", "/tmp", *ASK).stdout,
        json.loads(brokered("--id", "job", *ASK, command="job").stdout)["summary"] + "\n",
        world.run(["sh", "-c", brokered("--id", "staged", *ASK, command="stage").stdout]).stdout,
        as_bob(*owner, "--id", "owner", *ASK).stdout,
        as_bob(*owner, "--id", "guarded owner", "--guard", *ASK).stdout,
    ]
    assert said == ["ok\n"] * 7
    broker.rows(7)
    for label in ("guarded", "exec", "confined", "job", "staged", "owner", "guarded owner"):
        (row,) = brokering.usage("--id", label)
        assert (row["member"], row["requests"]) == ("bob" if "owner" in label else "alice", 1)
    assert [request["headers"]["x-api-key"] for request in upstream.requests()] == [
        upstream.key
    ] * 7


def test_the_profiles_upstream_serves_the_wrapper(broker):
    world.profile("stored", f"broker = anthropic\n{APIS}")
    world.sh("usher install stored /bin/dash; usher provision -u bob stored")
    assert as_bob("/home/bob/.local/bin/stored", *ASK[1:]).stdout == "ok\n"
    assert_refused(brokered("stored", upstream="openai"), "[api openai]")
    broker.stop()
    assert_refused(as_bob("/home/bob/.local/bin/stored", "-c", "true"), "cannot reach the broker")


def test_the_run_loses_its_apis_keys_from_every_source_and_the_token_comes_last():
    write(ETC / "secrets/alice.env", "ANTHROPIC_AUTH_TOKEN=old\nURL=old\nOWN=kept\n", 0o600)
    write("/run/more.env", "ANTHROPIC_CUSTOM_HEADERS=x-api-key: old\n")
    world.profile("probe", f"program = {PROBE}\nset_env = CLAUDE_CODE_OAUTH_TOKEN=old\n{APIS}")
    launch = ["--env-file", "/run/more.env", "-e", "TOKEN=old", "probe"]
    before = probed(usher("run", "-u", "alice", *launch, env={**LEFT, **OTHERS}))
    after = probed(brokered(*launch, env={**LEFT, **OTHERS}))
    lost = {*LEFT, "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_OAUTH_TOKEN"}
    assert set(variables(before)) - set(variables(after)) == lost
    assert (variables(before)["TOKEN"], variables(before)["URL"]) == ("old", "old")
    assert variables(after)["TOKEN"].startswith("usher-")
    assert variables(after)["URL"].startswith("http://127.0.0.1:")
    assert len(after["fds"]) == len(before["fds"]) + 1  # the port's reservation


@pytest.mark.parametrize(
    "given,upper,lower",
    [
        ({}, "", ""),
        ({"no_proxy": ".corp"}, ".corp,", ".corp,"),
        ({"NO_PROXY": "a", "no_proxy": "b"}, "a,", "b,"),
    ],
)
def test_the_token_never_goes_through_a_proxy(given, upper, lower):
    script = 'echo "$NO_PROXY $no_proxy"; python3 /run/call.py'
    result = brokered("client", "-c", script, env={"http_proxy": "http://127.0.0.1:9", **given})
    assert result.stdout == f"{upper}127.0.0.1,localhost {lower}127.0.0.1,localhost\nok\n"


def test_a_no_proxy_of_everything_stays_so():
    assert variables(probed(brokered("probe", env={"NO_PROXY": "*"})))["no_proxy"] == "*"


@pytest.mark.parametrize("how", ["--guard", "--exec", "--keep-background"])
def test_the_address_closes_when_the_harness_ends(how):
    argv = [USHER, "run", "-u", "alice", "--broker=anthropic", how, "client", "-c"]
    script = "sleep 600 </dev/null >/dev/null 2>&1 & echo $URL; read line"
    run = world.spawn([*argv, script], stdin=subprocess.PIPE)
    address = ("127.0.0.1", int(run.stdout.readline().rpartition(":")[2]))

    def is_closed():
        with socket.socket() as client:
            return client.connect_ex(address) != 0

    assert not is_closed()
    run.communicate("\n")
    world.eventually(is_closed, "the end of the listener")


@pytest.mark.parametrize("how", ["--guard", "--exec", "--pass-fd"])
def test_the_port_stays_the_members_when_the_whole_broker_is_killed(broker, how):
    passed = range(3, 14) if how == "--pass-fd" else []
    options = [f"--pass-fd={fd}" for fd in passed] or [how]
    opening = "exec " + " ".join(f"{fd}</dev/null" for fd in passed) + '; exec "$@"'
    script = "exec 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-; echo $URL; read line; python3 /run/call.py"
    argv = [USHER, "run", "-u", "alice", "--broker=anthropic", *options, "client", "-c", script]
    run = world.spawn(["bash", "-c", opening, "bash", *argv], stdin=subprocess.PIPE)
    port = int(run.stdout.readline().rpartition(":")[2])
    broker.stop()
    world.kill_processes(brokering.ACCOUNT)
    assert ports.ways_to_take(port, "bob") == []
    assert "Connection refused" in run.communicate("\n", timeout=120)[1]
    assert ports.ways_to_take(port, "bob") != []


def test_a_run_that_gets_no_token_holds_no_port():
    before = probed(usher("run", "-u", "alice", "probe"))
    protect("openai")
    assert probed(usher("run", "-u", "alice", "probe"))["fds"] == before["fds"]


def test_a_launcher_gets_the_whole_command_and_only_in_a_brokered_run():
    launcher = write("/usr/local/bin/first", '#!/bin/sh\necho "$1 $2"\nexec "$@"\n', 0o755)
    world.profile("client", f"program = /bin/sh\n{APIS}[api anthropic]\nlauncher = {launcher}\n")
    assert brokered(*ASK).stdout == "/bin/sh -c\nok\n"
    plan = json.loads(brokered("-n", "--json", *ASK).stdout)
    assert plan["argv"] == [str(launcher), "/bin/sh", *ASK[1:]]
    assert usher("run", "-u", "alice", "client", "-c", "echo plain").stdout == "plain\n"
    launcher.unlink()
    assert_refused(brokered(*ASK), str(launcher), status=127)


def test_unset_env_takes_a_prefix_and_leaves_the_members_identity():
    write(ETC / "secrets/alice.env", "USE_ONE=1\nUSE_TWO=1\nUS=1\n", 0o600)
    world.profile("probe", f"program = {PROBE}\n[api anthropic]\nunset_env = USE*\n")
    left = variables(probed(brokered("probe")))
    assert {name for name in left if name.startswith("US")} == {"US", "USER"}


def test_redact_hides_the_token_and_a_key_that_the_run_lost():
    write(ETC / "secrets/alice.env", "ANTHROPIC_API_KEY=left-behind\n", 0o600)
    result = brokered("--redact", "client", "-c", "echo $TOKEN left-behind")
    assert result.stdout == "**** ****\n"


@pytest.mark.parametrize("by_profile", [False, True])
def test_a_jobs_tests_get_neither_the_key_nor_a_token(by_profile):
    if by_profile:
        world.profile("client", f"program = /bin/sh\nbroker = anthropic\n{APIS}")
    test = 'test "$OPENAI_API_KEY" && test -z "$ANTHROPIC_API_KEY$TOKEN"'
    options = ["--test", test] + ([] if by_profile else ["--broker=anthropic"])
    result = usher("job", "-u", "alice", *options, *ASK, env={**LEFT, **OTHERS})
    assert json.loads(result.stdout)["test"]["result"] == "passed", result.stderr


def test_a_dry_run_shows_the_upstream_and_holds_nothing(broker):
    world.profile(
        "probe", f"program = {PROBE}\narg = own\n{APIS}[api openai]\narg = ${{BROKER_URL}}"
    )
    plan = json.loads(brokered("-n", "--json", "probe", env=LEFT).stdout)
    assert plan["broker"] == "anthropic" and "TOKEN" in plan["env"]["kept"]
    assert set(LEFT) <= set(plan["env"]["dropped"])
    shown = brokered("-n", "probe", "given", upstream="openai").stdout
    assert f"{PROBE} own http://127.0.0.1:PORT given\n" in shown and "\nbroker   openai\n" in shown
    assert "broker" not in json.loads(usher("run", "-u", "alice", "-n", "--json", "probe").stdout)
    assert_refused(brokered("-n", "shell"), "does not know")


def test_a_broker_that_is_down_or_refuses_fails_the_launch(broker):
    launch = ["-u", "alice", "--broker"]
    assert error_code(*launch, "elsewhere", "probe") == "broker-refused"
    assert error_code(*launch, "openai", "probe") == "broker-refused"
    assert error_code(*launch, "anthropic", "shell", "-c", "echo ran") == "broker-refused"
    assert_refused(usher("run", "--broker=anthropic", "probe", user="owner"), "owner")
    broker.stop()
    assert error_code(*launch, "anthropic", "probe") == "broker-unavailable"
    assert_refused(brokered("--exec", "probe", env=LEFT), "start usher-broker")
    assert_refused(brokered("probe", command="job"), "start usher-broker")


@pytest.mark.parametrize("call,cause", [("bind", "cannot listen"), ("pidfd_open", "pidfd_open")])
def test_a_rule_that_denies_what_registering_needs(call, cause):
    world.policy(world.POLICY + f"deny_syscalls = {call}\n")
    assert_refused(brokered("probe"), cause)


@pytest.mark.parametrize(
    "options", [["--broker="], ["--broker=../x"], ["--broker=a", "--broker=b"]]
)
def test_a_bad_name(options):
    assert error_code("-u", "alice", *options, "probe") == "usage"


@pytest.mark.parametrize(
    "text,cause",
    [
        ("[api mistral]", "write anthropic, openai or gemini"),
        ("[api openai]\narg = --key=${BROKER_TOKEN}", "every account can read arguments"),
        ("[api openai]\nstate_dir = /x", "state_dir cannot be under [api]"),
        ("[api openai]\nset_env = A=${BROKER_PORT}", "unknown ${...}"),
        ("[api openai]\n[when /x${BROKER_URL}]", "unknown ${...}"),
        ("set_env = A=${BROKER_TOKEN}", "under [api]"),
        ("launcher = /bin/env", "move it under an [api]"),
        ("[api openai]\nlauncher = env", "needs an absolute path"),
        ("broker = one two", "name one [upstream]"),
    ],
)
def test_a_bad_profile(text, cause):
    world.profile("probe", f"program = {PROBE}\n{text}\n")
    assert_refused(brokered("probe"), "probe.conf:", cause)


def test_a_profile_as_an_editor_may_save_it():
    text = f"\ufeffprogram = /bin/sh\n{APIS}".replace("api anthropic", " API  Anthropic ")
    world.profile("client", text.replace("\n", " \r\n\r\n"))
    assert brokered(*ASK).stdout == "ok\n"


def protect(upstream="anthropic", members="%chat-members"):
    rule = world.POLICY + "pass_env = ANTHROPIC_* OPENAI_*\n"
    world.policy(f"{rule}[protect keys]\nmembers = {members}\nbroker = {upstream}\n")


def test_a_protected_member_is_brokered_whatever_the_caller_asks(broker):
    protect(members="alice")
    for how in ("--guard", "--exec"):
        assert usher("run", "-u", "alice", how, *ASK).stdout == "ok\n"
    assert usher("run", "-u", "alice", *ASK, user="root").stdout == "ok\n"
    assert "TOKEN" not in variables(probed(usher("run", "-u", "bob", "probe")))
    assert_refused(brokered("probe", upstream="gemini"), "leave out --broker")
    broker.stop()
    assert error_code("-u", "alice", "probe") == "broker-unavailable"


def test_under_protection_a_harness_that_lacks_the_api_has_no_key_and_no_token():
    protect()
    write(ETC / "secrets/alice.env", "ANTHROPIC_AUTH_TOKEN=old\n", 0o600)
    shown = usher("run", "-u", "alice", "shell", "-c", "env", env={**LEFT, **OTHERS}).stdout
    assert "OPENAI_API_KEY" in shown and "ANTHROPIC" not in shown and "=usher-" not in shown


def test_under_protection_another_upstream_serves_a_harness_that_the_first_cannot():
    protect("openai")
    assert brokered(*ASK).stdout == "ok\n"


@pytest.mark.parametrize("none", ["none", "None"])
def test_an_earlier_section_exempts_a_member(broker, none):
    protect()
    exemption = f"[protect own-login]\nmembers = alice\nbroker = {none}\n[protect keys]"
    world.policy((ETC / "policy.conf").read_text().replace("[protect keys]", exemption))
    world.profile("probe", f"program = {PROBE}\nbroker = anthropic\n{APIS}")
    assert [each for each in findings_on_the_policy() if "upstream" in each] == []
    assert brokered(*ASK).stdout == "ok\n"
    assert "TOKEN" in variables(probed(usher("run", "-u", "bob", "probe")))
    broker.stop()
    for launch in (["probe"], ["shell", "-c", "usher run probe"]):
        seen = variables(probed(usher("run", "-u", "alice", *launch, env=LEFT)))
        assert "TOKEN" not in seen and LEFT.items() <= seen.items()
    assert error_code("-u", "bob", "probe") == "broker-unavailable"


def test_a_later_section_exempts_nobody():
    protect()
    later = "[protect late]\nmembers = alice\nbroker = none\n"
    world.policy((ETC / "policy.conf").read_text() + later)
    assert usher("run", "-u", "alice", *ASK).stdout == "ok\n"


def test_a_launch_from_inside_a_protected_run_is_brokered_too():
    protect()
    inner = "usher run shell -c \"usher run client -c 'python3 /run/call.py'\""
    assert usher("run", "-u", "alice", "shell", "-c", inner).stdout == "ok\n"


def findings_on_the_policy():
    return [each for each in checked.findings() if "policy.conf" in each]


def test_check_compares_the_policy_with_the_brokers_config():
    world.profile("probe", f"program = {PROBE}\n{APIS}[api openai]\n")
    rule = "[allow a]\ncallers = chat\nmembers = alice\nharnesses = client probe shell\n"
    section = rule + "[protect keys]\nmembers = alice\nbroker = "
    world.policy(section + "anthropic")
    assert findings_on_the_policy() == []
    world.policy(section + "openai")
    checked.assert_one(findings_on_the_policy(), "warning", "client cannot use the api openai")
    world.profile("client", f"program = /bin/sh\nbroker = gemini\n{APIS}")
    assert findings_on_the_policy() == []
    world.policy(section + "elsewhere")
    checked.assert_one(findings_on_the_policy(), "error", "no upstream elsewhere")
    assert error_code("-u", "alice", "shell") == "broker-refused"
    brokering.CONFIG.unlink()
    checked.assert_one(findings_on_the_policy(), "error", "no upstream elsewhere")


def test_check_finds_the_policys_upstream_in_broker_d_alone():
    protect()
    part = write(ETC / "broker.d/team.conf", brokering.CONFIG.read_text())
    brokering.CONFIG.unlink()
    findings = findings_on_the_policy()
    part.unlink()
    assert [each for each in findings if "no upstream" in each] == []


def test_the_broker_heeds_usher_member_suspend(broker):
    world.sh("usher member suspend bob")
    assert "bob is suspended" in broker.run("bob").answer["message"]
    world.sh("usher member resume bob")
    assert broker.run("bob").call().status == 200
