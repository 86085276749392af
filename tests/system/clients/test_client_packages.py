"""Each client, packed and then installed in an empty folder, runs its README's example."""

import json

import pytest

import clients
import world
from recipes import recipe
from world import sh, write

TOOLS = world.SOURCE / "tests/node_modules"
NPM = world.SOURCE / "tests/recipes/node_modules/.bin"  # the host's may be out of the world's sight
PRINTED = "to do.txt 17\n3 to do.txt\nstatus 0\n"


@pytest.fixture
def folders():
    """The clients are copied, because the checkout is read-only here."""
    sh(f"mkdir /srv/app /srv/copy; cp -R {world.SOURCE}/clients/. /srv/copy")
    yield
    sh("rm -rf /srv/app /srv/copy")


def test_node(folders):
    env = {"PATH": f"{NPM}:{TOOLS}/.bin:{world.PATH}", "npm_config_offline": "true"}
    sh(f"ln -s {TOOLS} node_modules; npm pack --pack-destination ..", cwd="/srv/copy/node", env=env)
    sh("npm install ../copy/usher-client-*.tgz; rm -r ../copy", cwd="/srv/app", env=env)
    assert sh("ls /srv/app/node_modules") == "usher-client\n"
    example = recipe("example.mjs", clients.NODE / "README.md")
    done = world.run(["node", write("/srv/app/example.mjs", example), "alice"])
    assert (done.stdout, done.stderr) == (PRINTED, "")

    wrong = '// @ts-expect-error\nrun(member, "claude", [], { confine: "yes" });\n'
    write("/srv/app/typed.mts", example + wrong)
    options = f"--module nodenext --target es2023 --types node --typeRoots {TOOLS}/@types"
    sh(f"tsc --noEmit --strict {options} typed.mts", cwd="/srv/app", env=env)


def test_python(folders):
    pip = "/usr/bin/python3 -m pip --isolated --disable-pip-version-check"
    sh(f"{pip} wheel --no-index --no-build-isolation ./python", cwd="/srv/copy")
    sh(f"{pip} install --no-index --target /srv/app /srv/copy/*.whl; rm -r /srv/copy")
    example = write("/srv/app/example.py", recipe("example.py", clients.PYTHON / "README.md"))
    done = world.run(["/usr/bin/python3", example, "alice"])
    assert (done.stdout, done.stderr) == (PRINTED, "")
    assert (example.parent / "usher_client/py.typed").exists()


def test_they_have_ushers_version():
    version = world.usher("--version").stdout.split()[1]
    assert json.loads((clients.NODE / "package.json").read_text())["version"] == version
    assert f'\nversion = "{version}"\n' in (clients.PYTHON / "pyproject.toml").read_text()
