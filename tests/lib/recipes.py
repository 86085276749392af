"""Takes the recipes out of the docs, so that the tests run them as they are printed."""

import json
import re
import shutil
from pathlib import Path

import world

GUIDE = world.SOURCE / "docs/backends.md"
INSTALL = world.SOURCE / "docs/install.md"
MODELS = world.SOURCE / "docs/models.md"
README = world.SOURCE / "README.md"
NPM = world.SOURCE / "tests/.cache/npm"  # the prefix of scripts/setup's `npm install -g`
APP = Path("/srv/app")


def recipes(page=GUIDE):
    """The fenced blocks by name. A block's name follows its language, and is not displayed."""
    return dict(re.findall(r"^```\w+ (\S+)\n(.*?)^```$", page.read_text(), re.M | re.S))


def recipe(name, page=GUIDE):
    return recipes(page)[name]


def save(name, path, mode=0o644, page=GUIDE):
    """Puts a recipe where the guide says that it goes."""
    assert f"`{path}`" in page.read_text()
    return world.write(path, recipe(name, page), mode)


def make_app():
    """A folder in which the client and all that the recipes import are installed."""
    modules = APP / "node_modules"
    if modules.exists():
        return
    modules.mkdir(parents=True)
    (modules / "usher-client").symlink_to(world.SOURCE / "clients/node")
    (modules / "@anthropic-ai").symlink_to(world.SOURCE / "tests/lib/node_modules/@anthropic-ai")
    for package in world.SOURCE.glob("tests/recipes/node_modules/[!.]*"):
        (modules / package.name).symlink_to(package)


def script(text, *modules, page=GUIDE):
    """The argv that runs JavaScript, which has as globals all that the named recipes export."""
    make_app()
    for name in modules:
        world.write(APP / name, recipe(name, page))
    imports = [f'Object.assign(globalThis, await import("./{name}"));' for name in modules]
    return ["node", world.write(APP / "main.mjs", "\n".join([*imports, text]))]


def compile_typescript(text):
    """Checks its types, and gives the path of the JavaScript."""
    make_app()
    tools = world.SOURCE / "tests/node_modules"
    world.write(APP / "ask.mts", text)
    checks = f"--strict --skipLibCheck --allowJs --types node --typeRoots {tools}/@types"
    output = "--module nodenext --target es2023 --rootDir / --outDir /run/compiled"
    world.sh(f"{tools}/.bin/tsc {checks} {output} ask.mts", cwd=APP)
    return Path(shutil.copy(f"/run/compiled{APP}/ask.mjs", APP))


def fresh_host():
    """Leaves a host that has usher, claude from npm, and passwords that age after 90 days."""
    world.sh("for name in alice bob chat; do userdel -r $name; done; groupdel chat-members")
    world.sh("sed -i 's/^PASS_MAX_DAYS.*/PASS_MAX_DAYS 90/' /etc/login.defs")
    world.policy((world.SOURCE / "policy/policy.conf").read_text())
    world.sh(f"ln -sf {NPM}/bin/claude /usr/local/bin/claude")


def set_up():
    """Follows "By hand" on a fresh host, and adds bob in the same way as alice."""
    fresh_host()
    steps = recipe("set-up", INSTALL)
    world.sh(steps)
    (useradd,) = re.findall(r"useradd .* alice$", steps.replace("\\\n", ""), re.M)
    world.sh(useradd.replace("alice", "bob"))


def age_by_a_year(member):
    world.sh(f"chage --lastday $(date -d '1 year ago' +%F) {member}")


def point_at(url, member, key=True):
    """Sends a member's claude to the mock through its own settings, so the rule stays as it is."""
    env = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    if key:
        env["ANTHROPIC_API_KEY"] = "made-up-key"
    world.write(f"/home/{member}/.claude/settings.json", json.dumps({"env": env}), owner=member)
