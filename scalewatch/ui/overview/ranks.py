"""Fitting any height: each line is ranked by how much it deserves a place in a small pane."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from scalewatch.ui.lines import Line


class Rank(IntEnum):
    ESSENTIAL = 0
    HEADER = 1
    CONTEXT = 2
    FIRST_ROWS = 3  # of the job list
    USEFUL = 4
    MORE_ROWS = 5
    EXTRA = 6
    SPACE = 7


class Ranked(NamedTuple):
    rank: Rank
    line: Line
    cluster: str = ""  # what a click on it opens


def ranked(rank: Rank, lines: Iterable[Line]) -> list[Ranked]:
    return [Ranked(rank, line) for line in lines]


def best(parts: list[Ranked], room: int, job_count: int | None) -> list[Ranked]:
    """The lines that earn a place, in their order, once the job list has had its claim."""
    claims = [part.rank for part in parts]
    if job_count is not None:
        wanted = [Rank.FIRST_ROWS] * 3 + [Rank.MORE_ROWS] * 3 + [Rank.EXTRA] * (room // 3 - 4)
        if room >= 11:
            claims += wanted[: max(1, job_count) + 1]
    order = sorted(range(len(claims)), key=claims.__getitem__)
    return [parts[index] for index in sorted(order[:room]) if index < len(parts)]
