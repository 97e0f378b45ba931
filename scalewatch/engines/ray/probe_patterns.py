"""A Ray node, as processes."""

from scalewatch.model.looks import PYTHON, ProbePatterns

_START = rf"{PYTHON} (?:(?:\S*/)?ray|-m ray\.scripts\.scripts) start(?!.* --head)"
# Without --block these outlive `ray start`, and so are not its children.
_DAEMONS = rf"(?:\S*/)?raylet|{PYTHON} \S*/ray/_private/(?:log_monitor|ray_process_reaper)\.py"

PROBE_PATTERNS = ProbePatterns(
    worker=rf"(?:{_START}|{_DAEMONS})(?: |$)",
    helper=rf"ray::|{PYTHON} \S*/ray/(?:_private|dashboard|workers)/",
    tcp_schemes=("",),
)
