"""`usher member`; see usher-accounts(8). A change gives its state, such as "added" or "exists"."""

import builtins
import re
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from ._admin import ask, change
from ._events import UsherError
from ._process import as_env_file, check_name

_EVERY_PART: Any = object()  # not None, which a failed lookup gives
# git drops < and >, and refuses a name that has nothing but spaces and punctuation.
_GIT_IDENTITY = re.compile(r"""(?=.*[^ .,:;"'\\])[^<>\x00-\x1f\x7f-\x9f]+""")


class Member(TypedDict):
    member: str
    uid: int
    state: Literal["active", "suspended", "suspended-by-root", "erasing", "erased", "unfinished"]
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


async def set_secrets(member: str, secrets: Mapping[str, str], *, part: str = "default") -> str:
    """Replaces one part of the member's secrets, and leaves the others. No secrets clear it."""
    check_name(part)
    if len(secrets) == 0:
        await clear_secrets(member, part=part)
        return "replaced"
    return await change(["member", "secrets", f"--part={part}"], [member], as_env_file(secrets))


async def clear_secrets(member: str, *, part: str = _EVERY_PART) -> str:
    """Removes one part, or every part if you name none."""
    if part is _EVERY_PART:
        return await change(["member", "secrets", "--clear"], [member])
    check_name(part)
    return await change(["member", "secrets", "--clear", f"--part={part}"], [member])


async def set_git_identity(member: str, *, name: str, email: str) -> str:
    """Says who makes the member's commits, in the part "git" of their secrets."""
    for text in (name, email):
        if not isinstance(text, str) or not _GIT_IDENTITY.fullmatch(text):
            raise UsherError(
                "usage", "git cannot use that name or e-mail; give one line without <>"
            )
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email}
    committer = {"GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email}
    return await set_secrets(member, {**author, **committer}, part="git")
