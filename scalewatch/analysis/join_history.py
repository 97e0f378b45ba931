"""When each job's workers came and went."""

from collections.abc import Iterable, Sequence

from scalewatch.analysis.placement import PlacedJob
from scalewatch.model.readings import WorkerEvent
from scalewatch.model.workers import Worker


class JoinHistory:
    def __init__(self, worker_events: Sequence[WorkerEvent]) -> None:
        self.is_empty = not worker_events
        self._joins: dict[str, float] = {}
        self._marks: dict[str, list[WorkerEvent]] = {}
        self._last_exit = self._last_nameless_exit = 0.0
        for event in worker_events:
            if event.joined:
                self._joins[event.address] = event.at
            else:
                self._last_exit = event.at
                self._last_nameless_exit = self._last_nameless_exit if event.name else event.at
            for mark in filter(None, (event.name, event.address, event.ip)):
                self._marks.setdefault(mark, []).append(event)

    def joined_at(self, workers: Iterable[Worker]) -> float | None:
        times = (self._joins[w.address] for w in workers if w.address in self._joins)
        return min(times, default=None)

    def last_join_at(self, workers: Iterable[Worker]) -> float:
        return max((self._joins.get(worker.address, 0.0) for worker in workers), default=0.0)

    def _events_of(self, placed: PlacedJob) -> list[WorkerEvent]:
        """Names are reused, so only moves during this run count."""
        logged = placed.log.worker_addresses if placed.log else ()
        start = placed.started_at - 1
        end = (
            start + placed.job.times.run_seconds + 2
            if placed.job.state == "ended"
            else float("inf")
        )
        return [
            event
            for mark in (*placed.launch.names, *logged, *placed.job.addresses)
            for event in self._marks.get(mark, ())
            if start <= event.at and (event.at <= end or not event.joined)
        ]

    def was_seen(self, placed: PlacedJob) -> bool:
        """Whether this scheduler has had one of its workers."""
        worker_events = self._events_of(placed)
        return (
            any(event.joined for event in worker_events)
            if placed.job.state == "ended"
            else bool(worker_events)
        )

    def has_joined(self, placed: PlacedJob) -> bool:
        return (placed.log is not None and placed.log.has_registered) or self.was_seen(placed)

    def left_at(self, placed: PlacedJob) -> float:
        """The last time that a worker which was, or could have been, this job's left."""
        own = max((event.at for event in self._events_of(placed) if not event.joined), default=0.0)
        if placed.job.addresses or (placed.log is not None and placed.log.worker_addresses):
            return own
        possible = self._last_nameless_exit if placed.launch.names else self._last_exit
        return max(own, possible if possible >= placed.started_at else 0.0)

    def missing_for(self, placed: PlacedJob, now: float) -> float:
        """The least time for which it can have lacked a worker."""
        since = max(placed.started_at, self.left_at(placed))
        log = placed.log
        if log is not None and log.has_registered and not self.left_at(placed):
            # It left while nobody watched, no earlier than its last line if it said so.
            since = max(since, min(log.modified_epoch or now, now))
        return max(0.0, now - since)
