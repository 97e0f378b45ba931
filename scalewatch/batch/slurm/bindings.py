"""Slurm through pyslurm, 22.5 and later."""

import contextlib
import os
import pwd
import re
import signal
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from scalewatch.batch import bindings
from scalewatch.batch.slurm.reader import DEADLINE_SECONDS, Row
from scalewatch.host import commands
from scalewatch.host.text import clean
from scalewatch.model.assessment import Check
from scalewatch.model.errors import FailureKind, SourceError
from scalewatch.model.jobs import Node
from scalewatch.model.limits import MAX_JOBS

_MISMATCH = "pyslurm was built for another version of Slurm"
_HINTS: tuple[tuple[str, FailureKind, str], ...] = (
    (r"ImportError|ncompatible|Zero Bytes|plugin version", "protocol", _MISMATCH),
    (r"(?i)authentication|munge", "auth", "Slurm could not authenticate you"),
    (r"timed out", "timeout", "the Slurm controller is not answering"),
    (r"Unable to contact", "other", "the Slurm controller is down or unreachable"),
)
_USABLE_NODE = re.compile(r"(IDLE|MIXED|ALLOCATED)(\+(COMPLETING|PLANNED|CLOUD|DYNAMIC\w*))*")


class BindingsReader:
    def rows(self, user: str) -> list[Row]:
        try:
            uid = int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid
        except (KeyError, ValueError):
            raise SourceError("Slurm knows no such user; check --user") from None
        return list(map(Row._make, _call("_rows", uid)))

    def scripts(self, numbers: Sequence[str]) -> dict[str, str]:
        return dict(_call("_scripts", numbers))

    def cancel(self, ids: Sequence[str]) -> str:
        return str(_call("_cancel", ids))

    def nodes(self) -> tuple[Node, ...]:
        return tuple(
            Node(clean(name), tuple(parts), *free) for name, parts, *free in _call("_nodes")
        )

    def checkup(self) -> list[Check]:
        try:
            return [Check("slurm", "ok", f"pyslurm {_call('_version_if_it_works')}")]
        except SourceError as error:
            fixes = {
                "protocol": _version_fix(),
                "auth": "Munge must run here with the cluster's key; ask your administrator.",
            }
            usual = "Check that the controller is up, and that SLURM_CONF names its slurm.conf."
            return [Check("slurm", "problem", str(error), fixes.get(error.kind, usual))]


def _call(name: str, *arguments: object) -> Any:
    env = {**os.environ, "SLURM_BITSTR_LEN": "0"}  # or a long list of array tasks is cut short
    try:
        return bindings.call(
            "pyslurm", f"{__name__}:{name}", *arguments, deadline_seconds=DEADLINE_SECONDS, env=env
        )
    except SourceError as error:
        for pattern, kind, hint in _HINTS:
            if re.search(pattern, str(error)):
                raise SourceError(f"{hint} ({error})", kind) from None
        raise


def _version_fix() -> str:
    with contextlib.suppress(SourceError):
        if found := re.search(r"(\d+)\.(\d+)", commands.run(["squeue", "--version"], 5).stdout):
            series = f"{found[1]}.{int(found[2])}"
            return (
                f"Install pyslurm {series}.x to match this Slurm, or leave out --reader bindings."
            )
    return "Install the pyslurm whose first two numbers are those of your cluster's Slurm."


def waiting_tasks(ranges: str) -> list[int]:
    """`1-7:3,9` is 1, 4, 7 and 9."""
    tasks: list[int] = []
    for first, last, step in re.findall(r"(\d+)(?:-(\d+)(?::([1-9]\d*))?)?", ranges.split("%")[0]):
        tasks.extend(range(int(first), int(last or first) + 1, int(step or 1))[: MAX_JOBS + 1])
    return tasks


# The rest runs in the child.


def _pyslurm() -> Any:
    return import_module("pyslurm")


def _version_if_it_works() -> str:
    _pyslurm().Partitions.load()
    return str(_pyslurm().__version__)


def _ids(job: Any) -> list[str]:
    if job.array_tasks_waiting:
        return [f"{job.array_id}_{task}" for task in waiting_tasks(job.array_tasks_waiting)]
    if job.array_id:
        return [f"{job.array_id}_{job.array_task_id or 0}"]
    if job.heterogeneous_id:
        return [f"{job.heterogeneous_id}+{job.heterogeneous_offset or 0}"]
    return [str(job.id)]


def _rows(uid: int) -> list[Row]:
    name = str(uid)
    with contextlib.suppress(KeyError):
        name = pwd.getpwuid(uid).pw_name
    rows: list[Row] = []
    # pyslurm has no query for one user's jobs.
    for job in _pyslurm().Jobs.load().values():
        if job.user_id == uid:
            row = _row(job, name)
            rows.extend(row._replace(id=job_id) for job_id in _ids(job))
        if len(rows) > MAX_JOBS:
            raise OverflowError(f"Slurm lists more than the limit of {MAX_JOBS:,} jobs")
    return rows


def _row(job: Any, user: str) -> Row:
    nodes = job.num_nodes or 1
    megabytes = (job.memory_per_cpu or 0) * job.cpus or (job.memory_per_node or 0) * nodes

    def text(name: str) -> str:
        try:
            value = getattr(job, name)
        except UnicodeDecodeError as error:  # Slurm takes any bytes as a name
            return error.object.decode(errors="replace")
        return "" if value is None else str(value)

    return Row(
        id="",
        number=text("id"),
        name=text("name"),
        state=text("state"),
        reason=text("state_reason"),
        uid=text("user_id"),
        user=user,
        submitted=text("submit_time"),
        started=text("start_time"),
        ended=text("end_time"),
        used=f"0:{job.run_time or 0}",
        restarts=text("requeue_count"),
        cpus=text("cpus"),
        nodes=str(nodes),
        tasks=text("ntasks"),
        tres=f"mem={megabytes}M",
        hosts=text("allocated_nodes"),
        wanted_hosts=text("required_nodes"),
        excluded_hosts=text("excluded_nodes"),
        partition=text("partition"),
        folder=text("working_directory"),
        stderr=text("standard_error"),
        stdout=text("standard_output"),
        exit_code=f"{job.exit_code or 0}:{job.exit_code_signal or 0}",
        command=text("command"),
        is_batch="1" if job.is_batch_job else "0",
        gres_per_node=f"gpu:{_gpus(job.gres_per_node)}",
    )


def _gpus(gres: Mapping[str, Any] | None) -> int:
    counts = (n for name, n in (gres or {}).items() if re.match(r"(gres[:/])?gpu\b", name))
    return sum(int(n["count"] if isinstance(n, dict) else getattr(n, "count", n)) for n in counts)


def _scripts(numbers: list[str]) -> dict[str, str]:
    pyslurm, found = _pyslurm(), {}
    for number in numbers:
        try:
            found[number] = pyslurm.Job(int(number)).get_batch_script()
        except UnicodeDecodeError as error:
            found[number] = error.object.decode(errors="replace")
        except pyslurm.RPCError as error:
            if _is_about_slurm(str(error)):
                raise
    return {number: script for number, script in found.items() if script}


def _cancel(ids: list[str]) -> str:
    """Through the library that pyslurm loads, as scancel does.

    pyslurm's own cancel takes a number, which silently misses an array's running task and stands
    for all of its waiting ones.
    """
    import ctypes

    _pyslurm()
    slurm, complaints = ctypes.CDLL(None, use_errno=True), []
    slurm.slurm_strerror.restype = ctypes.c_char_p
    for job_id in ids:
        if slurm.slurm_kill_job2(job_id.encode(), int(signal.SIGKILL), 0, None):
            said = slurm.slurm_strerror(ctypes.get_errno()).decode(errors="replace")
            if _is_about_slurm(said):
                raise ConnectionError(said)
            complaints.append(f"job {job_id}: {said}")
    return "\n".join(complaints)


def _is_about_slurm(complaint: str) -> bool:
    """And not about one job, so the next job would fare no better."""
    return any(re.search(pattern, complaint) for pattern, _, _ in _HINTS)


def _nodes() -> list[tuple[str, list[str], int, int, int]]:
    return [
        (
            node.name,
            node.partitions,
            node.idle_cpus or 0,
            ((node.real_memory or 0) - node.allocated_memory) << 20,
            _gpus(node.configured_gres) - _gpus(node.allocated_gres),
        )
        for node in _pyslurm().Nodes.load().values()
        if _USABLE_NODE.fullmatch(node.state)
    ]
