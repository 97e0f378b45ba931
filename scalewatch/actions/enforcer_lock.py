"""Which one of a user's processes on this host enforces a cluster's idle timeout."""

import contextlib
import os
import time
from typing import NamedTuple

from scalewatch.host import private
from scalewatch.monitor.shared import SharedFolder, file_name

_ASLEEP_SECONDS = 300.0  # longer than any action takes
_STOPPED, _EXITED = "T", "Z"  # process states, as in /proc


class LockHolder(NamedTuple):
    pid: int
    seconds: float
    awake: bool


def _process_state(pid: int) -> str:
    with open(f"/proc/{pid}/stat") as status:
        return status.read().rpartition(")")[2].split()[0]


class EnforcerLocks:
    """A lock per cluster, which ends with its holder. The file says who that is."""

    def __init__(self, folder: SharedFolder) -> None:
        self._folder = folder
        self._held: dict[str, int] = {}

    def _path(self, cluster_id: str) -> str:
        return os.path.join(self._folder.path, f"{file_name('duty', cluster_id)}.lock")

    def take(self, cluster_id: str, seconds: float) -> bool:
        """Also shows that the holder is awake, so it is called again at every turn."""
        with contextlib.suppress(OSError):
            if cluster_id in self._held and not os.fstat(self._held[cluster_id]).st_nlink:
                self.drop(cluster_id)  # its file was deleted, so others would not see the lock
            if cluster_id not in self._held and self._folder.is_usable():
                descriptor = private.try_lock(self._path(cluster_id))
                if descriptor is not None:
                    self._held[cluster_id] = descriptor
            if cluster_id in self._held:
                # Padded, so that one write replaces all of the last.
                content = f"{os.getpid()} {seconds}".ljust(48)
                os.pwrite(self._held[cluster_id], content.encode(), 0)
        return cluster_id in self._held

    def holder(self, cluster_id: str) -> LockHolder | None:
        """Read from the file. Testing the lock itself could make another process fail to get it."""
        try:
            with open(self._path(cluster_id)) as file:
                pid, seconds = file.read(64).split()
                renewed_at = os.fstat(file.fileno()).st_mtime
            state = _process_state(int(pid))
            awake = state != _STOPPED and time.time() - renewed_at < _ASLEEP_SECONDS
            holder = LockHolder(int(pid), float(seconds), awake)
        except (OSError, ValueError):
            return None
        return None if state == _EXITED else holder

    def drop(self, cluster_id: str) -> None:
        if (descriptor := self._held.pop(cluster_id, None)) is not None:
            with contextlib.suppress(OSError):
                os.ftruncate(descriptor, 0)
            os.close(descriptor)

    def keep_only(self, cluster_ids: set[str]) -> None:
        for cluster_id in self._held.keys() - cluster_ids:
            self.drop(cluster_id)
