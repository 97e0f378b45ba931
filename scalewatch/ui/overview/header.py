"""The top of the screen: each source's age, and what could not be read."""

from collections.abc import Iterator

from scalewatch.host.private import host_name
from scalewatch.model.assessment import Assessment, SourceStatus
from scalewatch.model.words import plural
from scalewatch.ui.lines import Line, coarse_age, joined, paragraph, spread, width_of
from scalewatch.ui.overview.ranks import Rank, Ranked, ranked
from scalewatch.ui.session import Session

_MOST_FAILURES = 2


def has_failed(source: SourceStatus) -> bool:
    return not (source.ok or source.pending)


def source_state(source: SourceStatus, now: float) -> Line:
    if source.good_at is None:
        return (("failed", "bold red"),) if has_failed(source) else (("reading", "dim"),)
    age = now - source.good_at
    if not source.ok:
        return ((f"stale {coarse_age(age)}", "bold red"),)
    return (("now" if age < 30 else "30s ago" if age < 75 else f"{coarse_age(age)} ago", "dim"),)


def header(session: Session, width: int) -> list[Ranked]:
    worst: dict[str, SourceStatus] = {}
    for source in session.assessment.sources:
        rival = worst.setdefault(source.label, source)
        if (source.ok, source.good_at or 0) < (rival.ok, rival.good_at or 0):
            worst[source.label] = source
    states = [
        (source.ok, [(f"{label} ", "dim"), *source_state(source, session.now())])
        for label, source in worst.items()
    ]
    while len(states) > 1 and width_of(joined((s for _, s in states), "   ")) > width - 14:
        states.remove(max(reversed(states), key=lambda state: state[0]))  # healthy ones go first
    settings = session.settings
    mode = "demo" if settings.sandbox_mark else "read-only" if settings.read_only else ""
    left = [(" scalewatch", "bold cyan")]
    right = joined((state for _, state in states), "   ")
    for text, style in ((mode, "yellow"), (settings.user, "bold"), (host_name(), "")):
        if text and width_of(left) + len(text) + width_of(right) + 5 <= width:
            left.append((f"  {text}", style))
    return [Ranked(Rank.HEADER, spread(left, right, width))]


def problems(assessment: Assessment, width: int) -> Iterator[Ranked]:
    failed = [source for source in assessment.sources if has_failed(source)]
    for source in failed[:_MOST_FAILURES]:
        lines = paragraph(f"{source.label}: {source.error}", width, "red", (" ! ", "bold red"))
        yield from ranked(Rank.CONTEXT, lines[:1]) + ranked(Rank.USEFUL, lines[1:3])
    if len(failed) > _MOST_FAILURES:
        more = f"   and {plural(len(failed) - _MOST_FAILURES, 'more source')}; s lists them"
        yield Ranked(Rank.USEFUL, [(more, "red")])
    for note in assessment.notes[:2]:
        yield from ranked(Rank.USEFUL, paragraph(note, width, "", (" • ", "yellow"))[:2])
