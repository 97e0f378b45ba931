"""Durations as people type them."""

import re

from scalewatch.host.text import sanitize
from scalewatch.model.errors import UsageError

_UNIT_SECONDS = {
    name: seconds
    for seconds, names in (
        (0.001, "ms msec msecs millisecond milliseconds"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w wk week weeks"),
    )
    for name in names.split()
}
_NUMBER = r"[0-9]+(?:\.[0-9]*)?|\.[0-9]+"
_PART = rf"({_NUMBER}) ?([a-z]+)\.?(?:,? ?(?:and )?)"
_LONGEST_SECONDS = 10 * 365 * 86400


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `5 min`, `1h30m`, `01:30:00` or `2-12:00:00`. Raises UsageError."""
    typed = " ".join(text.lower().split())
    shown = repr(sanitize(text, 40))
    seconds = _seconds_in(typed) if len(typed) <= 64 else None
    if seconds is None:
        raise UsageError(f"{shown} {_what_is_wrong(typed)}")
    if seconds > _LONGEST_SECONDS:
        raise UsageError(f"{shown} is over the limit of 10 years")
    return seconds


def _what_is_wrong(typed: str) -> str:
    if len(typed) <= 12 and re.fullmatch(_NUMBER, typed):
        return f"needs a unit, as in {typed}s or {typed}m"
    if re.fullmatch(r"[0-9]+:[0-9]+", typed):
        return "could be hours or minutes; write it like 01:30:00 or 1m30s"
    return "is not a duration; write it like 90s, 5 min, 1h30m or 01:30:00"


def _seconds_in(typed: str) -> float | None:
    if clock := re.fullmatch(r"(?:([0-9]+)-)?([0-9]+):([0-5]?[0-9]):([0-5]?[0-9])", typed):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60.0 + seconds
    parts = re.findall(_PART, typed)
    left_over = re.sub(_PART, "", typed)
    if not parts or left_over or any(unit not in _UNIT_SECONDS for _, unit in parts):
        return None
    return float(sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts))
