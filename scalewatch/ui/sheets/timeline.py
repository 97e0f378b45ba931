"""A timeline of workers joining and leaving."""

from textual.content import Content

from scalewatch.model.assessment import ClusterView
from scalewatch.model.words import clock_time
from scalewatch.ui.dashboard.selection import name_of
from scalewatch.ui.session import Session
from scalewatch.ui.sheets.sheet import Sheet
from scalewatch.ui.text import BLANK, paragraph, text
from scalewatch.ui.worker_events import NO_EVENTS, event_chart, event_line, totals

_MOST_LISTED = 500


class Timeline(Sheet):
    def __init__(self, session: Session, cluster: ClusterView) -> None:
        super().__init__(session, f"Joins and exits in {name_of(cluster)}")
        self._cluster = cluster

    def lines(self, width: int) -> list[Content]:
        self._cluster = self.session.cluster(self._cluster.id) or self._cluster
        events, now = self._cluster.worker_events, self.session.now()
        if not events:
            return paragraph(NO_EVENTS, width)
        return [
            text(f"{totals(events)} since {clock_time(events[0].at, now)}", "bold"),
            BLANK,
            *event_chart(events, now, width),
            BLANK,
            *(event_line(event, now) for event in reversed(events[-_MOST_LISTED:])),
        ]
