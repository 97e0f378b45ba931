"""What every line passes through on its way to the terminal."""

import os
import sys
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter

from scalewatch.host.text import sanitize

_SIX_COLOURS = range(1, 7)  # red to cyan
_GREY = 8
_LOOKALIKES = {
    "_": "▁▂",
    ".": "▃░•·⣀┄",
    "-": "▄─━▔",
    "=": "▅",
    "+": "▆╭╮╰╯┌┐└┘",
    "*": "▇●",
    "#": "█",
    "!": "▒",
    "|": "│┃▊▎",
    ":": "⣤⣶⣿",
    "?": "╌",
    "~": "…",
    ">": "›→▸",
    "^": "▲",
    "v": "▼",
}
_TO_ASCII = {ord(symbol): plain for plain, symbols in _LOOKALIKES.items() for symbol in symbols}


def lacks_unicode(env: Mapping[str, str] = os.environ) -> bool:
    character_type = env.get("LC_CTYPE")
    if character_type == "C.UTF-8" and sys.flags.utf8_mode:
        character_type = None  # Python sets this itself when it starts in the C locale
    name = env.get("LC_ALL") or character_type or env.get("LANG", "")
    return "utf8" not in name.lower().replace("-", "")


def lacks_colour(env: Mapping[str, str] = os.environ) -> bool:
    return bool(env.get("NO_COLOR")) or env.get("TERM", "").startswith("vt")


class ForTerminal(LineFilter):
    """Lets no control character out, even from a widget that forgot to sanitise its text.

    With `own_palette`, it also keeps to what shows on any terminal: see `_in_own_palette`.
    """

    def __init__(self, *, ascii_only: bool, own_palette: bool, colour: bool = True) -> None:
        super().__init__()
        self._convert = to_ascii if ascii_only else _printable
        self._own_palette = own_palette
        self._colour = colour

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(self._convert(text), self._style(style)) for text, style, _ in segments]

    def _style(self, style: Style | None) -> Style | None:
        return _in_own_palette(style, self._colour) if style and self._own_palette else style


class Faded(LineFilter):
    """For what is behind a dialog, when the terminal's palette has no shades to tint it with."""

    _FAINT = Style(dim=True)

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment("".join(segment.text for segment in segments), self._FAINT)]


def _printable(text: str) -> str:
    return text if text.isprintable() else sanitize(text)


def to_ascii(text: str) -> str:
    """The same text in as many cells, for a terminal that cannot show UTF-8."""
    text = _printable(text).translate(_TO_ASCII)
    return text if text.isascii() else "".join(map(_ascii_for, text))


def _ascii_for(char: str) -> str:
    unaccented = unicodedata.normalize("NFD", char)[0]
    return (unaccented if unaccented.isascii() else "?") * cell_len(char)


@lru_cache(maxsize=1024)
def _in_own_palette(style: Style, colour: bool) -> Style:
    """Six colours and no others. Grey becomes dim, and a background becomes reverse video."""
    has_background = style.bgcolor is not None and not style.bgcolor.is_default
    ink = style.bgcolor if has_background else style.color
    number = ink.number if ink else None
    return Style(
        color=ink if colour and number in _SIX_COLOURS else None,
        bold=style.bold,
        dim=style.dim or number == _GREY,
        underline=style.underline,
        reverse=style.reverse or has_background,
        meta=style.meta or None,  # clicks are routed by it
    )
