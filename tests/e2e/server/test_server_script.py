"""scripts/server itself."""

import pexpect
import pytest

import guest
import world

SERVER = str(world.SOURCE / "scripts/server")


def test_a_shell_on_a_server_that_has_usher_and_no_network():
    shell = pexpect.spawn(SERVER, encoding="utf-8", timeout=2 * guest.SECONDS)
    shell.expect_exact("root@server:/usr/src/usher# ")
    shell.sendline("echo $(cat /proc/1/comm) $(stat -fc %T /sys/fs/cgroup) $(ls /sys/class/net).")
    shell.expect_exact("systemd cgroup2fs lo.")
    shell.sendline("dpkg --search /usr/bin/usher; exit 3")
    shell.expect_exact("usher: /usr/bin/usher")
    shell.expect(pexpect.EOF)
    assert shell.wait() == 3


@pytest.mark.parametrize(
    "words, complaint",
    [(["--help"], "usage"), (["--disk"], "usage"), (["--disk", "/etc/hosts"], "exists")],
)
def test_it_refuses(words, complaint):
    result = world.run([SERVER, *words], user="root")
    assert result.returncode == 1 and complaint in result.stderr
