"""Turns words into text, with the variables known at that point of the script."""

import re
from collections.abc import Iterable

from scalewatch.engines.shell.commands import UNKNOWABLE, Command, Note
from scalewatch.engines.shell.tokens import Part, Token, UnreadableError, Word, bare_text

# Travels with a value that rests on a default, which the submitter's environment may override.
GUESS = "\0"
_MOST_VARIABLES = 2000
_ALL_ARGUMENTS = ("variable", "@", True)
_LOOKUPS = frozenset({
    "basename", "cat", "cd", "date", "dirname", "echo", "expr", "getent", "head", "hostname", "id",
    "ifconfig", "ip", "jq", "mktemp", "nproc", "printf", "pwd", "readlink", "realpath", "scontrol",
    "tail", "uname", "which", "whoami",
})  # fmt: skip
_FILTERS = _LOOKUPS | {"awk", "cut", "grep", "sed", "sort", "tr", "uniq", "wc"}
_HOOK = re.compile(r"(?:conda|mamba|micromamba|pixi) (?:shell[ .-].{0,80}|info --base)")


class Transcript:
    """What has been read of one script."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.notes: dict[Note, None] = {}
        self._characters_left = 4 << 20

    def spend(self, characters: int) -> None:
        """Limits expansion, so that `A=$A$A` on every line cannot fill the memory."""
        self._characters_left -= characters
        if self._characters_left < 0:
            raise UnreadableError("more shell code than can be checked")

    def note(self, text: str, **kind: bool) -> None:
        self.notes[Note(text, len(self.commands), **kind)] = None


class Scope:
    def __init__(self, env: Iterable[tuple[str, str]], transcript: Transcript) -> None:
        self._transcript = transcript
        self.exported = dict(env)
        self.values = dict(self.exported)
        self.export_all = False
        self.arguments: list[str] | None = None  # $1 and on, once the script has set them

    def assign(self, name: str, value: str, *, export: bool = False) -> None:
        if name not in self.values and len(self.values) > _MOST_VARIABLES:
            raise UnreadableError("more shell code than can be checked")
        self.values[name] = value
        if export or self.export_all or name in self.exported:
            self.exported[name] = value

    def forget(self) -> None:
        """After code that we cannot see, which may have changed any variable."""
        self._transcript.spend(len(self.values))
        for name in self.values.keys() - {"HOME", "PWD"}:
            self.assign(name, UNKNOWABLE)

    def text(self, word: Word) -> str:
        """As the value of an assignment, which is never split."""
        return "".join(self._value(part) for part in _with_home(word))

    def fields(self, word: Word) -> list[str]:
        if self.arguments is not None and [p[:3] for p in word if p[:2] != ("text", "")] == [
            _ALL_ARGUMENTS
        ]:
            self._transcript.spend(sum(len(argument) + 8 for argument in self.arguments))
            return list(self.arguments)
        fields: list[list[str]] = [[]]
        for part in _with_home(word):
            value = self._value(part)
            if part.quoted or part.kind == "text":
                fields[-1].append(value)
                continue
            for index, piece in enumerate(re.split(r"[ \t\n]+", value)):
                if index:
                    fields.append([])
                if piece:
                    self._transcript.spend(8)
                    fields[-1].append(piece)
        return ["".join(pieces) for pieces in fields if pieces]

    def _value(self, part: Part) -> str:
        value = part.text if part.kind == "text" else self._expand(part)
        self._transcript.spend(len(value))
        return value

    def _expand(self, part: Part) -> str:
        # Even where the result is not needed, since a substitution inside may run something.
        inner = [self.text(token) for token in part.inner if not isinstance(token, str)]
        if part.text and not part.text.isidentifier():
            return self._argument(part.text) or (inner[0] if part.kind == "default" else "")
        if part.kind == "variable":
            return self.values.get(part.text, f"${{{part.text}}}")
        if part.kind == "default":
            known = self.values.get(part.text)
            if known is None:
                return " ".join(piece + GUESS for piece in inner[0].split(" "))
            return known or inner[0]
        if part.kind == "substitution":
            if inner == ["pwd"]:
                return self.values.get("PWD", "${PWD}")
            if not (is_activation(part) or _only_looks_up(part.inner)):
                self._transcript.note("a command substitution")
        return UNKNOWABLE

    def _argument(self, name: str) -> str:
        if self.arguments is None or name == "0":
            return UNKNOWABLE
        return " ".join(
            self.arguments[int(name) - 1 : int(name)] if name.isdigit() else self.arguments
        )


def _with_home(word: Word) -> Word:
    if word and (bare_text(word[:1]).startswith("~/") or bare_text(word) == "~"):
        return (Part("variable", "HOME", True), Part("text", word[0].text[1:]), *word[1:])
    return word


def is_activation(part: Part) -> bool:
    """Whether it is `$(conda shell.bash hook)` or the like."""
    if part.kind != "substitution" or any(isinstance(token, str) for token in part.inner):
        return False
    program, *arguments = [_last_text(token) for token in part.inner] or [""]
    return bool(_HOOK.fullmatch(" ".join([program.rpartition("/")[2], *arguments])))


def _last_text(token: Token) -> str:
    return "" if isinstance(token, str) or not token else token[-1].text


def _only_looks_up(tokens: tuple[Token, ...]) -> bool:
    allowed: frozenset[str] | None = _LOOKUPS
    for token, following in zip(tokens, (*tokens[1:], ""), strict=False):
        if token in ("&", "(", ")"):
            return False
        if token in (">", ">>", "1>", "&>") and not bare_text(following).startswith("/dev/"):
            return False
        if isinstance(token, str):
            allowed = _FILTERS if token == "|" else _LOOKUPS
            if "<" in token or ">" in token:  # a file's name follows, not a program's
                allowed = None
        elif allowed is not None:
            if bare_text(token).rpartition("/")[2] not in allowed:
                return False
            allowed = None
    return True
