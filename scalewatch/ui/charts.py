"""Bars and small charts, drawn in characters."""

from collections.abc import Sequence

from textual.content import Content

from scalewatch.model.assessment import ClusterView
from scalewatch.ui.text import text
from scalewatch.ui.theme import BAD, GOOD, JOBS, ODD, WARNING

FULL, QUEUED, MISSING, NOTHING, UNKNOWN = "█", "░", "▒", "─", "╌"
_BLOCKS = "▁▂▃▄▅▆"  # stops short of the line above
_SLIM = str.maketrans({FULL: "━", QUEUED: "┄", MISSING: "┄"})
_DOTS = " ⣀⣤⣶⣿"


def bar(filled: int, total: int, width: int, style: str, rest: tuple[str, str]) -> Content:
    """`rest` is the symbol and style of the unfilled part."""
    if not filled and not total:
        return text(NOTHING * width, "dim")
    full = width if filled >= total else round(width * filled / total)
    if width > 1 and 0 < filled < total:
        full = max(1, min(width - 1, full))  # one missing in a thousand shows, as does one present
    symbol, rest_style = rest
    return text(FULL * full, style) + text(symbol * (width - full), rest_style)


def jobs_bar(cluster: ClusterView, width: int) -> Content:
    total = cluster.jobs_running + cluster.jobs_queued
    style = "dim" if cluster.jobs_stale else JOBS
    return bar(cluster.jobs_running, total, width, style, (QUEUED, JOBS))


def workers_bar(cluster: ClusterView, width: int) -> Content:
    if cluster.workers_registered is None:
        return text(UNKNOWN * width, ODD)
    missing = (MISSING, shortfall_style(cluster))
    return bar(cluster.workers_registered, cluster.workers_expected or 0, width, GOOD, missing)


def slim(full_bar: Content) -> Content:
    """For a bar in a list, where full blocks would merge with those of the next row."""
    return Content(full_bar.plain.translate(_SLIM), list(full_bar.spans))


def shortfall_style(cluster: ClusterView) -> str:
    return BAD if "orphan" in cluster.counts or "zombie" in cluster.counts else WARNING


def blocks(values: Sequence[int], highest: int) -> str:
    """One line, with a block for each value and a gap for each zero."""
    top = len(_BLOCKS) - 1
    return "".join(_BLOCKS[max(1, round(top * v / highest))] if v else " " for v in values)


def history_chart(values: Sequence[int | None], highest: int, width: int, rows: int) -> list[str]:
    """An area chart, from its top row down. An unknown value is a gap, and zero a thin line."""
    # Each cell shows the last value of its span, so the right edge is always the present.
    picked = [values[((cell + 1) * len(values) - 1) // width] for cell in range(width)]
    marks = _DOTS if rows > 1 else f" {_BLOCKS}"  # one row of dots has too few steps
    per_row = len(marks) - 1
    tallest = rows * per_row - 2  # above the line for zero, and clear of the row above

    def steps(value: int | None) -> int:
        if value is None:
            return 0
        if value == 0:
            return 1
        return 1 + max(1, round(tallest * value / highest))

    heights = [steps(value) for value in picked]
    return [
        "".join([marks[max(0, min(per_row, height - row * per_row))] for height in heights])
        for row in reversed(range(rows))
    ]
