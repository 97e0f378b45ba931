"""What is shown while there is no cluster."""

from textual.content import Content

from scalewatch.model.assessment import Assessment
from scalewatch.model.words import listing, plural
from scalewatch.ui.dashboard.top_bar import has_failed
from scalewatch.ui.session import Session
from scalewatch.ui.text import BLANK, BULLET, paragraph, text
from scalewatch.ui.theme import KEY
from scalewatch.ui.widgets.panel import Panel

_SUGGESTIONS = {
    "scalewatch demo": "try it on a real local cluster",
    "scalewatch doctor": "see what is missing",
    "scalewatch --scheduler ADDRESS": "name a scheduler yourself",
}
_COMMAND_WIDTH = 33
_ROOMY_WIDTH, _ROOMY_HEIGHT = 64, 18


class Welcome(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    def draw(self, width: int) -> list[Content]:
        assessment = self.session.assessment
        if not assessment.settled:
            return paragraph("Looking for your jobs and schedulers…", width)
        headline = paragraph(_headline(assessment), width, "bold")
        commands = []
        for command, purpose in _SUGGESTIONS.items():
            beside = text(purpose) if width >= _ROOMY_WIDTH else BLANK
            commands.append(text(command.ljust(_COMMAND_WIDTH), KEY) + beside)
        if self.app.size.height < _ROOMY_HEIGHT:
            return [*headline, commands[0], *_places(assessment, width)]
        promise = paragraph("Any that you start will appear here.", width)
        return [*headline, *promise, BLANK, *_places(assessment, width), BLANK, *commands]


def _headline(assessment: Assessment) -> str:
    if assessment.clusters:
        finished = plural(len(assessment.clusters), "cluster")
        return f"Nothing is running. {finished} finished earlier: see scalewatch status."
    if any(map(has_failed, assessment.sources)):
        return "No clusters found in what could be read."
    return "No clusters found."


def _places(assessment: Assessment, width: int) -> list[Content]:
    """The systems that are here come first. The rest share one line."""
    absent = [place.name for place in assessment.looked_for if place.is_absent]
    lines = []
    for place in assessment.looked_for:
        if not place.is_absent:
            lines += paragraph(place.line, width, lead=BULLET)
    if assessment.other_jobs:
        others = plural(len(assessment.other_jobs), "job")
        lines += paragraph(f"{others} with no worker command: press o.", width, lead=BULLET)
    if absent:
        systems = listing(absent, most=8)
        lines += paragraph(f"Not found here: {systems}. Press s for why.", width, "dim", BULLET)
    return lines
