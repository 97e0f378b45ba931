"""Setting a cluster's idle timeout: the system's own where it has one, else a saved one."""

from scalewatch.actions.action_log import ActionLog
from scalewatch.actions.planning import release_consequences
from scalewatch.actions.saved_timeouts import SavedTimeout, SavedTimeouts
from scalewatch.analysis.idle import overdue
from scalewatch.host.text import safe_line
from scalewatch.model.assessment import ClusterView
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job
from scalewatch.model.launches import Launch
from scalewatch.model.plans import TimeoutPlan
from scalewatch.model.words import listing, long_duration
from scalewatch.monitor.monitor import Monitor


def _cluster(monitor: Monitor, cluster_id: str) -> ClusterView | None:
    return next((c for c in monitor.assessment.clusters if c.id == cluster_id), None)


def _job_with_setting(cluster: ClusterView) -> Job | None:
    return next((view.job for view in cluster.live if view.job.autoscaling.idle_setting), None)


def plan_timeout(monitor: Monitor, cluster_id: str, seconds: float | None) -> TimeoutPlan:
    cluster = _cluster(monitor, cluster_id)
    if cluster is None:
        return TimeoutPlan(cluster_id, seconds, False, ("This cluster is no longer listed.",), "")
    job = _job_with_setting(cluster)
    live = job is not None or (cluster.snapshot is not None and cluster.snapshot.live_idle_timeout)
    if seconds is None:
        kept = "Its own timeout cannot be removed; give a longer one instead."
        return TimeoutPlan(cluster_id, None, live, (kept if live else "Idle jobs will stay.",), "")
    going = overdue(cluster, seconds, monitor.assessment.taken_at)
    wait = long_duration(seconds)
    if live:
        setting = job.autoscaling.idle_setting if job else "the autoscaler's own idle timeout"
        lines = [f"Changes {setting}: it will remove workers that are idle for {wait}."]
    else:
        lines = [f"Jobs idle for {wait} are released while a pane or `guard --idle saved` runs."]
    ids = listing([view.job.id for view in going], 6)
    lines.append(f"Going now: {ids}." if going else "No job has been idle that long yet.")
    if not live:
        lines += release_consequences(monitor, cluster, going)
        if not going:
            lines.append("If every job falls idle, it is left with no workers.")
    launch = next((v.launch for v in cluster.jobs if v.expected != 0), Launch(cluster.engine))
    permanent = monitor.adapters.engine(cluster.engine).permanent_idle_timeout(launch, seconds)
    return TimeoutPlan(cluster_id, seconds, live, tuple(lines), permanent)


def set_timeout(monitor: Monitor, plan: TimeoutPlan) -> str:
    """Says what was done. A SourceError gives the change to make by hand, if there is one."""
    settings, cluster = monitor.settings, _cluster(monitor, plan.cluster)
    if settings.read_only:
        raise SourceError(settings.read_only_because or "scalewatch is read-only")
    if cluster is None:
        raise SourceError("this cluster is no longer listed")
    action_log = ActionLog(monitor, "timeout")
    action_log.write("started", cluster=cluster.id, seconds=plan.seconds, live=plan.live)
    try:
        old = _change(monitor, cluster, plan)
    except SourceError as error:
        action_log.write("finished", cluster=cluster.id, error=safe_line(str(error)))
        raise
    action_log.write("finished", cluster=cluster.id, seconds=plan.seconds, old=old)
    monitor.refresh()
    new = "removed" if plan.seconds is None else f"set to {long_duration(plan.seconds)}"
    return f"Idle timeout {new}" + (f"; it was {old}." if old else ".")


def _change(monitor: Monitor, cluster: ClusterView, plan: TimeoutPlan) -> str:
    if plan.live and plan.seconds is None:
        raise SourceError("its own timeout cannot be removed; give a longer one instead")
    if plan.seconds is not None and (job := _job_with_setting(cluster)):
        return monitor.adapters.batch(job.batch).set_idle_timeout(job, plan.seconds)
    if cluster.snapshot is None or cluster.target is None:
        raise SourceError(f"its scheduler has not been read: {cluster.scheduler_note}")
    if plan.live and plan.seconds is not None:
        engine = monitor.adapters.engine(cluster.engine)
        return engine.set_idle_timeout(cluster.target, cluster.snapshot, plan.seconds)
    saved = SavedTimeouts(monitor.settings.sandbox_folder)
    saved.reload()
    before = saved.of(cluster)
    saved.save(SavedTimeout(cluster.id, cluster.snapshot.id, plan.seconds))
    return long_duration(before.seconds) if before and before.seconds is not None else ""
