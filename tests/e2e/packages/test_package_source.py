"""Installing from a clone, and the release tarball."""

import tarfile

import pytest

import packaged
import world


@pytest.fixture(scope="module")
def clone():
    folder = packaged.clone("source")
    packaged.build(
        """autoreconf --install
        ./configure --prefix=/usr --sysconfdir=/etc --localstatedir=/var
        make""",
        folder,
        **packaged.UNOPTIMISED,
    )
    return folder


def make(clone, target, system):
    world.sh(f"umask 002; make -C {clone} {target} DESTDIR={system.root}")


def test_the_main_job_from_a_clone(clone, mock):
    with packaged.fresh_system() as system:
        make(clone, "install", system)
        system.assert_installed()
        system.assert_main_job(mock)


def test_an_edited_policy_outlives_install_and_uninstall(clone):
    with packaged.fresh_system() as system:
        make(clone, "install", system)
        system.allow_chat()
        make(clone, "install", system)
        assert system.sh("usher run -u alice shell -c whoami", user="chat") == "alice\n"
        make(clone, "uninstall", system)
        assert system.sh("find /etc /usr -path '*usher*' ! -type d") == "/etc/usher/policy.conf\n"


@pytest.mark.full
def test_distcheck(clone):
    packaged.build("make distcheck DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0", clone)


def test_the_tarball_has_the_source_and_no_more(clone):
    world.write(clone / "examples/stray/node_modules/stray.js", "", owner="stranger")
    packaged.build("make dist", clone)
    (path,) = clone.glob("usher-*.tar.gz")
    with tarfile.open(path) as tarball:
        shipped = {name.partition("/")[2] for name in tarball.getnames()}
    wanted = packaged.build("git ls-files clients docs examples packaging policy src", clone)
    assert set(wanted.split()) - shipped == set()
    assert not [name for name in shipped if "node_modules" in name]
