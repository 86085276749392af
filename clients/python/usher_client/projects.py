"""`usher project`; see usher-accounts(8). A change gives its state, such as "granted"."""

import builtins
from typing import Literal, TypedDict

from ._admin import ask, change, result_of


class Project(TypedDict):
    project: str
    gid: int
    state: Literal["active", "erasing"]
    folder: str
    rule: str
    members: builtins.list[str]


class Repair(TypedDict):
    skipped: builtins.list[str]  # the paths that are still not shared


async def list() -> builtins.list[Project]:
    return await ask("projects", ["project", "list"])


async def add(project: str) -> str:
    return await change(["project", "add"], [project])


async def grant(project: str, member: str) -> str:
    return await change(["project", "grant"], [project, member])


async def revoke(project: str, member: str, *, keep_runs: bool = False) -> str:
    """Also ends your runs of that member, since they would keep their access."""
    options = ["--keep-runs"] if keep_runs else []
    return await change(["project", "revoke", *options], [project, member])


async def repair(project: str) -> Repair:
    """Shares what was copied, moved or unpacked into the project."""
    result = await result_of(["project", "repair"], [project])
    return {"skipped": result["skipped"]}


async def erase(project: str) -> str:
    return await change(["project", "erase"], [project])
