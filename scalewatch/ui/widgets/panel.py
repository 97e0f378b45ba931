"""Text that fits itself to its width, and is repainted only where it has changed."""

from collections.abc import Callable, Sequence

from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from scalewatch.ui.text import BLANK, fitted


class Panel(Widget):
    """A subclass gives `draw`. Its screen calls `redraw` whenever the data may have changed."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawn: Sequence[Content] = ()
        self._drawn_width = 0

    def draw(self, width: int) -> Sequence[Content]:
        raise NotImplementedError

    def redraw(self) -> None:
        if not self._drawn_width:
            return  # it is drawn when it is first laid out
        if not is_displayed(self):
            self._drawn_width = 0
            self.refresh(layout=True)
            return
        before, self._drawn = self._drawn, self.draw(self._drawn_width)
        if len(before) == len(self._drawn):
            refresh_changed(self, before, self._drawn)
        else:
            self.refresh(layout=self.styles.is_auto_height)

    def on_resize(self) -> None:
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines_at(width))

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        lines = self._lines_at(width)
        line = lines[y] if y < len(lines) else BLANK
        if y == height - 1 and len(lines) > height:
            line += " …"
        return as_strip(self, line, width)

    def _lines_at(self, width: int) -> Sequence[Content]:
        if width > 0 and width != self._drawn_width:
            self._drawn, self._drawn_width = self.draw(width), width
        return self._drawn


class TextPanel(Panel):
    """A panel that is drawn by a function."""

    def __init__(self, lines: Callable[[int], Sequence[Content]], id: str | None = None) -> None:
        super().__init__(id)
        self._lines_for = lines

    def draw(self, width: int) -> Sequence[Content]:
        return self._lines_for(width)


def is_displayed(widget: Widget) -> bool:
    return all(node.display for node in widget.ancestors_with_self)


def as_strip(widget: Widget, line: Content, width: int) -> Strip:
    return Strip(fitted(line, width).render_segments(widget.visual_style), width)


def refresh_changed(widget: Widget, before: Sequence[Content], after: Sequence[Content]) -> None:
    """Repaints the lines that differ. Both lists are of one length."""
    pairs = enumerate(zip(before, after, strict=True))
    if changed := [y for y, (old, new) in pairs if not old.is_same(new)]:
        width = widget.size.width
        widget.refresh(*(Region(0, y, width, 1) for y in changed))


def set_titles(widget: Widget, title: Content, subtitle: Content = BLANK) -> None:
    """Textual repaints a whole widget when its title is set, even to the same words."""
    if widget.border_title != (title.markup or None):
        widget.border_title = title or None
    if widget.border_subtitle != (subtitle.markup or None):
        widget.border_subtitle = subtitle or None
