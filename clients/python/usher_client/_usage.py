"""`usher usage`; see usher-admin(8)."""

from typing import Literal, NotRequired, TypedDict

from ._admin import ask
from ._options import ANY, chosen, flags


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
    credited: float
    own_key_cost: float
    estimated: int
    unpriced: int
    refused: int


async def usage(
    *,
    member: str = ANY,
    id: str = ANY,
    since: str | None = None,
    by: Literal["member", "model", "day", "run"] | None = None,
) -> list[Usage]:
    which = {"user": chosen("member", member), "id": chosen("id", id)}
    return await ask("usage", ["usage", *flags({**which, "since": since, "by": by})])
