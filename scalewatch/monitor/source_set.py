"""Which sources there are. Each reading can bring new ones, or make old ones needless."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from scalewatch.analysis.assess import Assessor
from scalewatch.model.assessment import Assessment
from scalewatch.model.launches import Target
from scalewatch.model.logs import LogFacts
from scalewatch.model.readings import QueueReading, Readings
from scalewatch.monitor.adapters import Adapters
from scalewatch.monitor.discovery import DiscoverySource, PresenceSource
from scalewatch.monitor.history import History
from scalewatch.monitor.logs import LogSource
from scalewatch.monitor.queues import NodesSource, QueueSource
from scalewatch.monitor.schedulers import SchedulerSource, TasksSource
from scalewatch.monitor.shared import SharedFolder
from scalewatch.monitor.source import Source

S = TypeVar("S")


def _kept_or_made(
    before: dict[str, S], keys: Iterable[str], make: Callable[[str], S]
) -> dict[str, S]:
    return {key: before.get(key) or make(key) for key in keys}


class SourceSet:
    """Not thread-safe: the monitor holds a lock around it."""

    def __init__(self, adapters: Adapters, assessor: Assessor) -> None:
        sandbox = adapters.settings.sandbox_folder
        self.folder, self.history = SharedFolder(sandbox), History(sandbox)
        self._adapters, self._assessor = adapters, assessor
        self.presences = [PresenceSource(self.folder, adapters, n) for n in adapters.batch_names]
        engines = () if sandbox else adapters.engine_names
        self.discoveries = [DiscoverySource(self.folder, adapters, name) for name in engines]
        self.queues: dict[str, QueueSource] = {}  # these three by the queue's name
        self.logs: dict[str, LogSource] = {}
        self.nodes: dict[str, NodesSource] = {}
        self.schedulers: dict[str, SchedulerSource] = {}  # these two by the target's key
        self.tasks: dict[str, TasksSource] = {}
        self._log_parts: list[dict[str, LogFacts]] = []
        self._all_logs: dict[str, LogFacts] = {}

    def sources(self) -> list[Source[Any]]:
        found = (self.queues, self.logs, self.nodes, self.schedulers, self.tasks)
        return [*self.presences, *self.discoveries, *(s for d in found for s in d.values())]

    def is_ignorable(self, queue: QueueSource) -> bool:
        """A system that nobody asked for matters only once it has shown a worker."""
        stamp, state = queue.published or (queue.stamp, queue.value)
        failure = stamp and stamp.failure
        if state is None and failure and failure.kind == "unconfigured":
            return not self._adapters.settings.batch
        has_workers = state is not None and any(la.engine for la in state.launches.values())
        has_rival = any(not (q.ref.speculative or q.ref.local) for q in self.queues.values())
        return queue.ref.speculative and has_rival and not has_workers

    def readings(self) -> Readings:
        queues: list[QueueReading] = [
            reading
            for queue in self.queues.values()
            if (reading := queue.reading()) and not self.is_ignorable(queue)
        ]
        parts = [s.published[1].facts for s in self.logs.values() if s.published and s.published[1]]
        if list(map(id, parts)) != list(map(id, self._log_parts)):
            self._log_parts = parts
            self._all_logs = {path: facts for part in parts for path, facts in part.items()}
        named: list[Target] = [
            t for s in self.discoveries if s.published for t in s.published[1] or ()
        ]
        return Readings(
            tuple(queues),
            {key: r for key, source in self.schedulers.items() if (r := source.reading())},
            self._all_logs,
            tuple(named),
            tuple(node for source in self.nodes.values() for node in _if_good(source) or ()),
            tuple((key, tasks) for key, s in self.tasks.items() if (tasks := _if_good(s))),
        )

    def follow_readings(self) -> None:
        """Adds a source for each queue found, and for each scheduler and log that its jobs name."""
        shared = (self.folder, self._adapters, self.history)
        found = (s.published[1].queues for s in self.presences if s.published and s.published[1])
        refs = {ref.name: ref for queues in found for ref in queues}
        same = {name: queue for name, queue in self.queues.items() if queue.ref == refs.get(name)}
        self.queues = _kept_or_made(same, refs, lambda name: QueueSource(*shared, refs[name]))

        readings = self.readings()
        targets = self._assessor.targets(readings)
        indexes = {index.queue.ref.name: index for index in self._assessor.indexes(readings)}
        in_use = {target.key for target in readings.named}
        in_use.update(key for index in indexes.values() for key in (*index.live, *index.waiting))
        self.schedulers = _kept_or_made(
            self.schedulers, targets, lambda key: SchedulerSource(*shared, targets[key])
        )
        for key, scheduler in self.schedulers.items():
            scheduler.target, scheduler.in_use = targets[key], key in in_use

        short_lived = {
            name: [p for key in index.targets for p in self.schedulers[key].short_lived_logs]
            for name, index in indexes.items()
        }
        self.logs = _kept_or_made(
            {name: logs for name, logs in self.logs.items() if name in same},
            (name for name, index in indexes.items() if index.started or short_lived[name]),
            lambda name: LogSource(*shared, self.queues[name]),
        )
        for name, logs in self.logs.items():
            logs.jobs = indexes[name].jobs_with_logs
            logs.short_lived = short_lived[name]

    def follow_assessment(self, assessment: Assessment) -> None:
        """Adds the sources that only some states call for, and hurries those that lag."""
        live = [view for cluster in assessment.clusters for view in cluster.live]
        healthy_ids = frozenset(
            view.job.id
            for view in live
            if view.verdict in ("working", "idle")
            and (view.match == "exact" or view.expected == 0)
            and len(view.workers) >= (view.expected or 0)
        )
        for logs in self.logs.values():
            logs.healthy_ids = healthy_ids
        indexes = self._assessor.indexes(self.readings())
        idle_in = {view.job.batch for view in live if view.verdict == "idle"}
        self.nodes = _kept_or_made(
            self.nodes,
            (
                i.queue.ref.name
                for i in indexes
                if i.waits_for_resources and i.queue.ref.batch in idle_in
            ),
            lambda name: NodesSource(self.folder, self._adapters, self.queues[name]),
        )
        self.tasks = _kept_or_made(
            self.tasks,
            (
                cluster.target.key
                for cluster in assessment.clusters
                if cluster.target and cluster.scheduler == "up" and cluster.snapshot
                if cluster.snapshot.has_tasks
            ),
            lambda key: TasksSource(self.folder, self._adapters, self.schedulers[key]),
        )
        for cluster in assessment.clusters:
            if not cluster.queue or not (queue := self.queues.get(cluster.queue.name)):
                continue
            # A worker that comes or goes, or a scheduler that goes, says that the queue has moved.
            queue.request_reading(cluster.worker_events[-1].at if cluster.worker_events else 0.0)
            source = self.schedulers.get(cluster.target.key) if cluster.target else None
            if source and source.stamp and cluster.live:
                queue.request_reading(source.stamp.failing_since or 0.0)


def _if_good(source: Source[S]) -> S | None:
    published = source.published
    return published[1] if published and published[0].failure is None else None
