"""The loop of scripts/mutate. It edits the sources under its cwd, which is a throwaway copy."""

import functools
import re
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path
from subprocess import PIPE, STDOUT

from find_checks import Finder, Mutant

PLAN = tomllib.loads(Path("tests/mutation/mutants.toml").read_text())
HANG_SECONDS = "45"
TIMED_OUT = 124
KILLED = 137  # by a mutant that sends kill(-1) as root, which reaches only its own world


def run(*argv: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, input="", stdout=PIPE, stderr=STDOUT, text=True, errors="replace")


def make(target: str) -> None:
    result = run("make", "--silent", "-C", "build", target)
    if result.returncode:
        sys.exit(result.stdout)


def unit_failure(name: str) -> str | None:
    make(f"tests/unit/{name}")
    return name if run("timeout", HANG_SECONDS, f"build/tests/unit/{name}").returncode else None


def system_failure(names: tuple[str, ...], keywords: str) -> str | None:
    make("all")
    pytest = ["/usr/bin/python3", "-m", "pytest", "-qx", "--tb=no", "-p", "no:cacheprovider"]
    files = [f"tests/system/{name}" for name in names]
    selection = " or ".join(keywords.split())
    result = run("scripts/world", "timeout", HANG_SECONDS, *pytest, *files, "-k", selection)
    if failed := re.search(r"^FAILED \S+::(\w+)", result.stdout, re.M):
        return failed[1]
    if result.returncode not in (0, TIMED_OUT, KILLED):
        sys.exit(f"the tests for '{keywords}' did not run:\n{result.stdout}")
    return "a hang or a kill" if result.returncode else None


def first_failure(units: tuple[str, ...], names: tuple[str, ...], keywords: str) -> str | None:
    failure = next(filter(None, map(unit_failure, units)), None)
    return failure or (system_failure(names, keywords) if keywords else None)


@functools.cache
def require_passing(units: tuple[str, ...], names: tuple[str, ...], keywords: str) -> None:
    if failure := first_failure(units, names, keywords):
        sys.exit(f"{failure} fails without any mutation")


def judge(file: Path, mutant: Mutant) -> tuple[str, str]:
    """The verdict on one mutant, and the test or the reason behind it."""
    plan, source = PLAN[str(file)], file.read_text()
    names = tuple(PLAN[plan.get("files", "system_files")])
    tests = tuple(plan.get("units", ())), names, plan.get("tests", {}).get(mutant.function, "")
    reason = plan.get("redundant", {}).get(f"{mutant.function}: {mutant.name}")
    require_passing(*tests)
    file.write_text(mutant.apply(source))
    try:
        failure = first_failure(*tests)
    finally:
        file.write_text(source)
    if failure:
        return "caught", failure
    return ("redundant", reason) if reason else ("MISSED", "add a test, or a reason")


def mutants_of(file: Path) -> list[Mutant]:
    plan, source = PLAN.get(str(file)), file.read_text()
    if plan is None:
        sys.exit(f"{file} is not in mutants.toml; add it")
    mutants = list(Finder(source, plan.get("also", [])).mutants())
    names = {f"{x.function}: {x.name}" for x in mutants}
    stale = [x for x in plan.get("redundant", {}) if x not in names]
    if stale := stale + [x for x in plan.get("also", []) if x not in source]:
        sys.exit(f"mutants.toml names what is no longer in {file}: {stale}")
    return mutants


def main(wanted: list[str]) -> bool:
    files = sorted(file for pattern in PLAN["sources"] for file in Path().glob(pattern))
    verdicts: Counter[str] = Counter()
    for file, mutant in [(file, mutant) for file in files for mutant in mutants_of(file)]:
        place = f"{file}:{mutant.function}"
        if not wanted or str(file) in wanted or place in wanted:
            verdict, why = judge(file, mutant)
            verdicts[verdict] += 1
            print(f"{verdict:9} {place}: {mutant.name}  <- {why}", flush=True)
    print(f"{verdicts.total()} mutants:", ", ".join(f"{n} {x}" for x, n in verdicts.items()))
    return verdicts.total() > 0 and not verdicts["MISSED"]


sys.exit(not main(sys.argv[1:]))
