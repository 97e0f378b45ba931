"""Releasing workers so that Gateway neither replaces them nor picks others.

Scaled below the number registered, Gateway closes workers of its own choice, busy ones included.
So the chosen workers are retired first, and the target is then lowered to match: never below the
number still registered, and by no more than left, so that queued jobs keep their place.
"""

import contextlib
import re
from collections.abc import Iterable
from typing import NamedTuple

from scalewatch.engines.dask import retirement
from scalewatch.engines.dask.snapshot import infos_of
from scalewatch.engines.dask.wire import DEADLINE_SECONDS, Connection, RemoteError
from scalewatch.engines.gateway import staging
from scalewatch.engines.gateway.server import Server
from scalewatch.engines.keeping import Jobs
from scalewatch.engines.replies import number, rows, text
from scalewatch.host.files import CUT_MARK
from scalewatch.model.errors import SourceError
from scalewatch.model.launches import Target
from scalewatch.model.words import plural
from scalewatch.model.workers import BatchSide, Release, SchedulerSnapshot

_BOUND = r"(None|[0-9]{1,9})"
_SCALED = re.compile(r"Requesting scale to ([0-9]{1,9}) workers from [0-9]+$")
_ADAPTING = re.compile(rf"Enabling adaptive scaling, minimum={_BOUND}, maximum={_BOUND}$")


class Scaling(NamedTuple):
    """What the cluster was last told. Gateway's API does not say; only the scheduler's log does."""

    count_wanted: int | None = None
    adaptive: bool | None = None
    minimum: int | None = None
    maximum: int | None = None


def scaling_of(lines: Iterable[str]) -> Scaling:
    """From log lines, oldest first."""
    scaling = Scaling()
    for line in lines:
        if line == CUT_MARK:
            scaling = Scaling()
        elif "Scheduler at: " in line:
            scaling = Scaling(0, False)
        elif found := _SCALED.search(line):
            scaling = scaling._replace(count_wanted=int(found[1]))
        elif found := _ADAPTING.search(line):
            least, most = (None if bound == "None" else int(bound) for bound in found.groups())
            scaling = Scaling(scaling.count_wanted, True, least, most)
        elif line.endswith("Disabling adaptive scaling"):
            scaling = Scaling(scaling.count_wanted, False)
    return scaling


def lowered(scaling: Scaling, released: int, registered: int) -> Scaling:
    """What to ask for once `released` workers have left and `registered` remain."""
    count = max(registered, (scaling.count_wanted or 0) - released)
    return scaling._replace(
        count_wanted=count, minimum=scaling.minimum and min(scaling.minimum, count)
    )


def release(
    connection: Connection, server: Server, target: Target, snapshot: SchedulerSnapshot,
    jobs: Jobs, batch: BatchSide,
) -> dict[str, Release]:  # fmt: skip
    logged = staging.scheduler_log(target).splitlines()
    before = scaling_of([*logged, *_recent_log(connection)])
    results = retirement.retire(connection, snapshot, jobs, batch)
    gone = [job for job, result in results.items() if result.then != "refused"]
    if not gone:
        return results
    try:
        connection.allow(DEADLINE_SECONDS)
        registered = len(infos_of(connection.call("identity")))
        after = lowered(before, sum(len(jobs[job]) for job in gone), registered)
        message = _ask_for(after, server, target.address)
    except SourceError as error:
        message = f"Gateway was not scaled down, so it will replace the released workers: {error}"
    for job in gone:
        results[job] = Release("wait", f"{results[job].message} {message}".strip())
    return results


def _recent_log(connection: Connection) -> list[str]:
    """The lines that the scheduler still has in memory. Its log file may lag behind them."""
    with contextlib.suppress(RemoteError):
        entries = [rows(entry) for entry in rows(connection.call("get_logs", timestamps=True))]
        dated = [entry for entry in reversed(entries) if len(entry) == 3]
        return [text(entry[2]) for entry in sorted(dated, key=lambda entry: number(entry[0]))]
    return []


def _ask_for(scaling: Scaling, server: Server, name: str) -> str:
    count = scaling.count_wanted or 0
    server.scale(name, count)
    done = f"Gateway now keeps {plural(count, 'worker')}"
    if scaling.adaptive is None:
        return f"{done}. If the cluster was adaptive, call cluster.adapt() again."
    if not scaling.adaptive:
        return f"{done}; cluster.scale() brings more."
    try:
        server.adapt(name, scaling.minimum, scaling.maximum)
    except SourceError as error:
        return f"{done}, and adaptive scaling is off ({error}); call cluster.adapt() again."
    return f"{done}, and still adapts, with a minimum of {scaling.minimum or 0}."
