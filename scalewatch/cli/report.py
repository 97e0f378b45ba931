"""`scalewatch report`: redacted Markdown for a support ticket."""

import platform
import re
from collections.abc import Iterable, Iterator
from importlib import metadata

from scalewatch import __version__
from scalewatch.cli import exits
from scalewatch.cli.session import read_once, watching
from scalewatch.cli.status_text import job_table, unread_line
from scalewatch.host.text import safe_line
from scalewatch.model import sentences
from scalewatch.model.assessment import TROUBLE, Assessment, ClusterView, JobView
from scalewatch.model.words import iso_time, listing, plural
from scalewatch.monitor.systems import registered
from scalewatch.settings import Settings

_MOST_ROWS = 40
_MOST_EXAMPLES = 10
_MOST_IDS = 20
_CAUTION = (
    "Keys, tokens and passwords in forms that scalewatch recognises are shown as `[redacted]`. "
    "One with no telling name or shape can remain, so read this before you send it. "
    "Host names, user names, job names and paths are not removed."
)


def run(settings: Settings) -> int:
    with watching(settings) as monitor:
        assessment = read_once(monitor)
    print("\n".join(report(assessment)))
    return exits.for_state(assessment)


def report(assessment: Assessment) -> Iterator[str]:
    """Whatever may hold other people's text goes in a code block, where it cannot be markup."""
    yield "# scalewatch report"
    yield from _block([f"{iso_time(assessment.taken_at)} on {platform.node()}", *_versions()])
    yield "## Sources"
    yield from _block([*_sources(assessment), *assessment.notes])
    for number, cluster in enumerate(assessment.clusters, 1):
        yield f"## Cluster {number}"
        yield from _cluster(cluster, assessment)
    if not assessment.clusters:
        yield "## No clusters found"
        yield from _block(["Looked for:", *(place.line for place in assessment.looked_for)])
    yield _CAUTION


def _block(lines: Iterable[str]) -> Iterator[str]:
    body = "\n".join(safe_line(line) for line in lines if line)
    longest_backticks = max(map(len, re.findall("`+", body)), default=0)
    fence = "`" * max(3, longest_backticks + 1)
    yield f"\n{fence}text\n{body}\n{fence}\n"


def _packages() -> list[str]:
    return sorted({name for one in registered().profiles.values() for name in one.packages})


def _versions() -> Iterator[str]:
    yield f"scalewatch {__version__}"
    yield f"Python {platform.python_version()}, {platform.system()} {platform.release()}"
    for package in _packages():
        try:
            yield f"{package} {metadata.version(package)} (beside scalewatch)"
        except metadata.PackageNotFoundError:
            continue


def _sources(assessment: Assessment) -> Iterator[str]:
    for source in assessment.sources:
        yield f"{source.name}: read" if source.ok else unread_line(source, assessment.taken_at)
    if not assessment.sources:
        yield "none found"


def _cluster(cluster: ClusterView, assessment: Assessment) -> Iterator[str]:
    yield from _block(
        [
            f"{cluster.title} ({cluster.engine}) {cluster.id}",
            f"Scheduler: {cluster.scheduler}",
            f"Jobs running: {sentences.jobs_figure(cluster)}",
            f"Workers registered: {sentences.workers_figure(cluster)}",
            sentences.counts_line(cluster),
            sentences.lost_figure(cluster),
            cluster.sentence,
        ]
    )
    for finding in assessment.findings:
        if finding.cluster == cluster.id:
            yield f"### Finding: {finding.kind}"
            jobs = f"Jobs: {listing(finding.jobs, _MOST_IDS)}" if finding.jobs else ""
            yield from _block([finding.summary, *finding.advice.splitlines(), jobs])
    if troubled := [view for view in cluster.jobs if _is_troubled(view)]:
        yield "### Jobs in trouble"
        table = list(job_table(troubled[:_MOST_ROWS], assessment.taken_at))
        if len(troubled) > _MOST_ROWS:
            table.append(f"and {len(troubled) - _MOST_ROWS:,} more")
        yield from _block(table)
        yield "### Evidence"
        yield from _evidence(troubled)


def _is_troubled(view: JobView) -> bool:
    has_cause = view.cause not in (None, "cancelled")
    return (
        view.verdict in TROUBLE or view.verdict == "unknown" or view.job.status.failed or has_cause
    )


def _evidence(troubled: Iterable[JobView]) -> Iterator[str]:
    """One example for each verdict and cause."""
    groups: dict[tuple[str, str | None], list[JobView]] = {}
    for view in troubled:
        groups.setdefault((view.verdict, view.cause), []).append(view)
    for (verdict, cause), (view, *others) in list(groups.items())[:_MOST_EXAMPLES]:
        alike = f", and {plural(len(others), 'job')} like it" if others else ""
        last_lines = view.log.last_lines if view.log and not cause else ()
        yield from _block(
            [
                f"Job {view.job.id}{alike}: {verdict}, {cause or 'cause unknown'}",
                *(f"Log: {path}" for path in view.job.logs),
                *(f"| {safe_line(line)}" for line in dict.fromkeys((*view.evidence, *last_lines))),
                view.advice,
            ]
        )
