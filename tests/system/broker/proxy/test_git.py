"""The real git, and requests that only look like its own, against the real git http-backend."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import pytest

import brokering
import forge
import outside
import world
from memory import resident_memory
from outside import service

KEY = "made-up-key-of-the-team"
SITE = "https://git.test/acme/site"
OWN = "refs/heads/agents/alice/work"
NO_COMMIT = "0" * 40
WHO = "git config --global user.name Alice; git config --global user.email alice@example.com"
CLONE = f"git clone -q {SITE}; cd site; git commit -q --allow-empty -m three"
SIGNS = """ssh-keygen -q -t ed25519 -N '' -f ~/key
git config gpg.format ssh; git config user.signingKey ~/key"""
SMALL_BUFFER = "head -c 200000 /dev/urandom >big; git add big; git commit -qm big"
SMALL_BUFFER += "; git config http.postBuffer 65536"
REASON = "(usher: alice may push only to the branches agents/alice/*; use one, or ask an admin)"


def answer(request):
    """The forge, and paths that give the credential back."""
    said = f"{request.headers['Authorization']} {KEY}"
    if request.path.startswith("/acme/echo"):
        return request.reply(said, 500, {"Content-Type": "text/plain", "X-Seen": said})
    if moved := re.match(r"/acme/to-(host|path)(/.*)", request.path):
        host = "elsewhere.test" if moved[1] == "host" else "git.test"
        return request.reply(said, 302, {"Location": f"https://{host}/other/secret{moved[2]}"})
    return forge.git(request)


@pytest.fixture(scope="module")
def host(net):
    return net.host("git.test", forge.behind(forge.basic(KEY), answer))


@pytest.fixture(scope="module")
def elsewhere(net):
    return net.host("elsewhere.test")


def allow(*lines, more=""):
    keyed = f"key_file = {brokering.KEY_FILE}", "auth = basic x-access-token"
    outside.configure(service("git", "read = https://git.test/acme/", *keyed, *lines) + more)


@pytest.fixture(autouse=True)
def allowed(host, broker):
    forge.make_repositories()
    allow("push = agents/${USER}/*", "placeholder = GH_TOKEN")


def run(script, **options):
    result = outside.run(f"exec 2>&1; set -e; {WHO}\n{script}", **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pushes(host):
    return [request for request in host.requests if request.target.endswith("/git-receive-pack")]


@pytest.mark.parametrize("version, ending", [(2, ""), (1, ".git"), (0, ".git/")])
def test_git_clones_fetches_and_pushes(version, ending):
    out = run(
        f"""git config --global protocol.version {version}
        git clone -q --recurse-submodules {SITE}{ending} whole; cat whole/library/README
        git clone -q --filter=blob:none {SITE}{ending} partial; git -C partial show HEAD~:README
        git -C partial config remote.origin.promisor
        git clone -q --depth 1 {SITE}{ending} shallow; cd shallow; git rev-list --count HEAD
        git commit -q --allow-empty -m three
        git push -q origin HEAD:{OWN} HEAD:{OWN}2
        git push -q origin :{OWN}2
        git commit -q --allow-empty --amend -m four; git push -q --force origin HEAD:{OWN}
        cd ../whole; git fetch -q; git log -1 --format=%s origin/agents/alice/work"""
    )
    assert out.split() == ["library", "library", "true", "1", "four"]
    assert set(forge.refs()) == {"refs/heads/main", "refs/heads/agents/bob/work", OWN}


def test_signed_chunked_and_with_a_harmless_option(host):
    run(f"{CLONE}; {SIGNS}; {SMALL_BUFFER}; git push --signed -o ci.skip origin HEAD:{OWN}")
    assert [each.headers["Transfer-Encoding"] for each in pushes(host)] == [None, "chunked"]
    assert OWN in forge.refs()


REFUSED = {
    "git push origin HEAD:main": [f"HEAD -> main {REASON}"],
    f"git push {SITE}.git HEAD:main": [f"HEAD -> main {REASON}"],
    f"git push origin HEAD:{OWN} HEAD:main": [REASON, "alice/work (usher: another ref"],
    f"git push --atomic origin HEAD:{OWN} HEAD:main": [REASON],
    "git push origin :agents/bob/work": [f"agents/bob/work {REASON}"],
    "git push origin HEAD:refs/tags/agents/alice/v1": [f"agents/alice/v1 {REASON}"],
    "git push origin HEAD:refs/for/main": [REASON],
    "git push -o ci.skip origin HEAD:main": [REASON],
    f"git push -o merge_request.auto_merge origin HEAD:{OWN}": ["no push option but"],
    "git push --signed origin HEAD:main": [REASON],
    "git -c protocol.version=0 push origin HEAD:main": [REASON],
    "git -c protocol.version=1 push origin HEAD:main": [REASON],
    "git push origin $(seq -f HEAD:refs/tags/v%g 300)": [f"v1 {REASON}", f"v300 {REASON}"],
    f"{SMALL_BUFFER}; git push origin HEAD:main": [f"HEAD -> main {REASON}"],
    "git push https://git.test/other/secret HEAD:main": ["may not push to https://git.test/other"],
}


def test_git_shows_each_refused_ref_with_the_reason(host):
    before = forge.refs()
    tries = "".join(f"\nif {{ {command}; }}; then exit 1; fi; echo NEXT" for command in REFUSED)
    said = run(f"{CLONE}; {SIGNS}{tries}").split("NEXT")
    for (command, parts), out in zip(REFUSED.items(), said[:-1], strict=True):
        assert all(part in out for part in parts), f"{command}\n{out}"
    assert forge.refs() == before
    # Only the empty push arrives, by which git asks ahead of a large one.
    assert {each.headers["Content-Length"] for each in pushes(host)} == {"4"}
    rows = brokering.report("traffic", "--refused")
    assert [row["method"] for row in rows] == ["PUSH"] * (len(REFUSED) - 1) + ["GET"]


def packets(*lines):
    return b"".join(b"%04x%s" % (len(x) + 4, x.encode()) if x else b"0000" for x in lines)


def test_no_other_spelling_gets_round_push_even_with_write(host):
    """Each would delete bob's branch. The last is sent once that is allowed, and does."""
    allow("push = agents/${USER}/*", "write = https://git.test/")
    before = forge.refs()
    delete = f"{before['refs/heads/main']} {NO_COMMIT} refs/heads/agents/bob/work"
    own = f"{before['refs/heads/main']} {NO_COMMIT} {OWN}"
    cert = ["push-cert\0", "certificate version 0.1\n", "\n", f"{delete}\n", "push-cert-end\n"]
    plain = packets(f"{delete}\0 report-status", "")
    url = f"{SITE}/git-receive-pack"
    tries = [
        (gzip.compress(plain), f"-H 'Content-Encoding: gzip' {url}"),
        (gzip.compress(plain), f"-H 'Content_Encoding: gzip' {url}"),
        (plain, f"-H 'Transfer-Encoding: chunked' {url}"),
        (plain, f"--http1.0 {url}"),
        (plain, f"{url}?service=git-upload-pack"),
        (plain, f"{SITE}//git-receive-pack"),
        (plain, f"{SITE}.git/git%2Dreceive-pack"),
        (plain, f"{SITE}.git%2Fgit-receive-pack"),
        (plain, f"--path-as-is {SITE}/git-upload-pack/../git-receive-pack"),
        (plain, f"-X GET -H 'X-HTTP-Method-Override: POST' {url}"),
        (plain, f"-X PUT {SITE}.git/refs/heads/agents/bob/work"),
        (packets(f"{own}\0 report-status", delete.upper()[:82] + delete[82:], ""), url),
        (packets(own, *cert, ""), url),
        (packets(*cert), url),
        (packets("", delete, ""), url),
        (packets(delete)[:-1], url),
    ]
    post = "curl -s -o /dev/null -w '%{http_code}\\n'"
    post += " -H 'Content-Type: application/x-git-receive-pack-request' --data-binary"
    for number, (body, _) in enumerate(tries):
        world.write(f"/home/alice/{number}", body, owner="alice")
    out = run("\n".join(f"{post} @{number} {how}" for number, (_, how) in enumerate(tries)))
    assert len(out.split()) == len(tries) and set(out.split()) == {"200", "403"}
    assert host.requests == [] and forge.refs() == before
    allow("push = agents/*")
    run(f"{post} @2 {url}")
    assert set(forge.refs()) == {"refs/heads/main"}


def test_without_push_git_is_told_before_it_sends(host):
    allow("write = https://git.test/acme/")
    out = run(f"{CLONE}; ! git push origin HEAD:{OWN}")
    assert f"remote: usher: alice may not push to {SITE}; ask an admin" in out
    assert pushes(host) == []


def peak_mib(pid):
    return int(world.status_of(pid)["VmHWM"].split()[0]) // 1024


def test_a_large_push_in_bounded_memory(broker, request):
    mib = 1024 if request.config.getoption("--full") else 96
    script = f"""{WHO}; {CLONE}; git config core.compression 0; git config core.bigFileThreshold 1m
    git push -q origin HEAD:{OWN}; echo small; read -r _
    head -c {mib}M /dev/zero >big; git add big; git commit -qm big; rm big
    git push -q origin HEAD:{OWN}; git rev-parse HEAD; read -r _"""
    with world.spawn(world.shell(script), stdin=subprocess.PIPE) as member:
        assert member.stdout.readline() == "small\n"
        pids = broker.workers() + broker.fronts()
        before = sum(map(peak_mib, pids))
        print(file=member.stdin, flush=True)
        assert member.stdout.readline().strip() == forge.refs()[OWN]
        growth = sum(map(peak_mib, pids)) - before
    assert max(row["sent"] for row in brokering.report("traffic")) > mib << 20
    assert growth < 24


def test_the_key_is_in_no_environment_memory_file_or_output(host, elsewhere):
    allow(
        "push = agents/*",
        "placeholder = GH_TOKEN",
        more=service("b", "read = https://elsewhere.test"),
    )
    script = f"""exec 2>&1; {WHO}; export GIT_TRACE_CURL=~/trace GIT_TRACE_REDACT=0
    {CLONE}; git push origin HEAD:{OWN}; env
    for name in echo to-host to-path; do git ls-remote https://git.test/acme/$name; done
    kept=$(curl -siL https://git.test/acme/echo https://git.test/acme/to-host/ ); echo "$kept"
    echo done; read -r _"""
    with world.spawn(world.shell(script), stdin=subprocess.PIPE) as member:
        out = "".join(iter(member.stdout.readline, "done\n"))
        parts = [part for pid in world.processes("alice") for part in resident_memory(pid)]
    parts += [path.read_bytes() for path in Path("/home/alice").rglob("*") if path.is_file()]
    everything = b"".join(parts) + out.encode() + json.dumps(brokering.report("traffic")).encode()
    assert KEY.encode() not in everything and forge.basic(KEY)[6:].encode() not in everything
    assert "GH_TOKEN=usher-placeholder" in out and "remote: Basic ***" in out
    assert "may not read https://git.test/other/secret" in out
    assert not [each for each in host.requests if each.target.startswith("/other")]
    assert {each.headers["Authorization"] for each in elsewhere.requests} == {None}
