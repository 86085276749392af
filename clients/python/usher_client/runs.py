"""`usher ps` and `usher stop`; see usher-admin(8)."""

import builtins
from typing import Literal, NotRequired, TypedDict

from ._admin import ask
from ._options import ANY, chosen, flags


class RunInfo(TypedDict):
    run: str
    caller: str
    member: str
    harness: str
    id: str | None
    guarded: bool
    state: Literal["attached", "detached", "ended"]
    detachable: bool
    age_seconds: float
    processes: NotRequired[int]
    cpu_seconds: NotRequired[float]
    memory: NotRequired[int]


async def list(*, member: str = ANY, id: str = ANY) -> builtins.list[RunInfo]:
    return await ask(
        "runs", ["ps", *flags({"user": chosen("member", member), "id": chosen("id", id)})]
    )


async def stop(
    *,
    run: str = ANY,
    member: str = ANY,
    id: str = ANY,
    all: bool = False,
    attached: bool = False,
    forget: bool = False,
    grace: float | str | None = None,
) -> builtins.list[RunInfo]:
    """Stops the runs that match all that you give, and returns them once they have gone."""
    which = {"user": chosen("member", member), "id": chosen("id", id)}
    how = {"all": all, "attached": attached, "forget": forget, "grace": grace}
    command = ["stop", *flags({**which, **how})]
    return await ask("runs", command, [] if chosen("run", run) is None else [run])
