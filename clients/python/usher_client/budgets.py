"""`usher budget`; see usher-admin(8)."""

import builtins
from typing import Literal, TypedDict

from ._admin import ask
from ._events import UsherError
from ._options import flags
from ._process import check_name


class Budget(TypedDict):
    upstream: str
    member: str | None
    own: bool
    unit: Literal["dollars", "tokens"]
    limit: float | None
    spent: float
    left: float | None
    reserved: float
    period: Literal["day", "month"]
    renews: str


async def list(*, member: str | None = None, upstream: str | None = None) -> builtins.list[Budget]:
    operands = [] if upstream is None else [upstream]
    return await ask("budgets", ["budget", *flags({"user": member})], operands)


async def set(member: str, upstream: str, limits: builtins.list[str]) -> builtins.list[Budget]:
    """`limits` is such as ["$50/day", "$400/month"], or ["default"]."""
    check_name(member)
    if isinstance(limits, str) or not limits:
        raise UsherError("usage", 'there are no limits; give a list, such as ["default"]')
    return await ask("budgets", ["budget", f"--user={member}"], [upstream, *limits])
