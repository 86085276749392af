"""The commands that answer with --json. usher-accounts(8) and usher-admin(8) explain them."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

from ._events import UsherError
from ._process import check_name, program, refuse_nul, terminate


async def ask(
    key: str, command: list[str], operands: Sequence[str] = (), input: bytes = b""
) -> list[Any]:
    """The list that the answer has under `key`."""
    for operand in operands:
        check_name(operand)
    refuse_nul([*command, *operands])
    pipe = asyncio.subprocess.PIPE
    usher = await asyncio.create_subprocess_exec(
        program(), *command, "--json", "--", *operands, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        stdout, stderr = await usher.communicate(input)
    except asyncio.CancelledError:
        terminate(usher)
        await usher.communicate()
        raise
    if not stdout:
        said = stderr.decode(errors="replace").strip()
        raise UsherError("system", said or "usher ended without an answer")
    answer = json.loads(stdout)
    _raise_error_of(answer)
    return list(answer[key])


async def result_of(command: list[str], names: list[str], input: bytes = b"") -> dict[str, Any]:
    (result,) = await ask("results", command, names, input)
    _raise_error_of(result)
    return dict(result)


async def change(command: list[str], names: list[str], input: bytes = b"") -> str:
    """The result's state, such as "added"."""
    return str((await result_of(command, names, input))["state"])


def _raise_error_of(answer: dict[str, Any]) -> None:
    if error := answer.get("error"):
        raise UsherError(error["code"], error["message"])
