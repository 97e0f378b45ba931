"""Which clusters are listed, which one is open, and its rows. Every panel draws from this."""

from scalewatch.model.assessment import WORST_FIRST, ClusterView, Finding
from scalewatch.ui.dashboard.job_rows import JobRows, is_ordinary_end
from scalewatch.ui.session import Session

LINGER_SECONDS = 600.0


def name_of(cluster: ClusterView) -> str:
    return cluster.name or cluster.title


def is_finished(cluster: ClusterView) -> bool:
    """No job of it is left, and its scheduler no longer answers."""
    if cluster.scheduler == "up" or len(cluster.ended) < len(cluster.jobs):
        return False
    return bool(cluster.ended) or cluster.scheduler == "gone"


class Selection:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.clusters: list[ClusterView] = []  # finished ones last
        self.cluster: ClusterView | None = None
        self.rows = JobRows()
        self._chosen = ""  # until the user picks a cluster, the worst one is open

    def update(self) -> None:
        chosen = self.session.cluster(self._chosen)
        if chosen and self._has_just_finished(chosen):
            self._chosen, chosen = "", None
        listed = [
            cluster
            for cluster in self.session.assessment.clusters
            if cluster is chosen or not self._has_lingered(cluster)
        ]
        self.clusters = sorted(listed, key=is_finished)
        cluster = chosen or self._most_in_need()
        if cluster is None or self.cluster is None or cluster.id != self.cluster.id:
            self.rows = JobRows(self.rows.filter, self.rows.order)
        self.cluster = cluster
        if cluster:
            # An end that a finding speaks of is not an ordinary one.
            findings = self.findings_of(cluster) if cluster.ended else []
            self.rows.update(cluster, frozenset().union(*(one.jobs for one in findings)))

    def choose(self, cluster_id: str) -> None:
        self._chosen = cluster_id
        self.update()

    def stay(self) -> None:
        """The user is working in the open cluster, so a worse one must not take its place."""
        if self.cluster:
            self._chosen = self.cluster.id

    def step(self, by: int) -> None:
        if self.cluster:
            ids = [cluster.id for cluster in self.clusters]
            self.choose(ids[(ids.index(self.cluster.id) + by) % len(ids)])

    def show_jobs_of(self, finding: Finding) -> None:
        self.choose(finding.cluster)
        self.rows = JobRows(order=self.rows.order)
        self.rows.only = frozenset(finding.jobs) or None

    def findings_of(self, cluster: ClusterView) -> list[Finding]:
        return [one for one in self.session.assessment.findings if one.cluster == cluster.id]

    def _has_just_finished(self, cluster: ClusterView) -> bool:
        before = self.cluster
        if before is None or before.id != cluster.id:
            return False
        return is_finished(cluster) and not is_finished(before)

    def _has_lingered(self, cluster: ClusterView) -> bool:
        """A finished cluster goes after a while, unless it has a failure to explain."""
        if not is_finished(cluster) or not cluster.ended or self.findings_of(cluster):
            return False
        now = self.session.now()
        return all(
            view.age_seconds(now) > LINGER_SECONDS and (view.ended_by_us or is_ordinary_end(view))
            for view in cluster.ended
        )

    def _most_in_need(self) -> ClusterView | None:
        def calmness(cluster: ClusterView) -> tuple[bool, bool, bool, bool, bool, int]:
            worst = WORST_FIRST.index(next(iter(cluster.counts), "ended"))
            is_empty = not (
                cluster.jobs_running or cluster.jobs_queued or cluster.workers_registered
            )
            return (
                is_finished(cluster),
                is_empty,
                not self.findings_of(cluster),
                worst > WORST_FIRST.index("held"),
                # A tie goes to the one that is already open, then to the largest.
                self.cluster is None or cluster.id != self.cluster.id,
                -cluster.jobs_running,
            )

        return min(self.clusters, key=calmness, default=None)
