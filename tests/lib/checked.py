"""Reading what `usher check` says."""

import contextlib
import json

from world import sh, usher

PAM = "/etc/pam.d/usher"


def report(*options, user="root", **how):
    """The JSON, which must agree with the exit status, and give a way out of everything."""
    result = usher("check", "--json", *options, user=user, **how)
    assert result.stderr == "", result.stderr
    said = json.loads(result.stdout)
    assert (result.returncode, said["ok"]) == ((1, False) if said["findings"] else (0, True))
    assert all("; " in each["message"] for each in said["findings"]), said
    return said


def findings(*options, **how):
    return [f"{each['level']}: {each['message']}" for each in report(*options, **how)["findings"]]


def notes(*options, **how):
    """The notes on a host that has no finding."""
    said = report(*options, **how)
    assert said["findings"] == [], said
    return unusual(said["notes"])


def unusual(notes):
    """Without the one that the usual policy gets, since it leaves members on the host's network."""
    return [note for note in notes if "have the host's network" not in note]


def assert_one(found, *words):
    assert len(found) == 1 and all(word in found[0] for word in words), found


@contextlib.contextmanager
def altered(script, undo=":"):
    """Runs a script as root. Afterwards it runs `undo`, and restores the accounts and PAM."""
    kept = "passwd shadow group gshadow nsswitch.conf pam.d security"
    sh(f"tar -C /etc -cf /run/kept.tar {kept}")
    try:
        sh(script)
        yield
    finally:
        sh(f"{undo}\nrm -r /etc/pam.d; tar -C /etc -xf /run/kept.tar")
