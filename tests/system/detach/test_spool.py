"""What a detached run keeps: its limits, a full disk, and readers that die in mid-stream."""

import os
import random
import subprocess

import world
from detached import FOLDER, Reader, attach, await_state, detach, holders, spools
from listed import ask
from world import assert_refused, eventually

MIB = 2**20


def kept_mib():
    return sum(file.stat().st_size for holder in holders() for file in spools(holder)) / MIB


def flood(mib):
    return f"exec head -c {mib}M /dev/zero"


def count_bytes(*options, id="turn"):
    line = f"usher attach --id={id} {' '.join(options)} | wc -c"
    result = world.run(["sh", "-c", line])
    return int(result.stdout), result.stderr


def test_past_its_size_a_run_waits_and_only_what_was_read_is_dropped():
    detach(flood(80))
    eventually(lambda: kept_mib() == 64)
    assert len(world.processes("alice")) == 1
    assert count_bytes("--keep") == (80 * MIB, "")
    assert kept_mib() == 64
    assert_refused(attach("--from=0"), f"before byte {16 * MIB} is no longer kept")
    size, said = count_bytes()
    assert size == 64 * MIB and f"before byte {16 * MIB}" in said


def test_a_members_runs_share_one_size_and_none_is_starved():
    for number in range(4):
        detach(flood(70), id=f"big-{number}")
    eventually(lambda: kept_mib() == 4 * 64)
    detach(flood(20), id="late")
    detach(flood(20), id="bob", member="bob")
    await_state("ended", id="bob")
    eventually(lambda: kept_mib() == 256 + 5 * 2 + 20)
    detach(flood(20), id="read")
    assert count_bytes(id="read") == (20 * MIB, "")

    detach("head -c 4M /dev/zero; printf end", "--tty", id="terminal")  # it never waits
    await_state("ended", id="terminal")
    assert Reader(f"--from={4 * MIB}", id="terminal").finish()[0] == b"end"

    ask("stop", "--forget", "--id=big-0")
    await_state("ended", id="late")
    assert count_bytes(id="late") == (20 * MIB, "")


def test_a_run_that_is_stopped_while_it_waits_loses_nothing():
    detach("exec dd if=/dev/zero bs=4096 2>/dev/null")
    eventually(lambda: kept_mib() == 64)
    [writer] = world.processes("alice")

    def written():
        return int(world.Path(f"/proc/{writer}/io").read_text().split()[3])

    eventually(lambda: written() > 64 * MIB)
    at_least = written() // 4096 * 4096  # the driver wrote a few bytes too
    ask("stop", "--id=turn")
    size, said = count_bytes()
    assert size >= at_least and "usher" not in said


def test_a_full_disk_is_told_and_loses_nothing():
    FOLDER.mkdir(parents=True, exist_ok=True)
    world.sh(
        f"""mount -t tmpfs -o size=2M,mode=700,uid=$(id -u chat) none {FOLDER}
        head -c 1800K /dev/zero >{FOLDER}/filler"""
    )
    try:
        detach("exec seq 200000")
        with open("/srv/got", "wb+") as got:
            reader = Reader(stdout=got)
            assert b"No space left" in reader.process.stderr.readline()
            assert len(world.processes("alice")) == 1
            (FOLDER / "filler").unlink()
            assert reader.finish()[1]["status"] == 0
            got.seek(0)
            assert got.read() == subprocess.check_output(["seq", "200000"])
    finally:
        world.sh(f"umount -l {FOLDER}")


def test_readers_that_die_or_are_taken_over_get_each_byte_once():
    wanted = subprocess.check_output(["seq", "2000000"])
    detach("seq 2000000; exit 7")
    choices = random.Random(1)
    got = b""
    for _ in range(20):
        reader = Reader(f"--from={len(got)}")
        for _ in range(choices.randrange(4)):
            got += os.read(reader.process.stdout.fileno(), choices.randrange(1, 60_000))
        if choices.random() < 0.5:
            reader.kill()
    rest, last = Reader(f"--from={len(got)}").finish()
    assert got + rest == wanted and last["status"] == 7
