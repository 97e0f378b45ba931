"""The one widget: it shows the lines it is given, and repaints only the cells that changed."""

from collections.abc import Callable, Sequence
from functools import cache

from rich.control import Control
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from scalewatch.ui.lines import BLANK, Line, cells, fit
from scalewatch.ui.look import to_ascii

_JUMP_BYTES = 8  # a shorter gap costs less to rewrite than to skip


class Canvas(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"

    def __init__(self, write: Callable[[str], None], *, ascii_only: bool, colour: bool) -> None:
        super().__init__()
        self._write = write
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
            changed = (y for y, line in enumerate(given) if line != self._given[y])
            if update := "".join(self._replace(y, self._strip(given[y], width)) for y in changed):
                self._write(update)
        self._given, self._width = given, width

    def _replace(self, y: int, new: Strip) -> str:
        """What to send the terminal. Textual would send each line from its left edge."""
        old, self.strips[y] = self.strips[y], new
        return "".join(
            Control.move_to(start, y).segment.text + new.crop(start, end).render(self.app.console)
            for start, end in _changed_runs(old, new)
        )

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


def _changed_runs(old: Strip, new: Strip) -> list[tuple[int, int]]:
    """Where each run of differing cells starts and ends."""
    before, after = (
        [(char, segment.style) for segment in strip for char in segment.text]
        for strip in (old, new)
    )
    if before == after:
        return []
    if not all(cells(char) == 1 for char in {*old.text, *new.text}):
        return [(0, new.cell_length)]
    runs: list[tuple[int, int]] = []
    for x, (was, now) in enumerate(zip(before, after, strict=True)):
        if was != now:
            start = runs.pop()[0] if runs and x - runs[-1][1] < _JUMP_BYTES else x
            runs.append((start, x + 1))
    return runs
