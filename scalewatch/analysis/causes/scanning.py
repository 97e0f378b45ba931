"""Finding the lines of a log that mean something, in time that grows with its length alone."""

import re
from functools import cache
from typing import NamedTuple

from scalewatch.analysis.causes.messages import kills, milestones, network, start
from scalewatch.analysis.causes.messages.pattern import LogPattern
from scalewatch.analysis.causes.table import CAUSES
from scalewatch.host.text import sanitize

# Patterns see no more of a line than this either side of a sign, which bounds their cost.
_REACH = 400
_TABLES = (
    milestones.FIRST,
    kills.PATTERNS,
    start.PATTERNS,
    network.PATTERNS,
    start.DOUBTFUL,
    milestones.LAST,
)
_PATTERNS = tuple(
    (meaning, matched)
    for table in _TABLES
    for meaning, patterns in table.items()
    for matched in patterns
)

compiled = cache(re.compile)


class LogEvent(NamedTuple):
    meaning: str  # a cause or a milestone
    matched: LogPattern
    line: str  # cleaned, but not redacted
    start: int  # of the line in the log
    end: int
    address: str = ""


def scan(text: str) -> list[LogEvent]:
    """One event for each line that has a sign, in order. The first sign that fits a line wins."""
    events: dict[int, LogEvent] = {}
    for meaning, matched in _PATTERNS:
        at = text.find(matched.text)
        while at >= 0:
            line_start = text.rfind("\n", 0, at) + 1
            line_end = text.find("\n", at)
            if line_end < 0:
                line_end = len(text)
            if line_start not in events:
                line = sanitize(text[max(line_start, at - _REACH) : min(line_end, at + _REACH)])
                address = _fit(meaning, matched, line.rstrip())
                if address is not None:
                    events[line_start] = LogEvent(
                        meaning, matched, line, line_start, line_end, address
                    )
            at = text.find(matched.text, line_end)
    return [events[line_start] for line_start in sorted(events)]


def _fit(meaning: str, matched: LogPattern, line: str) -> str | None:
    """The address that the line gives, if any; None when the line does not fit after all."""
    address = ""
    if matched.pattern:
        found = compiled(matched.pattern).search(line)
        if found is None:
            return None
        address = found.groupdict().get("address", "")
    if meaning in CAUSES and compiled(milestones.BYSTANDER).search(line):
        return None
    return address
