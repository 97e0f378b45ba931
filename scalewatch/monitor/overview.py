"""What was looked for, what is still being read, and what failed short of a reading."""

from scalewatch.model.assessment import Assessment, Source
from scalewatch.model.words import plural
from scalewatch.monitor.roster import Roster


def with_overview(assessment: Assessment, roster: Roster) -> Assessment:
    sources, looked_for = [], []
    for presence in roster.presences:
        stamp, found = presence.shown or (None, None)
        if stamp and stamp.failure:
            message = stamp.failure.message
            sources.append(Source(presence.batch, presence.batch, False, message, stamp.good_at))
            looked_for.append(f"{presence.batch}: {message}")
        elif found and not found.queues:
            looked_for.append(f"{presence.batch}: {found.absence}")
    for name, queue in roster.queues.items():
        stamp, state = queue.shown or (None, None)
        if stamp is None and not roster.is_ignorable(queue):
            sources.append(Source(name, queue.ref.batch, False, "not read yet", pending=True))
        if stamp is None or stamp.failure or state is None:
            said = stamp.failure.message if stamp and stamp.failure else "no answer yet"
        elif queue.ref.local:
            said = "no worker processes of yours" if not state.jobs else "worker processes"
        elif assessment.clusters:
            said = "read"
        else:
            said = _none_a_worker(sum(job.state != "ended" for job in state.jobs))
        looked_for.append(f"{name}: {said}")
    for discovery in roster.discoveries:
        if discovery.shown and (failure := discovery.shown[0].failure):
            engine = discovery.engine
            sources.append(
                Source(engine, engine, False, failure.message, discovery.shown[0].good_at)
            )
    read = {source.name for source in assessment.sources}
    extra = [
        source._replace(name=f"{source.name} search") if source.name in read else source
        for source in sources
    ]
    awaited = (roster.presences, roster.discoveries, roster.schedulers.values())
    settled = all(source.shown for group in awaited for source in group) and not any(
        s.pending for s in extra
    )
    notes = (*assessment.notes, *filter(None, (roster.folder.problem, roster.history.problem)))
    return assessment._replace(
        sources=(*assessment.sources, *extra),
        looked_for=tuple(looked_for),
        notes=notes,
        settled=settled,
    )


def _none_a_worker(jobs: int) -> str:
    return f"{plural(jobs, 'job')}, none a Dask, Ray or crew worker" if jobs else "no jobs"
