"""Releasing idle jobs: the scheduler lets their workers go, and then the jobs end."""

import time
from collections.abc import Sequence

from scalewatch.actions import recheck
from scalewatch.actions.run import FreshJob, Run
from scalewatch.model.assessment import ClusterView, JobView
from scalewatch.model.errors import SourceError
from scalewatch.model.plans import Step
from scalewatch.model.words import plural
from scalewatch.model.workers import Release

LEAST_IDLE_SECONDS = 1.0
_JITTER_SECONDS = 0.5
# Pauses between the queue readings that wait for a job to end.
_AFTER_RETIRING = (2.0, 3.0, 5.0)
_AFTER_ASKING = (2.0, 3.0, 5.0, 10.0, 10.0, 15.0, 15.0)


def release_jobs(run: Run) -> None:
    _wait_out_first_idleness(run)

    def objection(planned: JobView, fresh: JobView) -> str:
        return against_releasing(planned, fresh, time.time(), run.plan.idle_seconds)

    by_cluster: dict[str, list[Step]] = {}
    for step in run.plan.steps:
        by_cluster.setdefault(step.cluster, []).append(step)
    # Releasing one cluster takes seconds, so each is rechecked just before its own turn.
    for steps in by_cluster.values():
        standing = run.recheck(steps, objection)
        for cluster, views in _by_fresh_cluster(standing):
            _release_from(run, cluster, views)


def against_releasing(planned: JobView, fresh: JobView, now: float, idle_seconds: float) -> str:
    """Why the job must be spared; empty when the release stands."""
    if fresh.idle_since is None or planned.idle_since is None:
        return "it has a task again" if fresh.verdict == "working" else f"it is now {fresh.verdict}"
    if not fresh.releasable:
        return fresh.kept_because or "it can no longer be released"
    workers = fresh.workers + fresh.pool
    if any(worker.worked is None and worker.idle_seconds is None for worker in workers):
        # Asked for by hand, it is left to the engine, which loses no task either way.
        return "short tasks pass unseen here, so no timeout can be trusted" if idle_seconds else ""
    if fresh.idle_since > planned.idle_since + _JITTER_SECONDS:
        return "it has had a task since"
    if now - fresh.idle_since < max(idle_seconds, LEAST_IDLE_SECONDS):
        return "it has not been seen idle for long enough"
    return ""


def _wait_out_first_idleness(run: Run) -> None:
    """The user can ask for a job that has only just been seen idle."""
    newest = max(step.view.idle_since or 0.0 for step in run.plan.steps)
    missing = newest + LEAST_IDLE_SECONDS - time.time()
    if missing > 0:
        run.pause(min(missing, LEAST_IDLE_SECONDS))


def _by_fresh_cluster(standing: Sequence[FreshJob]) -> list[tuple[ClusterView, list[JobView]]]:
    groups: dict[str, tuple[ClusterView, list[JobView]]] = {}
    for cluster, view in standing:
        assert cluster is not None  # it is idle, so it is a worker
        groups.setdefault(cluster.id, (cluster, []))[1].append(view)
    return list(groups.values())


def _release_from(run: Run, cluster: ClusterView, views: Sequence[JobView]) -> None:
    run.progress(f"Releasing {plural(len(views), 'job')}")
    run.log.intends(cluster.id, views, "release")
    try:
        answers = _ask_engine(run, cluster, views)
    except SourceError as error:
        run.ledger.fail_with(error, [view.job.id for view in views])
        return

    to_cancel, retired, left_to_owner = [], [], []
    for view in views:
        answer = answers.get(view.job.id, Release("refused", "its scheduler refused"))
        if answer.then == "refused":
            run.ledger.spare(view.job.id, answer.message)
            continue
        run.ledger.note(answer.message)
        if answer.then == "wait":
            left_to_owner.append(view)
        elif answer.then == "cancel" or view.job.cancelling.auto_restarts:
            # A job that restarts its own process would only join again while we waited.
            to_cancel.append(view)
        else:
            retired.append(view)

    run.cancel(to_cancel)
    lingering = run.wait(retired, _AFTER_RETIRING)
    empty = _still_without_workers(run, lingering, cluster)
    run.cancel(empty)
    run.verify(to_cancel + empty)
    run.verify(left_to_owner, _AFTER_ASKING)


def _ask_engine(run: Run, cluster: ClusterView, views: Sequence[JobView]) -> dict[str, Release]:
    target, snapshot = cluster.target, cluster.snapshot
    assert target is not None
    assert snapshot is not None
    if snapshot.anonymous:
        workers = {view.job.id: view.pool or view.workers for view in views}
    else:
        workers = {view.job.id: view.workers for view in views}
    adapters = run.monitor.adapters
    engine = adapters.engine(cluster.engine)
    return engine.release(target, snapshot, workers, adapters.relay(target))


def _still_without_workers(run: Run, views: Sequence[JobView], was: ClusterView) -> list[JobView]:
    """The jobs that may now be cancelled. The others are recorded."""
    old_strays = {worker.address for worker in was.strays}
    fresh_jobs = run.read_again([view.job.id for view in views])
    unchecked = "its workers retired, but it could not be checked again"
    empty = []
    for before in views:
        job_id = before.job.id
        if run.queue_failure(job_id) or job_id not in fresh_jobs:
            run.ledger.fail_unread(job_id, unchecked)
            continue
        cluster, view = fresh_jobs[job_id]
        if view.job.state == "ended" or view.job.status.leaving:
            run.ledger.done(job_id)
        elif cluster is None or cluster.scheduler != "up":
            run.ledger.fail(job_id, unchecked)
        elif view.workers or view.pool:
            run.ledger.spare(job_id, "it has a registered worker again")
        elif why := recheck.against_any_action(before.job, view.job):
            run.ledger.spare(job_id, why)
        elif any(worker.address not in old_strays for worker in cluster.strays):
            run.ledger.spare(job_id, "a new worker has joined that could be its own")
        else:
            empty.append(view)
    return empty
