"""Every finding with its advice, each leading to its jobs."""

from collections.abc import Sequence

from scalewatch.model.assessment import Finding
from scalewatch.model.words import listing
from scalewatch.ui.lines import BLANK, Line, hint_line, paragraph
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Sheet, clamp, movement


def show(overview: Overview) -> None:
    overview.session.open(Findings(overview))


class Findings(Sheet):
    title = "Findings"
    fills_screen = True

    def __init__(self, overview: Overview) -> None:
        super().__init__(overview.session)
        self._overview = overview
        self._cursor = 0
        self._starts: list[int] = []

    def body(self, width: int) -> Sequence[Line]:
        findings = self.session.assessment.findings
        self._cursor = clamp(self._cursor, len(findings) - 1)
        lines: list[Line] = []
        self._starts = []
        for index, finding in enumerate(findings):
            self._starts.append(len(lines))
            lines += _entry(finding, width, chosen=index == self._cursor)
        return lines or paragraph("None: no pattern across your jobs needs attention.", width)

    def footer(self, width: int) -> Line:
        hints = [("enter", "show its jobs")] * bool(self._starts)
        return hint_line([*hints, ("esc", "back")], width)

    def press(self, key: str) -> None:
        findings = self.session.assessment.findings
        if key == "enter" and self._cursor < len(findings):
            self.close()
            self._overview.show_jobs_of(findings[self._cursor])
        elif key in ("up", "down", "j", "k") and self._starts:
            self._cursor = clamp(self._cursor + movement(key, 1), len(self._starts) - 1)
            self.top = self._starts[self._cursor]
        elif key == "f":
            self.close()
        else:
            super().press(key)


def _entry(finding: Finding, width: int, *, chosen: bool) -> list[Line]:
    indent = ("   ", "")
    colour = "red" if finding.urgent else "yellow"
    kind = (f" {finding.kind} ", f"bold {colour}{' reverse' * chosen}")
    return [
        [(" ›" if chosen else "  ", "bold cyan"), kind, (f" {finding.cluster}", "dim")],
        *paragraph(finding.summary, width, "bold", indent),
        *paragraph(finding.advice, width, "", ("   → ", "cyan")),
        *paragraph(f"Jobs: {listing(finding.jobs, 6)}" * bool(finding.jobs), width, "dim", indent),
        BLANK,
    ]
