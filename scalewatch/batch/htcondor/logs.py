"""Where an HTCondor job's output is: in a file here, or still in its sandbox."""

import os
import shutil
import threading
import time
import zlib

from scalewatch.batch.htcondor.commands import tail
from scalewatch.batch.htcondor.reader import Ad, number, string
from scalewatch.host.text import clean
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job
from scalewatch.model.limits import LOG_TAIL_BYTES
from scalewatch.model.logs import LogText

_IN_SANDBOX = "sandbox:"
_PAUSE_SECONDS = 60.0
_MOST_TAILS_PER_PAUSE = 10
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
            paths.append(clean(os.path.join(job.folder, path), 4096))
        elif not paths:
            paths.append(f"{_IN_SANDBOX}{job.id}/{job.restarts}/{stream}")
    return tuple(dict.fromkeys(paths))


def is_in_sandbox(path: str) -> bool:
    return path.startswith(_IN_SANDBOX)


class Sandboxes:
    """Each read is a call to the schedd and to the job's machine, so they are rationed."""

    def __init__(self) -> None:
        self._recent: dict[str, tuple[float, LogText | str]] = {}
        self._lock = threading.Lock()

    def read(self, job: Job, path: str, known_signature: str) -> LogText | None:
        if job.state != "running" or job.staging:
            raise SourceError("its log can be fetched only while its program runs")
        if not shutil.which("condor_tail"):
            raise SourceError(f"its log is on its machine and condor_tail is not here; {_ADVICE}")
        with self._lock:
            now = time.monotonic()
            self._recent = {p: r for p, r in self._recent.items() if now - r[0] < _PAUSE_SECONDS}
            due = path not in self._recent and len(self._recent) < _MOST_TAILS_PER_PAUSE
            waiting = f"its log is on its machine, waiting its turn to be fetched; {_ADVICE}"
            if due:
                self._recent[path] = (now, waiting)
            answer = self._recent.get(path, (now, waiting))[1]
        if due:
            answer = _fetch(job, path.rpartition("/")[2])
            with self._lock:
                self._recent[path] = (now, answer)
        if isinstance(answer, str):
            raise SourceError(answer)
        return None if answer.signature == known_signature else answer


def _fetch(job: Job, stream: str) -> LogText | str:
    job_number, _, schedd = job.id.partition("@")
    try:
        text = tail(schedd, job_number, stream)
    except SourceError as error:
        return f"{error}; {_ADVICE}"
    data = text.encode()
    return LogText(text, f"{len(data)}:{zlib.crc32(data)}", cut=len(data) >= LOG_TAIL_BYTES)
