"""Setting a cluster's worker idle timeout: the key t."""

from collections.abc import Sequence

from scalewatch.actions.timeouts import plan_timeout, set_timeout
from scalewatch.model.assessment import ClusterView
from scalewatch.model.errors import SourceError, UsageError
from scalewatch.model.plans import TimeoutPlan
from scalewatch.settings.durations import parse_duration
from scalewatch.ui.lines import BLANK, Line, hint_line, paragraph, verbatim
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Sheet, edited, extended

OFFERED = "5m"
_REMOVING = ("off", "none", "never", "no")
_TAKEN_UP_SECONDS = 2.2


def show(overview: Overview) -> None:
    if overview.cluster is None:
        overview.session.say("There is no cluster to give a timeout.")
    elif overview.session.acting:
        overview.session.say("The last action is still under way.")
    else:
        overview.session.open(Timeout(overview, overview.cluster))


class Timeout(Sheet):
    def __init__(self, overview: Overview, cluster: ClusterView) -> None:
        super().__init__(overview.session)
        self.title = f"Idle timeout for {cluster.title}"
        self._cluster = cluster
        self._typed: str | None = None  # the offer stands until the first key replaces it
        self._result: tuple[str, str] | None = None
        self._previewed: tuple[object, TimeoutPlan | str] = (None, "")

    def _plan(self) -> TimeoutPlan | str:
        """Or what is wrong with the entry."""
        text = OFFERED if self._typed is None else self._typed.strip()
        basis = (text, self.session.assessment.taken_at)
        if self._previewed[0] != basis:
            self._previewed = (basis, self._plan_for(text))
        return self._previewed[1]

    def _plan_for(self, text: str) -> TimeoutPlan | str:
        if not text:
            return "Type a duration such as 90s or 10m, or off."
        try:
            seconds = None if text.lower() in _REMOVING else parse_duration(text)
            if seconds is not None and seconds < 1:
                return "The shortest timeout is 1s. To remove it, type off."
            return plan_timeout(self.session.monitor, self._cluster.id, seconds)
        except (UsageError, SourceError) as error:
            return str(error)

    def body(self, width: int) -> Sequence[Line]:
        if self._result:
            text, style = self._result
            return [line for part in text.splitlines() for line in verbatim(part, width, style)]
        entry = (OFFERED, "reverse") if self._typed is None else (self._typed, "bold")
        lines: list[Line] = [[(" Release workers idle for ", ""), entry, ("▏", "bold")]]
        current = self.session.enforcer.describe(self._cluster)
        if current:
            lines += paragraph(f"Now: {current}. Type off to remove it.", width, "dim")
        lines.append(BLANK)
        plan = self._plan()
        if isinstance(plan, str):
            return [*lines, *paragraph(plan, width, "yellow")]
        for text in plan.consequences:
            lines += paragraph(text, width, "", (" • ", "dim"))
        if plan.permanent and plan.seconds is not None:
            lines += [BLANK, [(" To make it permanent:", "dim")]]
            for part in plan.permanent.splitlines():
                lines += verbatim(f"  {part}", width, "cyan")
        return lines

    def footer(self, width: int) -> Line:
        if self._result:
            return super().footer(width)
        return hint_line([("enter", "set"), ("type", "to change"), ("esc", "back")], width)

    def press(self, key: str) -> None:
        if self._result or key in ("escape", "up", "down", "pageup", "pagedown"):
            super().press(key)
        elif key != "enter":
            if len(key) == 1 or key in ("backspace", "ctrl+h", "ctrl+u"):
                self._typed = edited(self._typed or "", key)
        elif not isinstance(plan := self._plan(), str):
            self._result = ("Setting it…", "")
            self.session.in_background(
                lambda: set_timeout(self.session.monitor, plan),
                self._done,
                self._failed,
                is_action=True,
            )

    def paste(self, text: str) -> None:
        self._typed = extended(self._typed or "", text)

    def _done(self, message: str) -> None:
        self.close()
        self.session.say(message, "green")
        self.session.display.soon(lambda: None, _TAKEN_UP_SECONDS)  # to show who enforces it

    def _failed(self, message: str) -> None:
        self._result = (message, "yellow")
        if not self.is_open:
            self.session.say(message)
