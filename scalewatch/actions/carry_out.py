"""Doing what was planned, one action at a time, and logging how it went."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from scalewatch.actions import recheck, release, unattended
from scalewatch.actions.run import Run
from scalewatch.model.assessment import JobView
from scalewatch.model.plans import Outcome, Plan
from scalewatch.model.words import plural
from scalewatch.monitor.monitor import Monitor

_ANOTHER_ACTION_SECONDS = 120.0


def carry_out(
    monitor: Monitor, plan: Plan, progress: Callable[[str], None] = lambda line: None
) -> Outcome:
    """Blocks. Every planned job comes back as done, spared or failed."""
    if monitor.settings.read_only:
        why = monitor.settings.read_only_because or "scalewatch is read-only"
        failed = tuple((job_id, why) for job_id in plan.job_ids)
        return Outcome(plan.action, plan.job_ids, failed=failed)
    if not plan.steps:
        return Outcome(plan.action)

    began_at = time.time()
    run = Run(monitor, plan, progress)
    progress(f"Rechecking {plural(len(plan.steps), 'job')}")
    try:
        if plan.action == "release":
            _release(run)
        else:
            with _alone(run):
                _cancel(run)
    except Exception as error:
        run.ledger.fail_with(error, run.ledger.unsettled())

    run.log.ends(run.ledger.outcome())
    run.ledger.note(run.log.problem)
    outcome = run.ledger.outcome()
    done = set(outcome.done)
    for step in plan.steps:
        if step.view.job.id in done and step.view.verdict != "orphan":
            monitor.acted_at[step.cluster] = began_at
    return outcome


def _alone(run: Run) -> AbstractContextManager[None]:
    """One action at a time, so that a second pane's recheck sees what the first has done."""
    return run.monitor.folder.locked("action", _ANOTHER_ACTION_SECONDS)


def _release(run: Run) -> None:
    with _alone(run):
        leaving = release.let_workers_go(run)
    if lingering := release.wait_for_ends(run, leaving):
        with _alone(run):
            release.cancel_if_empty(run, lingering)


def _cancel(run: Run) -> None:
    plan = run.plan

    def objection(planned: JobView, fresh: JobView) -> str:
        if plan.action == "cancel":
            return recheck.against_cancelling(planned, fresh)
        why = recheck.against_cleaning(planned, fresh)
        return why or unattended.objection(fresh, plan.decider, run.monitor.settings)

    views = [fresh.view for fresh in run.recheck(plan.steps, objection)]
    run.cancel(views)
    run.verify(views)
