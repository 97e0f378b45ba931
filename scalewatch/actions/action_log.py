"""The action log: append-only JSON lines, written before an action and again after it."""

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

FORMAT = 1
FILE_NAME = "actions.jsonl"


class ActionLog:
    def __init__(self, monitor: Monitor, action: str) -> None:
        self._monitor, self._action = monitor, action
        self.problem = ""

    def intends(self, cluster: str, views: Sequence[JobView], step: str) -> None:
        """Comes first, so that an action that is cut short is still on record."""
        jobs = [
            {
                "id": view.job.id,
                "batch": view.job.batch,
                "name": view.job.name,
                "verdict": view.verdict,
                "cause": view.cause,
                "presumed": view.presumed,
                "evidence": list(view.evidence or [view.why]),
            }
            for view in views
        ]
        self.write("started", cluster=cluster, step=step, jobs=jobs)

    def ends(self, outcome: Outcome) -> None:
        self.write(
            "finished", done=outcome.done, spared=dict(outcome.spared), failed=dict(outcome.failed)
        )

    def write(self, event: str, **fields: Any) -> None:
        head = {"format": FORMAT, "at": iso_time(time.time()), "pid": os.getpid()}
        line = json.dumps({**head, "action": self._action, "event": event, **fields})
        folder, spare = private.state_folder(self._monitor.settings.sandbox_folder), None
        try:
            _append(os.path.join(folder, FILE_NAME), line)
        except SourceError as error:
            self.problem = f"The action was not logged: {error}."
            if self._monitor.folder.is_usable():
                spare = os.path.join(self._monitor.folder.path, "log", FILE_NAME)
        try:
            if spare is not None:
                _append(spare, line)
                self.problem = f"Your home folder cannot be written, so the action log is {spare}."
        except SourceError:
            pass


def _append(path: str, line: str) -> None:
    files.on_disk(path, lambda: private.append_lines(path, [line]), 1.0, "written", group="state")
