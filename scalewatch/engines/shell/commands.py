"""The values that reading a script gives."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

# Stands for text that only running the script could give. Nothing fills it in.
UNKNOWABLE = "${?}"
Per = Literal["job", "task", "node"]


def is_literal(text: str) -> bool:
    return "${" not in text


class Command(NamedTuple):
    """A program that is not set-up, without the runners round it."""

    words: tuple[str, ...]
    env: Mapping[str, str]  # what the script, its runners and the job give it
    guessed: frozenset[str] = frozenset()  # words and values that rest on a ${NAME:-default}
    folder: str = ""  # after `cd`; relative to the job's folder
    stderr: str = ""  # the file that standard error is sent to, if the script says
    background: bool = False  # or at the end of a pipe: it runs beside something else
    copies: int | None = 1  # None in a loop, a condition or a function, or when it does not say
    per: Per = "job"  # what `copies` is counted by
    runners: tuple[str, ...] = ()  # outermost first, such as srun
    enclosed: bool = False  # in a loop, a condition, a function or a group

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]

    @property
    def is_python(self) -> bool:
        return bool(re.fullmatch(r"(?:python|pypy)[\d.]*|\$\{\w*PYTHON\w*\}", self.program))

    def path(self, name: str) -> str:
        """A file that it names, as seen from the job's folder."""
        if not name or not self.folder or name.startswith(("/", "${")):
            return name
        return f"{self.folder.rstrip('/')}/{name}"

    def as_module(self) -> tuple[str, ...]:
        """Its words from the program's bare name on, looking through `python` and `python -m`."""
        words = self._after_python()
        if words[0].startswith("-m"):
            return tuple(filter(None, (words[0][2:], *words[1:]))) or self.words
        return (words[0].rpartition("/")[2], *words[1:])

    def entry_point(self) -> str:
        """The program or Python script that it runs, as typed. For a module, that is Python."""
        first = self._after_python()[0]
        return self.words[0] if first.startswith("-m") else first

    def _after_python(self) -> tuple[str, ...]:
        """From Python's script or -m on; for any other command, all of its words."""
        words, at = self.words, 1
        if not self.is_python:
            return words
        while at < len(words) and words[at].startswith("-") and words[at][:2] not in "-m -c":
            at += 2 if words[at] in ("-W", "-X") else 1
        if at < len(words) and (words[at].startswith("-m") or not words[at].startswith("-")):
            return words[at:]
        return words


class Note(NamedTuple):
    """Something other than a program that is not plain set-up, in a few words."""

    text: str
    position: int  # how many commands came before it
    lasting: bool = False  # it is not over when the next command starts, as a trap is not
    harmless_before: bool = False  # it matters only after the worker
    is_sourced: bool = False  # it is shell code that cannot be seen


class Program(NamedTuple):
    commands: tuple[Command, ...]
    notes: tuple[Note, ...] = ()
