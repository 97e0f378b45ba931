"""Showing a plan, getting consent, and carrying it out: the keys c, x and r."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.content import Content

from scalewatch.actions.carry_out import carry_out
from scalewatch.actions.wording import describe_outcome
from scalewatch.model.plans import Outcome, Plan, Step
from scalewatch.model.words import plural
from scalewatch.ui.dashboard.selection import Selection
from scalewatch.ui.keys import Key, bindings
from scalewatch.ui.sheets.sheet import BACK, Dialog
from scalewatch.ui.text import BLANK, INDENT, fitted, paragraph, text
from scalewatch.ui.theme import ALARM, STATE_STYLES, WARNING
from scalewatch.ui.widgets.footer import Hint
from scalewatch.ui.widgets.panel import TextPanel

COUNTDOWN_SECONDS = 5
_TICK_SECONDS = 1.0
_MOST_LISTED = 500
_VERDICT_WIDTH = 9
_STOPPED = "Stopped. Nothing was changed."

_YES = Key("y,Y", "yes")
_ENTER = Key("enter", "enter")
_NO = Key("n,N", "no")


class Looking(Dialog):
    """Shown while a plan is being made. No key here is consent."""

    BINDINGS = bindings([Key(_NO.names, "back")])

    def lines(self, width: int) -> list[Content]:
        doing = paragraph("Looking at the jobs first…", width, "bold")
        return doing + paragraph("This can take up to 20 seconds. Nothing is changed yet.", width)

    def hints(self) -> list[Hint]:
        return [Hint(BACK, "stop", essential=True)]

    def action_back(self) -> None:
        self.close()
        self.session.say(_STOPPED, "")


class Confirm(Dialog):
    BINDINGS = bindings([_YES, _ENTER, _NO])

    def __init__(self, selection: Selection, plan: Plan) -> None:
        super().__init__(selection.session, _title(plan))
        self._selection = selection
        self._plan = plan
        self._sure = plan.without_doubtful()
        self._verb = "release" if plan.action == "release" else "cancel"
        self._progress: list[str] | None = None  # None until the user consents
        self._finished = False
        self._previews: dict[int, list[Content]] = {}  # by width
        has_countdown = plan.action == "clean" and bool(self._sure.steps)
        self._seconds_left = COUNTDOWN_SECONDS if has_countdown else None

    def content(self) -> ComposeResult:
        yield from super().content()
        yield TextPanel(self._countdown_lines, id="countdown")

    # The countdown

    def on_mount(self) -> None:
        self.watch(self.scroller, "scroll_y", self.interrupt, init=False)  # the mouse scrolled it

    def first_seen(self) -> None:
        self._await_tick()

    def _await_tick(self) -> None:
        # Through the app's queue, so that an Escape that came earlier is handled earlier.
        self.set_timer(_TICK_SECONDS, lambda: self.session.soon(self.tick))

    def tick(self) -> None:
        if not self.is_active or self._seconds_left is None:
            return
        self._seconds_left -= 1
        if self._seconds_left:
            self._await_tick()
            self.show_latest()
        else:
            self._go(self._sure)

    def interrupt(self) -> None:
        self._seconds_left = None
        self.show_latest()

    def action_move(self, by: int) -> None:
        self.interrupt()  # someone who scrolls is still reading
        super().action_move(by)

    def on_mouse_scroll_down(self) -> None:
        self.interrupt()

    def on_mouse_scroll_up(self) -> None:
        self.interrupt()

    # Consent

    @property
    def _is_asking(self) -> bool:
        return self._progress is None

    @property
    def _enter_consents(self) -> bool:
        return self._plan.action != "cancel" and bool(self._sure.steps)

    def action_yes(self) -> None:
        if self._is_asking and self.key_is_informed:
            self._go(self._plan)

    def action_enter(self) -> None:
        if self._finished:
            self.close()
        elif self._is_asking and self._enter_consents and self.key_is_informed:
            self._go(self._sure)

    def action_no(self) -> None:
        if self._is_asking:
            self.action_back()

    def action_back(self) -> None:
        self.close()
        if self._is_asking:
            self.session.say(_STOPPED, "")

    # Carrying it out

    def _go(self, plan: Plan) -> None:
        session = self.session
        progress = self._progress = ["Checking again with the queue and the scheduler…"]
        self.heading, self._seconds_left = _title(plan), None
        self._selection.rows.marked = set()
        self._selection.rows.rewind()  # or the cursor would follow them down among the ended jobs

        def add(line: str) -> None:
            progress.append(line)
            self.show_latest()

        doing = "releasing" if plan.action == "release" else "cancelling"
        session.act(
            f"{doing} {plural(len(plan.steps), 'job')}",
            lambda: carry_out(session.monitor, plan, progress=lambda line: session.soon(add, line)),
            self._done,
            self._failed,
        )

    def _done(self, outcome: Outcome) -> None:
        self._progress, self._finished = describe_outcome(outcome), True
        needs_reading = outcome.spared or outcome.failed or outcome.notes
        if not (self.is_open and needs_reading):
            self.close()
            self.session.report(outcome)

    def _failed(self, message: str) -> None:
        self.close()
        self.session.say(f"Could not {self._plan.action}: {message}", ALARM)

    # Drawing

    def lines(self, width: int) -> list[Content]:
        if self._progress is not None:
            return [
                line for said in self._progress[:_MOST_LISTED] for line in paragraph(said, width)
            ]
        if width not in self._previews:
            self._previews[width] = _preview(self._plan, width)
        return self._previews[width]

    def _countdown_lines(self, width: int) -> list[Content]:
        if self._seconds_left is None:
            return []
        return [text(f"Cancelling {len(self._sure.steps):,} in {self._seconds_left} s", ALARM)]

    def hints(self) -> list[Hint]:
        if not self._is_asking:
            return [
                Hint(BACK, "close" if self._finished else "hide; it carries on", essential=True)
            ]
        sure, every = len(self._sure.steps), len(self._plan.steps)
        is_counting = self._seconds_left is not None
        consents = []
        if is_counting:
            consents.append((_ENTER, "now"))
        elif self._enter_consents and (self._plan.action == "clean" or sure < every):
            consents.append((_ENTER, f"{self._verb} {sure:,}"))
        if not consents:
            consents.append((_YES, f"{self._verb} {plural(every, 'job')}"))
        elif sure < every:
            consents.append((_YES, f"{self._verb} all {every:,}"))
        # Consent takes a key, so that the second half of a double click can never give it.
        hints = [Hint(key, label, clickable=False) for key, label in consents]
        return [*hints, Hint(BACK, "stop" if is_counting else "keep", essential=True)]


def _title(plan: Plan) -> str:
    return f"{plan.action.capitalize()} {plural(len(plan.steps), 'job')}"


def _preview(plan: Plan, width: int) -> list[Content]:
    sections = [[line for said in plan.consequences for line in paragraph(said, width, WARNING)]]
    if plan.action == "cancel":  # every job needs y
        sections.append(_steps(plan.steps, width))
    else:
        sections.append(_steps(plan.without_doubtful().steps, width))
        if doubtful := [step for step in plan.steps if step.needs_yes]:
            heading = text("Only if you press y:", f"bold {WARNING}")
            sections.append([heading, *_steps(doubtful, width)])
    if plan.left_out:
        sections.append([text("Left alone:", "bold")])
        for job, why in plan.left_out[:_MOST_LISTED]:
            sections[-1] += paragraph(f"{job}: {why}", width, "dim", INDENT)
    lines: list[Content] = []
    for section in filter(None, sections):
        lines += [BLANK, *section] if lines else section
    return lines


def _without(part: str, note: str) -> str:
    pieces = note.split(part) if part else [note]
    return "; ".join(filter(None, (piece.strip("; ") for piece in pieces)))


def _steps(steps: Sequence[Step], width: int) -> list[Content]:
    listed = steps[:_MOST_LISTED]
    id_width = max((text(step.view.job.id).cell_length for step in listed), default=0)
    lines: list[Content] = []
    for step in listed:
        view = step.view
        note = _without(view.seen_inside, step.note)  # that gets a line of its own
        lead = fitted(text(view.job.id, "bold"), id_width + 2)
        lead += text(view.verdict.ljust(_VERDICT_WIDTH), STATE_STYLES[view.verdict])
        if lead.cell_length > width // 2:
            indent = INDENT
            lines += [lead.rstrip(), *paragraph(note, width, lead=indent)]
        else:
            indent = text(" " * lead.cell_length)
            lines += paragraph(note, width, lead=lead) or [lead]
        lines += paragraph(view.seen_inside, width, "dim", indent)
    if len(steps) > len(listed):
        lines.append(text(f"and {len(steps) - len(listed):,} more", "bold"))
    return lines
