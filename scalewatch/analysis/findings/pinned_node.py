"""Dead pods that keep a node from being scaled down."""

from collections.abc import Iterator

from scalewatch.analysis.finding_context import FindingContext
from scalewatch.model.assessment import Finding, JobView
from scalewatch.model.words import listing, long_duration, plural


def find(context: FindingContext) -> Iterator[Finding]:
    """One finding for each cluster, led by the pod that has held its node the longest."""
    in_use = {
        view.job.hosts[0]
        for cluster in context.clusters
        for view in cluster.live
        if _pins(view) and not _is_dead(view)
    }
    for cluster in context.clusters:
        pinning = [view for view in cluster.live if _pins(view) and _is_dead(view)]
        if pinning:
            pinning.sort(key=lambda view: view.age_seconds(context.now), reverse=True)
            yield _finding(cluster.id, pinning, pinning[0].job.hosts[0] in in_use, context.now)


def _pins(view: JobView) -> bool:
    return bool(view.job.autoscaling.pins and view.job.hosts) and not view.job.status.leaving


def _is_dead(view: JobView) -> bool:
    return view.verdict in ("orphan", "zombie")


def _finding(cluster_id: str, views: list[JobView], is_shared: bool, now: float) -> Finding:
    oldest = views[0]
    job, seconds = oldest.job, oldest.age_seconds(now)
    nodes = list(dict.fromkeys(view.job.hosts[0] for view in views))
    state = oldest.why if oldest.verdict == "orphan" else "it has no worker"
    summary = (
        f"Pod {job.name}: {state}; it has kept node {nodes[0]} from scaling down "
        f"for {long_duration(seconds)}."
    )
    if len(views) > 1:
        summary += f" In all, {len(views):,} dead pods hold {plural(len(nodes), 'node')}."
    others = (
        "Other workers hold that node too" if is_shared else "Other pods may hold that node too"
    )
    advice = (
        f"{_remedy(views)} An autoscaler will not remove its node, because {job.autoscaling.pins}. "
        f"{others}, and scalewatch cannot see whether an autoscaler runs."
    )
    return Finding(
        kind="pinned-node",
        cluster=cluster_id,
        jobs=tuple(view.job.id for view in views),
        summary=summary,
        advice=advice,
        facts={
            "node": nodes[0],
            "nodes": nodes,
            "pinned_seconds": round(seconds),
            "why": job.autoscaling.pins,
        },
    )


def _remedy(views: list[JobView]) -> str:
    if any(view.cleanable for view in views):
        return "Press c, or run `scalewatch clean`."
    kept = list(dict.fromkeys(view.kept_because for view in views if view.kept_because))
    return f"It cannot be cleaned: {listing(kept, 2)}." if kept else "Cancel it with x."
