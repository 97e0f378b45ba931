"""The monitor: polls every source in a thread of its own, and keeps the assessment current."""

import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any

from scalewatch.analysis.assess import Assessor
from scalewatch.model.assessment import Assessment, ClusterView, JobView
from scalewatch.model.errors import UsageError, describe_bug
from scalewatch.model.workers import TaskSample
from scalewatch.monitor.adapters import Adapters
from scalewatch.monitor.overview import with_overview
from scalewatch.monitor.queues import QueueSource
from scalewatch.monitor.source import Freshness, Source
from scalewatch.monitor.source_set import SourceSet
from scalewatch.settings import Settings

_GATHER_SECONDS = 0.05  # after the first frame, readings that come together are assessed together
_HEAD_START_SECONDS = 0.03
_FIRST_FRAME_SECONDS = 0.25
_UNASKED_SECONDS = 0.5  # how long a command waits for a system that nobody asked for
_SWEEP_SECONDS = 3600.0


class Monitor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.adapters = Adapters(settings)
        self.assessment = Assessment(time.time(), settled=False)
        self._assessor = Assessor(settings.rules)
        self._source_set = SourceSet(self.adapters, self._assessor)
        self.folder = self._source_set.folder
        self.acted_at: dict[str, float] = {}  # when jobs of a live cluster were last ended
        self._lock = threading.RLock()
        self._assessed: list[object] = []
        self._subscribers: list[Callable[[Assessment], None]] = []
        self._polled: set[Source[Any]] = set()
        self._asked = threading.Event()
        self._changed, self._closed = threading.Event(), threading.Event()

    def subscribe(self, callback: Callable[[Assessment], None]) -> None:
        """`callback` gets each new assessment, in a background thread."""
        self._subscribers.append(callback)

    def start(self) -> None:
        # A thread that reads a pipe or a socket waits this long for its turn at every step.
        sys.setswitchinterval(0.001)
        self._changed.set()
        threading.Thread(target=self._keep_assessing, name="assess", daemon=True).start()
        # The controller's answer is the longest wait, so nothing else loads until it is asked.
        self._asked.wait(_HEAD_START_SECONDS)
        self._asked.set()

    def close(self) -> None:
        self._closed.set()
        self._changed.set()
        for source in self._polled:
            source.wake.set()
        self.adapters.close()

    def refresh(self) -> None:
        """Early readings of everything, as far as the shortest cadence allows."""
        for source in self._polled:
            source.request_reading(time.time())

    def awaited(self) -> list[str]:
        """What is being read right now."""
        with self._lock:
            asking = [source for source in self._source_set.sources() if source.is_asking()]
        return sorted({source.label.removeprefix("find-") for source in asking})

    def _keep_assessing(self) -> None:
        swept_at = time.monotonic() - _SWEEP_SECONDS + 10
        while self._changed.wait():
            if self._closed.wait(_GATHER_SECONDS if self.assessment.settled else 0):
                return
            self._changed.clear()
            try:
                assessment = self._assess()
            except Exception as error:
                # No verdict outlives the analysis that stood behind it.
                assessment = self.assessment = Assessment(time.time(), notes=(describe_bug(error),))
            with self._lock:
                sources = self._source_set.sources()
                before, self._polled = self._polled, set(sources)
                logs = list(self._source_set.logs.values())
            for source in (source for source in sources if source not in before):
                threading.Thread(target=self._keep_polling, args=[source], daemon=True).start()
            for source in (*(before - self._polled), *(s for s in logs if s.is_outdated())):
                source.wake.set()
            for callback in self._subscribers:
                callback(assessment)
            if time.monotonic() - swept_at > _SWEEP_SECONDS:
                swept_at = time.monotonic()
                self.folder.sweep()

    def _keep_polling(self, source: Source[Any]) -> None:
        if not isinstance(source, QueueSource) and source not in self._source_set.presences[:1]:
            self._asked.wait()
        while source in self._polled and not self._closed.is_set():
            if isinstance(source, QueueSource) and source.ref.controller and source.published:
                source.request_reading(self.adapters.last_change_at())
            source.wake.clear()
            published = source.published
            # The first queue reading is on screen sooner if packing it for others waits a moment.
            first = published is None and isinstance(source, QueueSource) and source.ref.controller
            if first:
                self._asked.set()
            source.update("pane", self._show_before_sharing if first else None)
            if source.published is not published:
                self._changed.set()
            pause = source.due_at("pane") - time.time()
            source.wake.wait(min(max(pause, 0.2), source.check_shared_seconds))

    def _show_before_sharing(self) -> None:
        self._changed.set()
        self._closed.wait(_FIRST_FRAME_SECONDS)

    def _assess(self) -> Assessment:
        with self._lock:
            source_set = self._source_set
            source_set.follow_readings()
            published: list[object] = [source.published for source in source_set.sources()]
            if list(map(id, published)) != list(map(id, self._assessed)):
                self._assessed = published
                assessment = self._assessor.assess(source_set.readings(), time.time())
                source_set.follow_assessment(assessment)
                self.assessment = with_overview(assessment, source_set)
            return self.assessment

    def _follow(self) -> SourceSet:
        with self._lock:
            self._source_set.follow_readings()
        return self._source_set

    def once(self, freshness: Freshness = "command") -> Assessment:
        """Reads each source once, unless another process has lately. Raises UsageError."""
        source_set = self._source_set
        _update_all([*source_set.presences, *source_set.discoveries], freshness)
        for source in source_set.discoveries:
            if source.stamp and source.stamp.failure and source.stamp.failure.kind == "usage":
                raise UsageError(source.stamp.failure.message)
        queues = list(self._follow().queues.values())
        _update_all(queues, freshness, is_optional=source_set.is_ignorable)
        _update_all(self._follow().schedulers.values(), freshness)
        if not all([logs.reuse(freshness) for logs in self._follow().logs.values()]):  # noqa: C419
            self._assess()  # to learn whose logs matter
            _update_all(source_set.logs.values(), freshness)
        _update_all([s for s in self._follow().schedulers.values() if not s.published], freshness)
        assessment = self._assess()
        if freshness == "command" and not self.settings.floor_seconds:
            # A command has no next reading to wait for, so it takes one now.
            views = (view for cluster in assessment.clusters for view in cluster.live)
            waiting = {view.job.id for view in views if view.awaiting_queue}
            _update_all(self.queues_of(waiting), "action")
        _update_all([*source_set.nodes.values(), *source_set.tasks.values()], freshness)
        assessment = self._assess()
        if freshness == "command":
            self.folder.sweep()
        return assessment

    def queues_of(self, job_ids: Collection[str]) -> dict[QueueSource, list[str]]:
        job_ids = frozenset(job_ids)
        with self._lock:
            queues = list(self._source_set.queues.values()) if job_ids else []
        found = {
            queue: [job.id for job in queue.value.jobs if job.id in job_ids]
            for queue in queues
            if queue.value
        }
        return {queue: ids for queue, ids in found.items() if ids}

    def reread_queues(self, job_ids: Collection[str]) -> dict[QueueSource, list[str]]:
        """Fresh readings, with these jobs' own scripts, of the queues that hold them."""
        queues = self.queues_of(job_ids)
        for queue, ids in queues.items():
            queue.must_read = frozenset(ids)
        _update_all(queues, "action")
        self._changed.set()
        return queues

    def recheck(self, job_ids: Collection[str]) -> Assessment:
        """An assessment in which everything about these jobs was read just now."""
        ids = frozenset(job_ids)
        queues = self.reread_queues(ids)
        source_set = self._follow()
        logs = [source for queue in queues if (source := source_set.logs.get(queue.ref.name))]
        for source in logs:
            source.must_read = ids
        _update_all(logs, "action")
        # The schedulers come last, so that the least time passes between them and the action.
        clusters = [c for c in self._assess().clusters if any(v.job.id in ids for v in c.jobs)]
        _update_all({s for c in clusters for s in self._schedulers_of(c)}, "action")
        self._changed.set()
        return self._assess()

    def _schedulers_of(self, cluster: ClusterView) -> list[Source[Any]]:
        """Through every address that it has."""
        identity = cluster.snapshot.id if cluster.snapshot else None
        with self._lock:
            return [
                source
                for key, source in self._source_set.schedulers.items()
                if (cluster.target and key == cluster.target.key)
                or (source.value and source.value.snapshot.id == identity)
            ]

    def read_log(self, view: JobView) -> list[str]:
        """The most telling of a job's logs, as clean lines. Raises SourceError."""
        from scalewatch.monitor.log_lines import log_lines

        refs = (
            q.ref for q in list(self._source_set.queues.values()) if q.ref.batch == view.job.batch
        )
        return log_lines(self.adapters, view, next((ref.log_advice for ref in refs), ""))

    def read_tasks(self, cluster: ClusterView) -> TaskSample:
        if (target := cluster.target) is None:
            return TaskSample()
        engine = self.adapters.engine(target.engine)
        return engine.read_tasks(target, self.adapters.relay(target), everything=True)


def _update_all(
    sources: Iterable[Source[Any]],
    freshness: Freshness,
    is_optional: Callable[[Any], bool] | None = None,
) -> None:
    """All at once, so that the slowest sets the time and not their sum."""
    threads = {
        source: threading.Thread(target=source.update, args=[freshness], daemon=True)
        for source in list(sources)
        if freshness == "action" or not source.reuse(freshness)
    }
    for thread in threads.values():
        thread.start()
    optional = {source for source in threads if is_optional and is_optional(source)}
    for source in sorted(threads, key=lambda source: source in optional):
        threads[source].join(_UNASKED_SECONDS if source in optional else None)
