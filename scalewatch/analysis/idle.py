"""Which jobs an idle timeout takes."""

from collections.abc import Collection

from scalewatch.analysis.running import SILENT_SECONDS
from scalewatch.model.assessment import ClusterView, JobView

_ENDS_SOON_SECONDS = 600.0


def overdue(
    cluster: ClusterView, seconds: float, now: float, keep: int = 0, spared: Collection[str] = ()
) -> list[JobView]:
    """Leaves `keep` jobs that can work. Those about to end go first, then the longest idle."""
    idle = [
        view
        for view in cluster.live
        if view.job.id not in spared
        if view.releasable and view.idle_since is not None and now - view.idle_since >= seconds
    ]
    idle.sort(key=lambda view: (not _ends_soon(view), view.idle_since))
    able = sum(map(_can_work, cluster.live))
    due = []
    for view in idle:
        able_without = able - 1 if _can_work(view) else able
        if able_without >= keep:
            due.append(view)
            able = able_without
    return due


def _can_work(view: JobView) -> bool:
    """Where its workers cannot be told from other jobs', all of those must take tasks."""
    status = view.job.status
    if not view.workers or status.leaving or status.suspended:
        return False
    return not any(
        worker.paused or worker.draining or worker.silent_seconds >= SILENT_SECONDS
        for worker in view.workers + view.pool
    )


def _ends_soon(view: JobView) -> bool:
    left = view.job.times.left_seconds
    return left is not None and left < _ENDS_SOON_SECONDS
