"""A backend in Node and one in Python, each of which evaluates what a test sends it."""

import contextlib
import json
import re
import subprocess

import world

NODE = world.SOURCE / "clients/node"
PYTHON = world.SOURCE / "clients/python"
LANGUAGES = ["node", "python"]

IN_NODE = """
import * as fs from "node:fs";
import { createInterface } from "node:readline";
import * as usher from "CLIENT/src/index.js";
Object.assign(globalThis, usher, { fs, home: usher.files("alice") });
function shown(key, value) {
  return Buffer.isBuffer(this[key]) ? { hex: this[key].toString("hex") } : value;
}
for await (const line of createInterface(process.stdin)) {
  const answer = await eval(`(async () => { ${JSON.parse(line)} })()`).then(
    (value) => ({ value: value ?? null }),
    (bad) => ({ error: bad instanceof UsherError ? bad.code : bad.name, said: bad.stack }),
  );
  console.log(JSON.stringify(answer, shown));
}
"""

IN_PYTHON = """
import asyncio, dataclasses, json, os, sys, textwrap, traceback
from usher_client import *
home = Files("alice")
def shown(value):
    if isinstance(value, Entry):
        path = os.fsencode(value.path)
        return {**dataclasses.asdict(value), "path": path, "name": value.name}
    return {"hex": value.hex()} if isinstance(value, bytes) else dataclasses.asdict(value)
for line in sys.stdin:
    exec("async def asked():\\n" + textwrap.indent(textwrap.dedent(json.loads(line)), " "))
    try:
        answer = {"value": asyncio.run(asked())}
    except BaseException as error:
        code = error.code if isinstance(error, UsherError) else type(error).__name__
        answer = {"error": code, "said": traceback.format_exc()}
    print(json.dumps(answer, default=shown), flush=True)
"""


class Failure(Exception):
    def __init__(self, code, said):
        super().__init__(said)
        self.code = code


class Backend:
    """`home` in its code is alice's files."""

    def __init__(self, language):
        self.language = language
        if language == "node":
            argv = ["node", "--input-type=module", "-e", IN_NODE.replace("CLIENT", str(NODE))]
        else:
            argv = ["/usr/bin/python3", "-B", "-W", "error", "-c", IN_PYTHON]
        self.process = world.spawn(argv, env={"PYTHONPATH": str(PYTHON)}, stdin=subprocess.PIPE)

    def begin(self, **bodies):
        """Starts the function body that is in this backend's language."""
        print(json.dumps(bodies[self.language]), file=self.process.stdin, flush=True)

    def finish(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        answer = json.loads(line, object_hook=_with_bytes)
        if "error" in answer:
            raise Failure(answer["error"], answer["said"])
        return answer["value"]

    def do(self, **bodies):
        self.begin(**bodies)
        return self.finish()

    def call(self, function, *args, **options):
        """For a call that is alike in both languages. Name it as Python does."""
        in_python = [*map(repr, args), *(f"{name}={value!r}" for name, value in options.items())]
        in_node = [*map(_as_javascript, args), *([json.dumps(options)] if options else [])]
        camel_case = re.sub("_(.)", lambda found: found[1].upper(), function)
        return self.do(
            node=f"return {camel_case}({', '.join(in_node)})",
            python=f"return await {function}({', '.join(in_python)})",
        )

    def refusal(self, *args, **options):
        return code_of(lambda: self.call(*args, **options))

    def peak_memory(self):
        return int(world.status_of(self.process.pid)["VmHWM"].split()[0]) * 1024


def code_of(attempt):
    try:
        value = attempt()
    except Failure as failure:
        return failure.code
    raise AssertionError(f"it gave {value!r}")


@contextlib.contextmanager
def backend(language):
    """It must end by itself, and with no warning of a leak or of an error that nobody handled."""
    started = Backend(language)
    try:
        yield started
        said = "".join(started.process.communicate(timeout=60))
        assert said == "", said
    finally:
        started.process.kill()
        started.process.wait()


def _with_bytes(value):
    return bytes.fromhex(value["hex"]) if set(value) == {"hex"} else value


def _as_javascript(value):
    return f'Buffer.from("{value.hex()}", "hex")' if isinstance(value, bytes) else json.dumps(value)
