"""The RPM packages. They are built and installed on Debian, so their dependencies go unchecked."""

import pytest

import packaged
import world

# As in Fedora, the session lines would be wrong for usher. These ones refuse, so as to show.
SYSTEM_AUTH = "account required pam_unix.so\nsession required pam_deny.so\n"


@pytest.fixture(scope="module")
def packages():
    clone = packaged.clone("rpm")
    packaged.build("scripts/package rpm", clone, **packaged.UNOPTIMISED)
    return " ".join(
        str(path) for path in clone.glob("build/packages/*.rpm") if ".src." not in path.name
    )


def rpm(system, words):
    unchecked = "" if "--query" in words else "--nodeps"
    return world.sh(f"rpm --root {system.root} {unchecked} {words}")


@pytest.fixture
def system(packages):
    with packaged.fresh_system() as fresh:
        world.write(fresh.root / "etc/pam.d/system-auth", SYSTEM_AUTH)
        rpm(fresh, f"--install {packages}")
        yield fresh


def test_the_main_job_from_a_fresh_install(system, mock):
    system.assert_installed()
    assert "libc.so" in system.sh(f"ldd {world.USHER}")
    system.assert_main_job(mock)


def test_the_pam_file_takes_the_account_check_from_system_auth(system):
    system.allow_chat()
    launch = "usher run -u alice shell -c 'ulimit -n'"
    system.sh("echo 'alice - nofile 99' >/etc/security/limits.d/alice.conf")
    assert system.sh(launch, user="chat") == "99\n"
    system.sh("echo 'account required pam_deny.so' >>/etc/pam.d/system-auth")
    world.assert_refused(system.run(launch, user="chat"), "PAM refuses")


def test_the_broker_is_a_package_of_its_own(system):
    paths = "/usr/libexec/usher/usher-broker /usr/lib/systemd/system/usher-broker.service"
    assert rpm(system, f"--query --file --qf '%{{NAME}} ' {paths}") == 2 * "usher-broker "
    assert "curl" not in rpm(system, "--query --requires usher")


def test_no_upgrade_may_replace_a_file_in_etc(packages):
    rows = world.sh(f"rpm -qp --qf '[%{{FILEFLAGS:fflags}} %{{FILENAMES}}\\n]' {packages}")
    protected = {row.split()[1] for row in rows.splitlines() if row.startswith("cn ")}
    assert protected == {"/etc/pam.d/usher", "/etc/usher/policy.conf"}


def test_erasing_keeps_what_the_admin_made(system):
    system.allow_chat()
    system.sh(
        """usher install tool /usr/bin/true; usher provision -u alice tool
        touch /etc/usher/secrets/alice.env"""
    )
    kept = [system.root / path for path in ("home", "var/lib/usher", "etc/usher/secrets")]
    before = [world.snapshot(folder) for folder in kept]
    rpm(system, "--erase usher usher-broker usher-enter")
    assert [world.snapshot(folder) for folder in kept] == before
    assert system.sh("cat /etc/usher/policy.conf.rpmsave") == world.POLICY
    assert system.sh("find /usr /etc/pam.d -path '*usher*'") == ""
