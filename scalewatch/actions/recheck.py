"""Whether a planned step still stands, given readings taken just now.

Each function returns why the job must be spared, or an empty string.
"""

from collections.abc import Callable

from scalewatch.model.assessment import JobView
from scalewatch.model.jobs import Job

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
    return ""


def against_cancelling(planned: JobView, fresh: JobView) -> str:
    # For an unknown job, the user was already told that it may be doing work.
    if fresh.workers and not planned.workers and planned.verdict != "unknown":
        return "a worker of its has joined since"
    return fresh.job.cancelling.forbidden


def against_cleaning(planned: JobView, fresh: JobView) -> str:
    if fresh.workers:
        return "its worker has joined"
    if not fresh.cleanable:
        return fresh.kept_because or f"it is now {fresh.verdict}: {fresh.why}"
    if fresh.presumed and not planned.presumed:
        return "it is now only presumed dead"
    return ""
