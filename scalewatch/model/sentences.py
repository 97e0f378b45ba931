"""Figures as both the screen and `status` word them."""

from scalewatch.model.addresses import is_ipv4
from scalewatch.model.assessment import ClusterView, JobView, Verdict
from scalewatch.model.jobs import Job

_COUNTED: tuple[Verdict, ...] = (
    "working", "idle", "starting", "late", "partial", "stalled", "zombie", "orphan", "held",
    "unknown",
)  # fmt: skip


def count_parts(cluster: ClusterView) -> list[tuple[str, int]]:
    """Each verdict with its count, with ended jobs split into failed and the rest."""
    failed = sum(view.job.status.failed or view.failed_start for view in cluster.ended)
    parts: list[tuple[str, int]] = [(v, cluster.counts.get(v, 0)) for v in _COUNTED]
    parts += [("failed", failed), ("ended", len(cluster.ended) - failed)]
    return [(word, count) for word, count in parts if count]


def counts_line(cluster: ClusterView) -> str:
    return "  ".join(f"{count:,} {word}" for word, count in count_parts(cluster))


def jobs_figure(cluster: ClusterView) -> str:
    figure = f"{cluster.jobs_running:,}"
    if cluster.jobs_queued:
        figure += f" +{cluster.jobs_queued:,} queued"
    if cluster.jobs_stale:
        figure += " (stale)"
    return figure


def workers_figure(cluster: ClusterView) -> str:
    out_of = f" of {cluster.workers_expected:,}" if cluster.workers_expected else ""
    if cluster.workers_registered is not None:
        return f"{cluster.workers_registered:,}{out_of}"
    if cluster.snapshot is not None and cluster.jobs_running:
        return f"{len(cluster.snapshot.workers):,}{out_of} (stale)"
    return f"?{out_of}"


def lost_figure(cluster: ClusterView) -> str:
    parts = []
    for hours, unit in ((cluster.core_hours_lost, "core"), (cluster.gpu_hours_lost, "GPU")):
        if hours >= 0.05:
            decimals = 0 if hours >= 100 else 1
            parts.append(f"{hours:,.{decimals}f} {unit}-hours")
    return f"{', '.join(parts)} lost" if parts else ""


def workers_cell(view: JobView) -> str:
    if view.job.state != "running" or view.expected == 0:
        return "-"
    count = "?" if view.verdict == "unknown" else len(view.workers)
    return f"{count}/{'?' if view.expected is None else view.expected}"


def node_cell(job: Job) -> str:
    if not job.hosts:
        return "-"
    first = job.hosts[0]
    name = first if is_ipv4(first) else first.partition(".")[0]
    return name if len(job.hosts) == 1 else f"{name}+{len(job.hosts) - 1}"
