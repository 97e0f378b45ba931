"""Verdicts that need no answer from a scheduler, and the parts that every verdict is made of."""

from operator import attrgetter

from scalewatch.analysis import causes
from scalewatch.analysis.orphans import Proof
from scalewatch.analysis.placement import PlacedJob
from scalewatch.model.assessment import JobView, Rules, Verdict
from scalewatch.model.words import clock_time

_SAID_OF_WAITING = attrgetter(
    "state",
    "status.reason",
    "times.start_in_seconds",
    "status.cause",
    "resources.tasks",
    "resources.node_count",
)


def plain_view(placed: PlacedJob, verdict: Verdict, why: str, *evidence: str) -> JobView:
    return JobView(
        placed.job,
        placed.launch,
        verdict,
        why,
        tuple(filter(None, evidence)),
        expected=placed.expected,
        log=placed.log,
        read_at=placed.read_at,
    )


def diagnosed(view: JobView) -> JobView:
    diagnosis = causes.decide(view.job, view.log)
    if diagnosis.cause is None:
        return view
    return view._replace(
        cause=diagnosis.cause,
        evidence=view.evidence + diagnosis.evidence,
        advice=causes.fix(diagnosis.cause, view.launch, view.job),
    )


def with_cause_as_why(view: JobView) -> JobView:
    view = diagnosed(view)
    return view._replace(why=causes.explanation(view.cause)) if view.cause else view


def ended(placed: PlacedJob, has_joined: bool, rules: Rules) -> JobView:
    job, log = placed.job, placed.log
    view = with_cause_as_why(plain_view(placed, "ended", job.status.reason or "left the queue"))
    if not job.hosts and not job.status.failed:
        return view._replace(why="cancelled while it was queued" if view.cause else view.why)
    went_wrong = job.status.failed or view.cause not in (None, "cancelled")
    told = log is not None and bool(log.last_lines)
    # Without a log, only a short life suggests that it never joined; a time limit never does.
    never_joined = not has_joined and (told or job.times.run_seconds < rules.grace_seconds)
    if view.cause in ("scheduler-lost", "heartbeat-lost") or (
        view.cause == "walltime" and not told
    ):
        never_joined = False
    failed_start = went_wrong and never_joined and placed.expected != 0
    if job.status.failed and not view.cause:
        view = view._replace(evidence=log.last_lines[-3:] if log else (), advice=log_advice(placed))
    lost = job.times.run_seconds if failed_start else 0.0
    return view._replace(failed_start=failed_start, without_worker_seconds=lost)


def waiting(placed: PlacedJob, twin: JobView | None = None) -> JobView:
    """`twin` is the previous waiting job's view, which usually needs only another job put in."""
    job = placed.job
    if (
        twin
        and twin.launch is placed.launch
        and _SAID_OF_WAITING(twin.job) == _SAID_OF_WAITING(job)
    ):
        return tuple.__new__(JobView, (job, *twin[1:]))
    why = job.status.reason or job.state
    if job.times.start_in_seconds is not None:
        why += f"; expected to start by {clock_time(placed.read_at + job.times.start_in_seconds)}"
    view = plain_view(placed, "held" if job.state == "held" else "queued", why)
    return diagnosed(view) if job.status.cause else view


def orphan(placed: PlacedJob, proof: Proof) -> JobView:
    if placed.queue.stamp.failure:
        return queue_unread(placed)
    why = "its scheduler is gone" + "; it is already ending" * placed.job.status.leaving
    view = plain_view(placed, "orphan", why, proof.gone)
    if placed.job.state == "running" or placed.job.status.cause:
        view = diagnosed(view)
    if placed.job.state == "running":
        last_heard = placed.log.modified_epoch if placed.log and placed.log.has_registered else None
        # Only a measure of waste: nothing is decided by it.
        since_joined = placed.read_at - last_heard if last_heard else placed.job.times.run_seconds
        view = view._replace(
            without_worker_seconds=max(0, min(since_joined, view.job.times.run_seconds))
        )
    return cleanable_if_allowed(view)


def unknown(placed: PlacedJob, why: str, *evidence: str) -> JobView:
    return diagnosed(plain_view(placed, "unknown", why, *evidence))


def queue_unread(placed: PlacedJob) -> JobView:
    failure = placed.queue.stamp.failure
    why = f"{placed.queue.ref.name} cannot be read, so it may have ended"
    return plain_view(placed, "unknown", why, failure.message if failure else "")


def obstacle_to_ending(view: JobView) -> str:
    """What keeps scalewatch from ending a job on its own judgement."""
    job, launch = view.job, view.launch
    if not job.own:
        return "it is not yours"
    if job.status.leaving:
        return "it is already ending"
    if launch.runs_scheduler:
        return "it also runs the scheduler"
    if not launch.worker_only:
        return f"it does other work too{launch.other_work and ': '}{launch.other_work}"
    return job.cancelling.forbidden


def cleanable_if_allowed(view: JobView) -> JobView:
    obstacle = obstacle_to_ending(view)
    if not obstacle and view.verdict == "zombie" and view.launch.on_cancel == "hangs-owner":
        obstacle = "cancelling it would leave its controller waiting for ever"
    return view._replace(cleanable=not obstacle, kept_because=obstacle)


def log_advice(placed: PlacedJob) -> str:
    line = placed.launch.log_advice or placed.queue.ref.log_advice
    return f"Turn logging on to see why: {line}" if line and not placed.job.logs else ""
