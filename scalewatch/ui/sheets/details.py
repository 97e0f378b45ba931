"""One job: its verdict, the evidence, what to do, and the end of its log."""

from textual.content import Content

from scalewatch.model.assessment import JobView
from scalewatch.ui.dashboard import keys
from scalewatch.ui.dashboard.screen import Dashboard
from scalewatch.ui.evidence import LogTail, evidence_lines, label, log_rows, quoted_lines
from scalewatch.ui.keys import Key, bindings
from scalewatch.ui.sheets.sheet import Dialog
from scalewatch.ui.text import BLANK, paragraph
from scalewatch.ui.theme import WARNING
from scalewatch.ui.widgets.footer import Hint

_TAIL_LINES = 5
_LOG = Key(keys.LOG.names, "log", "whole log")
_RELEASE = Key(keys.RELEASE.names, "hand_over('release')", "release")
_CANCEL = Key(keys.CANCEL.names, "hand_over('cancel')", "cancel")


class Details(Dialog):
    BINDINGS = bindings([_LOG, _RELEASE, _CANCEL, Key("enter", "back")])

    def __init__(self, dashboard: Dashboard, view: JobView) -> None:
        super().__init__(dashboard.session, f"Job {view.job.id}")
        self._dashboard = dashboard
        self._view = view
        self._tail = LogTail(view)

    def on_mount(self) -> None:
        self._tail.read(self.session, self._view, then=self.show_latest)

    def _is_current(self) -> bool:
        """Whether the dashboard's cursor is still on this job. If so, takes its latest view."""
        current = self._dashboard.selection.rows.current
        if current is None or current.job.id != self._view.job.id:
            return False
        self._view = current
        return True

    def lines(self, width: int) -> list[Content]:
        lines = [] if self._is_current() else paragraph("No longer listed.", width, WARNING)
        lines += [*evidence_lines(self._view, self.session.now(), width), BLANK]
        about_log = self._tail.note or next(iter(self._view.job.logs), "its last lines")
        lines += paragraph(about_log, width, "dim", label("Log"))
        for line in self._tail.lines[-_TAIL_LINES:]:
            lines += log_rows(line, quoted_lines(self._view), width)
        return lines

    def _offered(self) -> list[Key]:
        if not self._is_current():
            return []
        view, offered = self._view, [_LOG]
        if not self.session.settings.read_only and not view.job.cancelling.forbidden:
            if view.releasable:
                offered.append(_RELEASE)
            if view.verdict != "ended":
                offered.append(_CANCEL)
        return offered

    def hints(self) -> list[Hint]:
        return [*(Hint(key, key.label) for key in self._offered()), *super().hints()]

    async def action_log(self) -> None:
        if _LOG in self._offered():
            await self._dashboard.action_log()

    async def action_hand_over(self, action: str) -> None:
        if (_RELEASE if action == "release" else _CANCEL) in self._offered():
            self.close()
            self._dashboard.selection.rows.marked = set()  # the key means this job alone
            await self._dashboard.run_action(action)
