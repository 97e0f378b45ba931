"""Whether a planned step still stands, given readings taken just now."""

from scalewatch.model.assessment import JobView
from scalewatch.model.plans import Plan

_JITTER_SECONDS = 0.5
LEAST_IDLE_SECONDS = 1.0


def objection(plan: Plan, planned: JobView, fresh: JobView | None, now: float) -> str:
    """Why the job must be spared; empty when the step stands."""
    if fresh is None:
        return "it is no longer listed" if plan.action == "cancel" else "it is no longer a worker"
    before, job = planned.job, fresh.job
    if job.state == "ended" or job.leaving:
        return "it has ended already"
    was_running = before.state == "running"
    if job.handle != before.handle and (was_running or job.script_key != before.script_key):
        return "another job has taken its name"
    if was_running and (job.state != "running" or job.run != before.run):
        return "it has been restarted since"
    if plan.action == "cancel":
        gained = fresh.workers and not planned.workers and planned.verdict != "unknown"
        return "a worker of its has joined since" if gained else job.forbidden
    if plan.action == "clean":
        return _against_cleaning(planned, fresh)
    return _against_releasing(planned, fresh, now, plan.idle_seconds)


def _against_cleaning(planned: JobView, fresh: JobView) -> str:
    if fresh.workers:
        return "its worker has joined"
    if not fresh.cleanable:
        return fresh.kept_because or f"it is now {fresh.verdict}: {fresh.why}"
    return "it is now only presumed dead" if fresh.presumed and not planned.presumed else ""


def _against_releasing(planned: JobView, fresh: JobView, now: float, idle_seconds: float) -> str:
    if fresh.idle_since is None or planned.idle_since is None:
        return "it has a task again" if fresh.verdict == "working" else f"it is now {fresh.verdict}"
    if not fresh.releasable:
        return fresh.kept_because
    workers = fresh.workers + fresh.pool
    if any(worker.worked is None and worker.idle_seconds is None for worker in workers):
        # Asked for by hand, it is left to the engine, which loses no task either way.
        return "short tasks pass unseen here, so no timeout can be trusted" if idle_seconds else ""
    if fresh.idle_since > planned.idle_since + _JITTER_SECONDS:
        return "it has had a task since"
    if now - fresh.idle_since < max(idle_seconds, LEAST_IDLE_SECONDS):
        return "it has not been seen idle for long enough"
    return ""
