"""A line for each cluster, and the open one's gauges, counts and sentences."""

from collections.abc import Iterator

from scalewatch.model.assessment import TROUBLE, Assessment, ClusterView, Finding
from scalewatch.model.sentences import count_parts, jobs_figure, lost_figure, workers_figure
from scalewatch.model.words import plural
from scalewatch.ui.lines import (
    BLANK,
    Line,
    at_most,
    fit,
    joined,
    pad_end,
    paragraph,
    spread,
    width_of,
)
from scalewatch.ui.look import VERDICT_STYLES
from scalewatch.ui.overview.gauges import gauges, jobs_bar, workers_bar
from scalewatch.ui.overview.ranks import Rank, Ranked, ranked
from scalewatch.ui.session import Session

_MOST_FINDINGS = 2
_COUNT_STYLES: dict[str, str] = {"failed": "red"}
_COUNT_STYLES.update(VERDICT_STYLES.items())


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
    for note in cluster.snapshot.notes[:3] if cluster.snapshot else ():
        yield from ranked(Rank.USEFUL, paragraph(note, width, "", ("   ", ""))[:2])
    yield Ranked(Rank.SPACE, BLANK)


def _counts(cluster: ClusterView) -> Line:
    parts = count_parts(cluster)
    return joined([(f"{count:,} {word}", _COUNT_STYLES[word])] for word, count in parts)


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """Failed starts that are all on a bad node add nothing to its sentence."""
    on_bad_nodes = {job for one in findings if one.kind == "bad-node" for job in one.jobs}
    return [
        one
        for one in findings
        if one.kind != "failed-starts" or not on_bad_nodes.issuperset(one.jobs)
    ]


def _sentences(session: Session, cluster: ClusterView, width: int) -> Iterator[Ranked]:
    findings = [one for one in session.assessment.findings if one.cluster == cluster.id]
    top = _without_repeats(findings)[:_MOST_FINDINGS]
    said = [(one.summary, one.advice, one.urgent) for one in top]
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
        lead = (" ! ", "bold red") if urgent else (" • ", "dim")
        lines = paragraph(summary, width, "bold" if urgent else "", lead)
        yield from ranked(Rank.USEFUL if number else Rank.ESSENTIAL, at_most(4, lines))
        if advice and (urgent or not number):
            lines = paragraph(advice, width, "", ("   → ", "cyan"))
            yield from ranked(Rank.EXTRA if number else Rank.USEFUL, at_most(3, lines))
    if len(findings) > len(top):
        more = f"   f shows {plural(len(findings) - len(top), 'more finding')}"
        yield Ranked(Rank.USEFUL, [(more, "dim")])
