"""What a wide pane shows beside the list: the selected job's evidence and log, and the joins."""

import time

from textual.content import Content
from textual.timer import Timer

from scalewatch.model.assessment import ClusterView
from scalewatch.model.words import plural
from scalewatch.ui.dashboard.cluster_panel import ClusterPart
from scalewatch.ui.dashboard.selection import Selection
from scalewatch.ui.evidence import LogTail, evidence_lines, log_rows, quoted_lines
from scalewatch.ui.text import joined, paragraph, text
from scalewatch.ui.theme import ASIDE
from scalewatch.ui.widgets.panel import is_displayed, set_titles
from scalewatch.ui.worker_events import NO_EVENTS, event_chart, event_line, totals

_REST_SECONDS = 0.3  # a log is read only once the cursor rests on its job
_REREAD_SECONDS = 15.0
_COSTLY_REREAD_SECONDS = 120.0


class EvidencePanel(ClusterPart):
    def draw_cluster(self, cluster: ClusterView, width: int) -> list[Content]:
        rows = self.selection.rows
        if rows.current:
            return evidence_lines(rows.current, self.selection.session.now(), width)
        if rows.is_on_fold:
            folded = f"{plural(rows.folded, 'job')} ended with no sign of trouble."
            return paragraph(f"{folded} Enter lists them.", width, "dim")
        return paragraph("No job is selected.", width, "dim")

    def redraw(self) -> None:
        view = self.selection.rows.current
        set_titles(self, text(f"Job {view.job.id}" if view else "Job"))
        super().redraw()


class LogPanel(ClusterPart):
    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self._tail: LogTail | None = None
        self._read_at: float | None = None
        self._resting: Timer | None = None

    def draw_cluster(self, cluster: ClusterView, width: int) -> list[Content]:
        view, tail = self.selection.rows.current, self._tail
        if view is None or tail is None:
            return []
        note = paragraph(tail.note, width, "dim")
        room, quoted = self.size.height - len(note), quoted_lines(view)
        rows: list[Content] = []
        for line in reversed(tail.lines):
            wrapped = log_rows(line, quoted, width)
            if len(rows) + len(wrapped) > room:
                break
            rows[:0] = wrapped
        return note + rows

    def redraw(self) -> None:
        if is_displayed(self):  # no log is read for a pane too narrow to show it
            self._follow_cursor()
        super().redraw()

    def _follow_cursor(self) -> None:
        view = self.selection.rows.current
        path = next(iter(view.job.logs), "") if view else ""
        set_titles(self, joined(text("Log"), text(path.rpartition("/")[2], ASIDE)))
        if view is None:
            self._tail = None
        elif self._tail is None or self._tail.job_id != view.job.id:
            self._tail, self._read_at = LogTail(view), None
            if self._resting:
                self._resting.stop()
            self._resting = self.set_timer(_REST_SECONDS, self._read)
        elif view.job.state == "running" and self._is_due():
            self._read()

    def _is_due(self) -> bool:
        cluster = self.selection.cluster
        is_costly = cluster and cluster.queue and cluster.queue.costly_logs
        pause = _COSTLY_REREAD_SECONDS if is_costly else _REREAD_SECONDS
        return self._read_at is not None and time.monotonic() - self._read_at > pause

    def _read(self) -> None:
        view = self.selection.rows.current
        if view and self._tail and self._tail.job_id == view.job.id and not self._tail.is_reading:
            self._read_at = time.monotonic()
            self._tail.read(self.selection.session, view, then=self.redraw)


class EventsPanel(ClusterPart):
    def draw_cluster(self, cluster: ClusterView, width: int) -> list[Content]:
        events, now = cluster.worker_events, self.selection.session.now()
        if not events:
            return paragraph(NO_EVENTS, width, "dim")
        chart = event_chart(events, now, width)
        latest = events[::-1][: max(0, self.size.height - len(chart))]
        return [*chart, *(event_line(event, now) for event in latest)]

    def redraw(self) -> None:
        cluster = self.selection.cluster
        count = totals(cluster.worker_events) if cluster and cluster.worker_events else ""
        set_titles(self, joined(text("Workers"), text(count, ASIDE)))
        super().redraw()
