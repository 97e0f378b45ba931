"""Noticing that jobs which were released or cancelled have come straight back."""

from scalewatch.model.assessment import ClusterView, JobView

_STRAIGHT_SECONDS = 60.0
_USELESS_SECONDS = 15.0


class Respawns:
    """A new job that gets tasks is new demand. One that is as useless as the last is a comeback."""

    def __init__(self) -> None:
        self._had_tasks: dict[str, set[str]] = {}

    def find(
        self, cluster: ClusterView, acted_at: float, now: float, patience: float
    ) -> list[JobView]:
        had_tasks = self._had_tasks.setdefault(cluster.id, set())
        had_tasks &= {view.job.id for view in cluster.live}
        found = []
        for view in cluster.live:
            if not acted_at - 1 <= view.submitted_at <= acted_at + _STRAIGHT_SECONDS:
                continue
            if view.verdict == "working":
                had_tasks.add(view.job.id)
            idle_for = now - view.idle_since if view.idle_since is not None else -1.0
            useless = view.verdict == "zombie" or idle_for >= min(patience, _USELESS_SECONDS)
            if useless and view.job.id not in had_tasks:
                found.append(view)
        return found

    def keep_only(self, cluster_ids: set[str]) -> None:
        self._had_tasks = {key: ids for key, ids in self._had_tasks.items() if key in cluster_ids}
