"""Every finding with its advice, each leading to its jobs."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import OptionList

from scalewatch.model.assessment import Finding
from scalewatch.model.words import listing
from scalewatch.ui.dashboard.selection import Selection, name_of
from scalewatch.ui.keys import Key, bindings
from scalewatch.ui.sheets.sheet import Sheet
from scalewatch.ui.text import ARROW, INDENT, joined, paragraph, text
from scalewatch.ui.theme import ALARM, KEY, WARNING
from scalewatch.ui.widgets.footer import Hint

_SHOW_JOBS = Key("enter", "show_jobs", "show its jobs")
_NONE = "None: no pattern across your jobs needs attention."


class FindingList(OptionList, can_focus=False, inherit_bindings=False):
    pass


class Findings(Sheet):
    BINDINGS = bindings([_SHOW_JOBS, Key("f", "back")])

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection.session, "Findings")
        self._selection = selection
        self._list = FindingList(id="scroller", markup=False)
        self._findings: tuple[Finding, ...] = ()
        self._entries: list[Content] = []

    def content(self) -> ComposeResult:
        yield self._list

    def on_resize(self) -> None:
        self.call_after_refresh(self.show_latest)

    def show_latest(self) -> None:
        self._findings = self.session.assessment.findings
        width = (self._list.size.width or self.app.size.width) - 2  # less the scrollbar
        place = min(self._list.highlighted or 0, len(self._findings) - 1)
        entries = [
            self._entry(finding, width, is_chosen=number == place)
            for number, finding in enumerate(self._findings)
        ] or [text(_NONE)]
        if entries != self._entries:
            self._entries = entries
            self._list.set_options([part for entry in entries for part in (entry, None)])
            self._list.highlighted = place if self._findings else None
        super().show_latest()

    def _entry(self, finding: Finding, width: int, *, is_chosen: bool) -> Content:
        cluster = self.session.cluster(finding.cluster)
        style = ALARM if finding.urgent else f"bold {WARNING}"
        kind = text("› ", KEY) + text(finding.kind, f"{style} reverse")
        if not is_chosen:
            kind = INDENT + text(finding.kind, style)
        lines = [
            joined(kind, text(name_of(cluster) if cluster else finding.cluster, "dim")),
            *paragraph(finding.summary, width, "bold", INDENT),
            *paragraph(finding.advice, width, lead=ARROW),
        ]
        if finding.jobs:
            lines += paragraph(f"Jobs: {listing(finding.jobs, 6)}", width, "dim", INDENT)
        return Content("\n").join(lines)

    def hints(self) -> list[Hint]:
        offered = [Hint(_SHOW_JOBS, _SHOW_JOBS.label)] if self._findings else []
        return [*offered, *super().hints()]

    def action_move(self, by: int) -> None:
        if self._findings:
            place = (self._list.highlighted or 0) + by
            self._list.highlighted = max(0, min(place, len(self._findings) - 1))

    def action_page(self, by: int) -> None:
        super().action_move(by * self._list.size.height)  # one finding may be taller than the pane

    def action_show_jobs(self) -> None:
        if self._findings and self._list.highlighted is not None and self.is_active:
            self.close()
            self._selection.show_jobs_of(self._findings[self._list.highlighted])

    def on_option_list_option_selected(self) -> None:
        self.action_show_jobs()
        self.session.changed()
