"""What an action would do, from the assessment on screen. Nothing is touched here."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from scalewatch.model.assessment import Assessment, ClusterView, JobView
from scalewatch.model.jobs import Job
from scalewatch.model.launches import NOT_A_WORKER
from scalewatch.model.plans import Plan, Step
from scalewatch.model.words import listing, long_duration, plural
from scalewatch.monitor.monitor import Monitor


def _note(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def plan_clean(assessment: Assessment) -> Plan:
    steps, left_out = [], []
    for cluster in assessment.clusters:
        # Orphans and zombies come first in a cluster, so the rest need not be looked at.
        dead = cluster.counts.get("orphan", 0) + cluster.counts.get("zombie", 0)
        for view in cluster.jobs[:dead]:
            if view.cleanable:
                needs_yes = view.presumed or view.job.cancelling.needs_yes
                note = _note(view.why, *_basis(view), view.job.cancelling.note)
                steps.append(Step(cluster.id, view, note, needs_yes))
            else:
                left_out.append((view.job.id, view.kept_because))
    return Plan("clean", tuple(steps), tuple(left_out), _replacements(steps))


def plan_cancel(assessment: Assessment, job_ids: Collection[str]) -> Plan:
    steps, left_out = [], []
    for cluster, view in chosen(assessment, job_ids):
        job = view.job
        if job.state == "ended" or job.cancelling.forbidden:
            left_out.append((job.id, job.cancelling.forbidden or "it has already ended"))
        else:
            losses = _note(*_losses(view), job.cancelling.note) or "no worker, so no work is lost"
            note = _note(losses, view.seen_inside)
            steps.append(Step(cluster.id if cluster else "", view, note, needs_yes=True))
    return Plan("cancel", tuple(steps), tuple(left_out), _replacements(steps))


def plan_release(monitor: Monitor, job_ids: Collection[str], idle_seconds: float = 0.0) -> Plan:
    assessment = monitor.assessment
    steps, left_out = [], []
    going: dict[str, list[JobView]] = {}
    for cluster, view in chosen(assessment, job_ids):
        if cluster is None or view.verdict != "idle" or not view.releasable:
            why = view.kept_because if view.verdict == "idle" else "it is not an idle worker"
            left_out.append((view.job.id, why))
            continue
        note = _release_note(view, assessment.taken_at)
        steps.append(Step(cluster.id, view, note, view.job.cancelling.needs_yes))
        going.setdefault(cluster.id, []).append(view)
    consequences = [
        line
        for cluster in assessment.clusters
        if cluster.id in going
        for line in release_consequences(monitor, cluster, going[cluster.id])
    ]
    return Plan("release", tuple(steps), tuple(left_out), tuple(consequences), idle_seconds)


def _release_note(view: JobView, now: float) -> str:
    idle_for = max(0.0, now - (view.idle_since or now))
    parts = [f"idle for {long_duration(idle_for)}"]
    if holds := holdings(view):
        parts.append(f"holds {listing(holds)}, to be moved first")
    return _note(*parts, view.seen_inside, view.job.cancelling.note)


def release_consequences(
    monitor: Monitor, cluster: ClusterView, going: Sequence[JobView]
) -> list[str]:
    lines = []
    if going:
        left = (cluster.workers_registered or 0) - sum(len(view.workers) for view in going)
        workers = plural(left, "worker") if left > 0 else "no workers"
        lines.append(f"{cluster.title} is left with {workers}.")
    # The engine words its part from one worker job's launch, if possible one that is going.
    joined = [view for view in cluster.live if view.workers]
    sample = next((view for view in (*going, *joined, *cluster.live) if view.expected != 0), None)
    if cluster.snapshot is not None and sample is not None:
        engine = monitor.adapters.engine(cluster.engine)
        lines += engine.release_consequences(cluster.snapshot, sample.launch)
    return lines


def chosen(
    assessment: Assessment, job_ids: Collection[str]
) -> Iterator[tuple[ClusterView | None, JobView]]:
    """The jobs with these ids, whether or not they are workers."""
    ids = frozenset(job_ids)
    for cluster in assessment.clusters:
        yield from ((cluster, view) for view in cluster.jobs if view.job.id in ids)
    yield from ((None, _plain(job)) for job in assessment.other_jobs if job.id in ids)


def _plain(job: Job) -> JobView:
    return JobView(job, NOT_A_WORKER, "unknown", "not a worker")


def _basis(view: JobView) -> Iterator[str]:
    """What was seen inside a dead job, and what was not proven."""
    yield view.seen_inside
    if view.presumed and view.unproven:
        yield f"unproven: {view.unproven}"


def _losses(view: JobView) -> Iterator[str]:
    job, launch = view.job, view.launch
    other_work = view.other_work or launch.other_work
    if not job.own:
        yield "it is someone else's"
    if launch.runs_scheduler:
        yield "it runs the scheduler, so the whole cluster ends"
    elif job.state == "running" and other_work:
        yield f"its other work is lost: {other_work}"
    elif job.state == "running" and not launch.worker_only:
        yield "its other work is lost"
    if may_run_tasks(view):
        yield "its running tasks are lost"
    if holds := holdings(view):
        yield f"it holds {listing(holds)}"
    if view.verdict == "unknown" and launch.engine:
        yield "it may be doing work"
    if launch.on_cancel == "hangs-owner" and not view.workers and view.verdict != "orphan":
        yield "its pipeline will wait for it for ever"
    if view.verdict == "idle":
        yield "its idle workers leave"


def may_run_tasks(view: JobView) -> bool:
    return any(worker.busy is not False for worker in view.workers)


def holdings(view: JobView) -> list[str]:
    return [worker.holds for worker in view.workers if worker.holds]


def will_be_replaced(view: JobView) -> bool:
    return view.launch.on_cancel == "replaced" and view.verdict != "orphan"


def _replacements(steps: Iterable[Step]) -> tuple[str, ...]:
    count = sum(will_be_replaced(step.view) for step in steps)
    if not count:
        return ()
    return (f"{plural(count, 'job')} will be replaced by the cluster's owner.",)
