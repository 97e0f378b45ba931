"""Everything above the job list, each line ranked by how much it deserves a small pane."""

import os
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from scalewatch.model.assessment import TROUBLE, Assessment, ClusterView, Source
from scalewatch.model.sentences import count_parts, jobs_figure, lost_figure, workers_figure
from scalewatch.model.words import plural
from scalewatch.ui.lines import (
    BLANK,
    Line,
    coarse_age,
    fit,
    joined,
    pad,
    paragraph,
    spread,
    width_of,
)
from scalewatch.ui.look import VERDICT_STYLES
from scalewatch.ui.overview.gauges import gauges, jobs_bar, workers_bar
from scalewatch.ui.session import Session

_MOST_FINDINGS = 3
_MOST_FAILURES = 2
_COUNT_STYLES: dict[str, str] = {"failed": "red"}
_COUNT_STYLES.update(VERDICT_STYLES.items())


class Rank(IntEnum):
    ESSENTIAL = 0
    HEADER = 1
    CONTEXT = 2
    FIRST_ROWS = 3  # of the job list
    USEFUL = 4
    MORE_ROWS = 5
    EXTRA = 6
    SPACE = 7


class Ranked(NamedTuple):
    rank: Rank
    line: Line
    cluster: str = ""  # what a click on it opens


def ranked(rank: Rank, lines: Iterable[Line]) -> list[Ranked]:
    return [Ranked(rank, line) for line in lines]


def _has_failed(source: Source) -> bool:
    return not (source.ok or source.pending)


def source_state(source: Source, now: float) -> Line:
    if source.good_at is None:
        return (("failed", "bold red"),) if _has_failed(source) else (("reading", "dim"),)
    age = now - source.good_at
    if not source.ok:
        return ((f"stale {coarse_age(age)}", "bold red"),)
    return (("now" if age < 30 else "30s ago" if age < 75 else f"{coarse_age(age)} ago", "dim"),)


def header(session: Session, width: int) -> list[Ranked]:
    worst: dict[str, Source] = {}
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
    for text, style in ((mode, "yellow"), (settings.user, "bold"), (_host_name(), "")):
        if text and width_of(left) + len(text) + width_of(right) + 5 <= width:
            left.append((f"  {text}", style))
    return [Ranked(Rank.HEADER, spread(left, right, width))]


def _host_name() -> str:
    return os.uname().nodename.partition(".")[0]


def problems(assessment: Assessment, width: int) -> Iterator[Ranked]:
    failed = [source for source in assessment.sources if _has_failed(source)]
    for source in failed[:_MOST_FAILURES]:
        lines = paragraph(f"{source.label}: {source.error}", width, "red", (" ! ", "bold red"))
        yield from ranked(Rank.CONTEXT, lines[:1]) + ranked(Rank.USEFUL, lines[1:3])
    if len(failed) > _MOST_FAILURES:
        more = f"   and {plural(len(failed) - _MOST_FAILURES, 'more source')}; s lists them"
        yield Ranked(Rank.USEFUL, [(more, "red")])
    for note in assessment.notes[:2]:
        yield from ranked(Rank.EXTRA, paragraph(note, width, "dim", ("   ", ""))[:2])


def clusters(session: Session, opened: ClusterView, width: int, height: int) -> Iterator[Ranked]:
    """One line each, around the one that is open."""
    every = session.assessment.clusters
    place = next(index for index, one in enumerate(every) if one.id == opened.id)
    most = max(3, height // 4)
    first = max(0, min(place - most // 2, len(every) - most))
    flagged = {finding.cluster for finding in session.assessment.findings if finding.urgent}
    for cluster in every[first : first + most]:
        if cluster.id == opened.id:
            position = f"{place + 1} of {len(every)}" if len(every) > 1 else ""
            yield from _opened(session, cluster, position, width)
        else:
            line = _one_line(cluster, cluster.id in flagged, width)
            yield Ranked(Rank.USEFUL, line, cluster.id)


def _one_line(cluster: ClusterView, flagged: bool, width: int) -> Line:
    worst = next((verdict for verdict in cluster.counts if verdict != "ended"), None)
    state = (f"{cluster.counts[worst]:,} {worst}", VERDICT_STYLES[worst]) if worst else ("", "")
    size = 10 if width >= 116 else 0
    figures = [
        *jobs_bar(cluster, size),
        (" jobs ", "dim"),
        (f"{jobs_figure(cluster)}  ".ljust(15 if size else 4), ""),
        *workers_bar(cluster, size),
        (" workers " if size else "workers ", "dim"),
        (f"{workers_figure(cluster)}  ".ljust(12 if size else 8), ""),
    ]
    right = [*(figures if width >= 64 else ()), (pad(state[0], max(10, len(state[0]))), state[1])]
    mark = (" ! ", "bold red") if flagged or worst in TROUBLE else ("   ", "")
    return spread([mark, (cluster.title, ""), (f"  {cluster.id}", "dim")], right, width)


def _opened(session: Session, cluster: ClusterView, position: str, width: int) -> Iterator[Ranked]:
    indent = (" " if width < 64 else "   ", "")
    title = [(" › " if position else " ", "bold cyan"), (cluster.title, "bold")]
    title.append((f"  {cluster.id}" * (cluster.id != cluster.title), ""))
    if cluster.scheduler != "up":
        title.append((f"  scheduler {cluster.scheduler}", "bold red"))
    timeout = session.enforcer.describe(cluster)
    timeout_span = (timeout, "yellow" if "not enforced" in timeout else "cyan")
    right = [(position, "dim")]
    beside = width_of(title) + len(timeout) + len(position) + 5 <= width
    if timeout and beside:
        right = [timeout_span, ("  " * bool(position), ""), *right]
    yield Ranked(Rank.SPACE, BLANK)
    yield Ranked(Rank.CONTEXT, spread(title, right, width))
    if timeout and not beside:
        yield Ranked(Rank.USEFUL, [indent, timeout_span])
    drawn = gauges(cluster, width)
    yield from ranked(Rank.ESSENTIAL, drawn.essential) + ranked(Rank.USEFUL, drawn.history)
    counts, lost = [indent, *_counts(cluster)], lost_figure(cluster)
    if width_of(counts) + len(lost) + 3 <= width:
        yield Ranked(Rank.USEFUL, spread(counts, [(lost, "dim")], width))
    else:
        yield Ranked(Rank.USEFUL, fit(counts, width))
        yield from ranked(Rank.EXTRA, [[indent, (lost, "dim")]] if lost else [])
    yield Ranked(Rank.SPACE, BLANK)
    yield from _sentences(session.assessment, cluster, width)
    for note in cluster.view.notes[:3] if cluster.view else ():
        yield from ranked(Rank.USEFUL, paragraph(note, width, "", ("   ", ""))[:2])
    yield Ranked(Rank.SPACE, BLANK)


def _counts(cluster: ClusterView) -> Line:
    parts = count_parts(cluster)
    return joined([(f"{count:,} {word}", _COUNT_STYLES[word])] for word, count in parts)


def _sentences(assessment: Assessment, cluster: ClusterView, width: int) -> Iterator[Ranked]:
    findings = [finding for finding in assessment.findings if finding.cluster == cluster.id]
    said = [(one.summary, one.advice, one.urgent) for one in findings[:_MOST_FINDINGS]]
    dead = "orphan" in cluster.counts or "zombie" in cluster.counts
    if cluster.sentence and all(cluster.sentence not in f"{s} {a}" for s, a, _ in said):
        if not said:
            said = [(cluster.sentence, "", dead or cluster.scheduler != "up")]
        elif dead or cluster.scheduler != "up":
            said.insert(sum(urgent for _, _, urgent in said), (cluster.sentence, "", True))
    for number, (summary, advice, urgent) in enumerate(said):
        lead = (" ! ", "bold red") if urgent else ("   ", "")
        lines = paragraph(summary, width, "bold" if urgent else "", lead)
        yield from ranked(Rank.USEFUL if number else Rank.ESSENTIAL, lines[:4])
        if advice and urgent:
            lines = paragraph(advice, width, "", ("   → ", "cyan"))
            yield from ranked(Rank.EXTRA if number else Rank.USEFUL, lines[:3])
    if len(findings) > _MOST_FINDINGS:
        more = f"   f shows {plural(len(findings) - _MOST_FINDINGS, 'more finding')}"
        yield Ranked(Rank.EXTRA, [(more, "dim")])


def nothing_found(assessment: Assessment, width: int) -> Iterator[Ranked]:
    yield Ranked(Rank.SPACE, BLANK)
    if not assessment.settled:
        yield Ranked(Rank.ESSENTIAL, [(" Looking for your jobs and schedulers…", "")])
        return
    unread = any(map(_has_failed, assessment.sources))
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
