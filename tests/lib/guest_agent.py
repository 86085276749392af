"""Runs in the guest of scripts/server, and carries out the commands that guest.py sends.

Each message is a line of JSON on a virtio port, with bytes as Latin-1. The agent says "ready" once,
and answers each command with its output as it comes, and then its status.
"""

import json
import os
import pwd
import select
import subprocess
import tempfile
import time

PORT = "/dev/virtio-ports/agent"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def send(**message):
    replies.write(json.dumps(message) + "\n")
    replies.flush()


def start(script, user, input):
    account = pwd.getpwnam(user)
    with tempfile.TemporaryFile(dir="/run") as stdin:
        stdin.write(input.encode("latin-1"))
        stdin.seek(0)
        return subprocess.Popen(
            ["bash", "-ec", script],
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=os.getgrouplist(user, account.pw_gid),
            env={"PATH": PATH, "HOME": account.pw_dir, "LANG": "C.UTF-8"},
            cwd="/",
            start_new_session=True,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )


def relay(process, seconds):
    """Until the script has exited: what it leaves in the background may keep the pipes open."""
    names = {process.stdout.fileno(): "stdout", process.stderr.fileno(): "stderr"}
    deadline = time.monotonic() + seconds
    exit_notice = os.pidfd_open(process.pid)
    while (left := deadline - time.monotonic()) > 0:
        ready = select.select([*names, exit_notice], [], [], left)[0]
        for fd in names.keys() & ready:
            if data := os.read(fd, 65536):
                send(stream=names[fd], data=data.decode("latin-1"))
            else:
                del names[fd]
        if exit_notice in ready:
            break
    os.close(exit_notice)
    return left > 0


def carry_out(script, user, input, seconds):
    try:
        process = start(script, user, input)
    except (KeyError, OSError) as error:
        return send(error=f"cannot start: {error}")
    with process:
        if relay(process, seconds):
            return send(status=process.wait())
        os.killpg(process.pid, 9)
    send(error=f"no end after {seconds} seconds")


while not os.path.exists(PORT):
    time.sleep(0.1)
port = os.open(PORT, os.O_RDWR)
replies = open(port, "w", closefd=False)
send(ready=True)
for line in open(port):
    carry_out(**json.loads(line))
