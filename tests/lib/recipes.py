"""Takes the recipes out of the docs, so that the tests run them as they are printed."""

import json
import re
from pathlib import Path

import world

GUIDE = world.SOURCE / "docs/backends.md"
README = world.SOURCE / "README.md"
NPM = world.SOURCE / "tests/.cache/npm"  # the prefix of scripts/setup's `npm install -g`
APP = Path("/srv/app")


def recipes(page=GUIDE):
    """The fenced blocks by name. A block's name follows its language, and is not displayed."""
    return dict(re.findall(r"^```\w+ (\S+)\n(.*?)^```$", page.read_text(), re.M | re.S))


def recipe(name, page=GUIDE):
    return recipes(page)[name]


def save(name, path, mode=0o644):
    """Puts a recipe where the guide says that it goes."""
    assert f"`{path}`" in GUIDE.read_text()
    return world.write(path, recipe(name), mode)


def compile_typescript(text, checks):
    """Gives the path of the JavaScript, which is beside the SDK."""
    tools = world.SOURCE / "tests/node_modules"
    world.write(APP / "ask.mts", text)
    (APP / "node_modules").unlink(missing_ok=True)
    (APP / "node_modules").symlink_to(world.SOURCE / "examples/webchat/node_modules")
    options = f"--module nodenext --target es2022 --typeRoots {tools}/@types"
    world.sh(f"{tools}/.bin/tsc {checks} {options} ask.mts", cwd=APP)
    return APP / "ask.mjs"


def fresh_host():
    """Leaves a host that has usher, claude from npm, and passwords that age after 90 days."""
    world.sh("for name in alice bob chat; do userdel -r $name; done; groupdel chat-members")
    world.sh("sed -i 's/^PASS_MAX_DAYS.*/PASS_MAX_DAYS 90/' /etc/login.defs")
    world.policy((world.SOURCE / "policy/policy.conf").read_text())
    world.sh(f"ln -sf {NPM}/bin/claude /usr/local/bin/claude")


def set_up():
    """Follows "Set up" on a fresh host, and adds bob in the same way as alice."""
    fresh_host()
    world.sh(recipe("set-up"))
    (useradd,) = re.findall(r"useradd .* alice$", recipe("set-up").replace("\\\n", ""), re.M)
    world.sh(useradd.replace("alice", "bob"))


def age_by_a_year(member):
    world.sh(f"chage --lastday $(date -d '1 year ago' +%F) {member}")


def point_at(url, member, key=True):
    """Sends a member's claude to the mock through its own settings, so the rule stays as it is."""
    env = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    if key:
        env["ANTHROPIC_API_KEY"] = "made-up-key"
    world.write(f"/home/{member}/.claude/settings.json", json.dumps({"env": env}), owner=member)
