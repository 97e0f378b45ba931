"""Why a job has no working worker, from its status, its exit code and its log."""

from scalewatch.analysis.causes.deciding import Diagnosis, decide
from scalewatch.analysis.causes.fixes import fix, likely_launch
from scalewatch.analysis.causes.table import explanation
from scalewatch.model.logs import LogFacts, LogText

__all__ = ["Diagnosis", "decide", "explanation", "fix", "likely_launch", "read_facts"]


def read_facts(log: LogText) -> LogFacts:
    """All that is worth keeping of a log, cleaned and redacted."""
    # Imported here so that only a user who has logs pays for the message tables.
    from scalewatch.analysis.causes.facts import facts_of

    return facts_of(log)
