"""Which one of a user's processes on this host enforces a cluster's idle timeout."""

import contextlib
import os
import time
from typing import NamedTuple

from scalewatch.host import private
from scalewatch.monitor.shared import SharedFolder, file_name

_ASLEEP_SECONDS = 300.0  # longer than any action takes


class LockHolder(NamedTuple):
    pid: int
    seconds: float
    awake: bool


class EnforcerLocks:
    """A lock per cluster, which ends with its holder. The file says who that is."""

    def __init__(self, folder: SharedFolder) -> None:
        self._folder = folder
        self._held: dict[str, int] = {}

    def _path(self, cluster_id: str) -> str:
        return os.path.join(self._folder.path, f"{file_name('duty', cluster_id)}.lock")

    def take(self, cluster_id: str, seconds: float) -> bool:
        """Also shows that the holder is awake, so it is called again at every turn."""
        try:
            if cluster_id in self._held and not os.fstat(self._held[cluster_id]).st_nlink:
                self.drop(cluster_id)  # its folder was swept away, so the lock binds nobody
            if cluster_id not in self._held:
                usable = self._folder.is_usable()
                descriptor = private.try_lock(self._path(cluster_id)) if usable else None
                if descriptor is None:
                    return False
                self._held[cluster_id] = descriptor
            os.pwrite(self._held[cluster_id], f"{os.getpid()} {seconds}".ljust(48).encode(), 0)
        except OSError:
            pass
        return cluster_id in self._held

    def holder(self, cluster_id: str) -> LockHolder | None:
        """Looked up without touching the lock, which would get in the way of whoever wants it."""
        with contextlib.suppress(OSError, ValueError), open(self._path(cluster_id)) as file:
            pid, seconds = file.read(64).split()
            with open(f"/proc/{int(pid)}/stat") as status:
                state = status.read().rpartition(")")[2].split()[0]
            fresh = time.time() - os.fstat(file.fileno()).st_mtime < _ASLEEP_SECONDS
            return (
                None
                if state == "Z"
                else LockHolder(int(pid), float(seconds), fresh and state != "T")
            )
        return None

    def drop(self, cluster_id: str) -> None:
        if (descriptor := self._held.pop(cluster_id, None)) is not None:
            with contextlib.suppress(OSError):
                os.ftruncate(descriptor, 0)
            os.close(descriptor)

    def keep_only(self, cluster_ids: set[str]) -> None:
        for cluster_id in self._held.keys() - cluster_ids:
            self.drop(cluster_id)
