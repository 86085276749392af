"""`usher member`; see usher-accounts(8). A change gives its state, such as "added" or "exists"."""

import builtins
from collections.abc import Mapping
from typing import Literal, TypedDict

from ._admin import ask, change
from ._process import as_env_file


class Member(TypedDict):
    member: str
    uid: int
    state: Literal["active", "suspended", "suspended-by-root", "erased", "unfinished"]
    home: str
    rule: str | None


async def list() -> builtins.list[Member]:
    return await ask("members", ["member", "list"])


async def add(member: str) -> str:
    return await change(["member", "add"], [member])


async def suspend(member: str) -> str:
    return await change(["member", "suspend"], [member])


async def resume(member: str) -> str:
    return await change(["member", "resume"], [member])


async def erase(member: str) -> str:
    return await change(["member", "erase"], [member])


async def set_secrets(member: str, secrets: Mapping[str, str]) -> str:
    return await change(["member", "secrets"], [member], as_env_file(secrets))
