"""Colours and symbols. Only the terminal's own 16 colours are used, on its own background."""

import os
import sys
import unicodedata
from collections.abc import Mapping

from scalewatch.model.assessment import Verdict

VERDICT_STYLES: dict[Verdict, str] = {
    "orphan": "bold red",
    "zombie": "bold red",
    "stalled": "bold magenta",
    "partial": "yellow",
    "late": "yellow",
    "held": "magenta",
    "unknown": "magenta",
    "starting": "cyan",
    "idle": "cyan",
    "working": "green",
    "queued": "",
    "ended": "dim",
}
LEVELS = "▁▂▃▄▅▆▇█"
_PLAIN = str.maketrans("▁▂▃▄▅▆▇█▒░─│…›→●·•▲▼▏", "__.-=+*#!.-|~>>*.*^v_")


def to_ascii(text: str) -> str:
    """The same text in as many cells, for a terminal that cannot show UTF-8."""
    text = text.translate(_PLAIN)
    return text if text.isascii() else "".join(map(_ascii_for, text))


def _ascii_for(char: str) -> str:
    from rich.cells import cell_len

    base = unicodedata.normalize("NFD", char)[0]
    return (base if base.isascii() else "?") * cell_len(char)


def lacks_unicode(env: Mapping[str, str] = os.environ) -> bool:
    character_type = env.get("LC_CTYPE")
    if character_type == "C.UTF-8" and sys.flags.utf8_mode:
        character_type = None  # Python sets this itself when it starts in the C locale
    name = env.get("LC_ALL") or character_type or env.get("LANG", "")
    return "utf8" not in name.lower().replace("-", "")


def lacks_colour(env: Mapping[str, str] = os.environ) -> bool:
    return bool(env.get("NO_COLOR")) or env.get("TERM", "").startswith("vt")
