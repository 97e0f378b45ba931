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

    def path(self, name: str) -> str:
        """A file that it names, as seen from the job's folder."""
        if not name or not self.folder or name.startswith(("/", "${")):
            return name
        return f"{self.folder.rstrip('/')}/{name}"

    def as_module(self) -> tuple[str, ...]:
        """Its words from the program's bare name on, looking through `python` and `python -m`."""
        words = self.words
        if re.fullmatch(r"(?:python|pypy)[\d.]*|\$\{\w*PYTHON\w*\}", self.program):
            at = 1
            while at < len(words) and words[at].startswith("-") and words[at][:2] not in "-m -c":
                at += 2 if words[at] in ("-W", "-X") else 1
            if at < len(words) and words[at].startswith("-m"):
                return tuple(filter(None, (words[at][2:], *words[at + 1 :]))) or words
            if at < len(words) and not words[at].startswith("-"):
                words = words[at:]
        return (words[0].rpartition("/")[2], *words[1:])


class Note(NamedTuple):
    """Something other than a program that is not plain set-up, in a few words."""

    text: str
    position: int  # how many commands came before it
    lasting: bool = False  # it is not over when the next command starts, as a trap is not
    harmless_before: bool = False  # it matters only after the worker


class Program(NamedTuple):
    commands: tuple[Command, ...]
    notes: tuple[Note, ...] = ()
