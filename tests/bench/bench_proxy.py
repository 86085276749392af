"""What the way out costs: the same commands in a run with the host's network, through a tunnel, and
through a service with a key.

All speak TLS to servers on this machine, so no network's delay hides the broker's work. The three
take turns, and the figure is the median of the rounds.

The argument is a divisor for the sizes, for a quick look.
"""

import base64
import hashlib
import io
import json
import random
import statistics
import sys
import tarfile
import time

import brokering
import forge
import outside
import world
from measure import Table

DIVISOR = int(sys.argv[1]) if sys.argv[1:] else 1
ROUNDS = 3 if DIVISOR == 1 else 1
MIB, PACKAGES, REPOSITORY_MIB = 512 // DIVISOR, 500 // DIVISOR, 200 // DIVISOR
MEMBERS = {"direct": "dora", "tunnel": "bob", "service": "alice"}
FILES = "/srv/registry"
FAR, REPOSITORY = "https://far.test", "https://git.test/acme/large.git"
CURL = "curl -fsS -o /dev/null"
WAYS_OUT = outside.tunnel("tunnel", "to = far.test:443 git.test:443", members="bob")
WAYS_OUT += outside.service(
    "service",
    f"read = {FAR}/ https://git.test/",
    f"write = {FAR}/bytes/",
    "push = agents/*",
    f"key_file = {brokering.KEY_FILE}",
    members="alice",
)


def add_package(name, numbers):
    """Twenty files of 4 kB, which pack to half."""
    manifest, packed = {"name": name, "version": "1.0.0"}, io.BytesIO()
    files = {f"{i}.js": numbers.randbytes(2000).hex() for i in range(19)}
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in {**files, "package.json": json.dumps(manifest)}.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    dist = {"tarball": f"{FAR}/{name}.tgz", "integrity": f"sha512-{digest}"}
    versions = {"1.0.0": {**manifest, "dist": dist}}
    world.write(f"{FILES}/{name}.tgz", packed.getvalue())
    world.write(f"{FILES}/{name}", json.dumps({"name": name, "versions": versions}))


def start_hosts():
    net, numbers = outside.Outside(), random.Random(1)
    names = [f"package-{i}" for i in range(PACKAGES)]
    for name in names:
        add_package(name, numbers)
    world.write("/srv/package.json", json.dumps({"dependencies": dict.fromkeys(names, "1.0.0")}))
    world.sh(
        f"""truncate -s {MIB}M /srv/large; git init -q -b main /srv/source; cd /srv/source
        head -c {REPOSITORY_MIB}M /dev/urandom | split -b 1M; git add .
        git -c user.name=Acme -c user.email=acme@example.com commit -qm large
        git repack -adq --window=0; git clone -q --bare . {forge.ROOT}/acme/large.git
        rm -rf /srv/source"""
    )
    net.host("git.test", forge.git)
    script = world.SOURCE / "tests/bench/far-host.mjs"
    argv = ["node", script, net.name("far.test"), *net.certify("far.test"), FILES]
    assert world.spawn(argv, "root").stdout.readline() == "ready\n"


def output(script, member):
    result = outside.run(f"set -e; {script}", member=member, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout


def seconds(script, member):
    start = time.perf_counter()
    output(script, member)
    return time.perf_counter() - start


def compare(measure):
    rounds = [{way: measure(member) for way, member in MEMBERS.items()} for _ in range(ROUNDS)]
    return {way: statistics.median(each[way] for each in rounds) for way in MEMBERS}


def show_speed(table, what, words):
    found = compare(
        lambda member: MIB / float(output(f"{CURL} -w %{{time_total}} {words}", member))
    )
    tunnel, service = (found[way] / found["direct"] for way in ("tunnel", "service"))
    target = f"{tunnel:.2f} and {service:.2f} ×, ≥ 0.7 and 0.5"
    cells = (f"{speed:.0f} MiB/s" for speed in found.values())
    table.row(what, *cells, table.target(target, tunnel >= 0.7 and service >= 0.5))


def request_ms(member):
    times = output(f"{CURL} -w '%{{time_total}} ' '{FAR}/bytes/0?[1-{1000 // DIVISOR}]'", member)
    return statistics.median(map(float, times.split())) * 1000


def show_requests(table):
    found = compare(request_ms)
    added = max(found.values()) - found["direct"]
    target = table.target(f"adds {added:.2f}, < 1 ms", added < 1)
    table.row("a request on an open connection", *(f"{x:.2f} ms" for x in found.values()), target)


def show_time(table, what, measure):
    found = compare(measure)
    ratio = max(found["tunnel"], found["service"]) / found["direct"]
    target = table.target(f"{ratio:.2f} ×, ≤ 1.3", ratio <= 1.3)
    table.row(what, *(f"{each:.2f} s" for each in found.values()), target)


def install(member):
    world.empty_home(member)
    trust = f"export NODE_EXTRA_CA_CERTS=${{NODE_EXTRA_CA_CERTS:-{outside.CA_FILE}}}"
    npm = f"npm install --no-audit --no-update-notifier --registry {FAR}"
    return seconds(f"{trust}; cp /srv/package.json .; {npm}", member)


def clone(member):
    world.empty_home(member)
    return seconds(f"git clone -q --bare {REPOSITORY}", member)


def push(member):
    world.sh(f"cd {forge.ROOT}/acme; rm -rf empty.git; git init -q --bare empty.git")
    return seconds("git -C large.git push -q https://git.test/acme/empty.git main:agents/a", member)


def peak_kb(broker, member, mib):
    world.eventually(lambda: not broker.workers(), "the earlier runs' end")
    up = f"head -c {mib}M /srv/large | {CURL} -T - {FAR}/bytes/0"
    script = f"{CURL} {FAR}/bytes/{mib}; {up}; echo; read _"
    with world.spawn(world.shell(script, member=member), stdin=-1) as run:
        run.stdout.readline()
        pids = *broker.workers(), *broker.fronts()
        return sum(int(world.status_of(pid)["VmHWM"].split()[0]) for pid in pids)


def show_memory(table, broker):
    members = MEMBERS["tunnel"], MEMBERS["service"]
    grown = [peak_kb(broker, each, MIB) - peak_kb(broker, each, 8) for each in members]
    target = table.target("< 1 MB", max(grown) < 1024)
    table.row(f"more memory for {MIB} MiB than for 8", "", *(f"{kb} kB" for kb in grown), target)


def main():
    world.add_accounts()
    world.sh("useradd -m -G chat-members dora")
    world.reset_config()
    world.protect("network = listed", members="alice bob")
    start_hosts()
    with outside.start_broker() as broker:
        outside.configure(WAYS_OUT)
        time.sleep(1)  # for so long the broker reads a new config again at each request
        table = Table("", *MEMBERS, "target")
        show_speed(table, "a download", f"{FAR}/bytes/{MIB}")
        show_speed(table, "an upload", f"-T /srv/large {FAR}/bytes/0")
        show_requests(table)
        show_memory(table, broker)
        show_time(table, f"npm installs {PACKAGES} packages", install)
        show_time(table, f"git clones {REPOSITORY_MIB} MiB", clone)
        show_time(table, f"git pushes {REPOSITORY_MIB} MiB", push)
    table.finish()


main()
