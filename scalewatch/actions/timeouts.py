"""Setting a cluster's idle timeout: the system's own where it has one, else a saved one."""

from scalewatch.actions.action_log import ActionLog
from scalewatch.actions.ledger import describe_error
from scalewatch.actions.planning import release_consequences
from scalewatch.actions.saved_timeouts import SavedTimeout, SavedTimeouts
from scalewatch.actions.wording import grouped_by_reason
from scalewatch.analysis.idle import overdue
from scalewatch.host.text import safe_line
from scalewatch.model.assessment import ClusterView, JobView
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job
from scalewatch.model.launches import Launch
from scalewatch.model.plans import TimeoutPlan
from scalewatch.model.words import listing, long_duration
from scalewatch.monitor.monitor import Monitor

_NOT_LISTED = "this cluster is no longer listed"


def _cluster(monitor: Monitor, cluster_id: str) -> ClusterView | None:
    return next((c for c in monitor.assessment.clusters if c.id == cluster_id), None)


def _job_with_setting(cluster: ClusterView) -> Job | None:
    return next((view.job for view in cluster.live if view.job.autoscaling.idle_setting), None)


def _is_live(cluster: ClusterView) -> bool:
    """Whether its batch system or its scheduler has a timeout of its own to change."""
    if _job_with_setting(cluster):
        return True
    return cluster.snapshot is not None and cluster.snapshot.live_idle_timeout


def _refusal(cluster: ClusterView, seconds: float | None) -> str:
    if seconds is None and _is_live(cluster):
        return "its own timeout cannot be removed; give a longer one instead"
    job = _job_with_setting(cluster)
    return job.autoscaling.idle_setting_forbidden if job else ""


def _refused(cluster_id: str, seconds: float | None, live: bool, why: str) -> TimeoutPlan:
    sentence = f"{why[0].upper()}{why[1:]}."
    return TimeoutPlan(cluster_id, seconds, live, (sentence,), permanent="", refusal=why)


def plan_timeout(monitor: Monitor, cluster_id: str, seconds: float | None) -> TimeoutPlan:
    cluster = _cluster(monitor, cluster_id)
    if cluster is None:
        return _refused(cluster_id, seconds, False, _NOT_LISTED)
    live = _is_live(cluster)
    if why := _refusal(cluster, seconds):
        return _refused(cluster_id, seconds, live, why)
    if seconds is None:
        return TimeoutPlan(cluster_id, None, live, ("Idle jobs will stay.",), permanent="")

    going = overdue(cluster, seconds, monitor.assessment.taken_at)
    if live:
        lines = _live_consequences(cluster, seconds, going)
    else:
        lines = _saved_consequences(monitor, cluster, seconds, going)
    launches = (view.launch for view in cluster.jobs if view.expected != 0)
    launch = next(launches, Launch(cluster.engine))
    permanent = monitor.adapters.engine(cluster.engine).permanent_idle_timeout(launch, seconds)
    return TimeoutPlan(cluster_id, seconds, live, tuple(lines), permanent)


def _live_consequences(cluster: ClusterView, seconds: float, going: list[JobView]) -> list[str]:
    job = _job_with_setting(cluster)
    setting = job.autoscaling.idle_setting if job else "the autoscaler's own idle timeout"
    wait = long_duration(seconds)
    return [f"Changes {setting}: it will remove workers that are idle for {wait}.", _going(going)]


def _saved_consequences(
    monitor: Monitor, cluster: ClusterView, seconds: float, going: list[JobView]
) -> list[str]:
    wait = long_duration(seconds)
    lines = [f"Jobs idle for {wait} are released while a pane or `guard --idle saved` runs."]
    lines.append(_going(going))
    jobs = [view.job for view in cluster.live if view.expected != 0]
    barred = [(job.id, job.cancelling.forbidden) for job in jobs if job.cancelling.forbidden]
    lines += grouped_by_reason(barred, "It cannot release")
    lines += release_consequences(monitor, cluster, going)
    if not going and not barred:
        lines.append("If every job falls idle, it is left with no workers.")
    return lines


def _going(views: list[JobView]) -> str:
    if not views:
        return "No job has been idle that long yet."
    return f"Going now: {listing([view.job.id for view in views], 6)}."


def set_timeout(monitor: Monitor, plan: TimeoutPlan) -> str:
    """Says what was done. A SourceError gives the change to make by hand, if there is one."""
    if monitor.settings.read_only:
        raise SourceError(monitor.settings.read_only_because or "scalewatch is read-only")
    cluster = _cluster(monitor, plan.cluster)
    if cluster is None:
        raise SourceError(_NOT_LISTED)
    if why := plan.refusal or _refusal(cluster, plan.seconds):
        raise SourceError(why)
    if _is_live(cluster) != plan.live:
        raise SourceError("what the timeout would change is no longer what was shown; try again")

    action_log = ActionLog(monitor, "timeout")
    action_log.write("started", cluster=cluster.id, seconds=plan.seconds, live=plan.live)
    try:
        old = _change(monitor, cluster, plan)
    except Exception as error:
        action_log.write("finished", cluster=cluster.id, error=safe_line(describe_error(error)))
        raise
    action_log.write("finished", cluster=cluster.id, seconds=plan.seconds, old=old)
    monitor.refresh()

    new = "removed" if plan.seconds is None else f"set to {long_duration(plan.seconds)}"
    done = f"Idle timeout {new}; it was {old}." if old else f"Idle timeout {new}."
    return f"{done} {action_log.problem}".strip()


def _change(monitor: Monitor, cluster: ClusterView, plan: TimeoutPlan) -> str:
    """Returns the old value in words, if there was one."""
    job = _job_with_setting(cluster)
    if job and plan.seconds is not None:
        return monitor.adapters.batch(job.batch).set_idle_timeout(job, plan.seconds)
    if cluster.snapshot is None or cluster.target is None:
        raise SourceError(f"its scheduler has not been read: {cluster.scheduler_note}")
    if plan.live and plan.seconds is not None:
        engine = monitor.adapters.engine(cluster.engine)
        return engine.set_idle_timeout(cluster.target, cluster.snapshot, plan.seconds)
    saved = SavedTimeouts()
    saved.reload()
    before = saved.of(cluster)
    saved.save(SavedTimeout(cluster.id, cluster.snapshot.id, plan.seconds))
    return long_duration(before.seconds) if before and before.seconds is not None else ""
