"""Lines of styled text. Nothing in them is ever parsed as markup."""

import textwrap
from collections.abc import Iterable, Sequence
from functools import lru_cache

from rich.cells import cell_len, chop_cells, set_cell_size

from scalewatch.host.text import sanitize
from scalewatch.model.words import short_duration

Span = tuple[str, str]  # text, and a style such as "bold red"
Line = Sequence[Span]
Hint = tuple[str, str]  # a key, and what it does
BLANK: Line = ()


def cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def width_of(line: Line) -> int:
    return sum(cells(sanitize(text)) for text, _ in line)


def cut(text: str, width: int) -> str:
    text = sanitize(text)
    if cells(text) <= width:
        return text
    return set_cell_size(text, width - 1) + "…" if width > 0 else ""


def pad(text: str, width: int) -> str:
    text = cut(text, width)
    return text + " " * (width - cells(text))


def pad_end(text: str, width: int) -> str:
    """Like `pad`, but keeps the end, which is where the names of sibling pods differ."""
    text = sanitize(text)
    return pad(text if len(text) <= width else "…" + text[len(text) - width + 1 :], width)


def fit(line: Line, width: int) -> Line:
    """Exactly `width` cells of safe text. Every line passes through here on its way out."""
    spans = []
    for text, style in line:
        if text := cut(text, width):
            spans.append((text, style))
            width -= cells(text)
    return (*spans, (" " * width, "")) if width > 0 else tuple(spans)


def spread(left: Line, right: Line, width: int) -> Line:
    """One part at each margin. The left one gives way."""
    return (*fit(left, max(0, width - width_of(right) - 2)), (" ", ""), *right)


def joined(parts: Iterable[Line], gap: str = "  ") -> Line:
    return [span for part in parts for span in ((gap, ""), *part)][1:]


@lru_cache(maxsize=256)
def _wrap(text: str, width: int) -> list[str]:
    parts = map(sanitize, text.split("\n"))
    pieces = [p for part in parts for p in textwrap.wrap(part, width, break_on_hyphens=False)]
    return pieces if text.isascii() else [p for piece in pieces for p in chop_cells(piece, width)]


def paragraph(text: str, width: int, style: str = "", lead: Span = (" ", "")) -> list[Line]:
    """Wrapped text, hanging from `lead`."""
    indent = cells(lead[0])
    return [
        ((" " * indent, "") if number else lead, (piece, style))
        for number, piece in enumerate(_wrap(text, max(8, width - indent - 1)))
    ]


def at_most(count: int, lines: list[Line]) -> list[Line]:
    return lines if len(lines) <= count else [*lines[: count - 1], (*lines[count - 1], ("…", ""))]


def rule(title: str, width: int, note: str = "") -> Line:
    title = cut(title, width - 6 - len(note))
    end = f" {note} ─" if note else ""
    dashes = "─" * (width - cells(title) - len(end) - 3)
    return (("─ ", "dim"), (title, "bold"), (f" {dashes}{end}", "dim"))


def highlighted(line: Line, width: int) -> Line:
    return (("".join(text for text, _ in fit(line, width)), "reverse"),)


def hint_line(hints: Sequence[Hint], width: int, keep_last: int = 1) -> Line:
    """As many hints as fit: the last ones always, then the rest in order."""
    shown = list(hints)
    while len(shown) > keep_last + 1 and sum(len(k) + len(w) + 3 for k, w in shown) > width + 1:
        del shown[-keep_last - 1]
    roomy = sum(len(key) + len(what) + 4 for key, what in shown) <= width + 2
    parts = (((key, "bold cyan"), (f" {what}", "")) for key, what in shown)
    return ((" ", ""), *joined(parts, "   " if roomy else "  "))


def coarse_age(seconds: float) -> str:
    """Never in seconds, because each change is a repaint."""
    return "<1m" if seconds < 60 else short_duration(seconds // 60 * 60)


def verbatim(text: str, width: int, style: str = "") -> list[Line]:
    """Wrapped text that keeps its indent, for a line to be copied."""
    indent = min(len(text) - len(text.lstrip(" ")), width // 2)
    return paragraph(text.lstrip(" "), width, style, (" " * (indent + 1), "")) or [BLANK]
