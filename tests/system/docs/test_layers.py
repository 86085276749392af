"""scripts/lint keeps the tree in the shape that docs/architecture.md describes."""

import shutil

import pytest

import world
from world import SOURCE


@pytest.fixture
def checkout(tmp_path):
    for folder in ("src", "scripts"):
        shutil.copytree(SOURCE / folder, tmp_path / folder)
    shutil.copy(SOURCE / "Makefile.am", tmp_path)
    return tmp_path


def lint(checkout, files):
    for path, text in files.items():
        world.write(checkout / "src" / path, f"{text}\n")
    return world.run([checkout / "scripts/lint", "layers"], user="root")


def test_a_program_may_use_itself_and_any_library(checkout):
    text = '#include "root/audit.h"\n#include "lib/store/store.h"\n#include <stdio.h>'
    result = lint(checkout, {"root/new.c": text})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("path", ["admin/new.c", "usher/new.h", "lib/base/new.c"])
@pytest.mark.parametrize(
    "line", ['#include "root/audit.h"', "# include <root/audit.h>", '#include "{up}root/audit.h"']
)
def test_nothing_else_may_use_a_programs_header(checkout, path, line):
    result = lint(checkout, {path: line.format(up="../" * path.count("/"))})
    assert result.returncode == 1
    assert result.stderr.startswith(f"src/{path}:1: ") and "the program root" in result.stderr


@pytest.mark.parametrize(
    "files",
    [
        {"lib/base/new.c": '#include "lib/policy/policy.h"'},
        {"lib/one/one.h": '#include "lib/two/two.h"', "lib/two/two.h": '#include "lib/one/one.h"'},
    ],
    ids=["listed libraries", "new libraries"],
)
def test_libraries_cannot_form_a_circle(checkout, files):
    result = lint(checkout, files)
    assert result.returncode == 1 and "form a circle" in result.stderr
