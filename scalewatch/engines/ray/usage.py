"""A node's resources, which the dashboard gives only as text."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_UNITS = {"": 1, "B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}
_AMOUNT = r"(-?\d[\d.e+-]{0,30})(B|[KMGT]iB)?"
# 1.0/4.0 CPU (0.0 used of 2.0 reserved in placement groups)
_LINE = re.compile(rf" ?{_AMOUNT}/{_AMOUNT} (\S+)(?: \({_AMOUNT} used of {_AMOUNT} reserved)?")


class Resource(NamedTuple):
    total: float
    taken: float  # in use, or reserved by a placement group
    reserved: float


Usage = dict[str, Resource]


def parse_usage(text: str) -> Usage:
    usage = {}
    for line in text.splitlines():
        if found := _LINE.match(line):
            used, total, used_of_reserved, reserved = (
                float(found[at] or 0) * _UNITS[found[at + 1] or ""] for at in (1, 3, 6, 8)
            )
            usage[found[5]] = Resource(total, used - used_of_reserved + reserved, reserved)
    return usage


def room_for(shape: Mapping[str, float], usage: Usage) -> int:
    """How many tasks that each need `shape` the node could start now."""
    counts = [
        int((usage[name].total - usage[name].taken) / amount + 1e-6) if name in usage else 0
        for name, amount in shape.items()
        if amount > 0
    ]
    return max(0, min(counts, default=0))
