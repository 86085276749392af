"""`usher project`; see usher-accounts(8). A change gives its state, such as "granted"."""

import builtins
from typing import TypedDict

from ._admin import ask, change


class Project(TypedDict):
    project: str
    gid: int
    folder: str
    rule: str
    members: builtins.list[str]


async def list() -> builtins.list[Project]:
    return await ask("projects", ["project", "list"])


async def add(project: str) -> str:
    return await change(["project", "add"], [project])


async def grant(project: str, member: str) -> str:
    return await change(["project", "grant"], [project, member])


async def revoke(project: str, member: str) -> str:
    return await change(["project", "revoke"], [project, member])
