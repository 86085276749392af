"""The manuals name all that the programs take, and the docs name nothing that is not there."""

import re
import subprocess
from pathlib import Path

import pytest

import recipes
from world import SOURCE, usher

ADMIN = ["install", "rollback", "prune", "list", "provision", "verify", "check"]
ADMIN += ["ps", "stop", "usage", "budget", "traffic", "key"]
PAGES = {
    **dict.fromkeys(["run", "attach", "job", "stage"], "usher.1"),
    **dict.fromkeys(ADMIN, "usher-admin.8"),
    **dict.fromkeys(["member", "project"], "usher-accounts.8"),
    **dict.fromkeys(["setup", "backup", "restore"], "usher-setup.8"),
    "files": "usher-files.1",
    "connect": "usher-connect.1",
    "enter": "usher-enter.1",
}
# A row of a table of keys, or a comparison with a key that is not a section's.
KEY = r'(?:^ +\{|key, )"(?!allow"|protect"|api"|when"|unless")(\w+)"'
BROKER_KEY = r'(?:^ +\{|key, )"(\w+)"'
ERROR_CODE = r'X\(ERROR_\w+, "([\w-]+)"'
DOCS = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md"), *SOURCE.glob("examples/*/*.md")]


def installed(page):
    return Path(f"/usr/share/man/man{page[-1]}/{page}")


def terms(page):
    """The words that head the page's entries."""
    heads = re.findall(r"^\.TP.*\n(.*)", installed(page).read_text(), re.M)
    return set(re.findall(r"[\w-]+", re.sub(r"\\f.|\\", "", " ".join(heads))))


def in_source(pattern, *globs):
    texts = [path.read_text() for glob in globs for path in SOURCE.glob(glob)]
    found = {word for text in texts for word in re.findall(pattern, text, re.M)}
    assert found
    return found


def options_in_source(*globs):
    return {f"--{name}" for name in in_source(r'\{"([a-z0-9-]+)", \w+_argument', *globs)}


def test_every_command_has_its_page():
    assert set(re.findall(r"^  ([a-z]+)  ", usher("--help").stdout, re.M)) == set(PAGES)
    assert re.fullmatch(r"usher \d+\.\d+\.\d+\n", usher("--version").stdout)


@pytest.mark.parametrize("command", PAGES)
def test_help_has_an_example(command):
    result = usher(command, "--help")
    assert result.returncode == 0 and "Example" in result.stdout
    assert usher("help", command).stdout == result.stdout


# `at_least` is how many the pattern found in 0.1.0. None may go, so fewer means that the source has
# changed its form and the pattern no longer sees them.
@pytest.mark.parametrize(
    "page,glob,at_least",
    [
        ("usher.1", "src/usher/[!f]*/*.c", 22),
        ("usher-files.1", "src/usher/files/*.c", 11),
        ("usher-files.1", "src/usher/operation.h", 6),
        ("usher-connect.1", "src/usher/operation.h", 6),
        ("usher-admin.8", "src/admin/[!a]*/*.c", 8),
        ("usher-accounts.8", "src/admin/accounts/*.c", 4),
        ("usher-enter.1", "src/enter/*.c", 7),
    ],
)
def test_every_option_is_in_its_page_and_its_help(page, glob, at_least):
    options = options_in_source(glob) - {"--help"}
    helps = "".join(usher(name, "-h").stdout for name in PAGES if PAGES[name] == page)
    assert len(options) >= at_least
    assert options - terms(page) == options - set(re.findall(r"--[\w-]+", helps)) == set()


@pytest.mark.parametrize(
    "page,pattern,glob,at_least",
    [
        ("usher-policy.5", KEY, "src/lib/policy/*.c", 10),
        ("usher-profile.5", KEY, "src/lib/profile/*.c", 14),
        ("usher-broker.conf.5", BROKER_KEY, "src/lib/broker/broker_keys.c", 12),
        ("usher-broker.conf.5", BROKER_KEY, "src/lib/broker/price.c", 18),
        ("usher.1", ERROR_CODE, "src/lib/base/error.h", 21),
        ("usher.1", r'"event", "(\w+)"', "src/usher/**/*.c", 4),
        ("usher-admin.8", r'\] = \{"([\w-]+)"', "src/driver/home/fault.c", 10),
    ],
    ids=[
        "policy keys",
        "profile keys",
        "broker keys",
        "price keys",
        "error codes",
        "events",
        "faults",
    ],
)
def test_every_name_is_in_its_page(page, pattern, glob, at_least):
    names = in_source(pattern, glob)
    assert len(names) >= at_least and names - terms(page) == set()


@pytest.mark.parametrize("page", sorted(path.name for path in SOURCE.glob("docs/man/*")))
def test_the_page_is_installed_and_formats_cleanly(page):
    result = subprocess.run(["groff", "-man", "-ww", "-z", installed(page)], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_the_ledger_names_tests_that_exist():
    named = set(re.findall(r"`(test_\w+)`", (SOURCE / "SECURITY.md").read_text()))
    assert named and named - in_source(r"def (test_\w+)", "tests/**/test_*.py") == set()


@pytest.mark.parametrize("doc", DOCS, ids=lambda path: str(path.relative_to(SOURCE)))
def test_links_lead_somewhere(doc):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", doc.read_text()):
        name, _, anchor = link.partition("#")
        target = doc.parent / name if name else doc
        assert target.exists(), link
        if anchor:
            heads = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", head).replace(" ", "-") for head in heads
            ], link


def test_every_recipe_for_backends_has_a_name_that_a_test_uses():
    used = in_source(r'"([\w.-]+)"', "tests/lib/*.py", "tests/*/*/test_*.py")
    assert 2 * len(recipes.recipes()) == recipes.GUIDE.read_text().count("```")
    assert set(recipes.recipes()) - used == set()


def test_the_readme_lists_every_guide():
    readme = (SOURCE / "README.md").read_text().partition("## Documentation")[2]
    assert [page.name for page in SOURCE.glob("docs/*.md") if f"/{page.name})" not in readme] == []


def test_troubleshooting_explains_exactly_the_error_codes():
    page = (SOURCE / "docs/troubleshooting.md").read_text()
    explained = set(re.findall(r"^### `(.*)`\n\n[^#]", page, re.M))
    assert explained == in_source(ERROR_CODE, "src/lib/base/error.h")
