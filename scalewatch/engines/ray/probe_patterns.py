"""A Ray node, as processes."""

from scalewatch.model.looks import PYTHON, ProbePatterns

_START = rf"{PYTHON} (?:(?:\S*/)?ray|-m ray\.scripts\.scripts) start(?!.* --head)"

PROBE_PATTERNS = ProbePatterns(
    roles=(
        ("supervisor", rf"(?:{_START}|(?:\S*/)?raylet)(?: |$)"),
        ("aide", rf"{PYTHON} \S*/ray/_private/(?:log_monitor|ray_process_reaper)\.py"),
        ("helper", rf"ray::|{PYTHON} \S*/ray/(?:_private|dashboard|workers)/"),
    ),
    tcp_schemes=("",),
)
