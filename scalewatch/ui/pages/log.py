"""A job's log: it follows the end, searches, and marks the evidence."""

from bisect import bisect_left, bisect_right

from scalewatch.model.assessment import JobView
from scalewatch.model.words import plural
from scalewatch.ui.lines import BLANK, Line, hint_line, paragraph, rule
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Page, clamp, edited, entry_line, extended, movement

_FOLLOW_SECONDS = 2.0
_COSTLY_FOLLOW_SECONDS = 15.0
_MOST_ROWS_A_LINE = 6


def show(overview: Overview) -> None:
    if overview.jobs.current:
        overview.session.open(Log(overview, overview.jobs.current))


class Log(Page):
    def __init__(self, overview: Overview, view: JobView) -> None:
        super().__init__(overview.session)
        self._view = view
        queue = overview.cluster.queue if overview.cluster else None
        self._pause = _COSTLY_FOLLOW_SECONDS if queue and queue.costly_logs else _FOLLOW_SECONDS
        self._lines: list[str] = []
        self._note = "Reading…"
        self._evidence: list[int] = []
        self._matches: list[int] = []
        self._search = ""
        self._typing = False
        self._top: int | None = None  # None follows the end
        self._first_shown = 0
        self._last_top = 0
        self._rows = 1
        self._read()

    def _read(self) -> None:
        self.session.in_background(
            lambda: self.session.monitor.read_log(self._view), self._got, self._failed
        )

    def _read_again_later(self) -> None:
        self.session.display.soon(lambda: self._read() if self.is_open else None, self._pause)

    def _got(self, lines: list[str]) -> None:
        self._note = "" if any(lines) else "The log is empty so far."
        if lines != self._lines:
            self._lines = lines
            quoted = [*self._view.evidence, *(self._view.log.evidence if self._view.log else ())]
            starts = [text.strip().removesuffix("...") for text in quoted if len(text) > 8]
            self._evidence = [i for i, line in enumerate(lines) if any(s in line for s in starts)]
            self._find()
        self._read_again_later()

    def _failed(self, message: str) -> None:
        self._note = message
        self._read_again_later()

    def _find(self) -> None:
        wanted = self._search.lower()
        self._matches = [
            i for i, line in enumerate(self._lines) if wanted and wanted in line.lower()
        ]

    def _rows_of(self, index: int, width: int) -> list[Line]:
        text = self._lines[index]
        lead, style = (
            (("›", "bold red"), "bold red") if index in self._evidence else ((" ", ""), "")
        )
        if self._search and self._search.lower() in text.lower():
            style += " reverse"
        return paragraph(text, width, style.strip(), lead)[:_MOST_ROWS_A_LINE] or [BLANK]

    def draw(self, width: int, height: int) -> list[Line]:
        note = paragraph(self._note, width, "yellow")
        room = self._rows = max(1, height - 2 - len(note))
        self._last_top, used = len(self._lines), 0
        while self._last_top:
            used += len(self._rows_of(self._last_top - 1, width))
            if used > room and self._last_top < len(self._lines):
                break
            self._last_top -= 1
        index = self._last_top if self._top is None else clamp(self._top, self._last_top)
        self._first_shown = index
        rows: list[Line] = []
        while index < len(self._lines) and len(rows) < room:
            rows += self._rows_of(index, width)
            index += 1
        place = "following" if self._top is None else f"line {self._first_shown + 1:,}"
        title = rule(f"Log of {self._view.job.id}", width, place)
        return [title, *note, *rows[:room], *[BLANK] * (room - len(rows)), self._footer(width)]

    def _footer(self, width: int) -> Line:
        found = plural(len(self._matches), "match", "matches")
        if self._typing:
            return entry_line("/", self._search, [("enter", found), ("esc", "clear")], width)
        hints = [("/", "search")] + [("n N", found)] * bool(self._search)
        hints += [("e", "evidence")] * bool(self._evidence)
        hints += [("end", "follow")] * (self._top is not None)
        return hint_line([*hints, ("esc", "back")], width)

    def press(self, key: str) -> None:
        if self._typing:
            self._typing = key not in ("enter", "escape")
            self._search_for("" if key == "escape" else edited(self._search, key))
        elif key in ("escape", "q"):
            self.close()
        elif key == "/":
            self._typing, self._search, self._matches = True, "", []
        elif key in ("n", "N", "e"):
            self._jump(self._evidence if key == "e" else self._matches, forward=key != "N")
        elif rows := movement(key, self._rows):
            top = max(0, self._first_shown + rows)
            self._top = None if top >= self._last_top else top

    def paste(self, text: str) -> None:
        if self._typing:
            self._search_for(extended(self._search, text))

    def _search_for(self, text: str) -> None:
        self._search = text
        self._find()
        if self._matches:
            self._top = self._matches[0]

    def _jump(self, targets: list[int], *, forward: bool) -> None:
        if targets:
            here = len(self._lines) if self._top is None else self._top
            place = bisect_right(targets, here) if forward else bisect_left(targets, here) - 1
            self._top = targets[place % len(targets)]
