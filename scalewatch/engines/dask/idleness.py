"""Which workers have a task now, and which have finished one since the last reading."""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from scalewatch.engines.dask.wire import Connection, RemoteError
from scalewatch.engines.replies import number, rows, table, text
from scalewatch.model.errors import SourceError

Version = tuple[int, int]
# Before this, each request for the task stream installs another recorder in the scheduler, for
# good, and a worker cannot be closed to new tasks.
MODERN: Version = (2022, 2)
DRAINING = "closing_gracefully"
# A worker's own counts, so that a seceded task shows, and a cancelled one that runs on.
_RUNNING = ("executing", "long-running", "cancelled", "resumed")
_PENDING = ("ready", "constrained", "waiting", "fetch", "flight", "in_flight")
_WINDOWS = (1, 40, 1000)  # records asked for, until the last one seen before is among them
_NOTHING_YET = "empty"
UNAVAILABLE = "unavailable"


class Finished(NamedTuple):
    workers: frozenset[str] = frozenset()
    complete: bool = False  # nothing else has finished since the previous mark
    mark: str = ""  # names the newest record


def task_counts(info: Mapping[Any, Any]) -> dict[Any, Any]:
    metrics = table(info.get("metrics"))
    return table(metrics.get("task_counts")) if "task_counts" in metrics else metrics


def looks_busy(info: Mapping[Any, Any]) -> bool:
    """By its last heartbeat, which is up to a few seconds old."""
    counts = task_counts(info)
    # A draining worker starts nothing, and what waits there is freed only by its release.
    states = _RUNNING if info.get("status") == DRAINING else _RUNNING + _PENDING
    return any(number(counts.get(state)) > 0 for state in states)


def unassigned(connection: Connection, version: Version) -> frozenset[str]:
    """The workers to which the scheduler has assigned nothing."""
    if version >= MODERN:
        # This only advises. With no memory to keep, it names every worker without a task, except
        # those that a shuffle needs; and unlike `processing`, it does not list every task.
        return frozenset(map(text, rows(connection.call("workers_to_close", memory_ratio=0))))
    assigned = table(connection.call("processing"))
    return frozenset(text(address) for address, keys in assigned.items() if keys == ())


def finished_since(connection: Connection, version: Version, mark: str) -> Finished:
    """By position in the scheduler's task stream, so that no two clocks are compared."""
    if version < MODERN or mark == UNAVAILABLE:
        return Finished(mark=UNAVAILABLE)
    found = Finished()
    for count in _WINDOWS:
        try:
            records = [table(row) for row in rows(connection.call("get_task_stream", count=count))]
        except SourceError as error:
            if not isinstance(error, RemoteError) and error.kind != "limit":
                raise
            # Asking again would log another traceback, or fetch the same huge error of a task.
            return Finished(mark=UNAVAILABLE)
        found = _after_mark(records, mark, whole=len(records) < count)
        if found.complete or not mark or len(records) < count:
            break
    return found


def _after_mark(records: list[dict[Any, Any]], mark: str, *, whole: bool) -> Finished:
    newest = _mark(records[-1]) if records else _NOTHING_YET
    if not mark:
        return Finished(mark=newest)
    workers: set[str] = set()
    for record in reversed(records):
        if _mark(record) == mark:
            all_named = "" not in workers
            return Finished(frozenset(workers), complete=all_named, mark=newest)
        workers.add(text(record.get("worker")))
    return Finished(frozenset(workers), complete=whole and mark == _NOTHING_YET, mark=newest)


def _mark(record: dict[Any, Any]) -> str:
    times = [number(table(span).get("stop")) for span in rows(record.get("startstops"))]
    identity = repr((text(record.get("worker")), text(record.get("stimulus_id")), times))
    return f"{max(times, default=0)} {zlib.crc32(identity.encode())}"
