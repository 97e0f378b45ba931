"""Jobs that are late while their siblings keep arriving."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from scalewatch.analysis.finding_context import FindingContext
from scalewatch.model.assessment import ClusterView, Finding, JobView
from scalewatch.model.words import clock_time, iso_time, long_duration

# A job that is retrying may still get through; one with any other cause is not merely slow.
_HOPEFUL_CAUSES = (None, "scheduler-unreachable", "slow-start")
_RECENT_SECONDS = 900.0
_BURST_SECONDS = 30.0
_LEAST_PATIENCE_SECONDS = 60.0


class _Arrival(NamedTuple):
    at: float
    took_seconds: float


def find(context: FindingContext) -> Iterator[Finding]:
    for cluster in context.clusters:
        late = [view for view in cluster.live if _is_awaited(view)]
        gap = _seconds_between(_arrivals(cluster, late, context), context) if late else None
        if gap is not None:
            yield _finding(cluster, late, gap, context.now)


def _is_awaited(view: JobView) -> bool:
    has_joined = view.log is not None and view.log.has_registered
    return view.verdict == "late" and view.cause in _HOPEFUL_CAUSES and not has_joined


def _arrivals(
    cluster: ClusterView, late: Sequence[JobView], context: FindingContext
) -> list[_Arrival]:
    """The joins that say something about the late jobs; a newer job's prompt one does not."""
    grace = context.rules.grace_seconds
    youngest = min(view.age_seconds(context.now) for view in late)
    slow, prompt = [], []
    for view in cluster.live:
        if view.joined_at is None or context.now - view.joined_at > _RECENT_SECONDS:
            continue
        age = view.age_seconds(context.now)
        arrival = _Arrival(view.joined_at, age - (context.now - view.joined_at))
        if view.log and view.log.restarts:
            continue
        if arrival.took_seconds >= grace:
            slow.append(arrival)
        elif age >= youngest - grace:
            prompt.append(arrival)
    return sorted(slow or prompt)


def _seconds_between(arrivals: Sequence[_Arrival], context: FindingContext) -> float | None:
    """The time to expect from one arrival to the next, or None when they have stopped."""
    if not arrivals:
        return None
    first, last = arrivals[0], arrivals[-1]
    gaps = [later.at - earlier.at for earlier, later in pairwise(arrivals)]
    patience = max(_LEAST_PATIENCE_SECONDS, 3 * max(gaps, default=0), last.took_seconds / 2)
    if context.now - last.at > patience:
        return None
    if last.at - first.at < _BURST_SECONDS:
        # One burst is no rate. If it was itself late, the wait for it is all there is to go by.
        if last.took_seconds < context.rules.grace_seconds:
            return None
        return max(1.0, (context.now - last.at + last.took_seconds) / len(arrivals))
    usual = (last.at - first.at) / len(gaps)
    # A pause longer than usual slows the estimate down.
    return max(usual, (context.now - first.at) / len(arrivals), 0.1)


def _rate(gap_seconds: float) -> str:
    if gap_seconds < 90:
        return f"{max(1, round(60 / gap_seconds)):,} a minute"
    return f"1 every {round(gap_seconds / 60)} minutes"


def _finding(cluster: ClusterView, late: Sequence[JobView], gap: float, now: float) -> Finding:
    wait = gap * len(late)
    done_at = clock_time(now + wait + 59, now)
    when = f"by {done_at}" if wait < 43200 else f"about {long_duration(wait)}"
    if len(late) == 1:
        summary = f"1 is late but others are still arriving, about {_rate(gap)}; all in {when}."
    else:
        summary = f"{len(late):,} are late but still arriving, about {_rate(gap)}; all in {when}."
    return Finding(
        "slow-join",
        cluster.id,
        tuple(view.job.id for view in late),
        summary,
        "Wait. If starts are often this slow, look at what a job does before its worker: loading "
        "an environment from a shared disk is the usual delay.",
        {
            "late": len(late),
            "joins_per_minute": round(60 / gap, 2),
            "eta_seconds": round(wait),
            "all_in_at": iso_time(now + wait),
        },
        urgent=False,
    )
