"""Setting a cluster's worker idle timeout: the key t."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget

from scalewatch.actions.timeouts import plan_timeout, set_timeout
from scalewatch.model.assessment import ClusterView
from scalewatch.model.errors import SourceError, UsageError
from scalewatch.model.plans import TimeoutPlan
from scalewatch.settings.durations import parse_duration
from scalewatch.ui.dashboard.selection import name_of
from scalewatch.ui.keys import Key, bindings
from scalewatch.ui.session import Message, Session
from scalewatch.ui.sheets.sheet import Dialog
from scalewatch.ui.text import BLANK, BULLET, paragraph, text, verbatim
from scalewatch.ui.theme import ACCENT, GOOD, WARNING
from scalewatch.ui.widgets.entry import Entry
from scalewatch.ui.widgets.footer import Hint
from scalewatch.ui.widgets.panel import TextPanel

OFFERED = "5m"
_REMOVING = ("off", "none", "never", "no")
_SET = Key("enter", "set", "set")


class Timeout(Dialog):
    BINDINGS = bindings([_SET])

    def __init__(self, session: Session, cluster: ClusterView) -> None:
        super().__init__(session, f"Idle timeout for {name_of(cluster)}")
        self._cluster = cluster
        self._entry = Entry(OFFERED, on_change=lambda _: self.show_latest())
        self._result: Message | None = None

    def content(self) -> ComposeResult:
        question = TextPanel(lambda _: [text("Release workers idle for")])
        yield Widget(question, self._entry, id="question")
        yield from super().content()

    def on_mount(self) -> None:
        self.set_focus(self._entry)
        self._entry.select_all()  # the first key replaces the offer

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Home and End are the entry's."""
        return action != "move" or parameters in ((1,), (-1,)) or self._result is not None

    def _plan(self) -> TimeoutPlan:
        """Raises UsageError or SourceError, with what is wrong."""
        typed = self._entry.value.strip()
        if not typed:
            raise UsageError("Type a duration such as 90s or 10m, or off.")
        seconds = None if typed.lower() in _REMOVING else parse_duration(typed)
        if seconds is not None and seconds < 1:
            raise UsageError("The shortest timeout is 1s. To remove it, type off.")
        return plan_timeout(self.session.monitor, self._cluster.id, seconds)

    def lines(self, width: int) -> list[Content]:
        if self._result:
            return [BLANK, *verbatim(self._result.text, width, self._result.style)]
        lines = []
        if current := self.session.enforcer.describe(self._cluster):
            lines += paragraph(f"Now: {current}. Type off to remove it.", width, "dim")
        lines.append(BLANK)
        try:
            plan = self._plan()
        except (UsageError, SourceError) as error:
            return lines + paragraph(str(error), width, WARNING)
        for consequence in plan.consequences:
            lines += paragraph(consequence, width, lead=BULLET)
        if plan.permanent and plan.seconds is not None:
            lines += [BLANK, text("To make it permanent:", "dim")]
            lines += [line.pad_left(2) for line in verbatim(plan.permanent, width - 2, ACCENT)]
        return lines

    def hints(self) -> list[Hint]:
        if self._result:
            return super().hints()
        return [Hint(_SET, _SET.label, clickable=False), *super().hints()]

    def action_set(self) -> None:
        has_typed = self._entry.selection.is_empty  # the offer stays selected until then
        if self._result or not self.accepts(_SET, ends_typing=has_typed):
            return
        try:
            plan = self._plan()
        except (UsageError, SourceError):
            return  # the sheet already says what is wrong
        self._result = Message("Setting it…", "")
        self.set_focus(None)
        self._entry.disabled = True
        self.session.act(
            "setting the idle timeout",
            lambda: set_timeout(self.session.monitor, plan),
            self._done,
            self._failed,
        )

    def _done(self, message: str) -> None:
        self.close()
        self.session.say(message, GOOD)

    def _failed(self, message: str) -> None:
        self._result = Message(message, WARNING)
        if not self.is_open:
            self.session.say(message)
