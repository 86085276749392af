"""`usher ps` and `usher stop`; see usher-admin(8)."""

import builtins
from typing import NotRequired, TypedDict

from ._admin import ask
from ._options import flags


class RunInfo(TypedDict):
    run: str
    caller: str
    member: str
    harness: str
    id: str | None
    guarded: bool
    age_seconds: float
    processes: NotRequired[int]
    cpu_seconds: NotRequired[float]
    memory: NotRequired[int]


async def list(*, member: str | None = None, id: str | None = None) -> builtins.list[RunInfo]:
    return await ask("runs", ["ps", *flags({"user": member, "id": id})])


async def stop(
    *,
    run: str | None = None,
    member: str | None = None,
    id: str | None = None,
    all: bool = False,
    grace: float | str | None = None,
) -> builtins.list[RunInfo]:
    """Stops the runs that match all that you give, and returns them once they have gone."""
    command = ["stop", *flags({"user": member, "id": id, "all": all, "grace": grace})]
    return await ask("runs", command, [] if run is None else [run])
