"""Proof that a job's scheduler is gone. A timeout or a bare refusal is never enough."""

from collections.abc import Sequence
from typing import NamedTuple

from scalewatch.analysis.placement import PlacedJob
from scalewatch.model.addresses import is_loopback
from scalewatch.model.assessment import Rules
from scalewatch.model.errors import REFUSALS
from scalewatch.model.readings import SchedulerReading
from scalewatch.model.words import long_duration

_LOST_CAUSES = ("scheduler-lost", "scheduler-unreachable")


class Proof(NamedTuple):
    gone: str = ""  # the evidence; empty when there is no proof
    lacking: str = ""  # what stands in the way of one
    for_this_job_only: bool = False


def prove_gone(
    placed: PlacedJob, reading: SchedulerReading, scheduler_jobs: Sequence[PlacedJob], rules: Rules
) -> Proof:
    stamp, job = reading.stamp, placed.job
    if stamp.failure is None or placed.doubt or placed.launch.runs_scheduler:
        return Proof()
    if stamp.taken_at < placed.submitted_at:
        return Proof(lacking="the job is newer than the last attempt to reach its scheduler")
    # A scheduler seen before this job existed may be an earlier one at the same address.
    seen_alive = stamp.good_at is not None and stamp.good_at >= placed.submitted_at
    if is_loopback(reading.target.address) and not placed.queue.ref.local:
        seen_alive = seen_alive and _had_a_worker_there(placed, reading)
    proof = _by_the_rules(placed, reading, scheduler_jobs, rules, seen_alive)
    registered = placed.log is not None and placed.log.has_registered and log_is_current(placed)
    old = job.state == "running" and job.times.run_seconds >= rules.zombie_after_seconds
    ended = stamp.failure.kind in ("ended", "vacant")
    if proof.gone and not (placed.launch.launcher or seen_alive or registered or old or ended):
        wait = long_duration(rules.zombie_after_seconds)
        return Proof(
            lacking="a hand-written job may start before its scheduler, "
            f"so this one is an orphan only after running for {wait}"
        )
    return proof


def _by_the_rules(
    placed: PlacedJob,
    reading: SchedulerReading,
    scheduler_jobs: Sequence[PlacedJob],
    rules: Rules,
    seen_alive: bool,
) -> Proof:
    stamp, job = reading.stamp, placed.job
    assert stamp.failure is not None
    kind, message = stamp.failure
    local = placed.queue.ref.local
    if kind in ("no-listener", "ended") or (kind == "no-private-listener" and local):
        return Proof(message)
    if kind == "vacant":
        if (
            job.status.down_seconds is not None
            and job.status.down_seconds >= rules.zombie_after_seconds
        ):
            down = long_duration(job.status.down_seconds)
            return Proof(f"{message}, and this job has not been running for {down}", "", True)
        return Proof(lacking="its scheduler may be somewhere that cannot be seen from here")
    if kind not in REFUSALS:
        return Proof()
    refused_for = stamp.taken_at - (stamp.failing_since or stamp.taken_at)
    if seen_alive and refused_for >= rules.grace_seconds and refused_for > 0:
        return Proof(f"it used to answer, and has refused for {long_duration(refused_for)}")
    if ended := _ended_scheduler_job(placed, reading, scheduler_jobs):
        return Proof(f"job {ended} ran its scheduler and has ended; {message}")
    if _log_ends_without_scheduler(placed):
        return Proof(f"{message}, and this job's log ends without its scheduler", "", True)
    if seen_alive:
        return Proof(lacking="it counts as gone once it has refused for the whole grace period")
    if kind == "no-private-listener":
        return Proof(lacking="that address means another machine to a job on another machine")
    return Proof(lacking="a firewall also refuses, so run scalewatch on the scheduler's host")


def _log_ends_without_scheduler(placed: PlacedJob) -> bool:
    log = placed.log
    if log is None or log.cause not in _LOST_CAUSES or not log_is_current(placed):
        return False
    # One worker's lost connection says nothing of the others, which work in silence.
    return placed.expected == 1 or not log.workers_up


def _ended_scheduler_job(
    placed: PlacedJob, reading: SchedulerReading, scheduler_jobs: Sequence[PlacedJob]
) -> str:
    if any(
        other.job.state != "ended" or other.job.cancelling.auto_restarts for other in scheduler_jobs
    ):
        return ""
    for other in scheduler_jobs:
        ended_at = other.read_at - other.job.times.ended_seconds_ago
        outlived = (reading.stamp.good_at or 0.0) > ended_at + 5
        if not other.doubt and not outlived and placed.submitted_at <= ended_at:
            return other.job.id
    return ""


def _had_a_worker_there(placed: PlacedJob, reading: SchedulerReading) -> bool:
    if reading.state is None:
        return False
    marks = {*placed.launch.names, *(placed.log.worker_addresses if placed.log else ())}
    known = [(w.name, w.address) for w in reading.state.snapshot.workers] if marks else []
    known += [(event.name, event.address) for event in reading.state.worker_events] if marks else []
    return placed.job.state == "running" and any(not marks.isdisjoint(pair) for pair in known)


def log_is_current(placed: PlacedJob) -> bool:
    """Whether the end of its log is known, and was written by this run.

    A requeued job may append to its old log, whose last words are then the previous run's.
    """
    log, job = placed.log, placed.job
    if log is None or log.error or job.times.paused_seconds:
        return False
    if job.times.started_epoch is None or log.last_stamp_epoch is None:
        return job.restarts == 0
    if log.cause == "tls-clock-skew":  # its timestamps are wrong by definition
        return job.restarts == 0
    return log.last_stamp_epoch >= job.times.started_epoch - 2
