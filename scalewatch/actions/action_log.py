"""The action log: append-only JSON lines, written before an action and again after it."""

import contextlib
import json
import os
import time
from collections.abc import Sequence
from typing import Any

from scalewatch.host import files, private
from scalewatch.model.assessment import JobView
from scalewatch.model.errors import SourceError
from scalewatch.model.plans import Outcome
from scalewatch.model.words import iso_time
from scalewatch.monitor.monitor import Monitor
from scalewatch.monitor.own_endings import ACTION_LOG

FORMAT = 1


class ActionLog:
    def __init__(self, monitor: Monitor, action: str) -> None:
        self._monitor = monitor
        self._action = action
        self.problem = ""  # a line for the user, once the usual file could not be written

    def intends(self, cluster: str, views: Sequence[JobView], step: str) -> None:
        """Comes first, so that an action that is cut short is still on record."""
        self.write("started", cluster=cluster, step=step, jobs=[_entry(view) for view in views])

    def ends(self, outcome: Outcome) -> None:
        self.write(
            "finished", done=outcome.done, spared=dict(outcome.spared), failed=dict(outcome.failed)
        )

    def write(self, event: str, **fields: Any) -> None:
        head = {"format": FORMAT, "at": iso_time(time.time()), "pid": os.getpid()}
        line = json.dumps({**head, "action": self._action, "event": event, **fields})
        folder = private.state_folder()
        try:
            _append(os.path.join(folder, ACTION_LOG), line)
        except SourceError as error:
            self.problem = f"The action was not logged: {error}."
            self._write_spare(line)

    def _write_spare(self, line: str) -> None:
        if not self._monitor.folder.is_usable():
            return
        spare = os.path.join(self._monitor.folder.path, "log", ACTION_LOG)
        with contextlib.suppress(SourceError):
            _append(spare, line)
            self.problem = f"Your home folder cannot be written, so the action log is {spare}."


def _entry(view: JobView) -> dict[str, object]:
    return {
        "id": view.job.id,
        "batch": view.job.batch,
        "name": view.job.name,
        "verdict": view.verdict,
        "cause": view.cause,
        "presumed": view.presumed,
        "evidence": list(view.evidence or [view.why]),
        "seen_inside": view.seen_inside,
        "unproven": view.unproven,
        "method": view.job.cancelling.method,
    }


def _append(path: str, line: str) -> None:
    files.on_disk(path, lambda: private.append_lines(path, [line]), 1.0, "written", group="state")
