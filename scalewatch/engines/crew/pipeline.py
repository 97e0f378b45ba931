"""The progress of a targets pipeline, from its store."""

import os
import re
import time
from collections import Counter

from scalewatch.host import files
from scalewatch.host.text import sanitize
from scalewatch.model.errors import SourceError
from scalewatch.model.words import listing

_MOST_BYTES = 16 << 20
# Older versions of targets say "built" and "started".
_RENAMED = {"built": "completed", "started": "dispatched"}
_STATES = ("completed", "skipped", "errored", "canceled", "dispatched")


def summary(progress: str) -> str:
    """One line from `meta/progress`, where the last row for each target counts."""
    header, *rows = progress.split("\n")
    columns = header.strip().split("|")
    if not {"name", "progress"} <= set(columns):
        return ""
    states = {}
    for row in rows[:-1]:  # what follows the last newline is still being written
        cells = dict(zip(columns, row.strip().split("|"), strict=False))
        if "progress" in cells and cells.get("type") != "pattern":  # its branches have rows
            states[cells.get("name", "")] = _RENAMED.get(cells["progress"], cells["progress"])
    counts = Counter(states.values())
    line = ", ".join(f"{counts[state]:,} {state}" for state in _STATES if counts[state])
    dispatched = [sanitize(name, 40) for name, state in states.items() if state == "dispatched"]
    names = f" ({listing(dispatched, 3)})" if dispatched else ""
    return f"targets: {line}{names}" if line else ""


class Progress:
    def __init__(self) -> None:
        # By folder: when to read again, and the line.
        self._lines: dict[str, tuple[float, str]] = {}

    def line(self, folder: str) -> str:
        """Empty unless a pipeline is running from that folder."""
        started = time.monotonic()
        due, line = self._lines.get(folder, (0.0, ""))
        if started >= due:
            try:
                line = _read(folder)
            except SourceError:
                line = ""
            # Under 1% of the time, however large the pipeline.
            self._lines[folder] = (started + min(120, 100 * (time.monotonic() - started)), line)
        return line


def _read(folder: str) -> str:
    meta = os.path.join(folder, _store(folder), "meta")
    pid = re.search(r"(?m)^pid\|(\d{1,10})$", files.read_text(os.path.join(meta, "process")))
    if not pid or not os.path.exists(f"/proc/{pid[1]}"):
        return ""
    return summary(files.read_text(os.path.join(meta, "progress"), _MOST_BYTES))


def _store(folder: str) -> str:
    try:
        settings = files.read_text(os.path.join(folder, "_targets.yaml"))
    except files.MissingFileError:
        return "_targets"
    main = re.search(r"(?m)^main:.*\n((?: .*\n?)*)", settings)
    store = re.search(r"(?m)^ +store:(.*)", main[1]) if main else None
    return store[1].strip().strip("'\"") if store else "_targets"
