"""One cause for a job, from its status, its exit code and its log."""

from typing import NamedTuple

from scalewatch.analysis.causes.table import BY_EXIT_CODE, CAUSES, Rank
from scalewatch.model.jobs import Job
from scalewatch.model.logs import LogFacts

_LAST_LINES = 3


class Diagnosis(NamedTuple):
    cause: str | None = None  # None when it is healthy, or when that cannot be told
    fatal: bool = False
    evidence: tuple[str, ...] = ()


_NOTHING = Diagnosis()


def decide(job: Job, log: LogFacts | None) -> Diagnosis:
    if log is None and job.status.cause is None and job.status.exit_code is None:
        return _NOTHING
    status, logged = _from_status(job), _from_log(job, log)
    # On a tie the log wins, because it has the details.
    best = max((logged, status, _from_exit_code(job, log)), key=_rank)
    if best.cause is None or (best.cause == "cancelled" and log and log.planned_exit):
        return _NOTHING
    # A crash loop is still a crash loop when the log says why; and the two may simply agree.
    backing = [
        d for d in (logged, status) if d is not best and d.cause in (best.cause, "crash-loop")
    ]
    return Diagnosis(
        best.cause,
        any(found.fatal for found in (best, *backing)),
        tuple(line for found in (best, *backing) for line in found.evidence),
    )


def _rank(found: Diagnosis) -> int:
    if found.cause is None:
        return 0
    return CAUSES[found.cause].rank if found.cause in CAUSES else Rank.SPECIFIC


def _from_status(job: Job) -> Diagnosis:
    if job.status.cause is None:
        return _NOTHING
    can_be_fatal = job.status.cause in CAUSES and CAUSES[job.status.cause].fatal
    evidence = (job.status.reason,) if job.status.reason else ()
    return Diagnosis(job.status.cause, job.status.cause_is_fatal and can_be_fatal, evidence)


def _from_exit_code(job: Job, log: LogFacts | None) -> Diagnosis:
    # A live job's code is from an earlier run; and the log's cause is why the code came about.
    cause = BY_EXIT_CODE.get(job.status.exit_code or 0)
    if cause is None or (job.state != "ended" and job.status.cause != "crash-loop"):
        return _NOTHING
    if log and log.cause in CAUSES and CAUSES[log.cause].rank > Rank.WRAPPER:
        return _NOTHING
    last_lines = log.last_lines[-_LAST_LINES:] if log else ()
    fatal = job.state == "ended" and CAUSES[cause].fatal
    return Diagnosis(cause, fatal, (f"exit code {job.status.exit_code}", *last_lines))


def _from_log(job: Job, log: LogFacts | None) -> Diagnosis:
    if log is None or log.cause is None or log.cause not in CAUSES:
        return _NOTHING
    if log.cause == "wrong-interface" and job.batch == "local" and _only_dialled(log):
        log = log._replace(cause="scheduler-unreachable")  # loopback is right on one machine
    assert log.cause is not None
    if job.state == "ended":
        return Diagnosis(log.cause, log.fatal, log.evidence)
    written_before_run = (
        log.modified_epoch is not None
        and job.times.started_epoch is not None
        and log.modified_epoch < job.times.started_epoch
    )
    if job.state == "running":
        if written_before_run and job.restarts and not job.cancelling.auto_restarts:
            return _NOTHING
        # Set-up lines fail harmlessly all the time, and this script has carried on.
        in_set_up = CAUSES[log.cause].outlived and not log.has_registered
        if (
            in_set_up
            and not log.fatal
            and not job.cancelling.auto_restarts
            and not job.status.leaving
        ):
            return _NOTHING
    # Several tasks write one log, and the others may still be starting.
    speaks_for_all = (
        max(job.resources.tasks, job.resources.node_count) == 1 or log.cause == "scheduler-lost"
    )
    is_current = job.state == "running" and not (
        written_before_run or log.error or job.cancelling.auto_restarts
    )
    # A script carries on after a failed command, so the worker may be still to come.
    is_final = log.fatal and not log.maybe_set_up
    return Diagnosis(log.cause, is_final and is_current and speaks_for_all, log.evidence)


def _only_dialled(log: LogFacts) -> bool:
    return all("connect" in line for line in log.evidence)
