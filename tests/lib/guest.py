"""A throwaway Debian server under qemu: systemd, Debian's kernel, cgroup v2 and no network.

Tests in tests/e2e/server get one from the fixture `server`, which boots once for each file:

    server.sh("useradd -m alice")                   as root; must succeed; gives stdout
    server.run("id", user="alice", input="")        gives .returncode, .stdout and .stderr
    server.write("/etc/motd", "hello", mode=0o600)  text or bytes
    server.eventually("! pgrep -u alice")           repeats a script until it succeeds
    server.reboot()                                 the disk lasts until the guest is closed

Scripts run under `bash -e`, one at a time; start what must stay with systemd-run. The checkout is
at /usr/src/usher, read-only, with its Debian packages in build/packages. The files and folders
that a test file lists in its variable EXTRA are in build/extra.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
IMAGE = TOP / "tests/.cache/server"
CHECKOUT = "/usr/src/usher"
EXTRA = f"{CHECKOUT}/build/extra"
INSTALL = f"dpkg --install {CHECKOUT}/build/packages/*.deb"
SECONDS = 600  # against hangs
# The guest holds no secret, so it goes without defences that are slow to emulate. With random
# addresses above all, qemu has to translate each program again every time that it starts.
KERNEL_OPTIONS = "console=ttyS0 panic=-1 mitigations=off norandmaps init_on_alloc=0"
BOOT_OPTIONS = "root=/dev/vda rootfstype=ext4 rw quiet"
# Features that make a real processor faster and an emulated one slower, or that no test needs.
PROCESSOR = "max,erms=off,fsrm=off,la57=off,smap=off,pku=off,pks=off"


def qemu(accelerator):
    """The start of the command line. qemu is unpacked, not installed, so it is told where."""
    root = IMAGE / "qemu"
    libraries = [root / folder / "x86_64-linux-gnu" for folder in ("usr/lib", "lib")]
    loaders = (folder / "ld-linux-x86-64.so.2" for folder in libraries)
    return [
        *["setpriv", "--pdeathsig=KILL", "env", f"QEMU_MODULE_DIR={libraries[0]}/qemu"],
        next(filter(Path.exists, loaders)),  # Debian 13 has moved it to usr
        *["--library-path", ":".join(map(str, libraries))],
        root / "usr/bin/qemu-system-x86_64",
        *["-L", root / "usr/share/qemu", "-L", root / "usr/share/seabios"],
        *["-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot"],
        *["-accel", accelerator, "-cpu", PROCESSOR, "-m", "2G", "-kernel", IMAGE / "kernel"],
    ]


def kvm_works():
    """Inside another virtual machine /dev/kvm can open and yet not run a kernel, so try one."""
    has_extensions = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    if not has_extensions or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    argv = [*qemu("kvm"), "-serial", "stdio", "-append", KERNEL_OPTIONS]
    try:
        tried = subprocess.run(argv, input=b"", capture_output=True, timeout=5)
    except subprocess.TimeoutExpired:
        return False
    return b"Unable to mount root fs" in tried.stdout


class Guest:
    """Boots without usher installed. With `terminal`, our stdio is the guest's /dev/hvc0."""

    def __init__(self, extra=(), terminal=False):
        self.temporary = tempfile.TemporaryDirectory(prefix="usher-server.")
        self.folder = Path(self.temporary.name)
        self.terminal = terminal
        make_disk = [TOP / "scripts/server", "--disk", self.folder / "checkout", *extra]
        subprocess.run(make_disk, check=True)
        subprocess.run(["cp", "--sparse=always", IMAGE / "disk", self.folder], check=True)
        self.accelerator = "kvm" if kvm_works() else "tcg"
        self.boot()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.temporary.cleanup()

    def boot(self):
        self.socket, theirs = socket.socketpair()
        self.messages = self.socket.makefile()
        drive = f"if=virtio,format=raw,cache=unsafe,file={self.folder}"
        argv = [
            *qemu(self.accelerator),
            *["-initrd", IMAGE / "initrd", "-append", f"{KERNEL_OPTIONS} {BOOT_OPTIONS}"],
            *["-serial", f"file:{self.folder}/console"],
            *["-drive", f"{drive}/disk", "-drive", f"{drive}/checkout,readonly=on"],
            *["-device", "virtio-rng", "-device", "virtio-serial"],
            *["-chardev", f"socket,id=agent,fd={theirs.fileno()}"],
            *["-device", "virtserialport,chardev=agent,name=agent"],
        ]
        if self.terminal:
            argv += ["-chardev", "stdio,id=tty,signal=off", "-device", "virtconsole,chardev=tty"]
        stdin = None if self.terminal else subprocess.DEVNULL
        with theirs:
            self.process = subprocess.Popen(argv, pass_fds=[theirs.fileno()], stdin=stdin)
        self.receive(SECONDS)  # the agent's greeting
        self.run("systemctl is-system-running --wait")

    def receive(self, seconds):
        self.socket.settimeout(seconds)
        try:
            return json.loads(self.messages.readline())
        except (OSError, ValueError):
            path = self.folder / "console"
            console = path.read_text(errors="replace") if path.exists() else ""
            raise RuntimeError(f"the guest does not answer; its console:\n{console[-4000:]}")

    def send(self, script, user="root", input="", seconds=SECONDS):
        data = input if isinstance(input, bytes) else input.encode()
        request = dict(script=script, user=user, input=data.decode("latin-1"), seconds=seconds)
        self.socket.sendall(json.dumps(request).encode() + b"\n")

    def stream(self, script, on_output, seconds=SECONDS, **options):
        """Calls on_output("stdout" or "stderr", bytes) as output comes, and gives the status."""
        self.send(script, seconds=seconds, **options)
        while "stream" in (message := self.receive(seconds + SECONDS)):
            on_output(message["stream"], message["data"].encode("latin-1"))
        if "status" not in message:
            raise RuntimeError(f"{message['error']}: {script}")
        return message["status"]

    def run(self, script, **options):
        output = {"stdout": bytearray(), "stderr": bytearray()}
        status = self.stream(script, lambda name, data: output[name].extend(data), **options)
        texts = (each.decode(errors="replace") for each in output.values())
        return subprocess.CompletedProcess(script, status, *texts)

    def sh(self, script, **options):
        result = self.run(script, **options)
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        return result.stdout

    def write(self, path, content, mode=0o644):
        self.sh(f"install -D -m {mode:o} /dev/stdin {shlex.quote(str(path))}", input=content)

    def eventually(self, script, seconds=180, **options):
        """Gives the stdout of the run that succeeded. The limit measures nothing."""
        deadline = time.monotonic() + seconds
        while (result := self.run(script, **options)).returncode != 0:
            assert time.monotonic() < deadline, f"gave up on {script}\n{result.stderr}"
            time.sleep(0.2)
        return result.stdout

    def reboot(self):
        self.send("systemctl reboot")
        self.process.wait(SECONDS)
        self.boot()


def show(name, data):
    stream = getattr(sys, name).buffer
    stream.write(data)
    stream.flush()


def main(command):
    """The work of scripts/server."""
    with Guest(terminal=not command) as guest:
        guest.sh(INSTALL)
        script = shlex.join(command)
        if not command:
            print("This is a throwaway server. Leave the shell to end it.", end="\r\n", flush=True)
            term = shlex.quote(os.environ.get("TERM", "dumb"))
            script = f"TERM={term} setsid --ctty --wait bash --login <>/dev/hvc0 >&0 2>&0"
        status = guest.stream(f"cd {CHECKOUT}; {script}", show, seconds=30 * 24 * 3600)
        if not command:
            # qemu restores our terminal only if it ends by itself.
            guest.send("systemctl poweroff --force --force")
            guest.process.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except (RuntimeError, AssertionError, subprocess.CalledProcessError) as error:
        sys.exit(f"server: {error}")
