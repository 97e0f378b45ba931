"""crew's and mirai's workers, as processes."""

from scalewatch.engines.crew.counters import SCHEMES
from scalewatch.model.looks import ProbePatterns

# R starts as a shell script.
_R = r"(?:/bin/\w*sh )?(?:\S*/)?R(?:script)?(?: -\S+)*"

PROBE_PATTERNS = ProbePatterns(
    roles=(("worker", rf"{_R} -e (?:(?:crew::)?crew_worker|mirai::daemon)\("),),
    tcp_schemes=tuple(SCHEMES),
    may_dial=False,
)
