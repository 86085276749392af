"""`usher key`; see usher-admin(8)."""

import builtins
from typing import Literal, TypedDict

from ._admin import ask
from ._events import UsherError
from ._options import ANY, chosen, flags
from ._process import check_name


class Key(TypedDict):
    member: str
    name: str
    kind: Literal["service", "upstream", "tunnel"] | None
    own: bool
    team: bool
    set: str | None


async def list(*, member: str = ANY) -> builtins.list[Key]:
    """The keys that are set. For one member, also each section in which they have none."""
    return await ask("keys", ["key", "list", *flags({"user": chosen("member", member)})])


async def set(member: str, name: str, key: str) -> str:
    """Gives the member a key of their own for a service or an upstream."""
    if not isinstance(key, str):
        raise UsherError("usage", "the key is missing; give it as a string")
    return await _change("set", member, name, key.encode(errors="surrogatepass"))


async def unset(member: str, name: str) -> str:
    """Gives "unset", or "absent" if there was none."""
    return await _change("unset", member, name)


async def _change(verb: str, member: str, name: str, key: bytes = b"") -> str:
    check_name(member)
    (result,) = await ask("keys", ["key", verb, f"--user={member}"], [name], key)
    return str(result["state"])
