"""Slurm's states and reasons, in plain words."""

import re
from functools import lru_cache

from scalewatch.host.text import sanitize
from scalewatch.model.jobs import Need

# State: words, whether it is a failure, and the cause that it shows by itself.
ENDINGS: dict[str, tuple[str, bool, str | None]] = {
    "COMPLETED": ("finished", False, None),
    "COMPLETING": ("is finishing", False, None),
    "STAGE_OUT": ("is finishing", False, None),
    "CANCELLED": ("was cancelled", False, "cancelled"),
    "REVOKED": ("was moved to another cluster", False, None),
    "FAILED": ("failed", True, None),
    "TIMEOUT": ("reached its time limit", True, "walltime"),
    "DEADLINE": ("passed its deadline", True, "walltime"),
    "OUT_OF_MEMORY": ("ran out of memory", True, "out-of-memory"),
    "PREEMPTED": ("was preempted", True, "preempted"),
    "NODE_FAIL": ("lost its node", True, None),
    "BOOT_FAIL": ("its node failed to boot", True, None),
}
HELD_STATES = ("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT")
WAITING_STATES = ("PENDING", "REQUEUED", "REQUEUE_FED", *HELD_STATES)

_PLAIN = {
    "None": "not yet looked at by Slurm",
    "Resources": "waiting for CPUs, memory or GPUs to come free",
    "Priority": "waiting behind jobs with higher priority",
    "Dependency": "waiting for another job to finish",
    "DependencyNeverSatisfied": "depends on a job that failed, so it will never start",
    "BeginTime": "waiting for its start time",
    "JobHeldUser": "held by you; `scontrol release` lets it go",
    "JobHeldAdmin": "held by an administrator",
    "JobHoldMaxRequeue": "held after too many requeues",
    "JobArrayTaskLimit": "waiting for other tasks of its array",
    "Licenses": "waiting for a licence",
    "Reservation": "waiting for its reservation to begin",
    "ReqNodeNotAvail": "the nodes it needs are down, drained or reserved",
    "NodeDown": "a node it needs is down",
    "PartitionDown": "its partition is down",
    "PartitionInactive": "its partition is not starting jobs",
    "PartitionTimeLimit": "asks for more time than its partition allows",
    "PartitionNodeLimit": "asks for a number of nodes that its partition does not allow",
    "PartitionConfig": "asks for more than its partition has",
    "BadConstraints": "no node meets its constraints",
    "InvalidAccount": "its account is not valid",
    "InvalidQOS": "its quality of service is not valid",
    "Cleaning": "waiting for its last run to be cleaned up",
}
_LIMITED: tuple[tuple[str, Need, str], ...] = (
    ("Minutes|RunMins|Wall|Billing", "", "time or budget"),
    ("Cpu|CPU", "cpu-limit", "CPUs"),
    ("Mem", "memory-limit", "memory"),
    ("GRES|Gres", "gpu-limit", "GPUs"),
    ("Node", "node-limit", "nodes"),
    ("Jobs", "job-limit", "running jobs"),
)


@lru_cache(maxsize=256)
def waiting(state: str, reason: str) -> tuple[bool, str, Need]:
    """Whether the job is held, why it waits, and what releasing other jobs could give it."""
    code = reason.partition(",")[0]
    held = state in HELD_STATES or bool(re.search(r"Held|Hold|[ _]held", reason))
    if code.startswith("Nodes required for job are"):
        # Slurm's words for "Resources" when another partition's jobs are ahead.
        return held, "its nodes are busy, down or kept for other partitions", "resources"
    if code in _PLAIN:
        return held, _PLAIN[code], "resources" if code in ("Resources", "Priority") else ""
    if re.match(r"(QOS|Assoc|Max).*(Limit|Per|Grp)", code):
        for pattern, need, what in _LIMITED:
            if not re.search(pattern, code):
                continue
            if re.search("Per(Job|Node)", code):
                return held, f"asks for more {what} than one job may have", ""
            whose = "your group is at its" if re.search("Grp|PerAcc", code) else "you are at your"
            return held, f"{whose} limit on {what}", need
    return held, sanitize(reason.replace("_", " "), 200), ""
