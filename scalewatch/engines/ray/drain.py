"""Letting idle nodes go, with Ray's own command, which refuses a node that is in use."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from scalewatch.engines import keeping
from scalewatch.engines.keeping import Allowances, Jobs
from scalewatch.engines.ray import waiting
from scalewatch.engines.ray.dashboard import Dashboard
from scalewatch.engines.ray.locate import Found
from scalewatch.host import commands
from scalewatch.host.text import safe_line
from scalewatch.model.errors import SourceError
from scalewatch.model.words import plural
from scalewatch.model.workers import Release, SchedulerSnapshot, Worker

_COMMAND_SECONDS = 45.0
_LEAVE_SECONDS = 30.0
_REPORT_SECONDS = 30.0  # a node reports every 15 s, and its answer takes time too
_AT_ONCE = 2  # each command imports all of Ray


def release(
    found: Found, snapshot: SchedulerSnapshot, jobs: Jobs, allowances: Allowances
) -> dict[str, Release]:
    """`snapshot` is newer than the reading that found `jobs` idle."""
    if not shutil.which("ray"):
        why = "only Ray's own command can drain a node safely; activate the environment with `ray`"
        return dict.fromkeys(jobs, Release("refused", why))
    present = {worker.address: worker for worker in snapshot.workers}
    reasons = {job: why for job, nodes in jobs.items() if (why := _in_use(nodes, present))}
    if going := keeping.without(jobs, reasons):
        reasons |= _lately_used(found, going)
    if going := keeping.without(jobs, reasons):
        reasons |= waiting.needed(found, going, allowances)
    going = keeping.without(jobs, reasons)

    def one_job(workers: Sequence[Worker]) -> Release:
        try:
            return _drain(found.dashboard, snapshot.address, workers)
        except SourceError as error:
            return Release("refused", str(error))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = dict(zip(going, pool.map(one_job, going.values()), strict=True))
    return answers | {job: Release("refused", why) for job, why in reasons.items()}


def _in_use(workers: Sequence[Worker], present: Mapping[str, Worker]) -> str:
    for worker in workers:
        now = present.get(worker.address)
        if now is None:
            return f"{worker.name} has left the cluster"
        if now.busy is not False or now.worked:
            return f"{worker.name} {now.note or 'is no longer idle'}"
    return ""


def _lately_used(found: Found, jobs: Jobs) -> dict[str, str]:
    """A node's own report may be older than its last task, and so miss what that left behind."""
    since_ms = ((found.nodes.head.now_epoch or time.time()) - _REPORT_SECONDS) * 1000
    tasks = found.dashboard.rows("tasks", detail=True, timeout_seconds=_COMMAND_SECONDS).rows
    used = {task.get("node_id") for task in tasks if (task.get("end_time_ms") or 0) > since_ms}
    return {
        job: f"{worker.name} has run a task in the last {_REPORT_SECONDS:g} seconds"
        for job, workers in jobs.items()
        for worker in workers
        if worker.address in used
    }


def _drain(dashboard: Dashboard, address: str, workers: Sequence[Worker]) -> Release:
    env = {**os.environ, "RAY_AUTH_MODE": "token"} if dashboard.has_token else None
    for count, worker in enumerate(workers):
        argv = (
            *("ray", "drain-node", f"--address={address}", f"--node-id={worker.address}"),
            *("--reason=DRAIN_NODE_REASON_IDLE_TERMINATION", "--reason-message=scalewatch"),
        )
        done = commands.run(argv, _COMMAND_SECONDS, env=env)
        if done.code:
            said = safe_line((done.stderr or done.stdout).strip().rpartition("\n")[2], 300)
            gone = f"; {plural(count, 'idle node')} of the job had left by then" if count else ""
            return Release("refused", f"Ray did not drain {worker.name}: {said}{gone}")
    # Ray also accepts a node that it has never heard of, so its own list has the last word.
    ids, ends_at = {worker.address for worker in workers}, time.monotonic() + _LEAVE_SECONDS
    while any(r["node_id"] in ids and r["state"] != "DEAD" for r in dashboard.rows("nodes").rows):
        if time.monotonic() > ends_at:
            return Release("refused", "Ray agreed to drain it, but it has not left yet")
        time.sleep(0.5)
    return Release("recheck-and-cancel", "Ray drained it")
