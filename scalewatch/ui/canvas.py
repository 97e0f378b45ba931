"""The one widget: it shows the lines it is given, and repaints only those that changed."""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from scalewatch.ui.lines import BLANK, Line, cells, fit
from scalewatch.ui.look import to_ascii


class Canvas(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"

    def __init__(self, *, ascii_only: bool, colour: bool) -> None:
        super().__init__()
        self._ascii_only = ascii_only
        self._colour = colour
        self._given: list[Line] = []
        self._width = 0
        self.strips: list[Strip] = []

    def show(self, lines: Sequence[Line], width: int, height: int) -> None:
        given = [*lines[:height], *[BLANK] * (height - len(lines))]
        if (width, height) != (self._width, len(self._given)):
            self.strips = [self._strip(line, width) for line in given]
            self.refresh()
        else:
            changed = []
            for y, line in enumerate(given):
                if line != self._given[y]:
                    old, self.strips[y] = self.strips[y], self._strip(line, width)
                    if extent := width - _common_end(old, self.strips[y]):
                        changed.append(Region(0, y, extent, 1))
            if changed:
                self.refresh(*changed)
        self._given, self._width = given, width

    def render_line(self, y: int) -> Strip:
        return self.strips[y] if y < len(self.strips) else Strip([Segment(" " * self.size.width)])

    def render_lines(self, crop: Region) -> list[Strip]:
        # The inherited method would add colour codes to every run of plain text.
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def _strip(self, line: Line, width: int) -> Strip:
        segments = [
            Segment(to_ascii(text) if self._ascii_only else text, _style(style, self._colour))
            for text, style in fit(line, width)
        ]
        return Strip(segments, width)


@cache
def _style(name: str, colour: bool) -> Style | None:
    if not name:
        return None
    return Style.parse(name) if colour else Style.parse(name).without_color


def _common_end(old: Strip, new: Strip) -> int:
    """How many cells at the right are the same. Textual always repaints from the left edge."""
    same = 0
    for before, after in zip(reversed(old), reversed(new), strict=False):
        if before != after:
            if before.style == after.style and (before.text + after.text).isascii():
                pairs = zip(reversed(before.text), reversed(after.text), strict=False)
                same += sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            break
        same += cells(after.text)
    return same
