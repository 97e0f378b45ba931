"""Jobs running beside workers registered."""

from collections.abc import Sequence
from typing import NamedTuple

from scalewatch.model.assessment import ClusterView
from scalewatch.model.sentences import jobs_figure, workers_figure
from scalewatch.model.words import short_duration
from scalewatch.ui.lines import Line, fit
from scalewatch.ui.look import LEVELS

_FIGURE_WIDTH = 15
_WIDEST_BAR = 48


class Gauges(NamedTuple):
    essential: list[Line]
    history: list[Line]


def bar(filled: int, total: int, width: int, style: str, rest: tuple[str, str]) -> Line:
    """One missing in a thousand still shows, and so does one present."""
    full = round(width * filled / total) if total > filled else width * bool(filled)
    if width and 0 < filled < total:
        full = max(1, min(width - 1, full))
    symbol, rest_style = rest if total else ("░", "dim")
    return (("█" * full, style), (symbol * (width - full), rest_style))


def jobs_bar(cluster: ClusterView, width: int) -> Line:
    total = cluster.jobs_running + cluster.jobs_queued
    style = "dim" if cluster.jobs_stale else "blue"
    return bar(cluster.jobs_running, total, width, style, ("░", "dim"))


def workers_bar(cluster: ClusterView, width: int) -> Line:
    if cluster.workers_registered is None:
        return (("·" * width, "magenta"),)
    missing = ("▒", shortfall_style(cluster))
    return bar(cluster.workers_registered, cluster.workers_expected or 0, width, "green", missing)


def shortfall_style(cluster: ClusterView) -> str:
    return "red" if "orphan" in cluster.counts or "zombie" in cluster.counts else "yellow"


def history_line(values: Sequence[int | None], highest: int, width: int) -> str:
    if not values:
        return " " * width
    # Each cell shows the last value of its span, so the right edge is always the present.
    picked = (values[((cell + 1) * len(values) - 1) // width] for cell in range(width))
    return "".join(" " if value is None else level(value, highest, 4) for value in picked)


def level(value: float, highest: float, steps: int = 6) -> str:
    """The lowest mark is kept for zero, and the top one stops short of the line above."""
    return LEVELS[max(1, round(steps * value / highest))] if value > 0 else LEVELS[0]


def gauges(cluster: ClusterView, width: int) -> Gauges:
    narrow = width < 64
    indent = (" " if narrow else "   ", "")
    column = min((width - len(indent[0])) // 2, _WIDEST_BAR + _FIGURE_WIDTH + 2)
    short = (cluster.workers_registered or 0) < (cluster.workers_expected or 0)
    jobs = (jobs_figure(cluster), "bold")
    workers = (workers_figure(cluster), f"bold {shortfall_style(cluster)}" if short else "bold")
    beside = max(_FIGURE_WIDTH, len(jobs[0]) + 1, len(workers[0])) + 1
    size = max(1, column - (1 if narrow else beside))

    def pair(left: Line, right: Line) -> Line:
        return (indent, *fit(left, column), *right)

    left, right, gap = jobs_bar(cluster, size), workers_bar(cluster, size), (" ", "")
    essential = [pair([("Jobs running", "")], [("Workers registered", "")])]
    if narrow:
        essential += [pair(left, right), pair([jobs], [workers])]
    else:
        essential.append(pair([*left, gap, jobs], [*right, gap, workers]))
    if len(cluster.jobs_history) < 2:
        return Gauges(essential, [])
    seen = [value or 0 for value in cluster.workers_history]
    most_workers = max(1, cluster.workers_expected or 0, *seen)
    span = "" if narrow else f" last {short_duration(cluster.history_seconds)}"
    past = pair(
        [(history_line(cluster.jobs_history, max(cluster.jobs_history), size), "dim blue")],
        [(history_line(cluster.workers_history, most_workers, size), "dim green"), (span, "dim")],
    )
    return Gauges(essential, [past])
