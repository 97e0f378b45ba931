"""Follows job event logs, which say that a queue has changed without asking its schedd."""

import contextlib
import os
import re
import threading
import time
from collections.abc import Collection

from scalewatch.host import files
from scalewatch.model.errors import SourceError

_PAUSE_SECONDS = 3.0
_MOST_LOGS = 2000
_LOGS_PER_LOOK = 100
_MOST_FOLDERS = 8
_MOST_NEW_BYTES = 64 << 10
_EVENT = re.compile(rb"^(\d{3}) \(", re.MULTILINE)
# Memory use and attribute updates, which every running job writes again and again.
_ROUTINE = {b"006", b"028", b"033"}


class EventLogs:
    """Those of one schedd's jobs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._paths: list[str] = []
        self._folders: list[str] = []
        self._sizes: dict[str, int] = {}
        self._listings: dict[str, tuple[int, frozenset[str]]] = {}
        self._listed_at = self._looked_at = 0.0
        self._next = 0
        self._has_changed = False

    def follow(self, paths: Collection[str], listed_at: float) -> bool:
        """Starts afresh from a listing. Returns whether it can follow every one of the logs.

        `paths` has "" for a job with no log.
        """
        wanted = sorted(set(paths) - {""})[:_MOST_LOGS]
        one_in_each = {os.path.dirname(path): path for path in wanted}
        samples = list(one_in_each.values())[:_MOST_FOLDERS]
        with self._lock:
            self._paths, self._folders = wanted, list(one_in_each)[:_MOST_FOLDERS]
            self._sizes = {path: self._sizes[path] for path in wanted if path in self._sizes}
            self._listed_at, self._has_changed = listed_at, False
        if not wanted or len(wanted) < len(set(paths)):
            return False
        try:  # another schedd's logs may be on a disk of its own
            return files.on_disk(wanted[0], lambda: all(os.access(p, os.R_OK) for p in samples))
        except SourceError:
            return False

    def has_changed(self) -> bool:
        with self._lock:
            now = time.monotonic()
            if self._paths and not self._has_changed and now - self._looked_at >= _PAUSE_SECONDS:
                self._looked_at = now
                with contextlib.suppress(SourceError):
                    self._has_changed = files.on_disk(self._paths[0], self._look, 1.0)
            return self._has_changed

    def _look(self) -> bool:
        start = self._next if self._next < len(self._paths) else 0
        self._next = start + _LOGS_PER_LOOK
        # All of them, so that one burst of events does not cause a query for each log.
        news = [*map(self._has_news, self._paths[start : self._next])]
        return any([*news, *map(self._has_new_log, self._folders)])

    def _has_news(self, path: str) -> bool:
        try:
            status = os.stat(path)
            known, self._sizes[path] = self._sizes.get(path), status.st_size
            if known is None:
                return status.st_mtime >= self._listed_at
            if not 0 < status.st_size - known <= _MOST_NEW_BYTES:
                return status.st_size != known
            with open(path, "rb") as log:
                log.seek(known)
                events = set(_EVENT.findall(log.read(status.st_size - known)))
        except (OSError, ValueError):
            return False
        return not events or not events <= _ROUTINE  # XML and JSON logs have no such lines

    def _has_new_log(self, folder: str) -> bool:
        """Dask gives each new job a log of its own, beside the others."""
        try:
            modified = os.stat(folder).st_mtime_ns
            before = self._listings.get(folder)
            if before and before[0] == modified:
                return False
            logs = frozenset(name for name in os.listdir(folder) if name.endswith(".log"))
        except (OSError, ValueError):
            return False
        self._listings[folder] = (modified, logs)
        return bool(logs - before[1]) if before else modified / 1e9 >= self._listed_at
