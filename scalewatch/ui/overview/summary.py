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
    pad_end,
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


def cluster_list(assessment: Assessment, opened: str, width: int, height: int) -> Iterator[Ranked]:
    """One line each, as many as fit around the one that is open."""
    every = assessment.clusters
    if len(every) < 2:
        return
    place = next(index for index, one in enumerate(every) if one.id == opened)
    most = max(3, height // 5)
    first = max(0, min(place - most // 2, len(every) - most))
    flagged = {finding.cluster for finding in assessment.findings if finding.urgent}
    for cluster in every[first : first + most]:
        is_open = cluster.id == opened
        line = _one_line(cluster, width, flagged=cluster.id in flagged, is_open=is_open)
        yield Ranked(Rank.EXTRA if is_open else Rank.USEFUL, line, cluster.id)
    if len(every) > most:
        yield Ranked(Rank.EXTRA, [(f"   and {len(every) - most:,} more", "dim")])


def _one_line(cluster: ClusterView, width: int, *, flagged: bool, is_open: bool) -> Line:
    worst = next((verdict for verdict in cluster.counts if verdict != "ended"), None)
    count, style = (
        (f"{cluster.counts[worst]:,} {worst}", VERDICT_STYLES[worst]) if worst else ("", "")
    )
    size = 10 if width >= 116 else 0
    figures = [
        *jobs_bar(cluster, size),
        (" jobs ", "dim"),
        (f"{jobs_figure(cluster)} ".ljust(15 if size else 12), ""),
        *workers_bar(cluster, size),
        (" workers ", "dim"),
        (f"{workers_figure(cluster)} ".ljust(11), ""),
    ]
    if width < 76:
        figures = [(f"{workers_figure(cluster)}  ", "")]
    name = [
        ("›" if is_open else " ", "bold cyan"),
        ("! " if flagged or worst in TROUBLE else "  ", "bold red"),
        (cluster.title, "bold" if is_open else ""),
    ]
    right = [*figures, (count.ljust(10), style)]
    room = width - width_of([*name, *right]) - 4
    if room > 5:  # the end of an address is what tells clusters apart
        name.append((f"  {pad_end(cluster.id, room)}", "dim"))
    return spread(name, right, width)


def opened_cluster(session: Session, cluster: ClusterView, width: int) -> Iterator[Ranked]:
    indent = (" " if width < 64 else "   ", "")
    ids = [one.id for one in session.assessment.clusters]
    title = [("─ ", "dim"), (cluster.title, "bold")]
    title.append((f"  {cluster.id}" * (cluster.id != cluster.title), ""))
    if cluster.scheduler != "up":
        title.append((f"  scheduler {cluster.scheduler}", "bold red"))
    timeout = session.enforcer.describe(cluster)
    timeout_style = "yellow" if "not enforced" in timeout else "cyan"
    end = [(f" {ids.index(cluster.id) + 1} of {len(ids)} ─" * (len(ids) > 1), "dim")]
    beside = width_of([*title, *end]) + len(timeout) + 6 <= width
    if timeout and beside:
        end = [(f" {timeout} ", timeout_style), ("─", "dim"), *end]
    dashes = width - width_of([*title, *end]) - 1
    if dashes > 0:
        yield Ranked(Rank.CONTEXT, [*title, (" " + "─" * dashes, "dim"), *end])
    else:
        yield Ranked(Rank.CONTEXT, spread(title, end, width))
    if timeout and not beside:
        yield Ranked(Rank.USEFUL, [indent, (timeout, timeout_style)])
    drawn = gauges(cluster, width)
    yield from ranked(Rank.ESSENTIAL, drawn.essential) + ranked(Rank.USEFUL, drawn.history)
    counts, lost = [indent, *_counts(cluster)], lost_figure(cluster)
    if width_of(counts) + len(lost) + 3 <= width:
        yield Ranked(Rank.USEFUL, spread(counts, [(lost, "dim")], width))
    else:
        yield Ranked(Rank.USEFUL, fit(counts, width))
        yield from ranked(Rank.EXTRA, [[indent, (lost, "dim")]] if lost else [])
    yield Ranked(Rank.SPACE, BLANK)
    yield from _sentences(session, cluster, width)
    for note in cluster.view.notes[:3] if cluster.view else ():
        yield from ranked(Rank.USEFUL, paragraph(note, width, "", ("   ", ""))[:2])
    yield Ranked(Rank.SPACE, BLANK)


def _counts(cluster: ClusterView) -> Line:
    parts = count_parts(cluster)
    return joined([(f"{count:,} {word}", _COUNT_STYLES[word])] for word, count in parts)


def _sentences(session: Session, cluster: ClusterView, width: int) -> Iterator[Ranked]:
    findings = [one for one in session.assessment.findings if one.cluster == cluster.id]
    said = [(one.summary, one.advice, one.urgent) for one in findings[:_MOST_FINDINGS]]
    dead = "orphan" in cluster.counts or "zombie" in cluster.counts
    if cluster.sentence:
        advice = ""
        if dead and session.cleanable and not session.settings.read_only:
            everywhere = " across your clusters" * (len(session.assessment.clusters) > 1)
            advice = f"Press c to cancel {plural(session.cleanable, 'dead job')}{everywhere}."
        is_bad = dead or (cluster.scheduler != "up" and cluster.counts.keys() != {"ended"})
        if not said or (is_bad and not any(urgent for _, _, urgent in said)):
            said.insert(0, (cluster.sentence, advice, is_bad))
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
