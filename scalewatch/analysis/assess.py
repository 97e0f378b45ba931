"""From readings to the assessment."""

from collections.abc import Iterable
from itertools import chain

from scalewatch.analysis import clusters, findings
from scalewatch.analysis.clusters import Members
from scalewatch.analysis.finding_context import FindingContext
from scalewatch.analysis.index import JobGroup, QueueIndex, add_target
from scalewatch.analysis.join import HostMap
from scalewatch.analysis.placement import PlacedJob
from scalewatch.model.assessment import Assessment, ClusterView, Rules, SourceStatus
from scalewatch.model.jobs import QueueRef
from scalewatch.model.launches import Launch, Target
from scalewatch.model.readings import QueueReading, Readings, SchedulerReading


class Assessor:
    """Keeps the work done on each queue for as long as its reading stands."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._indexes: dict[str, QueueIndex] = {}
        self._hosts = HostMap({})

    def indexes(self, readings: Readings) -> list[QueueIndex]:
        before, self._indexes = self._indexes, {}
        for queue in readings.queues:
            index = before.get(queue.ref.name)
            if index is None or index.queue is not queue:
                index = QueueIndex(queue)
            index.apply_logs(readings.logs)
            self._indexes[queue.ref.name] = index
        if self._indexes != before:
            states = (queue.state for queue in readings.queues if queue.state)
            self._hosts = HostMap({h: ips for state in states for h, ips in state.host_ips.items()})
        return list(self._indexes.values())

    def targets(self, readings: Readings) -> dict[str, Target]:
        """Every scheduler that a job or the user names."""
        targets: dict[str, Target] = {}
        for index in self.indexes(readings):
            for target in index.targets.values():
                add_target(targets, target)
        for target in readings.named:
            add_target(targets, target)
        return targets

    def assess(self, readings: Readings, now: float) -> Assessment:
        targets = self.targets(readings)
        indexes = list(self._indexes.values())
        tasks, named = dict(readings.tasks), {target.key for target in readings.named}
        views, sources = [], [_queue_source(queue) for queue in readings.queues]
        for keys in _same_schedulers(indexes, targets, readings):
            members = _members(keys, indexes, targets, readings)
            view = clusters.build(members, self._hosts, self._rules, now)
            views.append(view._replace(tasks=tasks.get(keys[0])))
            sources += _scheduler_sources(view, members.reading, not named.isdisjoint(keys))
        views.sort(key=lambda view: (_is_over(view), view.id))
        needing_room = tuple(chain.from_iterable(index.needing_room for index in indexes))
        context = FindingContext(now, self._rules, tuple(views), needing_room, readings.nodes)
        return Assessment(
            taken_at=now,
            sources=tuple(sources),
            clusters=context.clusters,
            other_jobs=tuple(chain.from_iterable(index.others for index in indexes)),
            findings=findings.find_all(context),
            notes=tuple(note for q in readings.queues if q.state for note in q.state.notes),
        )


def _is_over(cluster: ClusterView) -> bool:
    return cluster.counts.keys() == {"ended"} and cluster.scheduler != "up"


def _same_schedulers(
    indexes: list[QueueIndex], targets: dict[str, Target], readings: Readings
) -> Iterable[list[str]]:
    """Keys that answered with one scheduler id, the one to go by first."""
    of_jobs = set(chain.from_iterable(chain(i.live, i.waiting, i.ended) for i in indexes))
    by_identity: dict[tuple[str, str], list[str]] = {}
    for key in sorted(of_jobs | targets.keys()):
        reading = readings.schedulers.get(key)
        identity = ("id", reading.state.snapshot.id) if reading and reading.state else ("key", key)
        by_identity.setdefault(identity, []).append(key)

    def preference(key: str) -> tuple[bool, bool, bool]:
        reading = readings.schedulers.get(key)
        failed = reading is None or reading.stamp.failure is not None
        own_name = reading is not None and reading.state and reading.state.snapshot.address == key
        return failed, not own_name, key not in of_jobs

    return (sorted(keys, key=preference) for keys in by_identity.values())


def _members(
    keys: list[str], indexes: list[QueueIndex], targets: dict[str, Target], readings: Readings
) -> Members:
    pairs = [(index, key) for index in indexes for key in keys]
    live = [placed for index, key in pairs for placed in index.live.get(key, ())]
    waiting = [index.waiting[key] for index, key in pairs if key in index.waiting]
    ended = [index.ended[key] for index, key in pairs if key in index.ended]
    target, reading = targets.get(keys[0]), readings.schedulers.get(keys[0])
    others = chain(live, *(group.jobs for group in ended))
    scheduler_jobs = [placed for placed in others if placed.launch.runs_scheduler]
    scheduler_jobs += [
        p for i in indexes for p in i.scheduler_jobs_waiting if p.cluster_key in keys
    ]
    if not (waiting or any(placed.expected != 0 for placed in live)) and reading is not None:
        asked_for, queued = _jobs_it_asked_for(reading), JobGroup()
        live += [placed for placed in asked_for if placed.job.state == "running"]
        queued.jobs = [placed for placed in asked_for if placed.job.state in ("queued", "held")]
        waiting = [queued] if queued.jobs else []
    same_address = target and sum(t.address == target.address for t in targets.values()) > 1
    cluster_id = target.address if target and not same_address else keys[0]
    return Members(cluster_id, target, reading, live, waiting, ended, scheduler_jobs)


def _jobs_it_asked_for(reading: SchedulerReading) -> list[PlacedJob]:
    """Without a batch system to ask, a scheduler's own list of nodes stands for the jobs."""
    if reading.state is None or reading.stamp.failure is not None:
        return []
    target = reading.target
    queue = QueueReading(QueueRef(target.engine, target.engine, ""), reading.stamp, None)
    launch = Launch(target.engine, other_work="only its scheduler has listed it")
    forbidden = "no batch system that scalewatch reads lists it"
    return [
        PlacedJob(
            job._replace(
                cancelling=job.cancelling._replace(forbidden=job.cancelling.forbidden or forbidden)
            ),
            launch,
            queue,
            target,
        )
        for job in reading.state.snapshot.jobs
    ]


def _queue_source(queue: QueueReading) -> SourceStatus:
    failure = queue.stamp.failure
    error = failure.message if failure else None
    return SourceStatus(queue.ref.name, queue.ref.batch, not failure, error, queue.stamp.good_at)


def _scheduler_sources(
    cluster: ClusterView, reading: SchedulerReading | None, named: bool
) -> list[SourceStatus]:
    if cluster.target is None or (_is_over(cluster) and not named):
        return []
    name = f"{cluster.engine} {cluster.id}"
    if reading is None:
        return [SourceStatus(name, cluster.engine, False, cluster.scheduler_note, pending=True)]
    if cluster.scheduler == "gone":  # proof that it is gone is an answer
        return [SourceStatus(name, cluster.engine, True, None, reading.stamp.taken_at)]
    up = cluster.scheduler == "up"
    return [
        SourceStatus(
            name, cluster.engine, up, cluster.scheduler_note or None, reading.stamp.good_at
        )
    ]
