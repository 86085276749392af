"""The container guide's commands, with Debian's Podman and the shipped Containerfile."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pexpect
import pytest
import yaml

import podman
import world
from entering import answer, assert_warned, owner, turn
from recipes import recipe
from world import assert_refused

GUIDE = world.SOURCE / "docs/containers.md"
PROJECT = Path("/mnt/project")
HOST = {"PUID": "1234", "PGID": "2345"}


def printed(name):
    return recipe(name, GUIDE).strip()


def run(*args, env=None, **options):
    variables = [f"--env={name}={value}" for name, value in (env or {}).items()]
    return world.run(["podman", "run", *variables, *args], user="root", **options)


def type_in(command, env):
    """Runs a line of the guide on a terminal, in the project. Gives claude's answer."""
    env = {"PATH": world.sh("echo $PATH").strip(), "HOME": "/root", **env}
    shown, status = pexpect.run(
        shlex.join(["sh", "-c", command]), withexitstatus=True, timeout=300, cwd=PROJECT, env=env
    )
    assert status == 0, shown
    return json.loads(re.search(r"\{.*\}", shown.decode())[0])["result"].split()[1:]


def security_options(context):
    """A Kubernetes securityContext as options of podman run."""
    options = [f"--user={context['runAsUser']}:{context['runAsGroup']}", "--passwd=false"]
    options += [f"--cap-drop={name}" for name in context["capabilities"]["drop"]]
    options += [f"--cap-add={name}" for name in context["capabilities"].get("add", [])]
    if not context["allowPrivilegeEscalation"]:
        options.append("--security-opt=no-new-privileges")
    if context.get("readOnlyRootFilesystem"):
        options.append("--read-only")
    return options


@pytest.fixture(scope="module", autouse=True)
def image(mock):
    # The guide passes only the key, so the mock's address is one of Podman's defaults.
    podman.set_up({key: value for key, value in mock.claude_env.items() if "KEY" not in key})
    world.sh(printed("build"), cwd=world.SOURCE, timeout=1500)


@pytest.fixture(autouse=True)
def project():
    shutil.rmtree(PROJECT, ignore_errors=True)
    world.sh(f"install -d -o 1234 -g 2345 {PROJECT}")
    yield
    world.sh("podman rm --all --force --time=0; podman volume rm --all")


@pytest.fixture(scope="module")
def backend(image, mock):
    """The backend's pod as options, and its image, whose shadow files have Fedora's mode."""
    accounts = "groupadd chat-members; useradd -m -G chat-members alice"
    accounts += (
        "; useradd -M -G chat-members bob; groupadd -g 900 chat; useradd -u 900 -g chat chat"
    )
    policy = shlex.join([*world.POLICY.splitlines(), f"pass_env = {' '.join(mock.claude_env)}"])
    steps = [
        accounts,
        "chmod 0000 /etc/*shadow",
        f"printf '%s\\n' {policy} >/etc/usher/policy.conf",
    ]
    podman.derive("my-backend", "usher-claude", f"RUN set -e; {'; '.join(steps)}\nENTRYPOINT []")
    (container,) = yaml.safe_load(printed("backend"))["containers"]
    entry = container["command"][: container["command"].index("node")]
    return security_options(container["securityContext"]), [container["image"], *entry]


def test_the_guide_prints_the_images_entrypoint():
    built = world.sh("podman inspect --format '{{json .Config.Entrypoint}}' usher-claude")
    assert json.loads(built) == json.loads(printed("entrypoint").removeprefix("ENTRYPOINT"))


def test_the_run_line_with_the_hosts_ids(mock):
    # Podman needs root here, so `id` answers for the person who would have typed the line.
    person = 'id() { [ "$1" = -u ] && echo 1234 || echo 2345; }; '
    for count in ("1", "2"):
        script = "id -un; touch made; echo | tee -a ~/runs; wc -l <~/runs"
        command = f"{person}{printed('run')} {shlex.join(turn(script))}"
        assert type_in(command, mock.claude_env) == ["agent", count]
    assert owner(PROJECT / "made") == (1234, 2345)


def test_the_rootless_line(mock):
    world.sh(f"chown owner: {PROJECT}")
    as_owner = podman.share_image("usher-claude", "owner")
    line = f"{printed('rootless')} {shlex.join(turn('id -un; echo $HOME; touch made'))}"
    said = type_in(shlex.join([*as_owner, "sh", "-c", line]), mock.claude_env)
    assert said == ["owner", "/home/agent"]
    assert [(path.name, path.owner()) for path in PROJECT.iterdir()] == [("made", "owner")]


def test_the_compose_files_settings(mock):
    service = yaml.safe_load(printed("compose"))["services"]["agent"]
    flags = {"cap_drop": "cap-drop", "cap_add": "cap-add", "security_opt": "security-opt"}
    options = [f"--{flag}={value}" for key, flag in flags.items() for value in service[key]]
    options += [f"--volume={volume}" for volume in service["volumes"]]
    env = {**service["environment"], **HOST, **mock.claude_env}
    script = "id -un; date +%Z | tr -d S; grep -e CapBnd -e NoNew /proc/self/status; touch made"
    result = run(*options, service["image"], *turn(script), env=env, cwd=PROJECT)
    assert answer(result) == ["agent", "CET", "CapBnd:", "00000000000000cb", "NoNewPrivs:", "1"]
    assert (owner(PROJECT / "made"), result.stderr) == ((1234, 2345), "")


def test_a_read_only_root(mock):
    args = ["--read-only", "-v", "home:/home/agent", "usher-claude"]
    result = run(*args, *turn("id -u; touch ~/made; ls ~/made"), env={**HOST, **mock.claude_env})
    assert answer(result) == ["1234", "/home/agent/made"]
    assert_warned(result, "/etc is read-only")


def test_a_volume_below_the_home(mock):
    podman.derive("with-agent", "usher-claude", "RUN useradd -m -u 1234 agent")
    args = ["-v", "tool:/home/agent/.local/share/tool", "with-agent"]
    result = run(*args, *turn("touch ~/.local/share/tool/made && echo made"), env=mock.claude_env)
    assert (answer(result), result.stderr) == (["made"], "")


def test_a_volume_below_the_home_when_podman_picks_the_user(mock):
    podman.derive("with-agent", "usher-claude", "RUN useradd -m -u 1234 agent")
    args = ["--user=agent", "-v", "tool:/home/agent/.local/share/tool", "with-agent"]
    result = run(*args, *turn("id -un"), env=mock.claude_env)
    assert answer(result) == ["agent"] and "runs from the store" in result.stderr


def test_podman_stop_ends_a_turn_without_a_kill(mock):
    args = ["--detach", "--name=agent", f"--volume={PROJECT}:/work", "usher-claude"]
    run(*args, *turn("touch begun; tail -f /dev/null"), env={**HOST, **mock.claude_env})
    world.eventually((PROJECT / "begun").exists, "the tool call", seconds=120)
    world.sh("podman stop --time=100 agent")
    assert world.sh("podman inspect --format '{{.State.ExitCode}}' agent") == "143\n"


def test_stdin_opens_by_name():
    args = ["-i", "--entrypoint=usher-enter", "usher-claude", "nobody", "cat", "/dev/stdin"]
    assert run(*args, input="hi\n").stdout == "hi\n"


def test_a_members_pod(mock):
    pod = yaml.safe_load(printed("pod"))["spec"]
    options = security_options(
        {**pod["securityContext"], **pod["containers"][0]["securityContext"]}
    )
    # The home as fsGroup leaves it.
    world.sh(f"chown 0:{pod['securityContext']['fsGroup']} {PROJECT}; chmod 2770 {PROJECT}")
    args = [*options, f"--volume={PROJECT}:/home/agent", "usher-claude"]
    result = run(*args, *turn("id -u; echo $HOME"), env=mock.claude_env)
    assert answer(result) == ["2001", "/home/agent"]
    assert_warned(result, "2001 has no account")


def test_a_uid_that_the_platform_picks_gets_an_account(mock):
    podman.derive("any-uid", "usher-claude", printed("any-uid"))
    options = ["--user=1000680000:0", "--passwd=false", "--security-opt=no-new-privileges"]
    result = run(*options, "any-uid", *turn("id -un; echo ~agent"), env=mock.claude_env)
    assert answer(result) == ["agent", "/tmp/usher-home-1000680000"]


def test_the_backends_capabilities_are_enough_for_a_shadow_file_of_mode_0000(backend, mock):
    options, entry = backend
    launch = [*entry, "usher", "run", "-u", "alice", "claude", *turn("id -un")]
    assert answer(run(*options, *launch, env=mock.claude_env)) == ["alice"]
    options = [option for option in options if option != "--cap-add=DAC_OVERRIDE"]
    assert_refused(run(*options, *launch), "Authentication failure")


def test_the_backend_itself_holds_no_capability(backend):
    options, entry = backend
    show = ["grep", "CapEff", "/proc/self/status"]
    assert int(run(*options, entry[0], *show).stdout.split()[1], 16) != 0
    assert int(run(*options, *entry, *show).stdout.split()[1], 16) == 0


def test_ps_and_stop_with_a_read_only_root_and_no_cgroups(backend):
    options, entry = backend
    script = f"""{shlex.join(world.shell("echo up; exec sleep 999", "--id=r-1"))} | {{
        read up; usher ps --json; usher stop --all --json; usher ps --json; }}"""
    result = run("--read-only", *options, *entry, "sh", "-c", script)
    answers = [json.loads(line)["runs"] for line in result.stdout.splitlines()]
    assert [[row["id"] for row in rows] for rows in answers] == [
        ["r-1"],
        ["r-1"],
        [],
    ], result.stderr


def test_pam_makes_a_home_with_two_more_capabilities(backend):
    options, entry = backend
    more = ["--cap-add=CHOWN", "--cap-add=FOWNER"]
    result = run(*options, *more, *entry, *world.shell("pwd", member="bob"))
    assert result.stdout == "/home/bob\n", result.stderr


def test_audit_lines_need_the_hosts_socket(backend, syslog):
    launch = shlex.join(["usher", "enter", "chat", *world.shell("true")])
    world.sh(f"docker run my-backend {launch}")
    assert syslog.decisions() == []
    assert "/dev/log" in run("my-backend", "usher", "check").stdout
    world.sh(f"{printed('audit')} {launch}")
    (line,) = syslog.decisions()
    assert "alice" in line


def test_the_static_file_in_another_image():
    world.sh(printed("build-enter"), cwd=world.SOURCE, timeout=1500)
    podman.derive("mine", podman.DEBIAN, printed("copy-enter"))
    assert run("mine", "usher-enter", "nobody", "id", "-un").stdout == "nobody\n"
    assert run("usher-enter", "--version").stdout.startswith("usher-enter ")
