"""--enable-static-enter --disable-broker: one file, in images that have no C library."""

import shutil
from pathlib import Path

import pytest

import world
from entering import Container, assert_same_as_gosu, assert_warned, enter, identity, owner
from world import assert_refused

STATIC = "/opt/static/usher-enter"


@pytest.fixture(scope="module", autouse=True)
def static_build():
    world.sh(
        f"""mkdir /opt/static /mnt/image /mnt/image/bin; cd /opt/static
        {world.SOURCE}/configure --quiet --enable-werror --enable-static-enter CFLAGS=-O1
        make --silent --jobs=2 usher-enter""",
        timeout=900,
    )
    shutil.copy(STATIC, "/mnt/image/bin")
    shutil.copy("/bin/busybox", "/mnt/image/bin")
    for name in ("sh", "id"):
        Path("/mnt/image/bin", name).symlink_to("busybox")


@pytest.fixture
def container():
    made = Container("/mnt/image")
    yield made
    made.remove()


def test_every_pairing_matches_gosu():
    assert_same_as_gosu(STATIC)


def test_it_finds_as_many_groups_as_nss():
    with open("/etc/group", "a") as groups:
        groups.writelines(f"many{n}:x:{20000 + n}:bob\n" for n in range(1100))
    found = identity(world.run([STATIC, "bob", world.PROBE], user="root"))
    assert found == identity(enter("bob", world.PROBE)) and len(found[2]) > 1100


def test_it_sets_up_with_the_images_tools():
    for uid in (2000, 3000):
        env = {"PUID": str(uid), "PGID": str(uid)}
        result = world.run([STATIC, "--setup", "agent", "id"], user="root", env=env)
        assert result.stdout == f"uid={uid}(agent) gid={uid}(agent) groups={uid}(agent)\n"


def test_an_image_with_no_account_files(container):
    result = container.run("usher-enter", "--init", "--chown=/work", "7:8", "id")
    assert (result.stdout, result.stderr) == ("uid=7 gid=8 groups=8\n", "")
    assert owner(container.volume) == (7, 8)
    assert_refused(container.run("usher-enter", "agent", "id"), "no account")
    assert_refused(container.run("usher-enter", "7:crew", "id"), "no group")


def test_an_image_with_no_account_tools(container):
    world.write(container.root / "etc/passwd", "app:x:7:8::/home/app:\n+::::::\n")
    world.write(container.root / "etc/group", "crew:x:9:other,app\n+:::app\n")
    assert container.run("usher-enter", "app", "id", "-G").stdout == "8 9\n"
    assert_refused(container.run("usher-enter", "+", "id"), "no account")
    args = ["usher-enter", "--setup", "-C", "~", "app", "sh", "-c", "id -u; id -G; pwd"]
    result = container.run(*args, env={"PUID": "1234"})
    assert result.stdout == "1234\n8 9\n/home/app\n"
    assert_warned(result, "no useradd")
