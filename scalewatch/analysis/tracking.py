"""What carries over from one reading to the next."""

from collections.abc import Sequence

from scalewatch.model.jobs import Job
from scalewatch.model.readings import REMEMBER_SECONDS, SchedulerState, WorkerEvent
from scalewatch.model.workers import SchedulerSnapshot, Worker

_MOST_EVENTS = 5_000
_MOST_ENDED = 20_000
_SAME_PAUSE_SECONDS = 5.0


def track_jobs(before: Sequence[Job], jobs: Sequence[Job], elapsed: float) -> tuple[Job, ...]:
    """`jobs`, with those that left the queue within the hour, and timers restarted at a resume."""
    earlier = {job.id: job for job in before}
    tracked = list(jobs)
    for position, job in enumerate(jobs):
        same = earlier.pop(job.id, None)
        if job.state == "ended" or job.times.paused_seconds:
            tracked[position] = _carried_over(same, job, elapsed)
    gone = [_after_leaving(job, elapsed) for job in earlier.values()]
    gone.sort(key=lambda job: job.times.ended_seconds_ago)
    return tuple(
        job
        for job in (*tracked, *gone[:_MOST_ENDED])
        if job.times.ended_seconds_ago < REMEMBER_SECONDS
    )


def _carried_over(before: Job | None, job: Job, elapsed: float) -> Job:
    if job.state == "ended" and before is not None and before.script_key == job.script_key:
        # Some systems forget where a job ran, and what it wrote, as soon as it ends.
        return job._replace(hosts=job.hosts or before.hosts, logs=job.logs or before.logs)
    if job.state != "running" or not job.times.paused_seconds:
        return job
    undisturbed = (
        before is not None
        and before.run == job.run
        and not before.status.suspended
        and abs(before.times.paused_seconds - job.times.paused_seconds) <= _SAME_PAUSE_SECONDS
    )
    return job._replace(
        times=job.times._replace(
            run_seconds=before.times.run_seconds + elapsed if before and undisturbed else 0.0
        )
    )


def _after_leaving(job: Job, elapsed: float) -> Job:
    if job.state == "ended":
        return job._replace(
            times=job.times._replace(ended_seconds_ago=job.times.ended_seconds_ago + elapsed)
        )
    # It left at some time since the last reading; the earliest is assumed.
    reason = job.status.reason if job.status.cause else ""
    return job._replace(
        state="ended",
        addresses=(),
        times=job.times._replace(ended_seconds_ago=elapsed, left_seconds=None),
        status=job.status._replace(reason=reason),
        wants=job.wants._replace(need=""),
        autoscaling=job.autoscaling._replace(pins=""),
    )


def track_scheduler(
    before: SchedulerState | None, snapshot: SchedulerSnapshot, now: float, watched: bool
) -> SchedulerState:
    """`watched` says that the previous reading is recent enough to vouch for the time between."""
    if before is None or before.snapshot.id != snapshot.id:
        before, first = SchedulerState(snapshot._replace(workers=()), now, (), {}), True
    else:
        first = False
    idle_since = {}
    for worker in snapshot.workers:
        since = _idle_since(worker, before.idle_since.get(worker.address) if watched else None, now)
        if since is not None:
            idle_since[worker.address] = since
    worker_events = merge_worker_events(
        before.worker_events, _new_events(before, snapshot, now, first), now
    )
    return SchedulerState(
        snapshot._replace(departures=()), before.first_read_at, worker_events, idle_since
    )


def _idle_since(worker: Worker, before: float | None, now: float) -> float | None:
    if worker.busy is not False or worker.worked:
        return None
    if worker.idle_seconds is not None:
        counted = now - worker.idle_seconds
        # Kept steady against the jitter between their count and our clock.
        return before if before is not None and abs(before - counted) < 0.5 else counted
    return before if before is not None and worker.worked is False else now


def _new_events(
    before: SchedulerState, snapshot: SchedulerSnapshot, now: float, first: bool
) -> list[WorkerEvent]:
    earlier = {worker.address: worker for worker in before.snapshot.workers}
    worker_events = []
    for worker in snapshot.workers:
        new = earlier.pop(worker.address, None) is None
        if new and (worker.age_seconds is not None or not first):
            at = now - (worker.age_seconds or 0.0)
            worker_events.append(WorkerEvent(at, True, worker.address, worker.name, worker.ip))
    known_exits = {event.address for event in before.worker_events if not event.joined}
    for left in snapshot.departures:
        worker_before = earlier.pop(left.address, None)
        if worker_before is None and left.address in known_exits:
            continue
        name, ip = (worker_before.name, worker_before.ip) if worker_before else (left.name, left.ip)
        if worker_before is None and left.joined_seconds_ago is not None:
            worker_events.append(
                WorkerEvent(now - left.joined_seconds_ago, True, left.address, name, ip)
            )
        at = now - left.seconds_ago
        worker_events.append(
            WorkerEvent(at, False, left.address, name, ip, left.planned, left.reason)
        )
    worker_events += [
        WorkerEvent(now, False, worker.address, worker.name, worker.ip)
        for worker in earlier.values()
    ]
    return worker_events


def merge_worker_events(
    older: Sequence[WorkerEvent], newer: Sequence[WorkerEvent], now: float
) -> tuple[WorkerEvent, ...]:
    """The last hour's, oldest first. The same move from two sources is kept once."""
    if not newer and (not older or older[0].at > now - REMEMBER_SECONDS):
        return tuple(older)
    kept: list[WorkerEvent] = []
    last: dict[str, bool] = {}
    for event in sorted((*older, *newer), key=lambda event: event.at):
        if event.at > now - REMEMBER_SECONDS and last.get(event.address) != event.joined:
            last[event.address] = event.joined
            kept.append(event)
    return tuple(kept[-_MOST_EVENTS:])
