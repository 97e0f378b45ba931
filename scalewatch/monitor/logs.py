"""Reading one queue's job logs: early, once, and again only while a job is in doubt."""

import time
from collections.abc import Sequence

from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job
from scalewatch.model.logs import LogFacts
from scalewatch.model.readings import QueueLogs
from scalewatch.monitor.adapters import Adapters
from scalewatch.monitor.history import History
from scalewatch.monitor.queues import QueueSource
from scalewatch.monitor.shared import SharedFolder
from scalewatch.monitor.source import Source
from scalewatch.monitor.systems import read_facts

_SHORTEST_SECONDS = 2.5
_IN_DOUBT_SECONDS = 5.0
_COSTLY_SECONDS = 20.0
_QUIET_SECONDS = 300.0
_CHECKS_PER_SECOND = 20  # each is a call to a file server that the whole site shares
_ROUND_SECONDS = 8.0
_COSTLY_PER_ROUND = 50
_LAST_WORDS_SECONDS = 10.0
_UNCLAIMED_SECONDS = 900.0
NO_LOGS = QueueLogs({}, (), {})


class LogSource(Source[QueueLogs]):
    patience_seconds = _ROUND_SECONDS + 5

    def __init__(
        self, folder: SharedFolder, adapters: Adapters, history: History, queue: QueueSource
    ) -> None:
        super().__init__(folder, "logs", queue.name, QueueLogs)
        self._adapters, self._history, self._queue = adapters, history, queue
        self._jobs: Sequence[Job] = ()
        self._short_lived: Sequence[str] = ()
        self._healthy_ids: frozenset[str] = frozenset()
        self._spent_seconds = 0.0
        self._checked_at: dict[str, float] = {}

    def follow(self, jobs: Sequence[Job], short_lived: Sequence[str]) -> None:
        """The worker jobs that have started, and other logs that may soon be deleted."""
        self._jobs, self._short_lived = jobs, short_lived

    def follow_verdicts(self, healthy_ids: frozenset[str]) -> None:
        """The jobs whose workers are all accounted for."""
        self._healthy_ids = healthy_ids
        if self.is_outdated():
            self.wake.set()

    def _wanted(self) -> list[tuple[Job, str]]:
        state, costly = self.value or NO_LOGS, self._queue.ref.costly_logs
        finished = set(state.finished)
        return [
            (job, path)
            for job in self._jobs
            if not (costly and job.id in self._healthy_ids)
            for path in job.logs
            if (job.state == "ended" and path not in finished)
            or (
                job.state != "ended"
                and (job.id not in self._healthy_ids or path not in state.facts)
            )
        ]

    def is_outdated(self) -> bool:
        """A log that has never been read may name the job's scheduler, or be deleted soon."""
        if self._queue.ref.costly_logs:
            return False
        facts = (self.value or NO_LOGS).facts
        paths = (path for job in self._jobs for path in job.logs)
        return any(path not in facts for path in (*paths, *self._short_lived))

    def shortest_pause(self) -> float:
        shortest = _COSTLY_SECONDS if self._queue.ref.costly_logs else _SHORTEST_SECONDS
        return min(shortest, self._adapters.settings.interval_seconds or shortest)

    def usual_pause(self) -> float:
        if self._short_lived:
            return _SHORTEST_SECONDS
        if not (count := len(self._wanted())):
            return _QUIET_SECONDS
        light = max(count / _CHECKS_PER_SECOND, 50 * self._spent_seconds)
        return max(self.shortest_pause(), _IN_DOUBT_SECONDS, min(light, 60.0))

    def fetch(self, now: float, fresh: bool) -> QueueLogs:
        before = self.value or QueueLogs(self._history.logs(now) if self._jobs else {}, (), {})
        claimed = {path: job for job in self._jobs for path in job.logs}
        unclaimed = {
            path: seen_at
            for path, seen_at in (before.unclaimed | dict.fromkeys(self._short_lived, now)).items()
            if path not in claimed and now - seen_at < _UNCLAIMED_SECONDS
        }
        facts = {p: log for p, log in before.facts.items() if p in claimed or p in unclaimed}
        finished = [p for p in before.finished if p in claimed and claimed[p].state == "ended"]
        reading = self._queue.reading()
        since_queue = now - (reading.stamp.good_at or now) if reading else 0.0

        began, cpu_began, final = time.monotonic(), time.thread_time(), {}
        for path, job in self._in_turn(facts, fresh, claimed):
            if not fresh and time.monotonic() - began > _ROUND_SECONDS:
                break
            facts[path] = self._read(job, path, facts.get(path, LogFacts()))
            self._checked_at[path] = now
            if job and job.state == "ended":
                if facts[path].last_lines and facts[path] != before.facts.get(path, LogFacts()):
                    final[path] = facts[path]
                if job.times.ended_seconds_ago + since_queue >= _LAST_WORDS_SECONDS:
                    finished.append(path)
                    if facts[path].last_lines:
                        final[path] = facts[path]
        self._spent_seconds = time.thread_time() - cpu_began
        self._checked_at = {path: at for path, at in self._checked_at.items() if path in facts}
        self._history.add_logs(final, now)
        # The same object when nothing changed, so that the analysis can keep its work.
        return QueueLogs(
            before.facts if facts == before.facts else facts, tuple(finished), unclaimed
        )

    def _in_turn(
        self, facts: dict[str, LogFacts], fresh: bool, claimed: dict[str, Job]
    ) -> list[tuple[str, Job | None]]:
        if fresh:
            return [(path, job) for path, job in claimed.items() if job.id in self.job_ids]
        wanted: dict[str, Job | None] = {path: claimed.get(path) for path in self._short_lived}
        wanted.update((path, job) for job, path in self._wanted())
        turns = sorted(
            wanted.items(), key=lambda item: (item[0] in facts, self._checked_at.get(item[0], 0.0))
        )
        return turns[:_COSTLY_PER_ROUND] if self._queue.ref.costly_logs else turns

    def _read(self, job: Job | None, path: str, known: LogFacts) -> LogFacts:
        from scalewatch.host import files

        signature = "" if known.error else known.signature
        try:
            if job is None:
                text = files.read_log(path, signature)
            else:
                text = self._adapters.batch(job.batch).read_log(job, path, signature)
        except SourceError as error:
            return known._replace(error=str(error))
        if text is None:
            return known
        return read_facts(text)._replace(
            signature=text.signature, modified_epoch=text.modified_epoch
        )
