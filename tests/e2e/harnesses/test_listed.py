"""Real tools under `network = listed`. test_developers.py has git over HTTPS, gh and MCP."""

import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

import pytest

import brokering
import forge
import outside
import recipes
import worker
import world
from outside import run, service, tunnel
from test_brokered import QUIET

CRATE = '[package]\nname = "{}"\nversion = "1.0.0"\n'
WHEEL = "hello-1.0-py3-none-any.whl"
# A company's own settings, which a member has brought along.
OLD_SETTINGS = {
    ".npmrc": "https-proxy=http://old.test:1\nproxy=http://old.test:1\ncafile=/etc/hostname\n",
    ".config/pip/pip.conf": "[global]\nproxy = http://old.test:1\ncert = /etc/hostname\n",
    ".gitconfig": "[http]\nproxy = http://old.test:1\nsslCAInfo = /etc/hostname\n",
    ".cargo/config.toml": '[http]\nproxy = "old.test:1"\ncainfo = "/etc/hostname"\n',
}
# Each fetches from the host $h, and then prints "fetched".
TOOLS = {
    "curl": "curl -sS --fail-with-body https://$h/simple/hello/",
    "python": f"python3 -c \"import urllib.request as r; r.urlopen('https://$h/{WHEEL}')\"",
    "git": "git clone -q https://$h/acme/library; test -f library/README",
    "npm": "npm install --no-audit --registry https://$h/ @acme/ui; test -d node_modules/@acme/ui",
    "pip": "python3 -m pip install -t . -i https://$h/simple hello; test -f hello.py",
    "cargo": "CARGO_NET_RETRY=0 CARGO_REGISTRIES_ACME_INDEX=https://$h/acme/index.git cargo fetch",
}
# The others show no text of a server's.
SHOW_A_REFUSAL = "curl", "git", "npm"


def make_wheel():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        wheel.writestr("hello.py", "")
        wheel.writestr(
            "hello-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: hello\nVersion: 1.0"
        )
        wheel.writestr("hello-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("hello-1.0.dist-info/RECORD", "")
    return packed.getvalue()


def make_crate():
    """Also makes the index that has it."""
    world.write("/srv/hello-1.0.0/Cargo.toml", CRATE.format("hello"))
    world.write("/srv/hello-1.0.0/src/lib.rs", "")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add("/srv/hello-1.0.0", "hello-1.0.0")
    digest = hashlib.sha256(packed.getvalue()).hexdigest()
    entry = {"name": "hello", "vers": "1.0.0", "deps": [], "features": {}, "cksum": digest}
    world.write("/srv/index/he/ll/hello", json.dumps(entry))
    world.write("/srv/index/config.json", json.dumps({"dl": "https://packages.test/crates"}))
    world.sh(
        f"""cd /srv/index; git init -q; git add .
        git -c user.name=Acme -c user.email=acme@example.com commit -qm index
        git clone -q --bare . {forge.ROOT}/acme/index.git"""
    )
    return packed.getvalue()


@pytest.fixture(scope="module")
def net(accounts):
    forge.make_repositories()
    registry = forge.Registry()
    files = {
        "/simple/hello/": f'<a href="/{WHEEL}">{WHEEL}</a>',
        f"/{WHEEL}": make_wheel(),
        "/crates/hello/1.0.0/download": make_crate(),
    }

    def answer(request):
        if request.path in files:
            return request.reply(files[request.path], headers={"Content-Type": "text/html"})
        return (forge.git if request.path.startswith("/acme/") else registry)(request)

    hosts = outside.Outside()
    hosts.host("packages.test", answer)
    hosts.host("stranger.test", answer)
    return hosts


@pytest.fixture(autouse=True)
def broker(net, upstream, clean_slate):
    net.forget()
    world.policy(f"{world.POLICY}pass_env = {' '.join(QUIET)}\n")
    world.protect("network = listed")
    with brokering.Broker(upstream.url, upstream.key, upstream.ca_file) as running:
        outside.configure(service("packages", "read = https://packages.test/"))
        yield running


def fetch(tool, host):
    needs = '[dependencies]\nhello = { version = "1", registry = "acme" }\n'
    files = {**OLD_SETTINGS, "work/Cargo.toml": CRATE.format("work") + needs, "work/src/lib.rs": ""}
    for path, text in files.items():
        world.write(f"/home/alice/{path}", text, owner="alice")
    return run(f"exec 2>&1; set -e; cd work; h={host}; {TOOLS[tool]}; echo fetched").stdout


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_works_with_a_service_and_is_refused_elsewhere(net, tool):
    said = fetch(tool, "packages.test")
    assert said.endswith("fetched\n"), said
    world.empty_home("alice")
    said = fetch(tool, "stranger.test")
    assert "fetched" not in said and net.hosts[1].connections == 0
    assert ("usher: stranger.test is not among" in said) == (tool in SHOW_A_REFUSAL), said


@pytest.mark.parametrize("tool", ["git", "npm"])
def test_a_tool_trusts_the_systems_authorities_in_a_tunnel(tool):
    outside.configure(tunnel("packages", "to = packages.test:443"))
    said = fetch(tool, "packages.test")
    assert said.endswith("fetched\n"), said


def test_node_trusts_the_run_and_the_admins_authorities():
    outside.configure(tunnel("other", "to = stranger.test:443"), "other")
    script = """for (const host of ["packages.test", "stranger.test"])
        require("http").request(process.env.https_proxy, {method: "CONNECT", path: host + ":443"})
        .on("connect", (_, socket) => require("tls").connect({socket, servername: host},
            function () { console.log("trusted"); this.destroy(); })).end();"""
    result = run(f"node -e '{script}'")
    assert result.stdout == "trusted\n" * 2, result.stderr


@pytest.fixture
def sshd(net):
    """It has a repository of the account `owner`, for alice's key, which is in no usual place."""
    worker.install_openssh()
    address = net.name("git.test")
    world.sh(
        f"""usermod -p '*' owner; mkdir ~owner/.ssh
        ssh-keygen -q -t ed25519 -N '' -f ~alice/key; chown alice ~alice/key
        cp ~alice/key.pub ~owner/.ssh/authorized_keys
        cp -r {forge.ROOT}/acme/library.git ~owner; chown -R owner ~owner
        echo git.test $(cat /etc/ssh/ssh_host_ed25519_key.pub) >/etc/ssh/ssh_known_hosts"""
    )
    log = world.write("/run/sshd.log", "")
    argv = ["/usr/sbin/sshd", "-D", "-E", log, "-o", f"ListenAddress={address}"]
    with world.spawn(argv, "root") as server:
        world.eventually(lambda: "listening on" in log.read_text(), "sshd")
        yield
        server.kill()


def test_git_over_ssh_goes_through_a_tunnel(sshd):
    clone = "git clone -q owner@git.test:library.git"
    assert run("git config --global core.sshCommand 'ssh -i ~/key'").returncode == 0
    assert "usher: git.test:22 is not among" in run(clone).stderr
    outside.configure(tunnel("git", "to = git.test:22"))
    result = run(f"{clone} && git -C library push -q origin HEAD:refs/heads/copy")
    assert (result.returncode, result.stderr) == (0, "")
    assert Path("/home/owner/library.git/refs/heads/copy").exists()


SANDBOXED = {
    "claude": ("anthropic", "--settings", '{"sandbox":{"enabled":true,"failIfUnavailable":true}}')
    + ("--allowedTools", "Bash", "-p"),
    "codex": ("openai", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write")
    + ("-c", "model=gpt-5"),
}


@pytest.mark.parametrize("cli", SANDBOXED)
def test_a_clis_own_sandbox_still_starts(cli):
    api, *args = SANDBOXED[cli]
    world.sh(f"usher install {cli} {recipes.NPM}/bin/{cli}")
    world.write("/home/alice/project/tool", "touch inside; touch ../beside", owner="alice")
    options = "-u", "alice", "-C", "project", "--broker", api
    result = world.usher("run", *options, cli, *args, "RUN<<sh tool>>", env=QUIET, timeout=300)
    assert Path("/home/alice/project/inside").exists(), result.stdout + result.stderr
    assert not Path("/home/alice/beside").exists()
