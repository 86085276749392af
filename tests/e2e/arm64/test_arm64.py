"""A cross-build for arm64, run under qemu-user.

The emulator passes system calls to this machine's kernel. It can load no seccomp filter and start
nothing setuid, so the filter is read out of the driver and interpreted here.
"""

import errno
import re
import socket
import struct
import termios
from pathlib import Path

import pytest

import world
from entering import assert_same_as_gosu, identity, owner
from world import PROBE, probed

SYSROOT = world.SOURCE / "tests/.cache/arm64"
CC = f"aarch64-linux-gnu-gcc --sysroot={SYSROOT}"
BUILD = Path("/opt/arm64")
ENTER = "/usr/local/bin/arm64-enter"
ELF_AARCH64 = 183

AARCH64, ARM, X86_64, X86 = 0xC00000B7, 0x40000028, 0xC000003E, 0x40000003
ALLOW, KILL, EPERM = 0x7FFF0000, 0, 0x50000 | errno.EPERM
# From the kernel's tables: ioctl, then bpf, perf_event_open, userfaultfd and io_uring_setup.
CALLS = {AARCH64: (29, {280, 241, 282, 425}), ARM: (54, {386, 364, 388, 425})}


@pytest.fixture(scope="module", autouse=True)
def cross_build():
    libraries = f"{SYSROOT}/usr/lib/aarch64-linux-gnu"
    world.sh(
        f"""mkdir -p {BUILD} /usr/lib/aarch64-linux-gnu; cd {BUILD}
        cp -L {SYSROOT}/lib/aarch64-linux-gnu/*.so.* {libraries}/*.so.* /usr/lib/aarch64-linux-gnu
        ln -s aarch64-linux-gnu/ld-linux-aarch64.so.1 /usr/lib
        {world.SOURCE}/configure --quiet --enable-werror --host=aarch64-linux-gnu CFLAGS=-O2 \\
            --prefix=/usr --sysconfdir=/etc --localstatedir=/var --disable-broker \\
            CC='{CC}' PKG_CONFIG_LIBDIR={libraries}/pkgconfig
        make --silent --jobs=2""",
        timeout=1500,
    )
    world.write(ENTER, f'#!/bin/sh\nexec qemu-aarch64 {BUILD}/usher-enter "$@"\n', 0o755)


def built_filter(name="DEFAULT_FILTER"):
    """The instructions in the generated header, which must be those in the driver."""
    header = (BUILD / "default_filter.h").read_text()
    macro = header.split(f"#define {name}")[1]
    rows = re.findall(r"\{(\w+), (\w+), (\w+), (\w+)\}", macro)
    code = [tuple(int(field, 0) for field in row) for row in rows]
    packed = b"".join(struct.pack("<HBBI", *step) for step in code)
    assert code and packed in (BUILD / "usher-driver").read_bytes()
    return code


def verdict(code, machine, call, request=0, family=0):
    """Interprets the instructions of classic BPF that libseccomp writes."""
    data = struct.pack("<IIQ6Q", call, machine, 0, family, request, 0, 0, 0, 0)
    at = value = 0
    while True:
        operation, if_true, if_false, operand = code[at]
        at += 1
        if operation == 0x06:
            return operand
        if operation == 0x20:
            (value,) = struct.unpack_from("<I", data, operand)
        elif operation == 0x54:
            value &= operand
        elif operation == 0x25:
            at += if_true if value > operand else if_false
        else:
            assert operation == 0x15, hex(operation)
            at += if_true if value == operand else if_false


@pytest.mark.parametrize(
    "program",
    [
        "usher",
        "usher-admin",
        "usher-root",
        "usher-accounts",
        "usher-census",
        "usher-keeper",
        "usher-driver",
        "usher-enter",
    ],
)
def test_each_program_is_for_arm64(program):
    assert struct.unpack_from("<H", (BUILD / program).read_bytes(), 18) == (ELF_AARCH64,)


@pytest.mark.parametrize("machine", CALLS, ids=["aarch64", "arm"])
def test_the_filter_denies_the_targets_calls_and_no_others(machine):
    code = built_filter()
    ioctl, denied = CALLS[machine]
    verdicts = {call: verdict(code, machine, call) for call in range(600)}
    assert verdicts == {call: EPERM if call in denied else ALLOW for call in range(600)}
    for request in (termios.TIOCSTI, termios.TIOCLINUX, termios.TIOCSTI | 1 << 32):
        assert verdict(code, machine, ioctl, request) == EPERM
    assert verdict(code, machine, ioctl, termios.TIOCGWINSZ) == ALLOW


@pytest.mark.parametrize("machine, call", [(AARCH64, 198), (ARM, 281)], ids=["aarch64", "arm"])
def test_the_listed_filter_lets_the_target_make_no_vsock(machine, call):
    code = built_filter("LISTED_FILTER")
    assert verdict(code, machine, call, family=socket.AF_INET) == ALLOW
    assert verdict(code, machine, call, family=socket.AF_VSOCK) == 0x50000 | errno.EAFNOSUPPORT


@pytest.mark.parametrize("name", ["DEFAULT_FILTER", "LISTED_FILTER"])
def test_the_filter_knows_no_x86(name):
    code = built_filter(name)
    assert {verdict(code, machine, 0) for machine in (X86_64, X86)} == {KILL}


@pytest.mark.parametrize(
    "header, sources",
    [
        ("default_filter.h", "driver/compile_filter.c driver/filter.c"),
        ("syscall_names.h", "lib/policy/list_syscalls.c"),
    ],
)
def test_a_generated_header_is_what_an_arm64_machine_would_generate(header, sources):
    script = f"{CC} -I. -o /tmp/generate {sources} -lseccomp; qemu-aarch64 /tmp/generate"
    assert world.sh(script, cwd=world.SOURCE / "src") == (BUILD / header).read_text()


def test_the_unit_tests_pass():
    made = world.sh("make --jobs=2 check LOG_COMPILER=qemu-aarch64", cwd=BUILD, timeout=1500)
    counts = dict(re.findall(r"^# (\w+): +(\d+)$", made, re.M))
    programs = set(world.SOURCE.glob("tests/unit/**/test_*.c"))
    programs -= set(world.SOURCE.glob("tests/unit/broker/**/*.c"))  # built with --disable-broker
    assert int(counts["PASS"]) == int(counts["TOTAL"]) == len(programs)


def test_enter_matches_gosu():
    assert_same_as_gosu(ENTER)


def test_enter_sets_up_an_account_and_hands_over_a_volume():
    file = world.write("/mnt/volume/folder/file", "")
    argv = [ENTER, "--setup", "--chown=/mnt/volume", "--no-new-privs", "agent", PROBE]
    result = world.run(argv, user="root", env={"PUID": "2000", "PGID": "2001"})
    assert (identity(result), result.stderr) == ((2000, 2001, {2001}, "/home/agent"), "")
    assert owner(file) == owner("/home/agent") == (2000, 2001)
    status = probed(result)["status"]
    assert (status["NoNewPrivs"], int(status["CapPrm"], 16), int(status["CapBnd"], 16)) == (
        "1",
        0,
        0,
    )
