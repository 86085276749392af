"""`usher traffic`; see usher-admin(8)."""

from typing import Literal, TypedDict

from ._admin import ask
from ._options import ANY, chosen, flags


class Traffic(TypedDict):
    """`host` and `method` are the member's own text."""

    time: str
    member: str
    run: str | None
    id: str | None
    host: str | None
    port: int | None
    service: str | None
    method: str | None
    verdict: Literal["allowed", "refused"]
    status: int | None
    sent: int
    received: int


async def traffic(
    *,
    member: str = ANY,
    id: str = ANY,
    since: str | None = None,
    until: str | None = None,
    refused: bool = False,
) -> list[Traffic]:
    """The newest 10,000 rows that match, the oldest first."""
    which = {"user": chosen("member", member), "id": chosen("id", id)}
    words = flags({**which, "since": since, "until": until})
    return await ask("traffic", ["traffic", *words, *(["--refused"] if refused else [])])
