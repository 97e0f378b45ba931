"""Finding the lines of a log that mean something, in time that grows with its length alone."""

import re
from functools import cache
from typing import NamedTuple

from scalewatch.analysis.causes.messages import kills, milestones, network, start
from scalewatch.analysis.causes.messages.sign import Sign
from scalewatch.analysis.causes.table import CAUSES
from scalewatch.host.text import clean

# Patterns see no more of a line than this either side of a sign, which bounds their cost.
_REACH = 400
_TABLES = (
    milestones.FIRST,
    kills.SIGNS,
    start.SIGNS,
    network.SIGNS,
    start.DOUBTFUL,
    milestones.LAST,
)
_SIGNS = tuple(
    (meaning, sign) for table in _TABLES for meaning, signs in table.items() for sign in signs
)

compiled = cache(re.compile)


class Event(NamedTuple):
    meaning: str  # a cause or a milestone
    sign: Sign
    line: str  # cleaned, but not redacted
    start: int  # of the line in the log
    end: int
    address: str = ""


def scan(text: str) -> list[Event]:
    """One event for each line that has a sign, in order. The first sign that fits a line wins."""
    events: dict[int, Event] = {}
    for meaning, sign in _SIGNS:
        at = text.find(sign.text)
        while at >= 0:
            line_start = text.rfind("\n", 0, at) + 1
            line_end = text.find("\n", at)
            if line_end < 0:
                line_end = len(text)
            if line_start not in events:
                line = clean(text[max(line_start, at - _REACH) : min(line_end, at + _REACH)])
                address = _fit(meaning, sign, line.rstrip())
                if address is not None:
                    events[line_start] = Event(meaning, sign, line, line_start, line_end, address)
            at = text.find(sign.text, line_end)
    return [events[line_start] for line_start in sorted(events)]


def _fit(meaning: str, sign: Sign, line: str) -> str | None:
    """The address that the line gives, if any; None when the line does not fit after all."""
    address = ""
    if sign.pattern:
        found = compiled(sign.pattern).search(line)
        if found is None:
            return None
        address = found.groupdict().get("address", "")
    if meaning in CAUSES and compiled(milestones.BYSTANDER).search(line):
        return None
    return address
