"""`usher usage`; see usher-admin(8)."""

from typing import Literal, NotRequired, TypedDict

from ._admin import ask
from ._options import flags


class Usage(TypedDict):
    member: NotRequired[str]
    model: NotRequired[str]
    day: NotRequired[str]
    run: NotRequired[str]
    id: NotRequired[str | None]
    time: NotRequired[str]
    requests: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: float
    estimated: int
    unpriced: int
    refused: int


async def usage(
    *,
    member: str | None = None,
    id: str | None = None,
    since: str | None = None,
    by: Literal["member", "model", "day", "run"] | None = None,
) -> list[Usage]:
    return await ask(
        "usage", ["usage", *flags({"user": member, "id": id, "since": since, "by": by})]
    )
