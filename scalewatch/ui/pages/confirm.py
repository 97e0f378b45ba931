"""Showing a plan, getting consent, and carrying it out: the keys c, x and r."""

from collections.abc import Sequence

from scalewatch.actions.carry_out import carry_out
from scalewatch.actions.planning import plan_cancel, plan_clean, plan_release
from scalewatch.actions.wording import describe_outcome
from scalewatch.model.plans import Outcome, Plan, Step
from scalewatch.model.words import plural
from scalewatch.ui.lines import BLANK, Hint, Line, hint_line, pad, paragraph
from scalewatch.ui.look import VERDICT_STYLES
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Sheet, movement

COUNTDOWN_SECONDS = 5
_MOST_LISTED = 500


def clean(overview: Overview) -> None:
    _offer(overview, plan_clean(overview.session.assessment), "No job is known to be dead.")


def cancel(overview: Overview) -> None:
    if ids := _selected_ids(overview):
        _offer(overview, plan_cancel(overview.session.assessment, ids))


def release(overview: Overview) -> None:
    if ids := _selected_ids(overview):
        _offer(overview, plan_release(overview.session.monitor, ids))


def _selected_ids(overview: Overview) -> list[str]:
    jobs = [view.job for view in overview.jobs.selection()]
    if not jobs:
        overview.session.say("No job is selected.")
    elif all(job.cancelling.forbidden for job in jobs):
        overview.session.say(
            f"{jobs[0].id} cannot be ended from here: {jobs[0].cancelling.forbidden}"
        )
        return []
    return [job.id for job in jobs]


def _offer(overview: Overview, plan: Plan, otherwise: str = "") -> None:
    session = overview.session
    if session.acting:
        session.say("The last action is still under way.")
    elif plan.steps:
        session.open(Confirm(overview, plan))
    else:
        reasons = [f"{job}: {why.rstrip('.')}." for job, why in plan.left_out[:3]]
        session.say(" ".join([f"Nothing to {plan.action}.", *(reasons or [otherwise])]))


class Confirm(Sheet):
    def __init__(self, overview: Overview, plan: Plan) -> None:
        super().__init__(overview.session)
        self._overview = overview
        self._plan = plan
        self._sure = plan.without_doubtful()
        self._verb = "release" if plan.action == "release" else "cancel"
        self._progress: list[str] | None = None  # None until the user consents
        self._finished = False
        self._drawn: tuple[int, list[Line]] = (0, [])
        self._seconds_left: int | None = None
        self.title = f"{plan.action.capitalize()} {plural(len(plan.steps), 'job')}"
        if plan.action == "clean" and self._sure.steps:
            self._seconds_left = COUNTDOWN_SECONDS
            self.session.display.soon(self._count_down, 1)

    @property
    def _enter_consents(self) -> bool:
        return self._plan.action != "cancel" and bool(self._sure.steps)

    def _count_down(self) -> None:
        if not self.is_open or self._seconds_left is None:
            return
        self._seconds_left -= 1
        if self._seconds_left:
            self.session.display.soon(self._count_down, 1)
        else:
            self._go(self._sure)

    def interrupt(self) -> None:
        self._seconds_left = None

    def press(self, key: str) -> None:
        if self._progress is None and key in ("y", "Y"):
            self._go(self._plan)
        elif self._progress is None and key == "enter" and self._enter_consents:
            self._go(self._sure)
        elif self._progress is None and key in ("escape", "q", "n", "N"):
            self.close()
            self.session.say("Stopped. Nothing was changed.", "")
        elif self._finished and key == "enter":
            self.close()
        else:
            if movement(key, 1):
                self.interrupt()  # someone who scrolls is still reading
            super().press(key)

    def _go(self, plan: Plan) -> None:
        session = self.session
        progress = self._progress = ["Checking again with the queue and the scheduler…"]
        self.title = f"{plan.action.capitalize()} {plural(len(plan.steps), 'job')}"
        self._seconds_left, self.top = None, 0
        self._overview.jobs.marked = set()
        self._overview.jobs.rewind()  # or the cursor would follow them down among the ended jobs

        def tell(line: str) -> None:
            session.display.soon(lambda: progress.append(line))

        session.in_background(
            lambda: carry_out(session.monitor, plan, progress=tell),
            self._done,
            self._failed,
            is_action=True,
        )

    def _done(self, outcome: Outcome) -> None:
        self._progress, self._finished = describe_outcome(outcome), True
        if not (self.is_open and (outcome.spared or outcome.failed or outcome.notes)):
            self.close()
            self.session.report(outcome)

    def _failed(self, message: str) -> None:
        self.close()
        self.session.say(f"Could not {self._plan.action}: {message}", "bold red")

    def body(self, width: int) -> Sequence[Line]:
        if self._progress is not None:
            return [
                line for text in self._progress[:_MOST_LISTED] for line in paragraph(text, width)
            ]
        if self._drawn[0] != width:
            self._drawn = (width, self._preview(width))
        return self._drawn[1]

    def _preview(self, width: int) -> list[Line]:
        plan = self._plan
        lines = [line for text in plan.consequences for line in paragraph(text, width, "yellow")]
        apart = [step for step in plan.steps if step.needs_yes and plan.action != "cancel"]
        lines += _steps(self._sure.steps if apart else plan.steps, width)
        if apart:
            lines += [BLANK] * bool(lines) + [[(" Only if you press y:", "bold yellow")]]
            lines += _steps(apart, width)
        if plan.left_out:
            lines += [BLANK, [(" Left alone:", "bold")]]
            for job, why in plan.left_out[:_MOST_LISTED]:
                lines += paragraph(f"{job}: {why}", width, "dim", ("   ", ""))
        return lines

    def footer(self, width: int) -> Line:
        if self._progress is not None:
            return hint_line([("esc", "close" if self._finished else "hide; it carries on")], width)
        sure, every = len(self._sure.steps), len(self._plan.steps)
        hints: list[Hint] = []
        lead = ""
        if self._seconds_left is not None:
            what = f"Cancelling {sure:,} in" if width >= 64 else "Cancel in"
            lead = f" {what} {self._seconds_left} s "
            hints.append(("enter", "now"))
        elif self._enter_consents and (self._plan.action == "clean" or sure < every):
            hints.append(("enter", f"{self._verb} {sure:,}"))
        if not hints or sure < every:
            hints.append(
                ("y", f"{self._verb} {f'all {every:,}' if hints else plural(every, 'job')}")
            )
        hints.append(("esc", "stop" if lead else "keep"))
        return ((lead, "bold red"), *hint_line(hints, width - len(lead)))


def _steps(steps: Sequence[Step], width: int) -> list[Line]:
    listed = steps[:_MOST_LISTED]
    id_width = max((len(step.view.job.id) for step in listed), default=0)
    lines: list[Line] = []
    for step in listed:
        name = (f" {pad(step.view.job.id, id_width)}  ", "bold")
        verdict = (pad(step.view.verdict, 9), VERDICT_STYLES[step.view.verdict])
        if id_width + 12 > width // 2:
            lines += [(name, verdict), *paragraph(step.note, width, "", ("   ", ""))]
        else:
            note = paragraph(step.note, width, "", (" " * (id_width + 12), "")) or [BLANK]
            lines += [(name, verdict, *note[0][1:]), *note[1:]]
    if len(steps) > len(listed):
        lines.append([(f" and {len(steps) - len(listed):,} more", "bold")])
    return lines
