"""Runs native bindings in a child process, under a deadline.

They can hold the GIL for as long as a controller takes to answer, crash, or exit the interpreter
while being imported. One child serves one call, so none of that outlives the call.
"""

import json
import os
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from scalewatch.host import commands
from scalewatch.host.text import safe_line
from scalewatch.model.errors import SourceError

# The child takes our import path, not its working folder, which may hold anyone's json.py.
_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as child; child.serve()"


def is_installed(package: str) -> bool:
    """Without importing it. A mere folder of that name does not count."""
    spec = find_spec(package)
    return spec is not None and spec.origin is not None


def call(
    label: str,
    function: str,
    *arguments: object,
    deadline_seconds: float,
    env: Mapping[str, str] | None = None,
) -> Any:
    """What `module:function` returns. Arguments and result travel as JSON.

    Every way of failing is a SourceError that starts with `label`.
    """
    request = json.dumps([function, arguments]).encode()
    argv = [sys.executable, "-c", _START, *filter(None, sys.path)]
    try:
        done = commands.run(argv, deadline_seconds, env=env, stdin=request)
    except SourceError as error:
        message = str(error).replace(os.path.basename(sys.executable), label, 1)
        raise SourceError(message, error.kind) from None
    try:
        reply = json.loads(done.stdout)
    except ValueError:
        how = f"crashed with signal {-done.code}" if done.code < 0 else "exited"
        said = safe_line(" ".join(done.stderr[-600:].split()), 400)
        raise SourceError(f"{label} {how}: {said or f'exit code {done.code}'}") from None
    if "error" in reply:
        raise SourceError(f"{label} failed: {safe_line(reply['error'], 400)}")
    return reply["value"]


def serve() -> None:
    """The child's side."""
    function, arguments = json.load(sys.stdin)
    module, _, name = function.partition(":")
    with open(os.dup(1), "w") as replies:
        os.dup2(2, 1)  # whatever the libraries print stays out of the reply
        try:
            reply = {"value": getattr(import_module(module), name)(*arguments)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        replies.write(json.dumps(reply, separators=(",", ":")))
    os._exit(0)  # their exit handlers can hang or crash
