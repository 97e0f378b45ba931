import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalewatch.analysis.clock_skew import diagnose
from scalewatch.model.assessment import JobView
from scalewatch.model.logs import LogFacts
from tests.builders import NOW, job, launch

EARLY = "certificate verify failed: certificate is not yet valid"
LATE = "certificate verify failed: certificate has expired"
HOUR = 3600


def failed(ahead, said=EARLY, file_ahead=0, host="n17", cause="tls-clock-skew"):
    """Ran from 64 to 60 seconds ago, and wrote its last line a second before its end."""
    times = {"run_seconds": 4.0, "ended_seconds_ago": 60.0, "started_epoch": NOW - 64}
    stamp = None if ahead is None else NOW - 61 + ahead
    log = LogFacts(cause, True, (said,), last_stamp_epoch=stamp)
    log = log._replace(modified_epoch=NOW - 61 + file_ahead)
    ended = job(1, "ended", hosts=(host,), **times)
    return JobView(ended, launch(1), "ended", "", cause=cause, log=log, read_at=NOW)


def sound(zone=0, run_seconds=164.0, has_registered=False):
    log = LogFacts(last_stamp_epoch=NOW + zone, modified_epoch=NOW, has_registered=has_registered)
    return JobView(job(2, run_seconds=run_seconds), launch(2), "working", "", log=log, read_at=NOW)


def test_a_slow_clock_is_measured_and_named():
    skew = diagnose([failed(-118), failed(-122), failed(-120)])
    assert skew.describe() == "its clock is about 2 minutes slow"
    assert skew.facts()["skew_seconds"] == 120
    assert "administrator" in skew.advise()
    assert "on n17" in skew.advise()


def test_wrong_credentials_are_not_skew():
    assert diagnose([failed(-900, cause="tls-mismatch")]) is None


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(100, 100_000), st.integers(-24, 24), st.booleans())
def test_the_offset_survives_time_zones_and_files_dated_by_the_node(slow, half_hours, by_node):
    zone = half_hours * 1800
    skew = diagnose([failed(zone - slow, file_ahead=-slow * by_node)], [sound(zone)])
    assert skew.kind == "slow"
    assert skew.seconds == pytest.approx(slow, abs=2)


def test_hours_that_may_be_a_time_zone_are_not_called_skew():
    scheduler = sound()._replace(log=None)
    skew = diagnose([failed(-5 * HOUR - 120)], [scheduler])
    assert (skew.seconds, skew.at_least_seconds) == (None, 100)
    assert "5 hours off, which may include a time zone" in skew.advise()


def test_without_timestamps_the_certificates_age_is_a_lower_bound():
    skew = diagnose([failed(None), failed(None, host="n18")], [sound(run_seconds=64 + 290)])
    assert skew.describe() == "their clocks are at least 4 minutes slow"
    assert skew.facts() == {"clock": "slow", "skew_seconds": None, "skew_at_least_seconds": 290}


@pytest.mark.parametrize(
    ("view", "other", "kind"),
    [
        (failed(0, LATE), sound(), "expired"),
        (failed(2 * HOUR, LATE), sound(2 * HOUR), "expired"),
        (failed(-300, LATE), sound(), "expired"),
        (failed(400 * 24 * HOUR, LATE), sound(), "fast"),
        (failed(None, LATE), sound(), "expired-or-fast"),
        (failed(None, LATE), sound(run_seconds=30, has_registered=True), "fast"),
        (failed(0), sound(), "issuer-fast"),
        (failed(0), sound(has_registered=True), "slow"),
    ],
)
def test_a_wrong_clock_is_told_from_a_certificate_that_is_itself_out_of_date(view, other, kind):
    skew = diagnose([view], [other])
    assert skew.kind == kind
    assert skew.blames_node == (kind in ("slow", "fast"))
    assert ("NTP" in skew.advise()) == skew.blames_node
