"""The job list. Only visible rows are drawn, and the cursor and marks follow job ids."""

from collections.abc import Sequence

from scalewatch.model.assessment import JobView
from scalewatch.model.sentences import node_cell, workers_cell
from scalewatch.ui.lines import Line, coarse_age, highlighted, pad, pad_end, spread
from scalewatch.ui.look import VERDICT_STYLES
from scalewatch.ui.page import clamp


class JobList:
    def __init__(self) -> None:
        self.rows: Sequence[JobView] = ()
        self.filter = ""
        self.only: frozenset[str] | None = None  # the jobs of one finding
        self.marked: set[str] = set()
        self.cursor = 0
        self.top = 0
        self._chosen_id: str | None = None  # until the user moves, the cursor stays on the worst
        self._jobs: Sequence[JobView] = ()
        self._applied: tuple[str, frozenset[str] | None] = ("", None)
        self._id_width = 5
        self._node_width = 4

    @property
    def current(self) -> JobView | None:
        return self.rows[self.cursor] if self.rows else None

    def update(self, jobs: Sequence[JobView]) -> None:
        if jobs is self._jobs and self._applied == (self.filter, self.only):
            return
        text, only = self._applied
        narrowed = jobs is self._jobs and only is self.only and self.filter.startswith(text)
        self.rows = self._matching(self.rows if narrowed else jobs)
        self._jobs, self._applied = jobs, (self.filter, self.only)
        self.cursor = clamp(self.cursor, len(self.rows) - 1)
        if self._chosen_id and self.current and self.current.job.id != self._chosen_id:
            found = (i for i, view in enumerate(self.rows) if view.job.id == self._chosen_id)
            self.move(next(found, self.cursor) - self.cursor)

    def _matching(self, jobs: Sequence[JobView]) -> Sequence[JobView]:
        if self.only is not None:
            jobs = [view for view in jobs if view.job.id in self.only]
        for word in self.filter.lower().split():
            jobs = [view for view in jobs if word in _searchable(view)]
        return jobs

    def move(self, rows: int) -> None:
        self.cursor = clamp(self.cursor + rows, len(self.rows) - 1)
        self._chosen_id = self.current.job.id if self.current else None

    def rewind(self) -> None:
        self.cursor, self._chosen_id = 0, None

    def toggle_mark(self) -> None:
        if self.current:
            self.marked ^= {self.current.job.id}
            self.move(1)

    def toggle_all(self) -> None:
        shown = {view.job.id for view in self.rows if view.verdict != "ended"}
        self.marked = set() if shown <= self.marked else self.marked | shown

    def selection(self) -> list[JobView]:
        """The marked jobs, or with no marks the one under the cursor."""
        if self.marked:
            return [view for view in self._jobs if view.job.id in self.marked]
        return [self.current] if self.current else []

    def draw(self, width: int, height: int, now: float) -> list[Line]:
        """A heading and `height - 1` rows."""
        room = height - 1
        self.top = clamp(
            min(self.cursor, max(self.top, self.cursor - room + 1)), len(self.rows) - room
        )
        visible = self.rows[self.top : self.top + room]
        # Columns only ever widen, so that scrolling does not shake them.
        self._id_width = max([self._id_width, *(len(view.job.id) for view in visible)])
        self._node_width = max([self._node_width, *(len(node_cell(v.job)) for v in visible)])
        names = self._columns(width, "JOB", "VERDICT", "NODE", "AGE", "WORKERS")
        heading = [(f" {''.join(names)}WHY", "dim")]
        lines = [spread(heading, self._status(room), width)]
        for index, view in enumerate(visible, self.top):
            line = self._row(view, width, now)
            lines.append(highlighted(line, width) if index == self.cursor else line)
        if not visible:
            lines.append([(" No job matches." if self._jobs else " No jobs.", "dim")])
        return lines

    def _status(self, room: int) -> Line:
        parts = []
        if self.marked:
            parts.append((f"  {len(self.marked):,} marked", "bold cyan"))
        if self.filter or self.only is not None:
            label = f"/{self.filter[:20]}" if self.filter else "finding"
            parts.append((f"  {label}: {len(self.rows):,} of {len(self._jobs):,}", "bold yellow"))
        elif len(self.rows) > room:
            parts.append((f"  {self.cursor + 1:,} of {len(self.rows):,}", "dim"))
        return parts

    def _row(self, view: JobView, width: int, now: float) -> Line:
        job, marked = view.job, view.job.id in self.marked
        age = coarse_age(view.age_seconds(now))
        name, verdict, rest = self._columns(
            width, job.id, view.verdict, node_cell(job), age, workers_cell(view)
        )
        plain = "bold" if marked else "dim" if view.verdict == "ended" else ""
        return (
            ("●", "bold cyan") if marked else (" ", ""),
            (name, plain),
            (verdict, VERDICT_STYLES[view.verdict]),
            (rest + why_now(view, now), plain),
        )

    def _columns(
        self, width: int, job: str, verdict: str, node: str, age: str, workers: str
    ) -> tuple[str, str, str]:
        rest = ""
        if width >= 64:
            rest = f"{pad_end(node, min(self._node_width, width // 7))}  {age:<5}{workers:<8} "
        return (
            pad_end(job, min(self._id_width, width // 4)) + "  ",
            pad(verdict, 10 if rest else 9),
            rest,
        )


def why_now(view: JobView, now: float) -> str:
    if view.verdict == "idle" and view.idle_since is not None:
        return f"{view.why} for {coarse_age(now - view.idle_since)}"
    return view.why


def _searchable(view: JobView) -> str:
    job = view.job
    return " ".join(
        (job.id, job.name, view.verdict, view.why, view.cause or "", *job.hosts)
    ).lower()
