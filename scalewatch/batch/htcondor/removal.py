"""Removing exactly the jobs that were checked, by constraints that the schedd itself applies."""

import contextlib
from collections.abc import Sequence

from scalewatch.batch.htcondor.reader import (
    HELD,
    IDLE,
    RUNNING,
    SENDING_OUTPUT,
    SUSPENDED,
    Reader,
    Schedd,
    explained,
    quoted,
)
from scalewatch.host.text import sanitize
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job

_JOBS_PER_CONSTRAINT = 100
_WAITING = f"member(JobStatus, {{{IDLE}, {HELD}}})"
_RUNNING = f"member(JobStatus, {{{RUNNING}, {SENDING_OUTPUT}, {SUSPENDED}}})"


def remove(
    reader: Reader, schedd: Schedd, owned: str, jobs: Sequence[Job], reason: str
) -> dict[str, str]:
    """Why each job that is still there was not removed. `owned` selects the user's jobs."""
    jobs = sorted(jobs, key=_numbers)
    why = sanitize(reason if reason.startswith("scalewatch") else f"scalewatch: {reason}", 300)
    for start in range(0, len(jobs), _JOBS_PER_CONSTRAINT):
        some = jobs[start : start + _JOBS_PER_CONSTRAINT]
        try:
            reader.remove(schedd, f"{owned} && {unchanged(some)}", why)
        except SourceError as error:
            failure = str(explained(error, f"the schedd {schedd.name}"))
            return dict.fromkeys((job.id for job in jobs[start:]), failure)
    # A removal does not say which jobs it passed over. If this fails, the caller's check will.
    live = set()
    with contextlib.suppress(SourceError):
        which = f"{owned} && ({_WAITING} || {_RUNNING})"
        live = {ad.get("GlobalJobId") for ad in reader.queue(schedd, which, ["GlobalJobId"])}
    changed = "it has started or stopped since it was checked"
    return {job.id: changed for job in jobs if job.handle in live}


def unchanged(jobs: Sequence[Job]) -> str:
    """These jobs, given in order, and each only while it has not started, stopped or restarted."""
    (first, lowest), (last, highest) = _numbers(jobs[0]), _numbers(jobs[-1])
    # The schedd tries this on every job it has, so most must fail it at once.
    near = (
        f"ClusterId >= {first} && ClusterId <= {last}"
        f" && (ClusterId > {first} || ProcId >= {lowest})"
        f" && (ClusterId < {last} || ProcId <= {highest})"
    )
    each = (
        f"(GlobalJobId =?= {quoted(job.handle)}"
        f" && (NumShadowStarts ?: 0) == {int(job.run.partition('.')[0])}"
        f" && {_RUNNING if job.state == 'running' else _WAITING})"
        for job in jobs
    )
    return f"{near} && ({' || '.join(each)})"


def _numbers(job: Job) -> tuple[int, int]:
    cluster, _, process = job.id.partition("@")[0].partition(".")
    return int(cluster), int(process)
