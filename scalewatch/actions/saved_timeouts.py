"""Idle timeouts that outlive the process: JSON lines, of which each cluster's last one counts."""

import contextlib
import json
import os
import time
from typing import NamedTuple

from scalewatch.host import files, private
from scalewatch.model.assessment import ClusterView
from scalewatch.model.errors import SourceError
from scalewatch.model.words import iso_time
from scalewatch.monitor.codec import from_named, to_named

FORMAT = 1
_LIMIT_BYTES = 16 << 20


class SavedTimeout(NamedTuple):
    cluster: str
    scheduler: str  # its id: a later scheduler at the same address does not inherit the timeout
    seconds: float | None  # None removes it
    stopped: str = ""  # why it is no longer enforced


class SavedTimeouts:
    def __init__(self, sandbox: str = "") -> None:
        self.path = os.path.join(private.state_folder(sandbox), "timeouts.jsonl")
        self._saved: dict[str, SavedTimeout] = {}
        self._version: object = None

    def of(self, cluster: ClusterView) -> SavedTimeout | None:
        saved = self._saved.get(cluster.id)
        same = saved and cluster.snapshot and saved.scheduler == cluster.snapshot.id
        return saved if saved and same and saved.seconds is not None else None

    def reload(self) -> None:
        """When the file cannot be read there are no timeouts, since one may have been removed."""
        try:
            status = files.on_disk(self.path, lambda: os.stat(self.path), 1.0)
            if (version := (status.st_size, status.st_mtime_ns)) == self._version:
                return
            lines = files.read_text(self.path, _LIMIT_BYTES).splitlines()
        except SourceError:
            lines, version = [], (0, 0)
        saved = {}
        for line in lines:
            with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
                if (record := json.loads(line))["format"] == FORMAT:
                    saved[record["cluster"]] = from_named(SavedTimeout, record)
        self._saved, self._version = saved, version

    def save(self, timeout: SavedTimeout) -> None:
        line = json.dumps({"format": FORMAT, "at": iso_time(time.time()), **to_named(timeout)})
        files.on_disk(self.path, lambda: private.append_lines(self.path, [line]), done="written")
        self.reload()
