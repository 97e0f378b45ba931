"""Which jobs an idle timeout takes."""

from collections.abc import Collection

from scalewatch.model.assessment import ClusterView, JobView


def overdue(
    cluster: ClusterView, seconds: float, now: float, keep: int = 0, spared: Collection[str] = ()
) -> list[JobView]:
    """The longest idle first, leaving `keep` jobs that have workers."""
    idle = [
        view
        for view in cluster.live
        if view.job.id not in spared
        if view.releasable and view.idle_since is not None and now - view.idle_since >= seconds
    ]
    idle.sort(key=lambda view: view.idle_since or now)
    with_workers = sum(bool(view.workers) for view in cluster.live)
    return idle[: max(0, with_workers - keep)]
