"""A backend under systemd, in the guest of scripts/server."""

import itertools
import shlex

import recipes
import world

GUIDE = world.SOURCE / "docs/network.md"
DROP_IN = "/etc/systemd/system/backend.service.d/test.conf"
# It runs each script whose path comes on the FIFO, and saves the output and the status beside it.
PROGRAM = """\
#!/bin/bash
exec 3<>/srv/chat/jobs/queue
while read -r job <&3; do
    { bash -e $job >$job.out 2>$job.err 3<&-; echo $? >$job.status; } &
done
"""
# The limits of `usher setup`, for the accounts that are made by hand here.
LIMIT_MEMBERS = """\
systemctl enable --now usher-runs
cat >/etc/usher/policy.d/20-limits.conf <<'END'
cgroup = /usher.slice/usher-runs.service

[protect everyone]
members = %chat-members
memory = 4G
cpu = 200%
tasks = 2000
END
usher check
"""


def follow(server, *steps, page=GUIDE):
    """Runs the guide's blocks, as they are printed."""
    for step in steps:
        server.sh(recipes.recipe(step, page))


def add_accounts(server):
    """The backend, alice and bob, made by hand, and a rule that allows every harness."""
    server.sh(
        """useradd --system -m -K HOME_MODE=0700 --home-dir /srv/chat chat; groupadd chat-members
        for name in alice bob; do
            useradd -m -K HOME_MODE=0700 -s /bin/bash -G chat-members $name
        done"""
    )
    server.write("/etc/usher/policy.d/50-chat.conf", world.POLICY.split("\n", 1)[1])


def launch(script, *options, member="alice"):
    return shlex.join(map(str, world.shell(script, *options, member=member)))


class Backend:
    """The shipped unit, installed as the guide says, around a program that runs our scripts."""

    def __init__(self, server):
        self.server = server
        self.jobs = (f"/srv/chat/jobs/{number}" for number in itertools.count())
        server.write("/opt/backend/server", PROGRAM, 0o755)
        server.sh("mkdir ~/jobs; mkfifo ~/jobs/queue", user="chat")
        follow(server, "unit", "start", page=recipes.GUIDE)

    def restart_with(self, *settings):
        """The settings are in addition to the unit's own, until the next call."""
        self.server.write(DROP_IN, "\n".join(["[Service]", *settings, ""]))
        self.server.sh("systemctl daemon-reload; systemctl restart backend")

    def submit(self, script, then):
        job = next(self.jobs)
        start = f"job={job}; cat >$job; echo $job >/srv/chat/jobs/queue"
        return job, self.server.run(f"{start}; {then}", input=script, user="chat")

    def run(self, script):
        """Has the backend run a script, and gives the result."""
        wait = "until [ -s $job.status ]; do sleep 0.1; done"
        answer = "cat $job.out; cat $job.err >&2; exit $(<$job.status)"
        return self.submit(script, f"{wait}; {answer}")[1]

    def sh(self, script):
        result = self.run(script)
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        return result.stdout

    def start(self, script):
        """Leaves a script running once it has printed something. Gives the stem of its files."""
        wait = "until [ -s $job.out ] || [ -s $job.status ]; do sleep 0.1; done"
        job, result = self.submit(script, f"{wait}; cat $job.err; [ ! -s $job.status ]")
        assert result.returncode == 0, result.stdout
        return job

    def as_member(self, member, script, *options):
        return self.sh(launch(script, *options, member=member))
