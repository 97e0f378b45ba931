"""Leaving a job alone for a while after an attempt on it: every attempt costs controller calls."""

from collections.abc import Iterable
from typing import NamedTuple

FIRST_PAUSE_SECONDS = 30.0
LONGEST_PAUSE_SECONDS = 1800.0


class _Rest(NamedTuple):
    until: float
    seconds: float


class Retries:
    """Each attempt on a job doubles the pause before the next."""

    def __init__(self) -> None:
        self._rests: dict[str, _Rest] = {}

    def record(self, job_ids: Iterable[str], now: float) -> None:
        self._rests = {
            job_id: rest
            for job_id, rest in self._rests.items()
            if now < rest.until + LONGEST_PAUSE_SECONDS
        }
        for job_id in job_ids:
            seconds = FIRST_PAUSE_SECONDS
            if last := self._rests.get(job_id):
                seconds = min(2 * last.seconds, LONGEST_PAUSE_SECONDS)
            self._rests[job_id] = _Rest(now + seconds, seconds)

    def resting(self, now: float) -> set[str]:
        """The ids of the jobs that must not be tried yet."""
        return {job_id for job_id, rest in self._rests.items() if now < rest.until}
