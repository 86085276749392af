"""A team's host, from the README's commands to its quotas and its move to a second server."""

import base64
import json
import re
import shlex
import shutil

import pytest

import guest
import recipes
import webchat
import world

EXTRA = [shutil.which("node"), webchat.EXAMPLE / "node_modules"]
KEY = "sk-ant-made-up-0123456789"
SITE = "/srv/projects/p-site"
MIB = 1 << 20
STEPS = recipes.recipes(recipes.README)

# The guest has no network and builds too slowly, so three programs have stand-ins.
PACKAGE = f"""\
#!/bin/sh -e
test "$*" = "deb --install"
{guest.INSTALL}
"""
NPM = """\
#!/bin/sh -e
case $* in
"install -g "*claude-code*) cp /opt/claude /usr/local/bin/claude ;;
"config list "*) echo '{"registry": "https://npm.example.com/", "globalconfig": "/none"}' ;;
"ci "*) ln -s /opt/chat-modules node_modules ;;
*) exit 1 ;;
esac
"""
# It calls the model, and then does what a prompt that starts with RUN says.
CLAUDE = """\
#!/bin/sh -e
[ "$1" != --version ] || exec echo "2.1.0 (Claude Code)"
case $* in *stream-json*) exec sleep 9999 ;; esac
curl -sSf "$ANTHROPIC_BASE_URL/v1/messages" -H "Authorization: Bearer $ANTHROPIC_AUTH_TOKEN" \\
    -H Content-Type:application/json -d '{"model": "claude-haiku-4-5", "messages": []}'
sed -n 's/^RUN //p' | sh -e
"""
PROVIDER = """\
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = b'{"content": "Hello", "usage": {"input_tokens": 1000, "output_tokens": 100}}\\n'
        self.send_response(200 if self.headers["x-api-key"].startswith("sk-ant-") else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
server = http.server.HTTPServer(("127.0.0.1", 443), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/opt/host.pem", "/opt/host.key")
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""
# The provider's own name leads to the guest's loopback, so the config stays as setup wrote it.
START_PROVIDER = """
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api.anthropic.com \\
    -keyout /opt/host.key -out /opt/host.pem -addext subjectAltName=DNS:api.anthropic.com
cat /opt/host.pem >>/etc/ssl/certs/ca-certificates.crt
echo 127.0.0.1 api.anthropic.com >>/etc/hosts
systemd-run -q python3 /opt/provider.py
"""
PROVIDER_IS_UP = "ss -Hltn | grep :443"
CONFIG = "find /etc/usher /etc/passwd /etc/group /var/lib/usher -printf '%p %i %C@\\n'"


def turn(server, member, prompt=""):
    return server.run(f"usher run -u {member} claude -p", user="chat", input=prompt)


def switch_quotas_on(server):
    """As the manual says."""
    page = (world.SOURCE / "docs/man/usher-setup.8").read_text()
    server.sh(re.search(r"QUOTAS\n.*?\.EX\n(.*?)\.EE", page, re.S)[1].replace("\\-", "-"))


@pytest.fixture(scope="module")
def readme(server):
    """What each step printed."""
    server.sh("useradd -m -G sudo ada; echo 'ada ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ada")
    server.write("/home/ada/usher/scripts/package", PACKAGE, 0o755)
    server.write("/usr/local/bin/npm", NPM, 0o755)
    server.write("/opt/claude", CLAUDE, 0o755)
    server.write("/opt/provider.py", PROVIDER)
    server.sh(START_PROVIDER)
    server.eventually(PROVIDER_IS_UP)
    return {
        name: server.sh(f"cd ~/usher; {step}", user="ada", input=KEY)
        for name, step in STEPS.items()
    }


@pytest.fixture(scope="module")
def team(server, readme):
    """With quotas, of which alice has 8 MiB, a second member, and a project."""
    switch_quotas_on(server)
    assert re.search("^on: .*disk = 20G", server.sh("usher setup"), re.M)
    server.write("/etc/usher/policy.d/10-small.conf", "[protect small]\nmembers=m-alice\ndisk=8M\n")
    script = "usher member add m-bob; usher project add p-site"
    server.sh(f"{script}; usher project grant p-site m-alice m-bob", user="chat")


def test_the_readmes_commands_lead_to_a_brokered_turn_under_listed(server, readme):
    assert "\n0 findings\n" in readme["install"]
    (off,) = re.findall("^off: .*", readme["install"], re.M)
    assert "quotas" in off and '"Hello"' in readme["first-turn"]
    seen = turn(server, "m-alice", "RUN env; cat /proc/self/cgroup").stdout
    assert KEY not in seen and "0::/usher.slice/" in seen
    plan = server.sh("usher run -u m-alice --dry-run --json claude", user="chat")
    assert json.loads(plan)["network"] == "listed"


def test_a_dev_server_is_reached_and_a_refusal_outlasts_a_restart(server, readme):
    serve = """curl -s http://stranger.test/; cd; echo hers >page
        python3 -m http.server --bind 127.0.0.1 3000 >/dev/null 2>&1 &"""
    server.sh(shlex.join(world.shell(serve, "--keep-background", member="m-alice")), user="chat")
    ask = "printf 'GET /page HTTP/1.0\\r\\n\\r\\n' | usher connect -u m-alice 3000 | grep -x hers"
    server.eventually(f"runuser -u chat -- sh -c {shlex.quote(ask)}")
    server.sh("usher stop --all; systemctl restart usher-broker")
    (row,) = json.loads(server.sh("usher traffic --refused --json", user="chat"))["traffic"]
    assert (row["member"], row["host"]) == ("m-alice", "stranger.test")


def test_a_second_setup_changes_nothing(server, readme):
    started = "systemctl show -P InvocationID usher-broker usher-runs"
    before = server.sh(f"{CONFIG}; {started}")
    assert server.sh("usher setup").startswith("nothing to change\n")
    assert server.sh(f"{CONFIG}; {started}") == before


@pytest.mark.parametrize("folder", ["/home/m-alice", "/tmp", SITE])
def test_a_member_who_writes_without_end_stops_at_their_quota(server, team, folder):
    fill = f"n=0; while head -c 2M /dev/zero >{folder}/junk$n; do n=$((n + 1)); done"
    filled = turn(server, "m-alice", f"RUN {fill}; cat {folder}/junk* | wc -c")
    assert "Disk quota exceeded" in filled.stderr
    assert 7 * MIB < int(filled.stdout.split()[-1]) <= 8 * MIB
    assert turn(server, "m-bob", f"RUN head -c 9M /dev/zero >{SITE}/bobs").returncode == 0

    cleaned = turn(server, "m-alice", f"RUN rm {folder}/junk*; echo room >{folder}/again")
    assert cleaned.returncode == 0 and '"Hello"' in cleaned.stdout, cleaned.stderr
    assert "the disk quota of 8M is used up" in cleaned.stderr


def test_empty_files_and_uploads_stop_there_too(server, team):
    fill = "mkdir many; cd many; seq 1000 | xargs touch 2>/dev/null || ls | wc -l"
    assert 400 < int(turn(server, "m-alice", f"RUN {fill}").stdout.split()[-1]) < 512
    cleaned = turn(server, "m-alice", "RUN rm -r many")
    assert cleaned.returncode == 0 and "quota of 512 files" in cleaned.stderr, cleaned.stderr
    upload = server.run("head -c 9M /dev/zero | usher files -u m-alice write big", user="chat")
    assert "the disk quota of 8M is used up" in upload.stderr


def test_infinity_lifts_a_quota(server, team):
    server.sh("sed -i s/8M/infinity/ /etc/usher/policy.d/10-small.conf")
    assert turn(server, "m-alice", "RUN head -c 9M /dev/zero >big; rm big").returncode == 0


def facts(server):
    questions = ["member list", "project list", "key list", "usage -u m-alice"]
    questions += ["budget -u m-alice"]
    script = "".join(f"usher {line} --json; " for line in questions)
    script += "for name in m-alice m-carol; do id -u $name; id -Gn $name | xargs -n 1 | sort; done"
    return server.sh(f"{script}; grep ^m- /etc/shadow | cut -d: -f1,8")


def test_a_backup_under_load_moves_the_team_to_a_fresh_server(server, team):
    script = """usher member add m-carol; usher member suspend m-carol
        echo TOKEN=hers | usher member secrets m-alice
        echo sk-ant-her-own-0123456789 | usher key set -u m-alice anthropic"""
    server.sh(script, user="chat")
    busy = "while :; do usher run -u m-bob claude -p; echo A=b | usher member secrets m-bob; done"
    server.sh(f"systemd-run -q --unit load -p User=chat sh -c {shlex.quote(busy)}")
    server.eventually("journalctl -u load | grep Hello")

    def requests(host):
        return json.loads(host.sh("usher usage -u m-bob --json"))["usage"][0]["requests"]

    least = requests(server)
    server.sh("usher backup /var/backups/usher.tar.gz; systemctl stop load")
    assert "denied" in turn(server, "m-bob", "RUN cat /var/backups/usher.tar.gz").stderr
    pack = "tar -C / --acls -cz var/backups/usher.tar.gz home srv usr/local/bin/claude | base64"
    files = base64.b64decode(server.sh(pack))

    with guest.Guest() as second:
        second.sh(guest.INSTALL)
        second.sh("tar -C / --acls --numeric-owner -xpz", input=files)
        switch_quotas_on(second)
        second.sh("useradd --uid 20001 early")
        restore = "usher restore /var/backups/usher.tar.gz"
        world.assert_refused(second.run(restore), "early has uid 20001")
        assert second.sh(f"userdel early; {restore}").endswith("\n0 findings\n")
        assert facts(second) == facts(server)
        assert least <= requests(second) <= requests(server)
        as_alice = world.shell(f"echo $TOKEN; echo more >>{SITE}/bobs", member="m-alice")
        assert second.sh(shlex.join(as_alice), user="chat") == "hers\n"
        assert "suspended" in turn(second, "m-carol").stderr


def signed_in(server, token):
    """A function that calls the chat's API, on port 81, as the holder of a link."""
    session = {}

    def call(method, path, body=b""):
        body = body.decode() if isinstance(body, bytes) else json.dumps(body)
        headers = {**session, "Content-Type": "application/json", "Content-Length": len(body)}
        lines = [f"{method} /api/{path} HTTP/1.0", *(f"{x}: {y}" for x, y in headers.items())]
        answer = server.sh("nc 127.0.0.1 81", input="\r\n".join([*lines, "", body]))
        assert answer.startswith("HTTP/1.1 200 "), answer
        if cookie := re.search(r"Set-Cookie: (.*?);", answer):
            session["Cookie"] = cookie[1]
        return json.loads(answer.split("\r\n\r\n")[1])

    session["X-Secret"] = call("POST", "session", {"token": token})["secret"]
    return call


def test_one_more_command_gives_the_chat_whose_turn_outlives_an_upgrade(server, readme):
    """On a port below 1024, as its guide advises where members have logins."""
    guide = recipes.recipes(webchat.EXAMPLE / "README.md")
    server.sh(f"ln -s {guest.EXTRA}/node /usr/local/bin/")
    server.sh(f"ln -s {guest.EXTRA}/node_modules /opt/chat-modules")
    server.write("/etc/systemd/system/webchat.service.d/port.conf", guide["low-port"])
    link = server.sh(f"cd {guest.CHECKOUT}; {guide['install']}", user="ada").split()[-1]
    assert link.startswith("https://chat.example.com/#")
    server.eventually("ss -Hltn | grep 127.0.0.1:81", 600)
    admin = signed_in(server, link.split("#")[1])
    invited = admin("POST", "members", {"name": "Dora"})
    account, dora = invited["account"], signed_in(server, invited["token"])
    dora("POST", "uploads?name=note", b"attached")
    assert server.sh("cat ~/uploads/note", user=account) == "attached"
    limits = dora("GET", f"members/{account}/spending")["limits"]
    assert {each["limit"] for each in limits} == {20, 200}

    dora("POST", "messages", {"key": "k" * 16, "text": "hello"})
    pid = server.eventually(f"pgrep -U {account} -x sleep")
    variables = server.sh(f"cat /proc/{pid.strip()}/environ")
    assert "GIT_AUTHOR_NAME=Dora" in variables and KEY not in variables
    server.sh(f"cd {guest.CHECKOUT}; examples/webchat/install")
    server.eventually("ss -Hltn | grep 127.0.0.1:81", 600)
    server.eventually(f"usher ps -u {account} | grep -w attached")
    assert server.sh(f"pgrep -U {account} -x sleep") == pid
    (run,) = admin("GET", "members/*/runs")
    assert (run["name"], run["title"]) == ("Dora", "hello")
    admin("DELETE", f"members/{account}/runs/{run['run']}")
    server.eventually(f"! pgrep -U {account}")
