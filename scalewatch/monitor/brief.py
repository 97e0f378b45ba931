"""A queue reading cut down for a status bar, which must not load 10,000 waiting jobs each time."""

from scalewatch.model.jobs import Job
from scalewatch.model.launches import NOT_A_WORKER
from scalewatch.model.readings import QueueState

_WORTHWHILE_JOBS = 200


def abridged(state: QueueState) -> QueueState | None:
    """Alike waiting jobs become the newest of them, with a count. None for a short queue."""
    if len(state.jobs) < _WORTHWHILE_JOBS:
        return None
    jobs: list[Job] = []
    alike: dict[object, list[Job]] = {}
    for job in state.jobs:
        if job.state in ("running", "ended"):
            jobs.append(job)
            continue
        launch = state.launch_of(job) or NOT_A_WORKER
        where = (launch.engine, launch.address, launch.scheduler_file, job.folder, job.network)
        size = (job.cpus, job.memory_bytes, job.gpus, job.node_count, job.wanted_hosts)
        how = (job.state, job.own, job.need, job.cause, job.partition, launch.launcher)
        alike.setdefault((where, size, how, launch.runs_scheduler), []).append(job)
    for group in alike.values():
        jobs.append(min(group, key=lambda job: job.wait_seconds)._replace(copies=len(group)))
    launches = {job.script_key: known for job in jobs if (known := state.launch_of(job))}
    return state._replace(jobs=tuple(jobs), launches=launches, stand_ins={}, script_errors={})
