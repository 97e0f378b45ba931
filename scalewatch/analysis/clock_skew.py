"""Why a certificate was outside its dates: a node's wrong clock, and by how much, or real expiry.

This is the one place that subtracts times from different clocks, since that is the measurement.
"""

from collections.abc import Iterable, Sequence
from statistics import median, mode
from typing import Literal, NamedTuple

from scalewatch.model.assessment import Fact, JobView
from scalewatch.model.words import listing, plural

CAUSE = "tls-clock-skew"
# Logs carry no time zone, and zones differ by whole half hours.
_ZONE_STEP_SECONDS = 1800
# Between a log's last timestamp and its last write, or its job's end, on a sound node.
_NOISE_SECONDS = 10.0
# A job that left the queue unseen is dated no better than this.
_JOB_END_SECONDS = 70.0

Kind = Literal[
    "slow",  # the node's clock is behind
    "fast",  # it is ahead
    "issuer-fast",  # the node's is right, so the certificate was made by a clock that is ahead
    "expired",  # the node's is right, so the certificate really has expired
    "expired-or-fast",  # nothing tells those two apart
]


class Skew(NamedTuple):
    kind: Kind
    nodes: tuple[str, ...]
    seconds: float | None = None  # the size of the offset, never negative; `kind` has its sign
    at_least_seconds: float | None = None  # when only a lower bound is known
    logged_seconds: float | None = None  # an offset in the logs that may include a time zone

    @property
    def blames_node(self) -> bool:
        return self.kind in ("slow", "fast")

    def describe(self) -> str:
        """A clause, such as "its clock is about 2 minutes slow"."""
        clock = "their clocks are" if len(self.nodes) > 1 else "its clock is"
        if self.kind == "expired":
            return f"the certificate has expired, and {clock} right"
        if self.kind == "expired-or-fast":
            return f"the certificate has expired, unless {clock} fast"
        if self.kind == "issuer-fast":
            return f"the certificate is not yet valid, though {clock} right"
        if self.seconds is not None:
            return f"{clock} about {_rounded(self.seconds)} {self.kind}"
        if self.at_least_seconds is not None:
            return f"{clock} at least {_rounded(self.at_least_seconds, down=True)} {self.kind}"
        return f"{clock} {self.kind}"

    def advise(self) -> str:
        """What to do, or to tell the administrator."""
        nodes = listing(self.nodes) or "the workers' nodes"
        if self.kind == "expired":
            return "Renew the certificate, or start a new cluster if it makes its own."
        if self.kind == "expired-or-fast":
            return (
                "Check its dates with `openssl x509 -noout -dates -in FILE`. Renew it if it has "
                f"expired; otherwise ask the administrator to synchronise the clock on {nodes}."
            )
        if self.kind == "issuer-fast":
            return (
                "Tell the administrator that the machine which made the certificate seems to have "
                "a fast clock. Workers will join once the certificate's start time has passed."
            )
        advice = (
            f"Tell the administrator that time synchronisation (NTP) has failed on {nodes}: "
            f"{self.describe()}, so TLS certificates look "
            f"{'not yet valid' if self.kind == 'slow' else 'expired'} there."
        )
        if self.logged_seconds is not None:
            off = _rounded(self.logged_seconds)
            advice += f" The logs are {off} off, which may include a time zone."
        return advice

    def facts(self) -> dict[str, Fact]:
        return {
            "clock": self.kind,
            "skew_seconds": None if self.seconds is None else round(self.seconds),
            "skew_at_least_seconds": self.at_least_seconds and int(self.at_least_seconds),
        }


def diagnose(failed: Iterable[JobView], cluster_jobs: Sequence[JobView] = ()) -> Skew | None:
    """What the failed jobs' clocks did, or None when none of them failed on a certificate's dates.

    The cluster's other jobs show which time zone its nodes log in, and when it was made.
    """
    views = [view for view in failed if view.cause == CAUSE]
    if not views:
        return None
    nodes = tuple(sorted({host for view in views for host in view.job.hosts}))
    started = [view for view in cluster_jobs if view.job.hosts]
    offset, logged = _typical_offset(views, started)
    others_joined = _another_joined_since(views, started)
    if 2 * sum(map(_found_it_early, views)) < len(views):  # most found it expired
        if offset is not None and offset > _NOISE_SECONDS:
            return Skew("fast", nodes, offset)
        if others_joined:
            return Skew("fast", nodes, logged_seconds=logged)
        return Skew("expired-or-fast" if offset is None else "expired", nodes)
    if offset is not None and offset < -_NOISE_SECONDS:
        return Skew("slow", nodes, -offset)
    age = _certificate_age(views, started)
    if _clock_is_right(offset, age) and not others_joined:
        return Skew("issuer-fast", nodes)
    return Skew("slow", nodes, at_least_seconds=age, logged_seconds=logged)


def _typical_offset(
    views: Sequence[JobView], started: Sequence[JobView]
) -> tuple[float | None, float | None]:
    """How far their clocks are ahead; or else the size of an offset that may be a time zone."""
    zone = _zone_seconds(started)
    offsets = [each for view in views if (each := _offset(view, zone or 0)) is not None]
    if not offsets:
        return None, None
    offset = median(offsets)
    if zone is None and abs(offset) > _ZONE_STEP_SECONDS - _JOB_END_SECONDS:
        return None, abs(offset)
    return offset, None


def _clock_is_right(offset: float | None, certificate_age: float | None) -> bool:
    if offset is None or abs(offset) > _NOISE_SECONDS:
        return False
    # An offset lost in the noise still explains a failure in a certificate's first seconds.
    return certificate_age is not None and certificate_age > _NOISE_SECONDS


def _found_it_early(view: JobView) -> bool:
    lines = view.log.evidence if view.log else view.evidence
    return not any("expired" in line.lower() for line in lines)


def _offset(view: JobView, zone_seconds: float) -> float | None:
    """How far its node's clock is ahead."""
    log, job = view.log, view.job
    if log is None or log.last_stamp_epoch is None:
        return None
    stamp = log.last_stamp_epoch - zone_seconds
    by_file = None if log.modified_epoch is None else stamp - log.modified_epoch
    # The line was written while the job ran, which bounds the offset.
    began = job.times.started_epoch or view.started_at
    most, least = stamp - began, stamp - began - job.times.run_seconds
    if by_file is not None and least - _JOB_END_SECONDS <= by_file <= most + _NOISE_SECONDS:
        return by_file
    # Some file systems, such as Lustre, date a file by the clock of the node that wrote it.
    if job.times.run_seconds > _JOB_END_SECONDS:
        return least if job.state == "ended" else None
    return 0.0 if least <= 0 <= most else (least + most) / 2


def _zone_seconds(started: Sequence[JobView]) -> int | None:
    """How far ahead of this machine's time zone the cluster's sound nodes log."""
    zones = []
    for view in started:
        log = view.log
        if view.cause != CAUSE and log and log.last_stamp_epoch and log.modified_epoch:
            gap = log.last_stamp_epoch - log.modified_epoch
            zone = round(gap / _ZONE_STEP_SECONDS) * _ZONE_STEP_SECONDS
            if abs(gap - zone) <= _NOISE_SECONDS:
                zones.append(zone)
    return mode(zones) if zones else None


def _certificate_age(views: Sequence[JobView], started: Sequence[JobView]) -> float | None:
    """Its least age at the last failure: it existed when the first job was submitted."""
    made_by = min(view.submitted_at for view in (*views, *started))
    age = max(view.started_at for view in views) - made_by
    return age if age >= 1 else None


def _another_joined_since(views: Sequence[JobView], started: Sequence[JobView]) -> bool:
    """Whether another node accepted the certificate while these were refusing it."""
    joined = [view for view in started if view.workers or (view.log and view.log.has_registered)]
    if _found_it_early(views[0]):
        last = max(view.started_at for view in views)
        return any(view.started_at <= last for view in joined)
    first = min(view.started_at for view in views)
    return any(view.started_at >= first for view in joined)


def _rounded(seconds: float, *, down: bool = False) -> str:
    units = ((86400, "day"), (3600, "hour"), (60, "minute"))
    size, unit = next((pair for pair in units if seconds >= 1.5 * pair[0]), (1, "second"))
    return plural(int(seconds // size) if down else round(seconds / size), unit)
