"""Each source with its age and its whole error message."""

from collections.abc import Sequence

from scalewatch.ui.lines import BLANK, Line, paragraph
from scalewatch.ui.overview.header import source_state
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Sheet


def show(overview: Overview) -> None:
    overview.session.open(Sources(overview.session))


class Sources(Sheet):
    title = "Sources"

    def body(self, width: int) -> Sequence[Line]:
        assessment = self.session.assessment
        lines: list[Line] = []
        for source in assessment.sources:
            lines.append([(f" {source.name}  ", "bold"), *source_state(source, self.session.now())])
            lines += paragraph(source.error or "", width, "red", ("   ", ""))
        for heading, texts in (("Notes", assessment.notes), ("Looked for", assessment.looked_for)):
            if texts:
                lines += [BLANK, [(f" {heading}", "bold")]]
            for text in texts:
                lines += paragraph(text, width, "", (" • ", "dim"))
        return lines
