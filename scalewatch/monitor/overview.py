"""What was looked for, what is still being read, and what failed short of a reading."""

from scalewatch.model.assessment import Absence, Assessment, SourceStatus
from scalewatch.model.words import plural
from scalewatch.monitor.source_set import SourceSet
from scalewatch.monitor.systems import registered


def with_overview(assessment: Assessment, source_set: SourceSet) -> Assessment:
    sources, looked_for, absent = [], [], []
    for presence in source_set.presences:
        stamp, found = presence.published or (None, None)
        if stamp and stamp.failure:
            message = stamp.failure.message
            sources.append(
                SourceStatus(presence.batch, presence.batch, False, message, stamp.good_at)
            )
            looked_for.append(f"{presence.batch}: {message}")
        elif found and not found.queues:
            looked_for.append(f"{presence.batch}: {found.absence}")
            absent.append(Absence(presence.batch, looked_for[-1]))
    for name, queue in source_set.queues.items():
        stamp, state = queue.published or (None, None)
        if stamp is None and not source_set.is_ignorable(queue):
            sources.append(SourceStatus(name, queue.ref.batch, False, "not read yet", pending=True))
        if stamp is None or stamp.failure or state is None:
            said = stamp.failure.message if stamp and stamp.failure else "no answer yet"
        elif queue.ref.local:
            said = "no worker processes of yours" if not state.jobs else "worker processes"
        elif assessment.clusters:
            said = "read"
        else:
            said = _none_a_worker(sum(job.state != "ended" for job in state.jobs))
        looked_for.append(f"{name}: {said}")
    for discovery in source_set.discoveries:
        if discovery.published and (failure := discovery.published[0].failure):
            engine = discovery.engine
            sources.append(
                SourceStatus(engine, engine, False, failure.message, discovery.published[0].good_at)
            )
    read = {source.name for source in assessment.sources}
    extra = [
        source._replace(name=f"{source.name} search") if source.name in read else source
        for source in sources
    ]
    awaited = (source_set.presences, source_set.discoveries, source_set.schedulers.values())
    settled = all(source.published for group in awaited for source in group) and not any(
        s.pending for s in extra
    )
    notes = (
        *assessment.notes,
        *filter(None, (source_set.folder.problem, source_set.history.problem)),
    )
    return assessment._replace(
        sources=(*assessment.sources, *extra),
        looked_for=tuple(looked_for),
        notes=notes,
        settled=settled,
        absent=tuple(absent),
    )


def _none_a_worker(jobs: int) -> str:
    if not jobs:
        return "no jobs"
    *others, last = sorted(one.title for one in registered().engines.values() if one.title)
    return f"{plural(jobs, 'job')}, none a {', '.join(others)} or {last} worker"
