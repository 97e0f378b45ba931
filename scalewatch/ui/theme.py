"""Colours. They are named by their meaning, so that they suit any of Textual's themes."""

from textual.theme import Theme

BAD = "$text-error"
WARNING = "$text-warning"
GOOD = "$text-success"
ODD = "$text-accent"
ACCENT = "$text-primary"
JOBS = "$text-secondary"
ALARM = f"bold {BAD}"
KEY = f"bold {ACCENT}"
ASIDE = "not bold dim $foreground"  # the lesser part of a title

# The verdicts, and the two words that the screen adds to them.
STATE_STYLES = {
    "orphan": ALARM,
    "zombie": ALARM,
    "stalled": f"bold {ODD}",
    "partial": WARNING,
    "late": WARNING,
    "held": ODD,
    "unknown": ODD,
    "starting": ACCENT,
    "idle": ACCENT,
    "working": GOOD,
    "queued": "",
    "ended": "dim",
    "leaving": "dim",
    "failed": BAD,
}

_GREY = "ansi_bright_black"  # `filters` draws it as dim text, which shows on any background
_NONE = "ansi_default"

# The default: the terminal's own six colours on its own background, and neither black nor white.
TERMINAL_THEME = Theme(
    name="terminal",
    ansi=True,
    primary="ansi_cyan",
    secondary="ansi_blue",
    accent="ansi_magenta",
    warning="ansi_yellow",
    error="ansi_red",
    success="ansi_green",
    foreground=_NONE,
    background=_NONE,
    surface=_NONE,
    panel=_NONE,
    boost=_NONE,
    variables={
        "ansi-background": _NONE,
        "ansi-foreground": _NONE,
        "frame": _GREY,
        "border": "ansi_cyan",
        "border-blurred": _GREY,
        "block-cursor-background": "ansi_cyan",
        "block-cursor-text-style": "none",
        "block-cursor-blurred-background": "ansi_cyan",
        "input-selection-background": "ansi_cyan",
        "scrollbar": "ansi_blue",
        "scrollbar-hover": "ansi_blue",
        "scrollbar-active": "ansi_cyan",
        "scrollbar-background": _NONE,
        "scrollbar-background-hover": _NONE,
        "scrollbar-background-active": _NONE,
    },
)

# Our own stylesheet variables, for the themes that do not define them.
VARIABLE_DEFAULTS = {"frame": "#808080 50%"}
