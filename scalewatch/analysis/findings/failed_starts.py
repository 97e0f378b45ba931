"""Jobs whose workers never joined, one finding for each cause."""

from collections.abc import Iterator, Sequence

from scalewatch.analysis.failures import failed_in, summarise_failures
from scalewatch.analysis.finding_context import FindingContext
from scalewatch.model.assessment import Finding, JobView
from scalewatch.model.words import plural


def find(context: FindingContext) -> Iterator[Finding]:
    for cluster in context.clusters:
        by_cause: dict[str | None, list[JobView]] = {}
        for view in failed_in(cluster):
            by_cause.setdefault(view.cause, []).append(view)
        for failed in sorted(by_cause.values(), key=len, reverse=True):
            account = summarise_failures(failed, cluster)
            yield Finding(
                "failed-starts",
                cluster.id,
                tuple(view.job.id for view in failed),
                f"{plural(len(failed), 'start')} failed{_where(failed)}: {account.why}.",
                f"{account.advice} {failed[0].launcher.after_failed_starts}".strip(),
                account.facts,
            )


def _where(failed: Sequence[JobView]) -> str:
    if not all(view.job.hosts for view in failed):
        return ""
    nodes = {host for view in failed for host in view.job.hosts}
    if len(nodes) > 1:
        return f" on {len(nodes):,} nodes"
    (node,) = nodes
    return f", all on {node}" if len(failed) > 1 else f" on {node}"
