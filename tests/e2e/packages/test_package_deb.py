"""The Debian packages, from the admin's one command to a purge."""

import os
from pathlib import Path

import pytest

import packaged
import previous_release
import world

INSTALL = "dpkg --install /opt/usher_*.deb /opt/usher-enter_*.deb"
RUN_TOOL = "usher run -u alice tool"


@pytest.fixture(scope="module")
def packages():
    """Built in a clone and installed, by the one command, on a world without usher."""
    clone = packaged.clone("deb")
    world.sh(
        "rm -r /usr/bin/usher* /usr/libexec/usher /usr/share/usher /etc/usher /etc/pam.d/usher"
    )
    # The RPM's build runs the unit tests.
    command = "DEB_BUILD_OPTIONS=nocheck scripts/package deb --install"
    world.sh(command, cwd=clone, timeout=packaged.BUILD_SECONDS)
    return clone / "build/packages"


@pytest.fixture
def system(packages):
    with packaged.fresh_system() as fresh:
        fresh.copy_in(*packages.glob("*.deb"))
        yield fresh


@pytest.fixture
def in_use(system):
    """An edited policy and PAM file, two versions in the store, a secret and a provisioned home."""
    system.sh(INSTALL)
    system.allow_chat()
    system.sh(
        """echo '# edited' >>/etc/pam.d/usher
        for version in old new; do
            printf '#!/bin/sh\\necho %s $TOKEN\\n' $version >/opt/tool
            chmod +x /opt/tool; usher install tool /opt/tool
        done
        umask 077; echo TOKEN=made-up >/etc/usher/secrets/alice.env"""
    )
    assert system.sh(RUN_TOOL, user="chat") == "new made-up\n"
    return system


def test_one_command_installs_and_leaves_the_clone_clean(packages):
    assert world.sh("dpkg --search /usr/bin/usher") == "usher: /usr/bin/usher\n"
    assert world.sh("dpkg --verify usher-enter") == ""
    assert (
        packaged.build("git status --porcelain; find . ! -user stranger", packages / "../..") == ""
    )


def test_the_same_command_upgrades_the_previous_release(packages):
    """A stand-in for dpkg-buildpackage spares a second build."""
    world.sh(f"dpkg --install {previous_release.PACKAGES}/*.deb")
    world.write("/opt/built/dpkg-buildpackage", f"#!/bin/sh\ncp {packages}/*.deb ..\n", 0o755)
    command = "PATH=/opt/built:$PATH USHER_BUILD=/tmp/again scripts/package deb --install"
    world.sh(command, cwd=packages / "../..", timeout=packaged.BUILD_SECONDS)
    built = world.sh("dpkg-deb --field usher_*.deb Version", cwd=packages)
    assert world.sh("dpkg-query -W -f '${Version}\\n' usher usher-broker") == built * 2


def test_lintian_finds_nothing_and_every_override_is_used(packages):
    levels = "--display-info --fail-on error,warning,info"
    assert packaged.build(f"lintian {levels} *.changes", packages) == ""


def test_every_override_has_its_reason():
    files = list((world.SOURCE / "packaging/debian").rglob("*lintian-overrides"))
    assert files
    for path in files:
        for paragraph in path.read_text().split("\n\n"):
            tags = {line.split()[0] for line in paragraph.splitlines() if line[0] != "#"}
            assert paragraph.startswith("# ") and len(tags) == 1, paragraph


def test_the_main_job_from_a_fresh_install(system, mock):
    system.sh(INSTALL)
    system.assert_installed()
    for program in (world.USHER, world.DRIVER, world.ROOT):
        assert "libc.so" in system.sh(f"ldd {program}")
    assert (system.root / "usr/share/zsh/vendor-completions/_usher").is_file()
    system.assert_main_job(mock)


def test_usher_needs_nothing_of_the_broker(packages):
    def fields(package):
        return world.sh(
            f"dpkg-deb --field {package}_*.deb; dpkg-deb -c {package}_*.deb", cwd=packages
        )

    core, broker = fields("usher"), fields("usher-broker")
    for word in ("libcurl", "libmicrohttpd", "libsqlite3", "usher/usher-broker", "usher-broker.8"):
        assert word in broker and word not in core


def test_usher_enter_stands_alone(system):
    system.sh("dpkg --install /opt/usher-enter_*.deb")
    assert system.sh("usher-enter alice id -Gn") == "alice chat-members\n"
    files = system.sh("find /etc /usr /var/lib -name '*usher*' -type f ! -path '*/dpkg/*'").split()
    assert {Path(path).name.split(".")[0] for path in files} == {"usher-enter"}
    assert any("/man/" in path for path in files)


def test_an_upgrade_keeps_the_policy_the_store_and_the_homes(in_use):
    in_use.sh(packaged.NEXT_RELEASE)
    in_use.sh("dpkg-statoverride --update --add root chat 4750 " + world.ROOT)
    kept = [in_use.root / path for path in ("home", "var/lib/usher", "etc/usher/secrets")]
    before = [world.snapshot(folder) for folder in kept]
    in_use.sh("dpkg --force-confold --install /opt/next/*.deb")
    assert in_use.sh("dpkg-query -W usher").endswith("+next\n")
    assert [world.snapshot(folder) for folder in kept] == before
    assert in_use.sh("cat /etc/usher/policy.conf") == world.POLICY
    assert in_use.sh("tail -qn 1 /etc/usher/*.dpkg-dist /etc/pam.d/usher") == "# next\n# edited\n"
    assert in_use.sh(f"stat -c '%a %G' {world.ROOT}") == "4750 chat\n"
    assert in_use.sh(RUN_TOOL, user="chat") == "new made-up\n"
    in_use.sh("usher check; usher rollback tool")
    assert in_use.sh(RUN_TOOL, user="chat") == "old made-up\n"


def test_removal_keeps_all_that_a_new_install_needs(in_use):
    in_use.sh("dpkg --remove usher")
    assert not (in_use.root / "usr/libexec/usher").exists()
    in_use.sh(INSTALL)
    assert in_use.sh(RUN_TOOL, user="chat") == "new made-up\n"


def test_a_purge_deletes_the_store_and_spares_secrets_and_homes(in_use):
    os.symlink("/home/alice", in_use.root / "var/lib/usher/link")
    homes = world.snapshot(in_use.root / "home")
    result = in_use.run("dpkg --purge usher usher-enter")
    assert result.returncode == 0 and "secrets stay in /etc/usher/secrets" in result.stderr
    assert world.snapshot(in_use.root / "home") == homes
    left = in_use.sh("find /etc /usr /var -path '*usher*' -printf '%m %p\\n'")
    assert left == "755 /etc/usher\n700 /etc/usher/secrets\n600 /etc/usher/secrets/alice.env\n"


def test_a_purge_without_secrets_leaves_nothing(in_use):
    in_use.sh("rm /etc/usher/secrets/*; dpkg --remove usher; dpkg --purge usher usher-enter")
    assert in_use.sh("find /etc /usr /var -path '*usher*'") == ""


@pytest.mark.parametrize(
    "words, complaint",
    [([], "usage"), (["rpm", "--install"], "usage"), (["deb", "--install"], "run it with sudo")],
)
def test_the_script_refuses(words, complaint):
    result = world.run([world.SOURCE / "scripts/package", *words], user="stranger")
    assert result.returncode == 1 and complaint in result.stderr
