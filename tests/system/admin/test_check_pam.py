"""What `usher check` says of PAM, SSSD and the log."""

import contextlib
import os
import socket
import threading

import pytest

import world
from checked import PAM, altered, assert_one, findings, notes, report, unusual
from world import usher

COMMON = "/etc/pam.d/common-account"
OTHER = "/etc/pam.d/site"
FAILLOCK = "account required pam_faillock.so"


@contextlib.contextmanager
def log_socket(kind=socket.SOCK_DGRAM):
    with socket.socket(socket.AF_UNIX, kind) as listener:
        listener.bind("/dev/log")
        try:
            yield listener
        finally:
            os.unlink("/dev/log")


@pytest.fixture
def log():
    """Not the fixture syslog, which would keep /dev/log from the tests of the log."""

    def read(listener):
        while listener.recv(65536):
            pass

    with log_socket() as listener:
        reader = threading.Thread(target=read, args=[listener])
        reader.start()
        yield
        listener.shutdown(socket.SHUT_RD)
        reader.join()


def launches():
    return usher("run", "-u", "alice", "probe").returncode == 0


def add(file, *lines):
    return f"cat >>{file} <<'END'\n" + "\n".join(lines) + "\nEND\n"


@pytest.mark.parametrize(
    "script,words",
    [
        (add(PAM, FAILLOCK), [PAM, "failed logins"]),
        (add(COMMON, FAILLOCK), [COMMON, "failed logins"]),
        (add(PAM, "-ACCOUNT\t[success=ok default=ignore]  pam_faillock.so # x"), ["failed logins"]),
        (add(PAM, "account required \\", "  pam_faillock.so"), ["failed logins"]),
        (add(PAM, "account include site") + add(OTHER, "", FAILLOCK), [f"{OTHER}:2:", "failed"]),
        (add(COMMON, f"account substack {OTHER}") + add(OTHER, FAILLOCK), [f"{OTHER}:1:"]),
        (add(PAM, "auth optional pam_group.so"), [PAM, "pam_group", "no groups"]),
        (add(COMMON, "auth optional pam_group.so"), [COMMON, "no groups"]),
        (add("/etc/security/group.conf", "*;*;*;Al0000-2400;audio"), ["group.conf:", "no groups"]),
        (add(PAM, "auth required pam_deny.so"), ["pam_deny", "never run"]),
        (add(PAM, "session optional pam_umask.so"), ["rule's umask"]),
        (add(COMMON, "-session optional pam_elogind.so"), ["never closes"]),
        (f"chmod 666 {COMMON}", [COMMON, "writable"]),
    ],
)
def test_a_line_that_surprises_is_a_note(log, script, words):
    with altered(script):
        assert_one(notes(), *words)
        assert launches()


@pytest.mark.parametrize(
    "script",
    [
        add(PAM, f"# {FAILLOCK}", "session optional pam_env.so # pam_group.so"),
        add(PAM, "session include site") + add(OTHER, FAILLOCK, "session optional pam_permit.so"),
        add(PAM, "session optional pam_absent.so"),
        add("/etc/security/group.conf", "login;*;*;Al0000-2400;audio"),
    ],
)
def test_a_line_that_does_not_count(log, script):
    with altered(script):
        assert notes() == [] and launches()


@pytest.mark.parametrize(
    "script,words",
    [
        (add(PAM, "@include /etc/pam.d/absent"), ["cannot include /etc/pam.d/absent"]),
        (add(PAM, "session include absent"), ["cannot include /etc/pam.d/absent"]),
        (add(PAM, "session required pam_absent.so"), ["pam_absent.so is not installed"]),
        (add(PAM, "session required /srv/pam_x.so"), ["/srv/pam_x.so is not installed"]),
        (f": >{COMMON}", ["no account line"]),
        (f"sed -i 's/$/\\r/' {PAM}", ["Unix line ends"]),
    ],
)
def test_a_stack_that_lets_nobody_in_is_an_error(log, script, words):
    with altered(script):
        assert_one(findings()[:1], "error: ", *words)
        assert not launches()


def test_files_that_include_each_other(log):
    with altered(add(COMMON, f"@include {COMMON}", f"@include {PAM}")):
        assert_one(findings(), "include each other")


def test_a_shadow_file_that_root_cannot_read_without_a_capability(log):
    bounded = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search", world.USHER, "check"]
    with altered("chmod 0 /etc/shadow"):
        assert notes() == []
        assert "CAP_DAC_READ_SEARCH" in world.run(bounded, user="root").stdout


SSSD_CURES = ["ad_gpo_map_remote_interactive = +usher", "hbacsvc-add", "authorizedService"]


def test_a_stack_that_asks_sssd_gets_a_note_with_each_directorys_cure(log):
    with altered(add(COMMON, "account optional pam_sss.so")):
        assert_one(notes(), COMMON, "usher check -u MEMBER", *SSSD_CURES)


def test_a_trial_launch_finds_that_sssd_refuses_the_service(log):
    """There is no domain here, so pam_deny stands in for an SSSD that refuses."""
    stand_in = "cp /usr/lib/*/security/pam_deny.so /srv/pam_sss.so\n"
    with altered(stand_in + add(PAM, "account required /srv/pam_sss.so")):
        said = report("-u", "alice")
    assert_one([each["message"] for each in said["findings"]], "account-refused", "PAM refuses")
    assert_one(unusual(said["notes"]), *SSSD_CURES)


def test_sssd_that_pam_does_not_ask_about_accounts(log):
    with altered(add(PAM, "session optional pam_sss.so")):
        assert notes() == []


def test_no_log():
    assert_one(notes(), "there is no /dev/log", "audit lines")


def test_a_log_whose_service_has_ended():
    with log_socket() as listener:
        listener.close()
        assert_one(notes(), "/dev/log", "Connection refused")


@pytest.mark.parametrize("is_full", [False, True])
def test_a_log_that_nobody_reads(is_full):
    with log_socket(), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        with contextlib.suppress(BlockingIOError):
            while is_full:
                sender.sendto(b"x", socket.MSG_DONTWAIT, "/dev/log")
        assert_one(findings() if is_full else notes(), "nobody reads /dev/log")


def test_a_log_that_is_a_stream():
    with log_socket(socket.SOCK_STREAM) as listener:
        listener.listen()
        listener.settimeout(30)
        check = world.spawn([world.USHER, "check"], user="root")
        with listener.accept()[0] as connection:
            assert b"usher: check" in connection.recv(4096)
            assert unusual(check.communicate()[0].splitlines()) == ["0 findings"]
