"""Lets idle workers go without losing anything.

Dask's own `retire_workers` also takes busy workers, may take only some of those named, and in old
versions breaks actors. So everything is checked first, and it is called twice: once to move the
data and stop new tasks, and once more, if nothing has started meanwhile, to close the workers.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from scalewatch.engines.dask import idleness
from scalewatch.engines.dask.snapshot import infos_of, read_snapshot, version_of
from scalewatch.engines.dask.wire import DEADLINE_SECONDS, Connection
from scalewatch.engines.replies import number, rows, table
from scalewatch.model.errors import SourceError
from scalewatch.model.workers import Release, SchedulerSnapshot, Worker

Jobs = Mapping[str, tuple[Worker, ...]]
_MOVE_SECONDS = 120.0
_QUIET_SECONDS = 30.0  # asking a worker that may be dead would hang, and log an error
_SPILL_FRACTION = 0.6  # of its memory limit, past which Dask starts writing to disk
_BULKY_STATE = (
    "config", "data", "data_needed", "has_what", "log", "logs", "stimulus_log", "tasks",
    "task_counts", "task_cumulative_elapsed", "transfer_incoming_log", "transfer_outgoing_log",
    "incoming_transfer_log", "outgoing_transfer_log",
)  # fmt: skip


def retire(connection: Connection, snapshot: SchedulerSnapshot, jobs: Jobs) -> dict[str, Release]:
    """Each job's workers leave together, or the job is refused."""
    reasons = obstacles(connection, snapshot, jobs)
    if going := _without(jobs, reasons):
        try:
            reasons |= _drain_and_close(connection, snapshot, going)
        except SourceError as error:
            unfinished = f"its retirement was not completed ({error}); release it again"
            reasons |= dict.fromkeys(going, unfinished)
    return {
        job: Release("refused", reasons[job]) if job in reasons else Release("wait-or-cancel")
        for job in jobs
    }


def obstacles(connection: Connection, snapshot: SchedulerSnapshot, jobs: Jobs) -> dict[str, str]:
    """Why each job must stay, for those that must. It changes nothing."""
    connection.allow(3 * DEADLINE_SECONDS)
    reasons = no_longer_idle(connection, snapshot, jobs)
    if going := _without(jobs, reasons):
        reasons |= _holdings(connection, snapshot, going)
    if going := _without(jobs, reasons):
        reasons |= _running(connection, snapshot, going, "a task is still running on it")
    if going := _without(jobs, reasons):
        reasons |= no_longer_idle(
            connection, snapshot, going
        )  # again, because those requests take time
    return reasons


def no_longer_idle(
    connection: Connection, snapshot: SchedulerSnapshot, jobs: Jobs
) -> dict[str, str]:
    """The jobs whose workers cannot be shown to have done nothing since `snapshot`."""
    now = read_snapshot(connection, snapshot)
    if now.id != snapshot.id:
        return dict.fromkeys(jobs, "its scheduler has restarted")
    current = {worker.address: worker for worker in now.workers}
    # Where short tasks never show, having none at this moment is all that can be asked.
    sampled = dict(now.cursor).get("mark") == idleness.UNAVAILABLE
    reasons = {}
    for job, workers in jobs.items():
        fresh = [current[worker.address] for worker in workers if worker.address in current]
        if not fresh or len(fresh) < len(workers):
            reasons[job] = "its workers have changed"
        elif any(worker.busy or worker.worked for worker in fresh):
            reasons[job] = "it has just been given a task"
        elif any(worker.silent_seconds > _QUIET_SECONDS for worker in fresh):
            reasons[job] = "one of its workers is not answering"
        elif any(w.busy is None or (w.worked is None and not sampled) for w in fresh):
            reasons[job] = "the scheduler cannot show that it is still idle"
    return reasons


def _without(jobs: Jobs, reasons: Mapping[str, str]) -> Jobs:
    return {job: workers for job, workers in jobs.items() if job not in reasons}


def _addresses(jobs: Jobs) -> list[str]:
    return [worker.address for workers in jobs.values() for worker in workers]


def _jobs_with(jobs: Jobs, addresses: Iterable[str]) -> list[str]:
    wanted = set(addresses)
    return [job for job, workers in jobs.items() if any(w.address in wanted for w in workers)]


def _ask_workers(connection: Connection, addresses: list[str], **request: object) -> dict[Any, Any]:
    return table(connection.call("broadcast", msg=request, workers=addresses)) if addresses else {}


def _holdings(connection: Connection, snapshot: SchedulerSnapshot, jobs: Jobs) -> dict[str, str]:
    held = table(connection.call("has_what", workers=_addresses(jobs)))
    holders = [address for address in _addresses(jobs) if held.get(address) != ()]
    stored = _ask_workers(connection, holders, op="keys")
    # An actor is the one thing that a worker holds outside its data store.
    hosts = [one for one in holders if not _keys(held.get(one)) <= _keys(stored.get(one))]
    reasons = dict.fromkeys(_jobs_with(jobs, hosts), "it hosts an actor, which cannot be moved")
    if not (moving := _jobs_with(_without(jobs, reasons), holders)):
        return reasons
    infos = infos_of(connection.call("identity"))
    answering = {
        worker.address for worker in snapshot.workers if worker.silent_seconds < _QUIET_SECONDS
    }
    size = {job: sum(_held_bytes(infos.get(w.address, {})) for w in jobs[job]) for job in moving}
    rooms = {address: _room_bytes(infos[address]) for address in answering & infos.keys()}
    room = sum(rooms.values()) - sum(rooms.get(a, 0) for a in _addresses(_without(jobs, reasons)))
    needed = sum(size.values())
    # The job that holds most stays first, and then takes the others' data.
    for job in sorted(moving, key=size.__getitem__, reverse=True):
        if room > needed:
            break
        reasons[job] = "it holds results, and no other worker has room for them"
        room += sum(rooms.get(worker.address, 0) for worker in jobs[job])
        needed -= size[job]
    return reasons


def _keys(listed: object) -> set[str]:
    return set(map(repr, rows(listed)))


def _held_bytes(info: Mapping[Any, Any]) -> int:
    metrics = table(info.get("metrics"))
    return int(number(metrics.get("managed_bytes", metrics.get("memory"))))


def _room_bytes(info: Mapping[Any, Any]) -> int:
    if info.get("status", "running") != "running":
        return 0
    limit = number(info.get("memory_limit")) or 1e15
    return max(0, int(_SPILL_FRACTION * limit - number(table(info.get("metrics")).get("memory"))))


def _running(
    connection: Connection, snapshot: SchedulerSnapshot, jobs: Jobs, why: str
) -> dict[str, str]:
    """Asks the workers themselves, who also know of cancelled tasks that have not stopped."""
    addresses = _addresses(jobs)
    if version_of(snapshot) >= idleness.MODERN:
        states = _ask_workers(connection, addresses, op="dump_state", exclude=_BULKY_STATE)
        quiet = {
            address
            for address, state in states.items()
            if table(state).get("executing") == () and not table(state).get("long_running")
        }
    else:
        stacks = _ask_workers(connection, addresses, op="call_stack")
        free = idleness.unassigned(connection, version_of(snapshot))
        quiet = {address for address, stack in stacks.items() if stack == {} and address in free}
    return dict.fromkeys(_jobs_with(jobs, set(addresses) - quiet), why)


def _drain_and_close(
    connection: Connection, snapshot: SchedulerSnapshot, jobs: Jobs
) -> dict[str, str]:
    connection.allow(_MOVE_SECONDS)
    reasons = _retire(connection, jobs, close=False)
    if going := _without(jobs, reasons):
        why = "a task started on it at the last moment; release it again when that has ended"
        reasons |= _running(connection, snapshot, going, why)
    if version_of(snapshot) < idleness.MODERN and (going := _without(jobs, reasons)):
        reasons |= _holdings(connection, snapshot, going)  # it was still open to a new actor
    if going := _without(jobs, reasons):
        connection.allow(_MOVE_SECONDS)
        reasons |= _retire(connection, going, close=True)
    return reasons


def _retire(connection: Connection, jobs: Jobs, *, close: bool) -> dict[str, str]:
    addresses = _addresses(jobs)
    retired = connection.call(
        "retire_workers", workers=addresses, close_workers=close, remove=close
    )
    kept = set(addresses) - table(retired).keys()
    why = "Dask found no other worker for its results; release it again when there is one"
    return dict.fromkeys(_jobs_with(jobs, kept), why)
