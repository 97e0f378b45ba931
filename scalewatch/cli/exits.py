"""Exit codes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scalewatch.model.assessment import Assessment
    from scalewatch.model.plans import Outcome

WELL = 0
TROUBLE = 1
USAGE = 2
UNREAD = 3
INTERRUPTED = 130
PIPE_CLOSED = 141


def after_action(assessment: "Assessment", failed: bool) -> int:
    if not all(source.ok for source in assessment.sources):
        return UNREAD
    return TROUBLE if failed else WELL


def for_outcome(outcome: "Outcome") -> int:
    if outcome.queue_unread:
        return UNREAD
    return TROUBLE if outcome.failed else WELL


def for_state(assessment: "Assessment") -> int:
    troubled = any(cluster.is_troubled for cluster in assessment.clusters)
    return after_action(assessment, troubled or bool(assessment.findings))


def for_sources(assessment: "Assessment") -> int:
    return after_action(assessment, failed=False)


def worst(*codes: int) -> int:
    """UNREAD beats TROUBLE, which beats WELL."""
    return max(codes)
