"""One reading of a cluster."""

import contextlib
import time

from scalewatch.engines.ray import autoscaler, idle_timeout
from scalewatch.engines.ray.activity import Activity, read_activity
from scalewatch.engines.ray.launches import HEAD_PORT, KUBERAY
from scalewatch.engines.ray.locate import Found
from scalewatch.engines.ray.nodes import Node
from scalewatch.model.errors import SourceError
from scalewatch.model.launches import Target
from scalewatch.model.workers import SchedulerSnapshot, Worker

# Readings further apart than this do not show that a task waited all the time between them.
_LONGEST_GAP_SECONDS = 120.0


def read_snapshot(
    found: Found, target: Target, previous: SchedulerSnapshot | None
) -> SchedulerSnapshot:
    dashboard, nodes = found
    head, now = nodes.head, time.time()
    snapshot_id = f"{head.id}@{head.started_epoch:.0f}"
    if previous is None or previous.id != snapshot_id:
        previous = SchedulerSnapshot(snapshot_id)
    last_cursor = dict(previous.cursor)
    elapsed = max(0.0, now - float(last_cursor.get("at", now)))
    address = nodes.address or f"{head.ip}:{HEAD_PORT}"
    report = autoscaler.Report()
    with contextlib.suppress(SourceError):  # the nodes are worth having without it
        report = autoscaler.read_report(dashboard)
    config = last_cursor["config"] if "config" in last_cursor else idle_timeout.local_file(address)
    scales = report.scales or bool(config)
    activity = read_activity(dashboard, nodes.workers)
    was_busy = {worker.address for worker in previous.workers if worker.busy}
    workers = tuple(
        _worker(node, activity[node.id], last_cursor.get(node.id), node.id in was_busy, scales)
        for node in nodes.workers
    )
    ages = {job.id: job.times.run_seconds + elapsed for job in previous.jobs}
    earlier_demand = previous.demand if elapsed < _LONGEST_GAP_SECONDS else ()
    cursor = {"at": repr(now), "url": dashboard.url, "spent": repr(dashboard.spent_seconds)}
    if nodes.address:
        cursor["config"] = config
    cursor |= {node.id: activity[node.id].trace for node in nodes.workers}
    return SchedulerSnapshot(
        snapshot_id,
        workers,
        address,
        age_seconds=head.age_seconds,
        departures=nodes.departures,
        # One slow answer, as the first always is, should not put off the next reading.
        cost_seconds=min(dashboard.spent_seconds, float(last_cursor.get("spent", 0))),
        cursor=tuple(cursor.items()),
        notes=autoscaler.notes_of(report),
        live_idle_timeout=scales and ("launcher", KUBERAY) not in target.options,
        idle_timeout_seconds=idle_timeout.current_seconds(config) if config else None,
        jobs=autoscaler.jobs_of(report, nodes.workers, ages) if scales else (),
        demand=autoscaler.demand_of(report, (head, *nodes.workers), earlier_demand, elapsed),
        has_tasks=True,
    )


def _worker(
    node: Node, activity: Activity, trace_before: str | None, was_busy: bool, scales: bool
) -> Worker:
    worked = None
    if trace_before is not None:
        worked = was_busy or activity.trace not in ("", trace_before)
    return Worker(
        node.id,
        node.name,
        node.ip,
        int(node.raylet.get("nodeManagerPort") or 0),
        node.hostname,
        job_id=node.job_id or (node.id if scales else ""),
        cpus=node.cpus,
        age_seconds=node.age_seconds,
        busy=activity.busy,
        worked=worked,
        holds=activity.holds,
        note=activity.note,
    )
