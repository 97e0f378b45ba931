"""A cluster's state in one sentence, for when no finding says it better."""

from scalewatch.model.assessment import ClusterView, JobView, Verdict
from scalewatch.model.words import plural

_TROUBLES: tuple[tuple[Verdict, str, str], ...] = (
    ("zombie", "will not join", "will not join"),
    ("stalled", "is stalled", "are stalled"),
    ("partial", "lacks some of its workers", "lack some of their workers"),
    ("late", "is late", "are late"),
    ("held", "is held", "are held"),
    ("unknown", "cannot be judged", "cannot be judged"),
)


def sentence(cluster: ClusterView) -> str:
    counts = cluster.counts
    if orphans := counts.get("orphan"):
        verb = "has" if orphans == 1 else "have"
        if cluster.scheduler != "gone":
            return f"Its scheduler seems to be gone; {plural(orphans, 'job')} may be of no use."
        return f"Its scheduler is gone; {plural(orphans, 'job')} {verb} nothing left to work for."
    if counts.keys() == {"ended"} and cluster.scheduler != "up":
        return "All of its jobs have ended."
    if cluster.scheduler != "up":
        return f"Its workers cannot be counted: {cluster.scheduler_note}."
    for verdict, one, several in _TROUBLES:
        if count := counts.get(verdict):
            first: JobView = next(view for view in cluster.jobs if view.verdict == verdict)
            if count == 1:
                return f"Job {first.job.id} {one}: {first.why}."
            return f"{count:,} jobs {several}; job {first.job.id}: {first.why}."
    if starting := counts.get("starting"):
        return f"{plural(starting, 'job is', 'jobs are')} starting."
    if cluster.jobs_running:
        idle = counts.get("idle", 0)
        if idle == cluster.jobs_running:
            return "Every running job has joined, and none has a task."
        return "Every running job has joined" + (f"; {idle:,} idle." if idle else ".")
    if cluster.jobs_queued:
        first = next(view for view in cluster.jobs if view.verdict == "queued")
        return f"{plural(cluster.jobs_queued, 'job')} queued: {first.why}."
    return "Its scheduler answers, and no job of yours is running for it."
