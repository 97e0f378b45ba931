"""The plans that a confirmation shows. These block, so a screen calls them in the background."""

from collections.abc import Collection

from scalewatch.actions.planning import plan_clean, plan_release
from scalewatch.model.plans import Plan
from scalewatch.monitor.monitor import Monitor


def preview_clean(monitor: Monitor) -> Plan:
    return plan_clean(monitor.assessment)


def preview_release(monitor: Monitor, job_ids: Collection[str]) -> Plan:
    return plan_release(monitor, job_ids)
