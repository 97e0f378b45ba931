"""Which cleanable jobs may go when nobody confirms them: `clean --yes` and `guard --clean`."""

from scalewatch.model.assessment import JobView
from scalewatch.model.plans import Decider, Plan
from scalewatch.model.words import long_duration
from scalewatch.settings import Settings


def narrow(plan: Plan, decider: Decider, settings: Settings) -> tuple[Plan, dict[str, str]]:
    """The part of `plan` that `decider` may carry out, and by job id, why not the rest."""
    steps, untaken = [], {}
    for step in plan.steps:
        if why := objection(step.view, decider, settings):
            untaken[step.view.job.id] = why
        else:
            steps.append(step)
    return plan._replace(steps=tuple(steps), decider=decider), untaken


def objection(view: JobView, decider: Decider, settings: Settings) -> str:
    """Why a cleanable job must wait; empty when it may go. Asked again at the recheck."""
    if decider == "user":
        return ""
    if view.presumed and (why := _against_presuming(view, settings)):
        return f"only presumed dead; {why}"
    if decider == "guard":
        return _against_guard(view, settings)
    return ""


def _against_presuming(view: JobView, settings: Settings) -> str:
    if view.job.state != "running":
        return "since it has not started, confirm it at a terminal"
    if view.needs_a_person:
        return "nothing shows that it does no work, so confirm it at a terminal"
    if not settings.zombie_after_chosen:
        return "set --zombie-after, or confirm it at a terminal"
    if view.without_worker_seconds < settings.zombie_after_seconds:
        wait = long_duration(settings.zombie_after_seconds)
        return f"wait until it has run {wait} without a worker, or confirm it at a terminal"
    return ""


def _against_guard(view: JobView, settings: Settings) -> str:
    if view.job.cancelling.needs_yes:
        return "ending it needs a yes"
    is_hand_written = view.launch.is_hand_written
    if view.verdict == "orphan" and is_hand_written and view.gone_seconds < settings.grace_seconds:
        return "its scheduler may only be restarting"
    return ""
