"""The plans that a confirmation shows, made after looking inside the jobs.

These block, so a screen calls them in the background.
"""

from collections.abc import Collection

from scalewatch.actions.planning import plan_clean, plan_release
from scalewatch.model.plans import Plan
from scalewatch.monitor.monitor import Monitor


def preview_clean(monitor: Monitor) -> Plan:
    return plan_clean(monitor.look_at_doubtful())


def preview_release(monitor: Monitor, job_ids: Collection[str]) -> Plan:
    views = (view for cluster in monitor.assessment.clusters for view in cluster.live)
    monitor.look_at([v.job.id for v in views if v.job.id in job_ids and v.verdict == "idle"])
    return plan_release(monitor, job_ids)
