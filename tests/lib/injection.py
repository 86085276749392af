"""Launches in which a system call fails, or a module or the driver is not the usual one."""

import collections
import contextlib
import errno
import os
from pathlib import Path

import world
from world import DRIVER, ROOT, USHER, sh, write

PAM_FILE = "/etc/pam.d/usher"
CALLS = Path("/run/calls")
AS_CHAT = ["setpriv", "--reuid", "chat", "--regid", "chat", "--init-groups"]

# Processes are numbered from 0; `nth` counts calls of one name; `argument` is the first.
Call = collections.namedtuple("Call", "process name nth argument path", defaults=["-"])
NO_CALL = Call(0, "", 0, 0)


def tool(name, *flags):
    """Builds a file of tests/lib/tools, the first time, and gives the result's path."""
    path = Path("/usr/local/bin", name)
    if not path.exists():
        source = world.SOURCE / f"tests/lib/tools/{name}.c"
        sh(f"cc -D_GNU_SOURCE -Wall -Werror -o {path} {source} {' '.join(flags)}")
    return str(path)


def launch(mode, member="alice"):
    return [*AS_CHAT, USHER, "run", "-u", member, mode, "probe"]


def with_failed_call(argv, call=NO_CALL, cause=errno.EIO, program=ROOT, **how):
    """Runs `argv` as root. Gives the result, and the calls that `program` made."""
    fault = [tool("fail_call", "-lseccomp"), program, CALLS, *map(str, (*call[:3], cause))]
    result = world.run([*fault, *argv], user="root", **how)
    lines = map(str.split, CALLS.read_text().splitlines())
    return result, [Call(int(a), name, int(b), int(c), path) for a, name, b, c, path in lines]


def drivers_process(calls):
    """The one that becomes the driver. Under a guard it need not be 1, since PAM may fork first."""
    return next(x.process for x in calls if (x.name, x.path) == ("execve", str(DRIVER)))


@contextlib.contextmanager
def edited(path, change):
    """`change` takes the file's bytes and gives new ones."""
    original, mode = Path(path).read_bytes(), os.stat(path).st_mode
    write(path, change(original), mode)
    try:
        yield
    finally:
        write(path, original, mode)


@contextlib.contextmanager
def careless_modules(option=""):
    module = tool("careless_module", "-shared", "-fPIC", "-lpam")
    sh(f"ln -sf {module} /usr/lib/libnss_careless.so.2")
    with edited(PAM_FILE, lambda text: f"account requisite {module} {option}\n".encode() + text):
        with edited("/etc/nsswitch.conf", lambda x: x.replace(b"passwd:", b"passwd: careless")):
            yield


def other_driver(program):
    sh(f"install -m 711 {program} /run/driver; mount --bind /run/driver {DRIVER}")
    stack = contextlib.ExitStack()
    stack.callback(sh, f"umount --lazy {DRIVER}")
    return stack


def telling_driver():
    """In the driver's place, a program that tells its variables and where its descriptors lead."""
    return other_driver(tool("tell_all"))
