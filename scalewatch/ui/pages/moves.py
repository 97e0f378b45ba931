"""A timeline of workers joining and leaving."""

from collections.abc import Sequence

from scalewatch.model.assessment import ClusterView
from scalewatch.model.readings import WorkerEvent
from scalewatch.model.words import clock_time, plural
from scalewatch.ui.lines import BLANK, Line, pad, paragraph
from scalewatch.ui.overview.gauges import level
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Sheet

_MOST_LISTED = 500
_LABEL_WIDTH = 8


def show(overview: Overview) -> None:
    if overview.cluster:
        overview.session.open(Moves(overview, overview.cluster))


class Moves(Sheet):
    fills_screen = True

    def __init__(self, overview: Overview, cluster: ClusterView) -> None:
        super().__init__(overview.session)
        self.title = f"Joins and exits in {cluster.title}"
        self._cluster = cluster

    def body(self, width: int) -> Sequence[Line]:
        self._cluster = self.session.cluster(self._cluster.id) or self._cluster
        moves = self._cluster.worker_events
        if not moves:
            return paragraph("No worker was seen to join or leave in the last hour.", width)
        # Whole minutes, so that the chart holds still between them.
        start, end = moves[0].at // 60 * 60, (max(self.session.now(), moves[-1].at) // 60 + 1) * 60
        size = max(10, width - _LABEL_WIDTH - 2)
        joins, exits = [0] * size, [0] * size
        for move in moves:
            cell = max(0, min(size - 1, int((move.at - start) / (end - start) * size)))
            (joins if move.joined else exits)[cell] += 1
        most = max(*joins, *exits)
        totals = f"{plural(sum(joins), 'join')}, {plural(sum(exits), 'exit')}"
        axis = " " * _LABEL_WIDTH + clock_time(start).ljust(size - 5) + clock_time(end)
        return [
            [(f" {totals} since {clock_time(start)}", "bold")],
            BLANK,
            _chart("joins", joins, most, "green"),
            _chart("exits", exits, most, "red"),
            [(axis, "dim")],
            BLANK,
            *map(_entry, reversed(moves[-_MOST_LISTED:])),
        ]


def _chart(label: str, counts: list[int], most: int, style: str) -> Line:
    marks = "".join(level(count, most) if count else " " for count in counts)
    return ((pad(f" {label}", _LABEL_WIDTH), ""), (marks, style))


def _entry(move: WorkerEvent) -> Line:
    what = ("▲ joined ", "green") if move.joined else ("▼ left   ", "" if move.planned else "red")
    why = "" if move.joined else move.reason or ("as planned" if move.planned else "")
    who = "  ".join(filter(None, (move.name or move.address, move.ip if move.name else "")))
    return ((f" {clock_time(move.at)}  ", "dim"), what, (who, ""), (f"  {why}", "dim"))
