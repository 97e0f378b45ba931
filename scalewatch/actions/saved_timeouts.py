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
    def __init__(self) -> None:
        self.path = os.path.join(private.state_folder(), "timeouts.jsonl")
        self.problem = ""  # why the last `reload` failed
        self._saved: dict[str, SavedTimeout] = {}
        self._version: tuple[int, int] | None = None

    def of(self, cluster: ClusterView) -> SavedTimeout | None:
        saved = self._saved.get(cluster.id)
        if saved is None or saved.seconds is None or cluster.snapshot is None:
            return None
        return saved if saved.scheduler == cluster.snapshot.id else None

    def reload(self) -> None:
        """When the file cannot be read, the timeouts last read stay and `problem` says why."""
        try:
            self._read_if_changed()
        except files.MissingFileError:
            self._saved, self._version = {}, None
        except SourceError as error:
            self.problem = str(error)
            return
        self.problem = ""

    def save(self, timeout: SavedTimeout) -> None:
        line = json.dumps({"format": FORMAT, "at": iso_time(time.time()), **to_named(timeout)})

        def append() -> None:
            private.append_lines(self.path, [line])

        files.on_disk(self.path, append, done="written", group="state")
        self.reload()

    def _read_if_changed(self) -> None:
        status = files.on_disk(self.path, lambda: os.stat(self.path), 1.0, group="state")
        version = (status.st_size, status.st_mtime_ns)
        if version == self._version:
            return
        saved = {}
        for line in files.read_text(self.path, _LIMIT_BYTES, group="state").splitlines():
            # A damaged line must not cost the others.
            with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
                record = json.loads(line)
                if record["format"] == FORMAT:
                    saved[record["cluster"]] = from_named(SavedTimeout, record)
        self._saved, self._version = saved, version
