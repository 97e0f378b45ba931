"""Doing what was planned: recheck, act by exact id, verify in the queue, and log."""

import time
from collections.abc import Callable, Sequence

from scalewatch.actions.action_log import ActionLog
from scalewatch.actions.planning import chosen
from scalewatch.actions.recheck import LEAST_IDLE_SECONDS, objection
from scalewatch.model.assessment import Assessment, ClusterView, JobView
from scalewatch.model.errors import SourceError, describe_bug
from scalewatch.model.plans import Outcome, Plan
from scalewatch.model.words import plural
from scalewatch.monitor.monitor import Monitor
from scalewatch.monitor.queues import QueueSource

# Pauses between the queue readings that verify an action.
_AFTER_CANCEL = (0.3, 1.0, 2.0, 4.0, 8.0, 15.0)
_AFTER_RETIRING = (2.0, 3.0, 5.0)
_AFTER_ASKING = (2.0, 3.0, 5.0, 10.0, 10.0, 15.0, 15.0)
_ANOTHER_ACTION_SECONDS = 120.0


def carry_out(
    monitor: Monitor, plan: Plan, progress: Callable[[str], None] = lambda line: None
) -> Outcome:
    planned = tuple(step.view.job.id for step in plan.steps)
    if monitor.settings.read_only:
        why = monitor.settings.read_only_because or "scalewatch is read-only"
        return Outcome(plan.action, planned, failed=tuple((job_id, why) for job_id in planned))
    if not planned:
        return Outcome(plan.action)
    run = _Run(monitor, plan, progress)
    progress(f"Rechecking {plural(len(planned), 'job')}")
    # One action at a time, so that a second pane's recheck sees what the first has done.
    with monitor.folder.locked("action", _ANOTHER_ACTION_SECONDS):
        try:
            run.go()
        except Exception as error:
            why = str(error) if isinstance(error, SourceError) else describe_bug(error)
            run.failed |= {job_id: why for job_id in planned if not run.is_settled(job_id)}
    outcome = Outcome(
        plan.action, planned, tuple(run.done), tuple(run.spared.items()), tuple(run.failed.items())
    )
    run.action_log.ends(outcome)
    outcome = outcome._replace(notes=tuple(filter(None, [*run.notes, run.action_log.problem])))
    for step in plan.steps:
        if step.view.job.id in run.done and step.view.verdict != "orphan":
            monitor.acted_at[step.cluster] = run.began_at
    return outcome


class _Run:
    def __init__(self, monitor: Monitor, plan: Plan, progress: Callable[[str], None]) -> None:
        self.monitor, self.plan, self.progress = monitor, plan, progress
        self.action_log = ActionLog(monitor, plan.action)
        self.began_at = time.time()
        self.done: dict[str, None] = {}
        self.spared: dict[str, str] = {}
        self.failed: dict[str, str] = {}
        self.notes: dict[str, None] = {}
        self._queue_of: dict[str, QueueSource] = {}
        self._cluster_of = {step.view.job.id: step.cluster for step in plan.steps}

    def is_settled(self, job_id: str) -> bool:
        return job_id in self.done or job_id in self.spared or job_id in self.failed

    def go(self) -> None:
        if self.plan.action == "release":
            # A quick hand can ask for a job that has only just been seen idle.
            newest = max(step.view.idle_since or 0.0 for step in self.plan.steps)
            time.sleep(min(max(0.0, newest + LEAST_IDLE_SECONDS - time.time()), LEAST_IDLE_SECONDS))
        standing = self._recheck()
        if self.plan.action != "release":
            self._verify(self._cancel([view for _, view in standing]), _AFTER_CANCEL)
            return
        clusters = {cluster.id: cluster for cluster, _ in standing if cluster}
        for position, cluster_id in enumerate(clusters):
            # Releasing one cluster takes seconds, which is too long for the next one's readings.
            standing = self._recheck(cluster_id) if position else standing
            own = [
                (cluster, view)
                for cluster, view in standing
                if cluster and cluster.id == cluster_id
            ]
            if own:
                self._release(own[0][0], [view for _, view in own])

    def _read_again(self, ids: Sequence[str]) -> Assessment:
        assessment = self.monitor.recheck(ids)
        for queue, own in self.monitor.queues_of(ids).items():
            self._queue_of |= dict.fromkeys(own, queue)
        return assessment

    def _queue_failure(self, job_id: str) -> str:
        queue = self._queue_of.get(job_id)
        return queue.stamp.failure.message if queue and queue.stamp and queue.stamp.failure else ""

    def _recheck(self, cluster_id: str | None = None) -> list[tuple[ClusterView | None, JobView]]:
        steps = [
            step
            for step in self.plan.steps
            if cluster_id in (None, step.cluster) and not self.is_settled(step.view.job.id)
        ]
        ids = [step.view.job.id for step in steps]
        assessment = self._read_again(ids)
        fresh = {view.job.id: (cluster, view) for cluster, view in chosen(assessment, ids)}
        standing = []
        for step, job_id in zip(steps, ids, strict=True):
            cluster, view = fresh.get(job_id, (None, None))
            if failure := self._queue_failure(job_id):
                self.failed[job_id] = f"nothing was done, since {failure}"
            elif why := objection(self.plan, step.view, view, time.time()):
                self.spared[job_id] = why
            elif job_id not in self._queue_of:
                self.spared[job_id] = "no batch system that scalewatch reads lists it"
            elif view is not None:
                standing.append((cluster, view))
        return standing

    def _cancel(self, views: Sequence[JobView]) -> list[JobView]:
        """Returns those that were sent, since only the queue can say how it went."""
        if not views:
            return []
        self.progress(f"Cancelling {plural(len(views), 'job')}")
        by_cluster: dict[str, list[JobView]] = {}
        by_queue: dict[QueueSource, list[JobView]] = {}
        for view in views:
            by_cluster.setdefault(self._cluster_of[view.job.id], []).append(view)
            by_queue.setdefault(self._queue_of[view.job.id], []).append(view)
        for cluster_id, own in by_cluster.items():
            self.action_log.intends(cluster_id, own, "cancel")
        for queue, own in by_queue.items():
            system, jobs = self.monitor.adapters.batch(queue.ref.batch), [v.job for v in own]
            try:
                self.failed |= system.cancel(queue.ref, jobs, f"scalewatch {self.plan.action}")
            except SourceError as error:
                self.failed |= {job.id: str(error) for job in jobs}
        return list(views)

    def _release(self, cluster: ClusterView, views: Sequence[JobView]) -> None:
        assert cluster.target is not None
        assert cluster.snapshot is not None
        self.progress(f"Releasing {plural(len(views), 'job')}")
        self.action_log.intends(cluster.id, views, "release")
        adapters, anonymous = self.monitor.adapters, cluster.snapshot.anonymous
        workers = {v.job.id: (v.pool or v.workers) if anonymous else v.workers for v in views}
        try:
            answers = adapters.engine(cluster.engine).release(
                cluster.target, cluster.snapshot, workers, adapters.relay(cluster.target)
            )
        except SourceError as error:
            self.failed |= dict.fromkeys(workers, str(error))
            return
        then: dict[str, list[JobView]] = {"cancel": [], "wait": [], "wait-or-cancel": []}
        for view in views:
            answer = answers.get(view.job.id)
            if answer is None or answer.then == "refused":
                self.spared[view.job.id] = answer.message if answer else "its scheduler refused"
                continue
            # A job that restarts its own process would only join again while we waited.
            at_once = answer.then == "wait-or-cancel" and view.job.respawns
            then["cancel" if at_once else answer.then].append(view)
            self.notes[answer.message] = None
        cancelled = self._cancel(then["cancel"])
        lingering = self._await_leaving(then["wait-or-cancel"], _AFTER_RETIRING)
        cancelled += self._cancel(self._still_without_workers(lingering, cluster))
        self._verify(cancelled, _AFTER_CANCEL)
        self._verify(then["wait"], _AFTER_ASKING)

    def _still_without_workers(self, views: Sequence[JobView], was: ClusterView) -> list[JobView]:
        old_strays = {worker.address for worker in was.strays}
        ids = [view.job.id for view in views]
        fresh = {v.job.id: (c, v) for c, v in chosen(self._read_again(ids), ids)} if ids else {}
        empty = []
        for before in views:
            cluster, view = fresh.get(before.job.id, (None, None))
            if view is None or view.job.state == "ended":
                self.done[before.job.id] = None
            elif self._queue_failure(view.job.id) or cluster is None or cluster.scheduler != "up":
                self.failed[view.job.id] = "its workers retired, but it could not be checked again"
            elif view.workers or view.pool or view.job.run != before.job.run:
                self.spared[view.job.id] = "it has a registered worker again"
            elif any(worker.address not in old_strays for worker in cluster.strays):
                self.spared[view.job.id] = "a new worker has joined that could be its own"
            else:
                empty.append(view)
        return empty

    def _await_leaving(self, views: Sequence[JobView], pauses: Sequence[float]) -> list[JobView]:
        """Returns those that are still in the queue."""
        staying = list(views)
        for pause in pauses:
            if not staying:
                break
            self.progress(f"Waiting for {plural(len(staying), 'job')} to leave the queue")
            time.sleep(pause)
            queues = self.monitor.reread_queues([view.job.id for view in staying])
            there = {
                (job.id, mark)
                for queue in queues
                for job in (queue.value.jobs if queue.value else ())
                if job.state != "ended" and not job.leaving
                # One of the two can change when a job starts, but never both.
                for mark in (job.handle, job.script_key)
            }
            for view in staying:
                job = view.job
                if there.isdisjoint([(job.id, job.handle), (job.id, job.script_key)]):
                    self.done[view.job.id] = None
                    self.failed.pop(view.job.id, None)
            # One look is enough for a job whose cancellation the batch system refused.
            staying = [view for view in staying if not self.is_settled(view.job.id)]
        return staying

    def _verify(self, views: Sequence[JobView], pauses: Sequence[float]) -> None:
        for view in self._await_leaving(views, pauses):
            failure = self._queue_failure(view.job.id)
            unseen = f"it was told to end, but that cannot be verified: {failure}"
            still = f"it is still in the queue after {sum(pauses):.0f} s"
            self.failed[view.job.id] = unseen if failure else still
