import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ._events import Event, UsherError

Name = str | os.PathLike[str]
T = TypeVar("T")

# Any other flag on its own would take the next one for its value.
SWITCHES = {"redact", "no-push", "confine", "keep-background", "all"}
SWITCHES |= {"json", "follow", "recursive", "no-overwrite"}
SWITCHES |= {"detach", "tty", "keep", "attached", "forget"}

# The default of a choice that narrows a call. None is an error there: it is what a failed lookup
# gives, and must not choose everything.
ANY: Any = object()


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `usher run`; see usher(1). A time is seconds, or text such as "30m"."""

    cwd: Name | None = None
    id: str | None = None
    timeout: float | str | None = None
    grace: float | str | None = None
    broker: str | None = None
    log: Name | None = None
    redact: bool = False
    no_push: bool = False
    confine: bool = False
    keep_background: bool = False
    writable: list[Name] = field(default_factory=list)
    give: list[Name] = field(default_factory=list)
    env_files: list[Name] = field(default_factory=list)
    pass_fds: list[int] = field(default_factory=list)

    env: Mapping[str, str] | None = field(default=None, repr=False)
    secrets: Mapping[str, str] | None = field(default=None, repr=False)
    on_event: Callable[[Event], object] | None = None
    on_stderr: Callable[[bytes], object] | None = None


def flags(values: Mapping[str, object]) -> list[str]:
    """Command-line options. None and False give none, and a list gives one for each item."""
    words = []
    for name, given in values.items():
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True and name in SWITCHES:
                words.append(f"--{name}")
            elif value is not None and value is not False:
                words.append(f"--{name}={value}")
    return words


def chosen(name: str, value: T) -> T | None:
    """The value of a choice whose default is ANY, or None if it was left out."""
    if value is ANY:
        return None
    if value in (None, "") or isinstance(value, (bool, list, tuple)):
        raise UsherError("usage", f"{name} has no value; give it one, or leave it out")
    return value


def run_flags(options: Options) -> list[str]:
    return flags(
        {
            "cwd": options.cwd,
            "id": options.id,
            "timeout": options.timeout,
            "grace": options.grace,
            "broker": options.broker,
            "log": options.log,
            "redact": options.redact,
            "no-push": options.no_push,
            "confine": options.confine,
            "keep-background": options.keep_background,
            "writable": options.writable,
            "give": options.give,
            "env-file": options.env_files,
            "pass-fd": options.pass_fds,
        }
    )
