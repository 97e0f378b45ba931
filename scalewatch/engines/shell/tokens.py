"""Splits shell source into words and operators."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_DEEPEST = 12
_BLANKS = re.compile(r"(?:[ \t\r]+|\\\r?\n|#[^\n]*)")
_OPERATOR = re.compile(
    r"\n|&&|\|\||\|&|;;&?|&>>?|[0-9]?(?:<<<|<<-|<<|>>|>&|<&|>\||<>|[<>])|[;&|()]"
)
_BARE = re.compile(r"[^ \t\r\n;&|()<>'\"\\$`]+")
_QUOTED = re.compile(r"[^\"\\$`]+")
_BRACED = re.compile(r"[^}'\"\\$`]+")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*]")
_ESCAPED_STRING = re.compile(r"\\.|'", re.DOTALL)
_BACKTICK = re.compile(r"\\.|`", re.DOTALL)


class UnreadableError(Exception):
    """The script cannot be followed past this point. The message says why, in a few words."""


class Part(NamedTuple):
    kind: Literal["text", "variable", "default", "substitution", "unknowable"]
    text: str = ""  # or the variable's name
    quoted: bool = False
    inner: "tuple[Token, ...]" = ()  # the default, or the commands substituted


Word = tuple[Part, ...]
Token = Word | str  # a string is an operator


def bare_text(token: Token) -> str:
    """The word, if it is written with no quotes or expansions."""
    if isinstance(token, str) or len(token) != 1:
        return ""
    return token[0].text if token[0].kind == "text" and not token[0].quoted else ""


class Scanner:
    def __init__(self, source: str, depth: int = 0) -> None:
        self._source, self._at, self._depth = source, 0, depth

    def tokens(self, *, until_bracket: bool = False) -> Iterator[Token]:
        source, brackets, last = self._source, 0, ""
        heredoc_ends: list[str] = []
        while self._at < len(source):
            if self._take(_BLANKS):
                continue
            if operator := self._take(_OPERATOR):
                brackets += {"(": 1, ")": -1}.get(operator, 0)
                if until_bracket and brackets < 0:
                    return
                if operator == "\n":
                    self._skip_heredocs(heredoc_ends)
                last = operator
                yield operator
                continue
            word = tuple(self._parts(_BARE, ""))
            if last.lstrip("0123456789") in ("<<", "<<-"):
                heredoc_ends.append("".join(part.text for part in word))
            last = ""
            yield word
        if until_bracket:
            raise UnreadableError("an unclosed bracket")

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._source, self._at)
        if found is None:
            return ""
        self._at = found.end()
        return found[0]

    def _skip_heredocs(self, ends: list[str]) -> None:
        for end in ends:
            while self._at < len(self._source):
                stop = self._source.find("\n", self._at) + 1 or len(self._source)
                line, self._at = self._source[self._at : stop], stop
                if line.strip() == end:
                    break
        ends.clear()

    def _parts(self, plain: re.Pattern[str], closer: str) -> list[Part]:
        """A bare word, or up to the `closer` of a quotation or a ${...}."""
        self._depth += 1
        if self._depth > _DEEPEST:
            raise UnreadableError("deeply nested shell code")
        quoted = closer == '"'
        parts = [Part("text", "", True)] if quoted else []
        while True:
            if text := self._take(plain):
                parts.append(Part("text", text, quoted))
            char = self._source[self._at : self._at + 1]
            if not char and closer:
                raise UnreadableError("an unclosed quotation")
            if not char or (char not in "'\"\\$`" and not closer):
                break
            self._at += 1
            if char == closer:
                break
            parts += self._special(char, quoted)
        self._depth -= 1
        return parts

    def _special(self, char: str, quoted: bool) -> list[Part]:
        source, start = self._source, self._at
        if char == '"':
            return self._parts(_QUOTED, '"')
        if char == "'":
            self._at = source.find("'", start) + 1
            if not self._at:
                raise UnreadableError("an unclosed quotation")
            return [Part("text", source[start : self._at - 1], True)]
        if char == "`":
            inner = Scanner(self._up_to(_BACKTICK), self._depth)
            return [Part("substitution", "", quoted, tuple(inner.tokens()))]
        if char == "$":
            return [self._dollar(quoted)]
        escaped = "\r\n" if source.startswith("\r\n", start) else source[start : start + 1]
        self._at += len(escaped)
        if escaped.endswith("\n"):
            return []
        return [
            Part("text", "\\" + escaped if quoted and escaped not in '$`"\\' else escaped, True)
        ]

    def _up_to(self, closer_or_escape: re.Pattern[str]) -> str:
        start = self._at
        for found in closer_or_escape.finditer(self._source, start):
            if len(found[0]) == 1:
                self._at = found.end()
                return self._source[start : found.start()]
        raise UnreadableError("an unclosed quotation")

    def _dollar(self, quoted: bool) -> Part:
        if name := self._take(_NAME):
            return Part("variable", name, quoted)
        char = self._source[self._at : self._at + 1]
        if not char or char not in "({'#?$!-" or (char == "'" and quoted):
            return Part("text", "$", quoted)
        self._at += 1
        if char == "'":
            text = self._up_to(_ESCAPED_STRING)
            return Part("unknowable") if "\\" in text else Part("text", text, True)
        if char == "(":
            is_sum = self._source.startswith("(", self._at)
            inner = tuple(self.tokens(until_bracket=True))
            return Part("unknowable" if is_sum else "substitution", "", quoted, inner)
        if char != "{":
            return Part("unknowable")
        name = self._take(_NAME)
        has_default = self._source.startswith(":-", self._at)
        self._at += 2 * has_default
        required = self._source.startswith((":?", "?"), self._at)
        rest = tuple(self._parts(_BRACED, "}"))
        if name and has_default:
            return Part("default", name, quoted, (rest,))
        if name and (required or not rest):
            return Part("variable", name, quoted, (rest,))
        return Part("unknowable", "", quoted, (rest,))
