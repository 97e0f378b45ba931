"""`scalewatch clean`."""

import json
import os
import sys
from collections.abc import Callable

from scalewatch.actions.carry_out import carry_out
from scalewatch.actions.planning import plan_clean
from scalewatch.actions.wording import describe_outcome, grouped_by_reason
from scalewatch.cli import exits
from scalewatch.cli.session import read_once, show_progress, watching
from scalewatch.cli.status_text import unread_line
from scalewatch.model.errors import UsageError
from scalewatch.model.plans import Outcome, Plan
from scalewatch.model.words import plural
from scalewatch.settings import Settings

_MOST_LISTED = 40
_ONLY_PRESUMED = "only presumed dead; set --zombie-after, or confirm it at a terminal"


def run(settings: Settings, dry_run: bool, yes: bool, as_json: bool) -> int:
    if settings.read_only and not dry_run:
        raise UsageError(f"nothing was cancelled: {settings.read_only_because}; try --dry-run")
    if not (dry_run or yes or os.isatty(0)):
        raise UsageError("clean asks first, and there is no terminal; give --yes or --dry-run")

    def say(line: str) -> None:
        print(line, file=sys.stderr if as_json else sys.stdout, flush=True)

    with watching(settings) as monitor:
        assessment = read_once(monitor)
        for source in assessment.sources:
            if not source.ok:
                say(f"! {unread_line(source, assessment.taken_at)}")
        offered = plan_clean(assessment)
        for line in grouped_by_reason(offered.left_out, "Leaving"):
            say(line)
        if dry_run or yes:
            plan = _with(offered, presumed=settings.zombie_after_chosen)
            _show(plan, "Would cancel" if dry_run else "Cancelling", say)
        else:
            plan = _ask(offered, say)
        planned = tuple(step.view.job.id for step in plan.steps)
        outcome = Outcome("clean", planned) if dry_run else carry_out(monitor, plan, show_progress)
        show_progress("")
    why = _ONLY_PRESUMED if dry_run or yes else "you did not confirm it"
    untaken = {step.view.job.id for step in offered.steps}.difference(planned)
    outcome = outcome._replace(spared=outcome.spared + tuple((i, why) for i in sorted(untaken)))
    if outcome.spared or not (dry_run and planned):
        for line in describe_outcome(outcome):
            say(line)
    if as_json:
        print(_as_json(outcome))
    return exits.after_action(assessment, bool(outcome.failed))


def _with(plan: Plan, presumed: bool, proven: bool = True) -> Plan:
    steps = (step for step in plan.steps if (presumed if step.view.presumed else proven))
    return plan._replace(steps=tuple(steps))


def _show(plan: Plan, heading: str, say: Callable[[str], None]) -> None:
    if not plan.steps:
        return
    say(f"{heading} {plural(len(plan.steps), 'job')}:")
    for step in plan.steps[:_MOST_LISTED]:
        say(f"  {step.view.job.id}  {step.view.verdict}  {step.note}")
    if len(plan.steps) > _MOST_LISTED:
        say(f"  and {len(plan.steps) - _MOST_LISTED:,} more")
    for line in plan.consequences:
        say(line)


def _ask(offered: Plan, say: Callable[[str], None]) -> Plan:
    """Presumed zombies get a question of their own."""
    answers = []
    for presumed, heading in ((False, "Proven dead,"), (True, "Presumed dead, but not proven,")):
        part = _with(offered, presumed, proven=not presumed)
        _show(part, heading, say)
        answers.append(bool(part.steps) and _confirm())
    return _with(offered, presumed=answers[1], proven=answers[0])


def _confirm() -> bool:
    print("Cancel them? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")


def _as_json(outcome: Outcome) -> str:
    return json.dumps(
        {
            "schema": 1,
            "planned": outcome.planned,
            "cancelled": outcome.done,
            "spared": [job_id for job_id, _ in outcome.spared],
            "failed": [job_id for job_id, _ in outcome.failed],
        }
    )
