"""Noticing that jobs which were released or cancelled have come straight back."""

from scalewatch.model.assessment import ClusterView, JobView

_SOON_SECONDS = 60.0
_IDLE_SECONDS = 15.0


class Respawns:
    """A job submitted soon after an action is a respawn if it dies or idles without any task."""

    def __init__(self) -> None:
        self._had_tasks: dict[str, set[str]] = {}

    def find(
        self, cluster: ClusterView, acted_at: float, now: float, patience: float
    ) -> list[JobView]:
        """`patience` is the idle timeout: a respawn must be noticed before that releases it."""
        had_tasks = self._had_tasks.setdefault(cluster.id, set())
        had_tasks &= {view.job.id for view in cluster.live}
        found = []
        for view in cluster.live:
            if not acted_at - 1 <= view.submitted_at <= acted_at + _SOON_SECONDS:
                continue
            if view.verdict == "working":
                had_tasks.add(view.job.id)
            idle_for = None if view.idle_since is None else now - view.idle_since
            stays_idle = idle_for is not None and idle_for >= min(patience, _IDLE_SECONDS)
            if (stays_idle or view.verdict == "zombie") and view.job.id not in had_tasks:
                found.append(view)
        return found

    def keep_only(self, cluster_ids: set[str]) -> None:
        self._had_tasks = {key: ids for key, ids in self._had_tasks.items() if key in cluster_ids}
