"""Job ads as jobs."""

import os

from scalewatch.batch.htcondor import reasons
from scalewatch.batch.htcondor.logs import log_paths
from scalewatch.batch.htcondor.reader import Ad, number, string
from scalewatch.batch.htcondor.scripts import script_key
from scalewatch.host.text import sanitize_shared
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Cancelling, Job, Resources, Status, Times

IDLE, RUNNING, REMOVED, COMPLETED, HELD, SENDING_OUTPUT, SUSPENDED = range(1, 8)
_VANILLA = 5

# Without Environment, which `getenv` makes many times the size of all these.
ATTRIBUTES = (
    "GlobalJobId", "ClusterId", "ProcId", "Owner", "JobBatchName", "JobStatus", "JobUniverse",
    "ServerTime", "QDate", "EnteredCurrentStatus", "JobCurrentStartDate",
    "JobCurrentStartExecutingDate", "NumShadowStarts", "TotalSuspensions", "LastVacateTime",
    "Cmd", "Arguments", "Args", "PreCmd", "PostCmd", "TransferExecutable", "Iwd", "DAGManJobId",
    "RequestCpus", "RequestMemory", "RequestGPUs", "CpusProvisioned", "MemoryProvisioned",
    "DaskWorkerName", "DaskWorkerCores", "DaskWorkerMemory",
    "RemoteHost", "LastRemoteHost", "AllRemoteHosts", "MaxHosts",
    "Err", "Out", "StreamErr", "StreamOut", "UserLog", "ShouldTransferFiles",
    "TransferringInput", "TransferringOutput", "TransferQueued", "TransferInStarted",
    "HoldReason", "HoldReasonCode", "LastRejMatchReason", "RemoveReason",
    "ExitCode", "ExitBySignal", "ExitSignal",
)  # fmt: skip


def to_job(ad: Ad, schedd: str, login: str, now: int) -> Job:
    """`now` is on the schedd's clock."""
    handle, status = string(ad, "GlobalJobId"), number(ad, "JobStatus")
    cluster, process = ad.get("ClusterId"), ad.get("ProcId")
    if not (handle.isprintable() and handle and status and type(cluster) is type(process) is int):
        # These are what gets removed, so a fault in them fails the whole reading.
        raise SourceError(f"{schedd} listed a job without a valid id and status", "protocol")
    starts, machines = number(ad, "NumShadowStarts"), number(ad, "MaxHosts") or 1
    # Requests may be expressions, which arrive unevaluated. Dask's always are.
    cpus = number(ad, "RequestCpus") or number(ad, "DaskWorkerCores") or 1
    memory_bytes = number(ad, "RequestMemory") << 20 or number(ad, "DaskWorkerMemory")
    run = f"{starts}.waiting"
    if status not in (IDLE, HELD):
        run = f"{starts}.{max(0, number(ad, 'TotalSuspensions') - (status == SUSPENDED))}"
    code = number(ad, "HoldReasonCode") if status == HELD else 0
    is_held = status == HELD and code != reasons.SPOOLING
    reason, cause = reasons.held(code, string(ad, "HoldReason")) if is_held else ("", None)
    job = Job(
        f"{cluster}.{process}@{schedd}",
        "htcondor",
        sanitize_shared(string(ad, "JobBatchName") or os.path.basename(string(ad, "Cmd"))),
        "held" if is_held else "queued",
        own=ad.get("Owner") == login,
        handle=handle,
        script_key=script_key(ad, handle, starts),
        run=run,
        restarts=max(0, starts - 1),
        likely_worker="DaskWorkerName" in ad,
        folder=sanitize_shared(string(ad, "Iwd")),
        resources=Resources(
            cpus=cpus * machines,
            memory_bytes=memory_bytes * machines,
            gpus=number(ad, "RequestGPUs") * machines,
            tasks=machines,
            node_count=machines,
        ),
        times=Times(wait_seconds=max(0, now - number(ad, "QDate"))),
        status=Status(reason=reason, cause=cause),
        cancelling=Cancelling(
            note="its DAG will count it as failed" if "DAGManJobId" in ad else ""
        ),
    )
    if is_held:
        return job._replace(hosts=_hosts(ad), logs=log_paths(ad, job, 0)) if starts else job
    if status == HELD:
        return job._replace(status=job.status._replace(reason="its input files are being uploaded"))
    if status in (RUNNING, SENDING_OUTPUT, SUSPENDED):
        return _running(job, ad, status, now)
    return _ended(job, ad, status, now) if status in (REMOVED, COMPLETED) else _queued(job, ad)


def _queued(job: Job, ad: Ad) -> Job:
    reason, need = reasons.waiting(string(ad, "LastRejMatchReason"))
    if not number(ad, "LastVacateTime") >= number(ad, "JobCurrentStartDate") > 0:
        return job._replace(
            status=job.status._replace(reason=reason), wants=job.wants._replace(need=need)
        )
    where = "".join(f" from {host}" for host in _hosts(ad)[:1])
    restarts = number(ad, "NumShadowStarts")
    return job._replace(
        restarts=restarts,
        status=job.status._replace(reason=f"was evicted{where}; {reason}"),
        wants=job.wants._replace(need=need),
    )


def _running(job: Job, ad: Ad, status: int, now: int) -> Job:
    entered = number(ad, "EnteredCurrentStatus")
    started = number(ad, "JobCurrentStartDate") or entered or now
    # Until the program starts, this still holds the previous run's time.
    executing = number(ad, "JobCurrentStartExecutingDate")
    reason = ""
    if ad.get("TransferringInput") is True:
        queued = ad.get("TransferQueued") is True
        reason = "waiting its turn to fetch input files" if queued else "fetching its input files"
    elif executing < started and number(ad, "JobUniverse") == _VANILLA:
        reason = "being set up on its machine"
    resumed = entered if status == RUNNING and number(ad, "TotalSuspensions") else 0
    return job._replace(
        state="running",
        hosts=_hosts(ad),
        logs=log_paths(ad, job, started),
        resources=job.resources._replace(
            cpus=number(ad, "CpusProvisioned") * job.resources.node_count or job.resources.cpus,
            memory_bytes=(number(ad, "MemoryProvisioned") << 20) * job.resources.node_count
            or job.resources.memory_bytes,
        ),
        times=job.times._replace(
            wait_seconds=max(0, started - number(ad, "QDate")),
            run_seconds=max(0, now - max(started, executing, resumed)),
            started_epoch=started,
        ),
        status=job.status._replace(
            reason=reason,
            staging=bool(reason),
            leaving=status == SENDING_OUTPUT or ad.get("TransferringOutput") is True,
            suspended=status == SUSPENDED,
        ),
    )


def _ended(job: Job, ad: Ad, status: int, now: int) -> Job:
    ended, started = number(ad, "EnteredCurrentStatus"), number(ad, "JobCurrentStartDate")
    code = cause = None
    if status == REMOVED:
        reason, failed, cause = reasons.removed(string(ad, "RemoveReason"))
    elif ad.get("ExitBySignal") is True:
        code = 128 + number(ad, "ExitSignal")
        reason, failed = f"was killed by signal {code - 128}", True
    else:
        code = number(ad, "ExitCode")
        reason, failed = f"failed with exit code {code}" if code else "finished", bool(code)
    # A job that was removed while waiting to run again stopped running at its eviction.
    vacated = number(ad, "LastVacateTime")
    stopped = min(ended, vacated) if vacated >= started else ended
    executing = max(started, number(ad, "JobCurrentStartExecutingDate"))
    return job._replace(
        state="ended",
        hosts=_hosts(ad),
        logs=log_paths(ad, job, 0) if started else (),
        times=job.times._replace(
            wait_seconds=max(0, (started or ended) - number(ad, "QDate")),
            run_seconds=max(0, stopped - executing) if started else 0,
            ended_seconds_ago=max(0, now - ended),
            started_epoch=started or None,
        ),
        status=job.status._replace(reason=reason, failed=failed, exit_code=code, cause=cause),
    )


def _hosts(ad: Ad) -> tuple[str, ...]:
    slots = string(ad, "AllRemoteHosts") or string(ad, "RemoteHost") or string(ad, "LastRemoteHost")
    hosts = (sanitize_shared(slot.rpartition("@")[2].strip()) for slot in slots.split(","))
    return tuple(filter(None, dict.fromkeys(hosts)))
