"""Whether a planned step still stands, given readings taken just now.

Each function returns why the job must be spared, or an empty string.
"""

from collections.abc import Callable

from scalewatch.actions.planning import holdings, may_run_tasks, will_be_replaced
from scalewatch.model.assessment import JobView
from scalewatch.model.jobs import Job
from scalewatch.model.words import listing

# Takes the job as it was planned, and as it is now.
Objection = Callable[[JobView, JobView], str]


def why_spared(planned: JobView, fresh: JobView, objection: Objection) -> str:
    return against_any_action(planned.job, fresh.job) or objection(planned, fresh)


def against_any_action(before: Job, job: Job) -> str:
    if job.state == "ended" or job.status.leaving:
        return "it has ended already"
    was_running = before.state == "running"
    # A waiting job's handle can change when it starts.
    if job.handle != before.handle and (was_running or job.script_key != before.script_key):
        return "another job has taken its name"
    if was_running and (job.state != "running" or job.run != before.run):
        return "it has been restarted since"
    shown, now = before.cancelling, job.cancelling
    if (now.method, now.note, now.needs_yes) != (shown.method, shown.note, shown.needs_yes):
        return _changed(now.note)
    return ""


def _changed(effect: str = "") -> str:
    why = "what cancelling it does has changed since it was shown"
    return f"{why}: {effect}" if effect else why


def _new_work(planned: JobView, fresh: JobView) -> str:
    if fresh.workers and not planned.workers:
        return "a worker of its has joined since"
    if may_run_tasks(fresh) and not may_run_tasks(planned):
        return _changed("it has started a task")
    if holdings(fresh) and not (holdings(planned) or may_run_tasks(planned)):
        return _changed(f"it holds {listing(holdings(fresh))}")
    if fresh.verdict == "unknown" and not may_run_tasks(planned):
        return _changed("it may be doing work")
    return ""


def against_cancelling(planned: JobView, fresh: JobView) -> str:
    # For an unknown job, the user was already told that it may be doing work.
    if planned.verdict != "unknown" and (news := _new_work(planned, fresh)):
        return news
    has_started = planned.job.state != "running" and fresh.job.state == "running"
    if has_started and (work := fresh.launch.other_work or fresh.launch.prologue):
        return _changed(f"it has started, and its other work would be lost: {work}")
    # The plan may rest on a like job's script. The recheck has read this job's own.
    if fresh.launch.runs_scheduler and not planned.launch.runs_scheduler:
        return _changed("it runs the scheduler")
    if planned.launch.worker_only and not fresh.launch.worker_only:
        return _changed("it does other work too")
    if fresh.other_work and planned.launch.worker_only and not planned.other_work:
        return _changed(f"its other work would be lost: {fresh.other_work}")
    if fresh.launch.on_cancel != planned.launch.on_cancel:
        return _changed()
    return fresh.job.cancelling.forbidden


def against_cleaning(planned: JobView, fresh: JobView) -> str:
    if fresh.workers:
        return "its worker has joined"
    if not fresh.cleanable:
        return fresh.kept_because or f"it is now {fresh.verdict}: {fresh.why}"
    if fresh.presumed and not planned.presumed:
        return "it is now only presumed dead"
    if will_be_replaced(fresh) and not will_be_replaced(planned):
        return _changed("its owner would replace it")
    return ""
