"""One case of each command that changes accounts, for the tests that make it fail half way."""

import re
from pathlib import Path

import enrolled
import world
from enrolled import ACCOUNTS, ROSTER, must
from injection import AS_CHAT, NO_CALL, with_failed_call

ANN, SITE = "member add m-ann", "project add p-site"
GRANT, SUSPEND = "project grant p-site m-ann", "member suspend m-ann"
SECRETS, PART = "member secrets m-ann", "member secrets m-ann --part git"
REVOKE, UPLOAD = "project revoke p-site m-ann", "files -u m-ann write /srv/projects/p-site/page"
# The last command of each is the one to test.
SCENES = {
    "add": [ANN],
    "add-again": [ANN, ANN],
    "secrets": [ANN, SECRETS],
    "part": [ANN, PART],
    "clear": [ANN, SECRETS, PART, SECRETS + " --clear"],
    "suspend": [ANN, SUSPEND],
    "resume": [ANN, SUSPEND, "member resume m-ann"],
    "erase": [ANN, SECRETS, PART, SITE, GRANT, SUSPEND, "member erase m-ann"],
    "project": [SITE],
    "grant": [ANN, SITE, GRANT],
    "revoke": [ANN, SITE, GRANT, REVOKE],
    "repair": [ANN, SITE, GRANT, UPLOAD, "project repair p-site"],
    "erase-project": [ANN, SITE, GRANT, UPLOAD, REVOKE, "project erase p-site"],
    "list": [ANN, "member list"],
}
INPUT = "KEY=value\n"


def outcome():
    """All that matters of `everything`. A try that failed may have used an id up, or left a draft
    of a record, and a useradd that was killed may not have copied all of /etc/skel.
    """
    found = {
        name: facts
        for name, facts in enrolled.everything().items()
        if not re.match(rf"{ROSTER}/(ids/|\w+/\.usher-)|/home/m-ann/\.", name)
    }
    left = sorted(Path("/home/m-ann").glob("*")) if erased() else []
    text = repr([*sorted(found.items()), left])
    text = re.sub(r":!:\d+:", ":!:DAY:", text)  # in /etc/shadow; a test may run through midnight
    return re.sub(r"\b5999\d\b", "GID", re.sub(r"\b2000\d\b", "UID", text))


def erased():
    return any(path.read_text().startswith("eras") for path in ROSTER.glob("suspended/2*"))


class Scene:
    """Sets the case up, and learns what its command does when nothing fails."""

    def __init__(self, lines, program=ACCOUNTS):
        must("member list")  # which makes the folders for the records
        for line in lines[:-1]:
            must(line, input=INPUT)
        self.line, self.program = lines[-1], program
        self.argv = [*AS_CHAT, world.USHER, *self.line.split()]
        self.start = enrolled.everything()
        self.sound_result, self.calls = with_failed_call(
            self.argv, NO_CALL, program=program, input=INPUT
        )
        self.sound = outcome()

    def rewind(self):
        enrolled.restore(self.start)

    def run_with(self, call, cause):
        self.rewind()
        return with_failed_call(self.argv, call, cause, self.program, input=INPUT)[0]

    def after_lock(self):
        """The calls that come once usher-accounts has the lock."""
        return self.calls[[call.name for call in self.calls].index("flock") :]

    def harm(self, result, files_must_be_valid=True):
        """What is wrong after a fault: success must be whole, and a repeat must finish the job."""
        if files_must_be_valid and enrolled.complaints():
            return enrolled.complaints()
        if result.returncode == 0 and result.stdout != self.sound_result.stdout:
            return f"it said {result.stdout}"
        if result.returncode != 0:
            again = world.usher(*self.line.split(), input=INPUT)
            if again.returncode != 0:
                return f"the repeat failed: {again.stderr}"
        return enrolled.complaints() or ("" if outcome() == self.sound else "another outcome")
