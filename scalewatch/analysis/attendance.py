"""When each job's workers came and went."""

from collections.abc import Iterable, Sequence

from scalewatch.analysis.placement import Placed
from scalewatch.model.readings import Move
from scalewatch.model.workers import Worker


class Attendance:
    def __init__(self, moves: Sequence[Move]) -> None:
        self.is_empty = not moves
        self._joins: dict[str, float] = {}
        self._marks: dict[str, list[Move]] = {}
        self._last_exit = self._last_nameless_exit = 0.0
        for move in moves:
            if move.joined:
                self._joins[move.address] = move.at
            else:
                self._last_exit = move.at
                self._last_nameless_exit = self._last_nameless_exit if move.name else move.at
            for mark in filter(None, (move.name, move.address, move.ip)):
                self._marks.setdefault(mark, []).append(move)

    def joined_at(self, workers: Iterable[Worker]) -> float | None:
        times = (self._joins[w.address] for w in workers if w.address in self._joins)
        return min(times, default=None)

    def last_join_at(self, workers: Iterable[Worker]) -> float:
        return max((self._joins.get(worker.address, 0.0) for worker in workers), default=0.0)

    def _moves_of(self, placed: Placed) -> list[Move]:
        """Names are reused, so only moves during this run count."""
        logged = placed.log.worker_addresses if placed.log else ()
        start = placed.started_at - 1
        end = start + placed.job.run_seconds + 2 if placed.job.state == "ended" else float("inf")
        return [
            move
            for mark in (*placed.launch.names, *logged, *placed.job.addresses)
            for move in self._marks.get(mark, ())
            if start <= move.at and (move.at <= end or not move.joined)
        ]

    def was_seen(self, placed: Placed) -> bool:
        """Whether this scheduler has had one of its workers."""
        moves = self._moves_of(placed)
        return any(move.joined for move in moves) if placed.job.state == "ended" else bool(moves)

    def has_joined(self, placed: Placed) -> bool:
        return (placed.log is not None and placed.log.has_registered) or self.was_seen(placed)

    def left_at(self, placed: Placed) -> float:
        """The last time that a worker which was, or could have been, this job's left."""
        own = max((move.at for move in self._moves_of(placed) if not move.joined), default=0.0)
        if placed.job.addresses or (placed.log is not None and placed.log.worker_addresses):
            return own
        possible = self._last_nameless_exit if placed.launch.names else self._last_exit
        return max(own, possible if possible >= placed.started_at else 0.0)

    def missing_for(self, placed: Placed, now: float) -> float:
        """The least time for which it can have lacked a worker."""
        since = max(placed.started_at, self.left_at(placed))
        log = placed.log
        if log is not None and log.has_registered and not self.left_at(placed):
            # It left while nobody watched, no earlier than its last line if it said so.
            since = max(since, min(log.modified_epoch or now, now))
        return max(0.0, now - since)
