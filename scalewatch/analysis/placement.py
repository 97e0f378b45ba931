"""Which scheduler each job belongs to."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from scalewatch.model.addresses import join_address, split_address
from scalewatch.model.jobs import Job
from scalewatch.model.launches import Launch, Target
from scalewatch.model.logs import LogFacts
from scalewatch.model.readings import QueueReading, SchedulerFile

# Batch systems give whole seconds, and a file server's clock is never quite theirs.
_ROUNDING_SECONDS = 2.0
# A file of the same name on this host would be another file.
_NODE_LOCAL = re.compile(r"/(?:dev|proc|run)/|/(?:var/)?tmp/[^/]+$")


class PlacedJob(NamedTuple):
    """A worker job, with its launch's variables filled in."""

    job: Job
    launch: Launch
    queue: QueueReading
    target: Target | None
    doubt: str = ""  # why there is no target, or why it may be the wrong one
    log: LogFacts | None = None

    @property
    def read_at(self) -> float:
        return self.queue.stamp.good_at or 0.0

    @property
    def started_at(self) -> float:
        return self.job.started_at(self.read_at)

    @property
    def submitted_at(self) -> float:
        return self.job.submitted_at(self.read_at)

    @property
    def expected(self) -> int | None:
        """How many workers it should register."""
        launch, job = self.launch, self.job
        if launch.workers is None:
            return None
        copies = {"job": 1, "task": job.resources.tasks, "node": job.resources.node_count}[
            launch.per
        ]
        return launch.workers * max(0, copies - launch.reserved)

    @property
    def cluster_key(self) -> str:
        """The key of its target, or a name for jobs that lack one in the same way."""
        if self.target:
            return self.target.key
        return self.launch.scheduler_file or f"{self.launch.engine}:unknown"


def bind(launch: Launch, job: Job) -> Launch:
    """The launch as this job runs it. What cannot be filled in is unknown."""
    templated = "$" in launch.address or any("$" in name for name in launch.names)
    if not (templated or launch.scheduler_file or launch.log_file):
        return launch
    variables = dict(job.variables)

    def fill(text: str) -> str:
        filled = re.sub(r"\$\{(\w+)\}", lambda found: variables.get(found[1], found[0]), text)
        return "" if "$" in filled else filled

    names = tuple(map(fill, launch.names))
    files = (launch.scheduler_file, launch.log_file)
    path, log_path = (fill(re.sub("^~/", "${HOME}/", file)) for file in files)
    return launch._replace(
        address=fill(launch.address),
        log_file=log_path and os.path.normpath(os.path.join(job.folder, log_path)),
        scheduler_file=path and os.path.normpath(os.path.join(job.folder, path)),
        names=names if all(names) else (),
    )


def worker_jobs(queue: QueueReading) -> Iterable[tuple[Job, Launch | None]]:
    """Each job, with its bound launch if it starts workers or their scheduler."""
    state = queue.state
    assert state is not None
    plain = None
    for job in state.jobs:
        launch = state.launch_of(job)
        if launch is None or not launch.engine:
            yield job, None
            continue
        if launch is plain:  # the last job's, which needed nothing filled in
            yield job, launch
            continue
        launch, unbound = bind(launch, job), launch
        unconfirmed = launch.tentative and launch.scheduler_file not in state.files
        unplaceable = launch.workers == 0 and not (launch.address or launch.scheduler_file)
        if unconfirmed or unplaceable:
            yield job, None
            continue
        plain = launch if launch is unbound else None
        yield job, launch


def with_own_log(job: Job, launch: Launch, queue: QueueReading) -> Job:
    """Adds the file that its script redirects the worker's errors to, if this host can see it."""
    elsewhere = job.network or queue.ref.costly_logs or queue.ref.local
    if not launch.log_file or not job.hosts or elsewhere or _NODE_LOCAL.match(launch.log_file):
        return job
    return job._replace(logs=tuple(dict.fromkeys((launch.log_file, *job.logs))))


def shared_logs(jobs: Iterable[Job]) -> set[str]:
    counts = Counter(path for job in jobs for path in job.logs)
    return {path for path, count in counts.items() if count > 1}


def own_log(job: Job, logs: Mapping[str, LogFacts], shared: set[str]) -> LogFacts | None:
    """The most telling of the logs that this run of this job, and no other, writes."""
    candidates = [
        logs[path]
        for path in job.logs
        if path in logs and path not in shared and not _predates(logs[path], job)
    ]
    # One stream can show the join while the other ends in the retries that led to it.
    if any(log.has_registered for log in candidates):
        candidates = [
            log
            for log in candidates
            if log.has_registered or log.fatal or log.cause != "scheduler-unreachable"
        ]
    return max(
        candidates,
        key=lambda log: (bool(log.cause or log.has_registered), bool(log.last_lines)),
        default=None,
    )


def _predates(log: LogFacts, job: Job) -> bool:
    if log.modified_epoch is None or job.times.started_epoch is None or not log.last_lines:
        return False
    return log.modified_epoch < job.times.started_epoch - _ROUNDING_SECONDS


def place(job: Job, launch: Launch, queue: QueueReading, log: LogFacts | None = None) -> PlacedJob:
    assert queue.state is not None
    address, doubt = launch.address, ""
    if not address and launch.scheduler_file:
        address, doubt = _filed_address(job, launch, queue.state.files.get(launch.scheduler_file))
    elif not address:
        doubt = "its script does not spell out its scheduler's address"
    if (logged := _logged_address(launch, log)) and not _last_words_predate(log, job):
        address, doubt = logged, ""
    elif logged and logged != address:
        # Or the node keeps another time zone, and the log is right: neither can be relied on.
        address, doubt = address or logged, "its log names a scheduler, perhaps an earlier run's"
    network = "" if launch.everywhere else job.network
    target = Target(launch.engine, address, network, launch.options) if address else None
    return PlacedJob(job, launch, queue, target, doubt, log)


def _last_words_predate(log: LogFacts | None, job: Job) -> bool:
    """As in an appended log, to which this run has so far added only lines without a time."""
    if log is None or log.last_stamp_epoch is None or job.times.started_epoch is None:
        return False
    return log.last_stamp_epoch < job.times.started_epoch - _ROUNDING_SECONDS


def _logged_address(launch: Launch, log: LogFacts | None) -> str:
    if log is None or not log.registered_to:
        return ""
    try:
        scheme, host, port = split_address(log.registered_to)
    except ValueError:
        return ""
    # A launch that names its cluster in another way, as Gateway's does, cannot be outvoted.
    comparable = not launch.address or launch.address.startswith(f"{scheme}://")
    return join_address(scheme, host, port) if comparable and scheme and port else ""


def _filed_address(job: Job, launch: Launch, file: SchedulerFile | None) -> tuple[str, str]:
    if file is None:
        return "", f"its scheduler file {launch.scheduler_file} is missing or unreadable"
    if job.times.started_epoch is None:
        return file.address, "it will use whatever its scheduler file says when it starts"
    written_by = (
        job.times.started_epoch + (job.times.run_seconds if launch.runs_scheduler else 0) + 1
    )
    if launch.runs_scheduler and job.state == "running":
        return file.address, ""
    if file.modified_epoch > written_by:
        return file.address, "its scheduler file changed after it started, so it may use another"
    return file.address, "" if file.present else "its scheduler file has been deleted"
