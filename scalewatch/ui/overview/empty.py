"""What is shown while there is no cluster."""

from collections.abc import Iterator

from scalewatch.model.assessment import Assessment
from scalewatch.model.words import plural
from scalewatch.ui.lines import BLANK, paragraph
from scalewatch.ui.overview.header import has_failed
from scalewatch.ui.overview.ranks import Rank, Ranked, ranked


def nothing_found(assessment: Assessment, width: int) -> Iterator[Ranked]:
    yield Ranked(Rank.SPACE, BLANK)
    if not assessment.settled:
        yield Ranked(Rank.ESSENTIAL, [(" Looking for your jobs and schedulers…", "")])
        return
    unread = any(map(has_failed, assessment.sources))
    headline = "No clusters found" + (" in what could be read." if unread else ".")
    yield from ranked(Rank.ESSENTIAL, paragraph(headline, width, "bold"))
    yield from ranked(Rank.USEFUL, paragraph("Any that you start will appear here.", width))
    yield Ranked(Rank.SPACE, BLANK)
    if assessment.looked_for:
        yield Ranked(Rank.USEFUL, [(" Looked for:", "")])
    for place in assessment.looked_for:
        yield from ranked(Rank.USEFUL, paragraph(place, width, "", ("   • ", "dim")))
    if assessment.other_jobs:
        others = f"{plural(len(assessment.other_jobs), 'job')} with no worker command: press o."
        yield from ranked(Rank.CONTEXT, paragraph(others, width, "", ("   • ", "dim")))
    yield Ranked(Rank.SPACE, BLANK)
    for rank, command, purpose in (
        (Rank.ESSENTIAL, "demo", "try it on a real local cluster"),
        (Rank.USEFUL, "doctor", "see what is missing"),
        (Rank.USEFUL, "--scheduler ADDRESS", "name a scheduler yourself"),
    ):
        typed = f" scalewatch {command}".ljust(34 if width >= 66 else 0)
        yield Ranked(rank, [(typed, "bold cyan"), (purpose if width >= 66 else "", "")])
