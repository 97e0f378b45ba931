"""The stretches of text to hide, and what the finders share."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

REDACTED = "[redacted]"
LINE_LEFT_OUT = "[a line that may hold a secret is left out]"


class Span(NamedTuple):
    start: int
    end: int
    mark: str = REDACTED

    @property
    def length(self) -> int:
        return self.end - self.start


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def has_any(text: str, hints: Iterable[str]) -> bool:
    return any(map(text.__contains__, hints))


def lower_case(text: str) -> str:
    """With every character still in its place, which `str.lower` does not promise."""
    return text.encode("ascii", "replace").lower().decode()


def line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def hide(text: str, spans: Iterable[Span]) -> str:
    """Spans that overlap get one mark."""
    pieces, position = [], 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= position:
            pieces += [text[position : span.start], span.mark]
        position = max(position, span.end)
    return "".join(pieces) + text[position:]
