"""`doctor`'s line about the probe, which it tries in one running job of each batch system."""

from collections.abc import Iterator

from scalewatch.model.assessment import Check, JobView
from scalewatch.monitor.monitor import Monitor

_WITHOUT_IT = (
    "Without it, a running job is cleaned or released only if its script is plain set-up and "
    "workers, and more jobs are only presumed dead. Run scalewatch on the scheduler's host to "
    "prove them so."
)


def probe_checks(monitor: Monitor) -> Iterator[Check]:
    if monitor.settings.no_probe:
        yield Check("probe", "absent", monitor.settings.no_probe_because, _WITHOUT_IT)
        return
    samples: dict[str, JobView] = {}
    for cluster in monitor.assessment.clusters:
        if cluster.queue and cluster.queue.can_probe:
            for view in (view for view in cluster.live if view.job.own):
                samples.setdefault(view.job.batch, view)
    for view in samples.values():
        look = monitor.try_probe(view.job)
        if look.failure:
            detail = f"it cannot look inside job {view.job.id}: {look.failure}"
            yield Check("probe", "problem", detail, f"{_WITHOUT_IT} --no-probe stops it trying.")
        else:
            yield Check("probe", "ok", f"it can look inside job {view.job.id}")
