"""Telling a worker's command line from that of an editor or a `grep` that only mentions one."""

import os
import re
from collections.abc import Sequence

from scalewatch.model.systems import WorkerProcess

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")
_SHELL = re.compile(r"(?:ba|da|z)?sh")
_SHELL_COMMAND_FLAG = re.compile(r"-[a-z]*c[a-z]*")


class WorkerCommands:
    def __init__(self, engines: Sequence[WorkerProcess]) -> None:
        self._engines = engines
        self._programs = re.compile("|".join(one.programs for one in engines if one.programs))

    def include(self, argv: tuple[str, ...]) -> bool:
        if not self._could_run_a_worker(os.path.basename(argv[0]), argv[1:]):
            return False
        line = " ".join(argv)
        return any(re.search(engine.command, line) for engine in self._engines)

    def _could_run_a_worker(self, program: str, arguments: tuple[str, ...]) -> bool:
        if _PYTHON.fullmatch(program):
            # Not a program of the user's own that quotes a worker command, to start or describe it.
            if "-c" in arguments[:3]:
                return False
            entry = next((word for word in arguments if not word.startswith("-")), "")
            known = (engine.python_entry for engine in self._engines if engine.python_entry)
            return any(re.search(pattern, entry) for pattern in known)
        if _SHELL.fullmatch(program):
            # Not a script file, whatever its name: the workers that it starts are the jobs.
            return any(map(_SHELL_COMMAND_FLAG.fullmatch, arguments))
        return self._programs.fullmatch(program) is not None
