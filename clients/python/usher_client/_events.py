"""What usher reports. EVENTS in usher(1) explains each field."""

from typing import Literal, NotRequired, TypedDict


class _Ids(TypedDict):
    id: NotRequired[str]
    run: NotRequired[str]


class Provisioned(_Ids):
    event: Literal["provisioned"]
    harness: str


# `from` is a keyword.
Attached = TypedDict(
    "Attached", {"event": Literal["attached"], "from": int, "size": int, "id": str, "run": str}
)


class Started(_Ids):
    event: Literal["started"]
    pid: int
    member: str
    harness: str


class Exited(_Ids):
    event: Literal["exited"]
    status: NotRequired[int]
    signal: NotRequired[int]
    reason: Literal["exit", "timeout", "stopped", "caller-gone"]
    leftovers: int
    survivors: int
    truncated: bool
    seconds: float
    cpu_seconds: float
    peak_memory: int
    oom_kills: int | None


class Failed(_Ids):
    event: Literal["error"]
    code: str
    errno: NotRequired[str]
    message: str


Event = Provisioned | Attached | Started | Exited | Failed


class UsherError(Exception):
    """Decide by `code`, and log the message, which is written for the admin."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
