"""A table that looks only at its visible rows. Textual's DataTable takes seconds to fill 10,000."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from scalewatch.ui.text import BLANK, fitted, keep_end, text
from scalewatch.ui.widgets.panel import as_strip, is_displayed, refresh_changed

Row = TypeVar("Row")
_GAP = 2
_MARGIN = 1  # at the left, where a row may have a mark


@dataclass(frozen=True)
class Column(Generic[Row]):
    """It is as wide as the widest cell seen so far, and takes no room until it has had one."""

    title: str
    cell: Callable[[Row], Content]
    order: Callable[[Row], Any] | None = None  # the key to sort by
    from_width: int = 0  # a narrower table leaves it out
    most_share: float = 1.0  # of the table's width
    fit: Callable[[Content, int], Content] = fitted


def right_aligned(cell: Content, width: int) -> Content:
    return keep_end(cell.pad_left(max(0, width - cell.cell_length)), width)


class Table(ScrollView, Generic[Row], can_focus=False, inherit_bindings=False):
    """A subclass gives `row_count` and `row`. Its screen calls `redraw`, as for a panel."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--cursor"}
    HEADING_ROWS = 1

    def __init__(self, columns: Sequence[Column[Row]], id: str | None = None) -> None:
        super().__init__(id=id)
        self.columns = columns
        self._widths: dict[str, int] = {}  # they only grow, so that scrolling does not shake them
        self._drawn: list[Content] = []
        self._drawn_for: tuple[int, Size] | None = None  # the first row, and the size
        self._revealed: int | None = None

    def row_count(self) -> int:
        raise NotImplementedError

    def row(self, index: int) -> Row | Content:
        """Content is drawn across all the columns."""
        raise NotImplementedError

    def cursor(self) -> int | None:
        return None

    def mark(self, row: Row) -> Content:
        return BLANK

    def heading(self, column: Column[Row]) -> Content:
        return text(column.title, "bold")

    def when_empty(self) -> str:
        return "None."

    def highlighted(self, line: Content, width: int) -> Content:
        return Content.styled(fitted(line, width).plain, self.get_visual_style("table--cursor"))

    def clicked_row(self, index: int, *, twice: bool) -> None:
        """Nothing, unless a subclass has a use for it."""

    def clicked_heading(self, column: Column[Row]) -> None:
        """Likewise."""

    @property
    def page_rows(self) -> int:
        return max(1, self.size.height - self.HEADING_ROWS)

    def shown_columns(self) -> list[Column[Row]]:
        width = self.size.width
        return [c for c in self.columns if c.from_width <= width and c.title in self._widths]

    def forget_widths(self) -> None:
        self._widths = {}

    def redraw(self) -> None:
        self.virtual_size = Size(0, max(1, self.row_count()) + self.HEADING_ROWS)
        if self._drawn_for is None or not is_displayed(self):
            self._drawn_for = None
            return
        if self.cursor() != self._revealed:
            self.reveal_cursor()
        before, self._drawn_for = self._drawn, None
        if len(before) == len(self._visible_lines()):
            refresh_changed(self, before, self._drawn)
        else:
            self.refresh()

    def reveal_cursor(self) -> None:
        cursor = self._revealed = self.cursor()
        if cursor is not None:
            top = min(cursor, max(self.scroll_offset.y, cursor - self.page_rows + 1))
            if top != self.scroll_offset.y:
                self.scroll_to(y=top, animate=False, force=True)

    def on_resize(self) -> None:
        self.reveal_cursor()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._drawn_for = None  # the cursor's colours are in the drawn lines

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or event.widget is not self:
            return
        if offset.y >= self.HEADING_ROWS:
            index = self.scroll_offset.y + offset.y - self.HEADING_ROWS
            if index < self.row_count():
                self.clicked_row(index, twice=event.chain == 2)
            return
        edge = _MARGIN
        for column in self.shown_columns():
            edge += self._width_of(column) + _GAP
            if offset.x < edge:
                self.clicked_heading(column)
                return

    def render_lines(self, crop: Region) -> list[Strip]:
        self._visible_lines()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line = self._drawn[y] if y < len(self._drawn) else BLANK
        return as_strip(self, line, self.scrollable_content_region.width)

    def _visible_lines(self) -> list[Content]:
        view = (self.scroll_offset.y, self.scrollable_content_region.size)
        if view != self._drawn_for:
            self._drawn, self._drawn_for = self._draw(view[0], view[1].width), view
        return self._drawn

    def _draw(self, top: int, width: int) -> list[Content]:
        indexes = range(top, min(self.row_count(), top + self.page_rows))
        rows = [self.row(index) for index in indexes]
        cells = [{} if isinstance(row, Content) else self._measured_cells(row) for row in rows]
        layout, room = [], width - _MARGIN
        for column in self.shown_columns():
            if room > 0:
                layout.append((column, min(room, self._width_of(column))))
            room -= self._width_of(column) + _GAP

        def line(mark: Content, row_cells: dict[str, Content]) -> Content:
            parts: list[Content | str] = [mark or " "]
            for column, size in layout:
                parts += (column.fit(row_cells[column.title], size), " " * _GAP)
            return Content.assemble(*parts).rstrip()

        lines = []
        if self.HEADING_ROWS:
            lines.append(line(BLANK, {column.title: self.heading(column) for column, _ in layout}))
        cursor = self.cursor()
        for index, row, row_cells in zip(indexes, rows, cells, strict=True):
            drawn = " " + row if isinstance(row, Content) else line(self.mark(row), row_cells)
            lines.append(self.highlighted(drawn, width) if index == cursor else drawn)
        if not rows:
            lines.append(text(f" {self.when_empty()}", "dim"))
        return lines

    def _measured_cells(self, row: Row) -> dict[str, Content]:
        cells = {column.title: column.cell(row) for column in self.columns}
        for title, cell in cells.items():
            if cell.cell_length > self._widths.get(title, 0):
                self._widths[title] = cell.cell_length
        return cells

    def _width_of(self, column: Column[Row]) -> int:
        wanted = self._widths[column.title]
        if self.HEADING_ROWS:
            wanted = max(wanted, self.heading(column).cell_length)
        return max(1, min(wanted, int(self.size.width * column.most_share)))
