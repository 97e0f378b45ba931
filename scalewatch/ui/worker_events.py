"""Workers joining and leaving, for the side of a wide dashboard and for the timeline sheet."""

from collections.abc import Sequence

from textual.content import Content

from scalewatch.model.readings import WorkerEvent
from scalewatch.model.words import clock_time, plural
from scalewatch.ui.charts import blocks
from scalewatch.ui.text import joined, spread, text
from scalewatch.ui.theme import BAD, GOOD

NO_EVENTS = "No worker was seen to join or leave in the last hour."
_LABEL_WIDTH = 7


def totals(events: Sequence[WorkerEvent]) -> str:
    joins = sum(event.joined for event in events)
    return f"{plural(joins, 'join')}, {plural(len(events) - joins, 'exit')}"


def event_chart(events: Sequence[WorkerEvent], now: float, width: int) -> list[Content]:
    """A line of joins, a line of exits, and their time axis."""
    # Whole minutes, so that the chart holds still between them.
    start = events[0].at // 60 * 60
    end = (max(now, events[-1].at) // 60 + 1) * 60
    size = max(10, width - _LABEL_WIDTH)
    joins, exits = [0] * size, [0] * size
    for event in events:
        cell = max(0, min(size - 1, int((event.at - start) / (end - start) * size)))
        (joins if event.joined else exits)[cell] += 1
    most = max(*joins, *exits)
    axis = spread(text(clock_time(start, now), "dim"), text(clock_time(end, now), "dim"), size)
    return [
        text("joins".ljust(_LABEL_WIDTH)) + text(blocks(joins, most), GOOD),
        text("exits".ljust(_LABEL_WIDTH)) + text(blocks(exits, most), BAD),
        axis.pad_left(_LABEL_WIDTH),
    ]


def event_line(event: WorkerEvent, now: float) -> Content:
    if event.joined:
        what, why = text("▲ joined", GOOD), ""
    elif event.planned:
        what, why = text("▼ left  "), event.reason or "as planned"
    else:
        what, why = text("▼ left  ", BAD), event.reason
    who = joined(text(event.name), text(event.ip, "dim")) if event.name else text(event.address)
    return joined(text(clock_time(event.at, now), "dim"), what, who, text(why, "dim"))
