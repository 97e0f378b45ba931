"""Numbers, times and lists as they are said on screen."""

import time
from collections.abc import Sequence

_UNITS = ((86400, "d", "day"), (3600, "h", "hour"), (60, "m", "minute"), (1, "s", "second"))


def plural(count: int, noun: str, several: str = "") -> str:
    return f"{count:,} {noun if count == 1 else several or noun + 's'}"


def _in_largest_unit(seconds: float) -> tuple[int, str, str]:
    # Two of a unit before it is used, so that rounding down loses little.
    for size, letter, word in _UNITS:
        if seconds >= 2 * size or (seconds >= size and seconds % size == 0):
            return int(seconds // size), letter, word
    return 0, "s", "second"


def short_duration(seconds: float) -> str:
    """90s, 15m, 9d."""
    count, letter, _ = _in_largest_unit(seconds)
    return f"{count}{letter}"


def coarse_duration(seconds: float) -> str:
    """<1m, 15m, 9d. Never in seconds, for text that is repainted whenever it changes."""
    return "<1m" if seconds < 60 else short_duration(seconds // 60 * 60)


def long_duration(seconds: float) -> str:
    """90 seconds, 15 minutes, 9 days."""
    count, _, word = _in_largest_unit(seconds)
    return plural(count, word)


def memory_size(size_bytes: int) -> str:
    """512 MiB, 7.5 GiB, 200 GiB."""
    if size_bytes < 2**30:
        return f"{size_bytes / 2**20:.0f} MiB"
    return f"{size_bytes / 2**30:,.1f}".removesuffix(".0") + " GiB"


def clock_time(epoch: float, now: float) -> str:
    """10:42. A time on another day has its date: 3 Jan 10:42, 3 Jan 2031 10:42."""
    moment, today = time.localtime(epoch), time.localtime(now)
    if moment.tm_year != today.tm_year:
        return time.strftime(f"{moment.tm_mday} %b %Y %H:%M", moment)
    if moment.tm_yday != today.tm_yday:
        return time.strftime(f"{moment.tm_mday} %b %H:%M", moment)
    return time.strftime("%H:%M", moment)


def iso_time(epoch: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch))


def listing(items: Sequence[str], most: int = 4) -> str:
    """`a, b and c`, or `a, b, c, d and 7 more`."""
    shown = list(items[:most])
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"
