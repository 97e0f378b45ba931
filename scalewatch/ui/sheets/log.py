"""A job's log: it follows the end, searches, and marks the evidence."""

from bisect import bisect_left, bisect_right

from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from scalewatch.model.assessment import ClusterView, JobView
from scalewatch.model.words import plural
from scalewatch.ui.evidence import quoted_lines
from scalewatch.ui.keys import Key, bindings
from scalewatch.ui.session import Session
from scalewatch.ui.sheets.sheet import Sheet
from scalewatch.ui.text import BLANK, paragraph, text, wrap
from scalewatch.ui.theme import ALARM, WARNING
from scalewatch.ui.widgets.footer import Hint
from scalewatch.ui.widgets.panel import TextPanel, as_strip

_FOLLOW_SECONDS = 2.0
_COSTLY_FOLLOW_SECONDS = 15.0
_MOST_ROWS_A_LINE = 6

_SEARCH = Key("slash", "search", "search")
_NEXT = Key("n", "next_match(True)")
_EVIDENCE = Key("e", "evidence", "evidence")
_FOLLOW = Key("end,G", "follow", "follow")


class LogView(ScrollView, can_focus=False, inherit_bindings=False):
    """Wrapped lines, of which only the visible ones are drawn."""

    def __init__(self) -> None:
        super().__init__(id="scroller")
        self.lines: list[str] = []
        self.evidence: list[int] = []
        self.search = ""
        self._rows: list[str] = []
        self._first_rows: list[int] = []  # of each line

    @property
    def is_following(self) -> bool:
        return self.scroll_y >= self.max_scroll_y

    @property
    def top_line(self) -> int:
        return self._line_at(self.scroll_offset.y)

    def show(self, lines: list[str], evidence: list[int]) -> None:
        was_following = self.is_following
        self.lines, self.evidence = lines, evidence
        self._rows, self._first_rows = [], []
        width = self.size.width - 2  # less the mark and the scrollbar
        for line in lines:
            self._first_rows.append(len(self._rows))
            self._rows += [line] if _fits(line, width) else wrap(line, width)[:_MOST_ROWS_A_LINE]
        self.virtual_size = Size(0, len(self._rows))
        if was_following:
            self.follow()
        self.refresh()

    def follow(self) -> None:
        self.scroll_to(y=len(self._rows), animate=False, force=True)

    def go_to_line(self, number: int) -> None:
        self.scroll_to(y=self._first_rows[number], animate=False, force=True)

    def matches(self) -> list[int]:
        wanted = self.search.lower()
        return [i for i, line in enumerate(self.lines) if wanted and wanted in line.lower()]

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        drawn = self._drawn(row) if row < len(self._rows) else BLANK
        return as_strip(self, drawn, self.size.width)

    def _line_at(self, row: int) -> int:
        return max(0, bisect_right(self._first_rows, row) - 1)

    def _drawn(self, row: int) -> Content:
        number = self._line_at(row)
        mark, drawn = text(" "), text(self._rows[row])
        if number in self.evidence:
            mark, drawn = text("›", ALARM), drawn.stylize(ALARM)
        if self.search and self.search.lower() in self.lines[number].lower():
            drawn = drawn.stylize("reverse")
        return mark + drawn


def _fits(line: str, width: int) -> bool:
    return len(line) <= width and line.isascii()


class Log(Sheet):
    BINDINGS = bindings([_SEARCH, _NEXT, Key("N", "next_match(False)"), _EVIDENCE, _FOLLOW])

    def __init__(self, session: Session, cluster: ClusterView, view: JobView) -> None:
        super().__init__(session, f"Log of {view.job.id}")
        self._view = view
        is_costly = cluster.queue and cluster.queue.costly_logs
        self._pause = _COSTLY_FOLLOW_SECONDS if is_costly else _FOLLOW_SECONDS
        self._log_view = LogView()
        self._note = "Reading…"
        self._jumped_to: int | None = None  # near the end, a line cannot be scrolled to the top

    def content(self) -> ComposeResult:
        yield TextPanel(lambda width: paragraph(self._note, width, WARNING))
        yield self._log_view

    def first_seen(self) -> None:
        self.watch(self._log_view, "scroll_y", self.show_latest, init=False)
        self._read()

    def on_resize(self) -> None:
        view = self._log_view
        self.call_after_refresh(lambda: view.show(view.lines, view.evidence))

    def _read(self) -> None:
        self.session.in_background(
            lambda: self.session.monitor.read_log(self._view), self._got, self._finish_reading
        )

    def _got(self, lines: list[str]) -> None:
        if self.is_open and lines != self._log_view.lines:
            quoted = quoted_lines(self._view)
            evidence = [i for i, line in enumerate(lines) if any(start in line for start in quoted)]
            self._log_view.show(lines, evidence)
        self._finish_reading("" if any(lines) else "The log is empty so far.")

    def _finish_reading(self, note: str) -> None:
        if self.is_open:
            self._note = note
            self.show_latest()
            self.set_timer(self._pause, self._read)

    def corner(self) -> Content:
        view = self._log_view
        return text("following" if view.is_following else f"line {view.top_line + 1:,}")

    def hints(self) -> list[Hint]:
        view, hints = self._log_view, [Hint(_SEARCH, _SEARCH.label)]
        if view.search:
            hints.append(Hint(_NEXT, f"next of {plural(len(view.matches()), 'match', 'matches')}"))
        if view.evidence:
            hints.append(Hint(_EVIDENCE, _EVIDENCE.label))
        if not view.is_following:
            hints.append(Hint(_FOLLOW, _FOLLOW.label))
        return [*hints, *super().hints()]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.footer.is_searching

    async def action_search(self) -> None:
        self._search_for("")
        await self.footer.search("", self._search_for)

    def _search_for(self, words: str) -> None:
        self._log_view.search = words
        self._log_view.refresh()
        if matches := self._log_view.matches():
            self._jump_to(matches[0])

    def action_move(self, by: int) -> None:
        self._jumped_to = None
        super().action_move(by)

    def action_follow(self) -> None:
        self._jumped_to = None
        self._log_view.follow()

    def action_next_match(self, forward: bool) -> None:
        self._jump_among(self._log_view.matches(), forward=forward)

    def action_evidence(self) -> None:
        self._jump_among(self._log_view.evidence, forward=True)

    def _jump_among(self, targets: list[int], *, forward: bool) -> None:
        if targets:
            here = self._log_view.top_line if self._jumped_to is None else self._jumped_to
            place = bisect_right(targets, here) if forward else bisect_left(targets, here) - 1
            self._jump_to(targets[place % len(targets)])

    def _jump_to(self, line: int) -> None:
        self._jumped_to = line
        self._log_view.go_to_line(line)
