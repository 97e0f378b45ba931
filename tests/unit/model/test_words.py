import time

import pytest

from scalewatch.model.words import clock_time, coarse_duration, listing


def local(*moment):
    return time.mktime((*moment, 0, 0, 0, -1))


@pytest.mark.parametrize(
    ("moment", "said"),
    [
        ((2027, 3, 5, 23, 59), "23:59"),
        ((2027, 3, 6, 0, 1), "6 Mar 00:01"),
        ((2027, 3, 4, 23, 50), "4 Mar 23:50"),
        ((2028, 3, 4, 23, 50), "4 Mar 2028 23:50"),  # the same day of a leap year
    ],
)
def test_a_time_on_another_day_has_its_date(moment, said):
    assert clock_time(local(*moment), now=local(2027, 3, 5, 23, 50)) == said


def test_coarse_durations_hold_still_for_a_minute():
    assert [coarse_duration(s) for s in (0, 59, 60, 119, 120)] == ["<1m", "<1m", "1m", "1m", "2m"]


@pytest.mark.parametrize(
    ("items", "said"),
    [("", ""), ("a", "a"), ("abc", "a, b and c"), ("abcdef", "a, b, c, d and 2 more")],
)
def test_listing(items, said):
    assert listing(list(items)) == said
