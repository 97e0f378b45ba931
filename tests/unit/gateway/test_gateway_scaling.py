from hypothesis import given, settings
from hypothesis import strategies as st

from scalewatch.engines.gateway.scaling import Scaling, lowered, scaling_of
from scalewatch.host.files import CUT_MARK

PREFIX = "2026-12-25 08:26:21,541 - dask_gateway.scheduler_preload - INFO - "
STARTED = "2026-12-25 08:26:20,001 - distributed.scheduler - INFO -   Scheduler at:  tls://n1:4111"
SCALED = f"{PREFIX}Requesting scale to 200 workers from 0"
ADAPTING = f"{PREFIX}Enabling adaptive scaling, minimum=2, maximum=None"
FIXED = f"{PREFIX}Disabling adaptive scaling"
counts = st.integers(0, 300)
seeded = settings(derandomize=True, max_examples=60, deadline=None)


def test_the_last_order_in_the_log_stands():
    assert scaling_of([STARTED]) == Scaling(0, False)
    assert scaling_of([STARTED, SCALED]) == Scaling(200, False)
    assert scaling_of([STARTED, ADAPTING, SCALED]) == Scaling(200, True, 2, None)
    assert scaling_of([STARTED, ADAPTING, SCALED, FIXED]) == Scaling(200, False)


def test_what_precedes_a_gap_in_the_log_is_not_relied_on():
    assert scaling_of([STARTED, ADAPTING, SCALED, CUT_MARK]) == Scaling(None, None)
    assert scaling_of([STARTED, CUT_MARK, SCALED]) == Scaling(200, None)


def test_queued_jobs_keep_their_place():
    assert lowered(Scaling(200, False), released=5, registered=45).count_wanted == 195


@seeded
@given(st.none() | counts, st.none() | counts, counts, counts)
def test_gateway_is_never_left_to_close_or_replace_a_worker(wanted, minimum, released, registered):
    after = lowered(Scaling(wanted, True, minimum), released, registered)
    queued = max(0, (wanted or 0) - released - registered)
    assert after.count_wanted == registered + queued
    assert (after.minimum or 0) <= min(after.count_wanted, minimum or 0)


@seeded
@given(st.lists(st.text().map(PREFIX.__add__), max_size=5))
def test_other_lines_change_nothing(lines):
    assert scaling_of([STARTED, SCALED, *lines]) == Scaling(200, False)
