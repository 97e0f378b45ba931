"""Where an HTCondor job's output is: in a file here, or still in its sandbox."""

import math
import os
import shutil
import threading
import time
import zlib

from scalewatch.batch.htcondor.commands import tail
from scalewatch.batch.htcondor.reader import Ad, number, string
from scalewatch.host.text import sanitize
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job
from scalewatch.model.logs import LogText

_IN_SANDBOX = "sandbox:"
_TAILS_PER_MINUTE = 10
_FORGET_SECONDS = 600.0
_ADVICE = "add `stream_error = true` to its submit file"


def log_paths(ad: Ad, job: Job, running_since: int) -> tuple[str, ...]:
    """Standard error, then standard output."""
    # With file transfer, a file of that name here is from an earlier run until this one ends.
    transfers = running_since and (
        string(ad, "ShouldTransferFiles") == "YES"
        or number(ad, "TransferInStarted") >= running_since
    )
    paths = []
    for stream, name, streamed in (("stderr", "Err", "StreamErr"), ("stdout", "Out", "StreamOut")):
        path = string(ad, name)
        if path in ("", os.devnull):
            continue
        if not transfers or ad.get(streamed) is True:
            paths.append(sanitize(os.path.join(job.folder, path), 4096))
        elif not paths:
            paths.append(f"{_IN_SANDBOX}{job.id}/{job.restarts}/{stream}")
    return tuple(dict.fromkeys(paths))


def is_in_sandbox(path: str) -> bool:
    return path.startswith(_IN_SANDBOX)


class Sandboxes:
    """Each read is a call to the schedd and to the job's machine, so they are rationed."""

    def __init__(self) -> None:
        self._asked_at: dict[str, float] = {}
        self._fetched_at: dict[str, float] = {}
        self._answers: dict[str, LogText | str] = {}
        self._lock = threading.Lock()

    def read(self, job: Job, path: str, known_signature: str) -> LogText | None:
        if job.state != "running" or job.status.staging:
            raise SourceError("its log can be fetched only while its program runs")
        if not shutil.which("condor_tail"):
            raise SourceError(f"its log is on its machine and condor_tail is not here; {_ADVICE}")
        if self._takes_turn(path):
            self._answers[path] = _fetch(job, path.rpartition("/")[2])
        waiting = f"its log is on its machine, waiting its turn to be fetched; {_ADVICE}"
        answer = self._answers.get(path, waiting)
        if isinstance(answer, str):
            raise SourceError(answer)
        return None if answer.signature == known_signature else answer

    def _takes_turn(self, path: str) -> bool:
        with self._lock:
            now = self._asked_at[path] = time.monotonic()
            for old in [p for p, at in self._asked_at.items() if now - at > _FORGET_SECONDS]:
                for record in (self._asked_at, self._fetched_at, self._answers):
                    record.pop(old, None)
            # Long enough for every other log to have had its turn.
            pause = 60 * max(1, len(self._asked_at) / _TAILS_PER_MINUTE)
            lately = sum(now - at < 60 for at in self._fetched_at.values())
            if lately >= _TAILS_PER_MINUTE or now - self._fetched_at.get(path, -math.inf) < pause:
                return False
            self._fetched_at[path] = now
            return True


def _fetch(job: Job, stream: str) -> LogText | str:
    job_number, _, schedd = job.id.partition("@")
    try:
        text = tail(schedd, job_number, stream)
    except SourceError as error:
        return f"{error}; {_ADVICE}"
    data = text.encode()
    return LogText(text, f"{len(data)}:{zlib.crc32(data)}")
