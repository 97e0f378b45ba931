"""A schedd's ended jobs, asked for sparingly and remembered."""

import time
from collections.abc import Set

from scalewatch.batch.htcondor.jobs import ATTRIBUTES
from scalewatch.batch.htcondor.reader import COMPLETED, REMOVED, Ad, Reader, Schedd, number, string
from scalewatch.model.errors import SourceError
from scalewatch.model.readings import REMEMBER_SECONDS

_MOST_JOBS = 2000
_PAUSE_SECONDS = 170.0  # while the queue keeps the same jobs; some may come and go unseen
_OVERLAP_SECONDS = 300  # a job reaches the history a while after it ends


class History:
    def __init__(self, reader: Reader, schedd: Schedd, constraint: str) -> None:
        self._reader, self._schedd, self._constraint = reader, schedd, constraint
        self._ads: dict[str, Ad] = {}
        self._queued: Set[str] = frozenset()
        self._asked_at = self._answered_at = float("-inf")
        self.note = ""

    def ended(self, queued: Set[str], now: int) -> list[Ad]:
        """The last hour's jobs that are not among `queued`. `now` is on the schedd's clock."""
        changed, self._queued = queued != self._queued, queued
        if (changed and not self.note) or time.monotonic() - self._asked_at > _PAUSE_SECONDS:
            self._ask()
        self._ads = {
            handle: ad
            for handle, ad in self._ads.items()
            if now - number(ad, "EnteredCurrentStatus") <= REMEMBER_SECONDS
        }
        return [ad for handle, ad in self._ads.items() if handle not in queued]

    def _ask(self) -> None:
        self._asked_at = time.monotonic()
        seconds = min(REMEMBER_SECONDS, self._asked_at - self._answered_at + _OVERLAP_SECONDS)
        until = f"EnteredCurrentStatus < time() - {int(seconds)}"
        try:
            ads = self._reader.history(
                self._schedd, self._constraint, ATTRIBUTES, until, _MOST_JOBS
            )
        except SourceError as error:
            self.note = f"Ended jobs on {self._schedd.name} may be missing: {error}"
            return
        self._answered_at, self.note = self._asked_at, ""
        valid = (
            ad for ad in ads if number(ad, "JobStatus") in (REMOVED, COMPLETED) and "ProcId" in ad
        )
        newer = {handle: ad for ad in valid if (handle := string(ad, "GlobalJobId"))}
        self._ads = {**self._ads, **newer}
