"""Building Textual's `Content` from other people's text, which is never parsed as markup."""

import textwrap
from functools import lru_cache

from rich.cells import cell_len, chop_cells
from textual.content import Content

from scalewatch.host.text import sanitize
from scalewatch.ui.theme import ACCENT

BLANK = Content("")
_NARROWEST = 8


@lru_cache(maxsize=2048)
def text(words: str, style: str = "") -> Content:
    return Content.styled(sanitize(words), style)


BULLET = text("• ", "dim")
ARROW = text("  → ", ACCENT)
INDENT = text("  ")


def joined(*parts: Content, gap: str = "  ") -> Content:
    """The parts that are not empty, with a gap between them."""
    return Content(gap).join([part for part in parts if part])


def fitted(line: Content, width: int) -> Content:
    """Exactly `width` cells."""
    return line.truncate(max(0, width), ellipsis=True, pad=True)


def spread(left: Content, right: Content, width: int) -> Content:
    """One part at each margin. The left one gives way."""
    return Content.assemble(fitted(left, width - right.cell_length - 1), " ", right)


def keep_end(line: Content, width: int) -> Content:
    """Like `fitted`, but cuts the start: the names of sibling pods differ at the end."""
    excess = len(line) - width
    if excess > 0:
        line = "…" + line[excess + 1 :]
    return fitted(line, width)


@lru_cache(maxsize=256)
def wrap(words: str, width: int) -> list[str]:
    pieces = []
    for line in words.split("\n"):
        pieces += textwrap.wrap(sanitize(line), max(_NARROWEST, width), break_on_hyphens=False)
    if words.isascii():
        return pieces
    return [part for piece in pieces for part in chop_cells(piece, max(_NARROWEST, width))]


def paragraph(words: str, width: int, style: str = "", lead: Content = BLANK) -> list[Content]:
    """Wrapped text that hangs from `lead`. No text gives no lines."""
    indent = " " * lead.cell_length
    return [
        Content.assemble(indent if number else lead, (piece, style))
        for number, piece in enumerate(wrap(words, width - len(indent)))
    ]


def verbatim(words: str, width: int, style: str = "") -> list[Content]:
    """Wrapped lines that keep their indents, for text that is to be copied."""
    lines = []
    for line in words.splitlines():
        bare = line.lstrip(" ")
        indent = min(cell_len(line) - cell_len(bare), width // 2)
        lines += paragraph(bare, width, style, Content(" " * indent)) or [BLANK]
    return lines


def at_most(count: int, lines: list[Content]) -> list[Content]:
    if len(lines) <= count:
        return lines
    return [*lines[: count - 1], lines[count - 1] + " …"]
