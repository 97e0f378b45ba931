"""Which job scripts to read. Each read can be a call to the controller, so none is made twice."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

from scalewatch.model.jobs import Job
from scalewatch.model.launches import Launch
from scalewatch.model.systems import Systems

SAMPLE_OVER = 50
UNLIKELY_PER_POLL = 20
READS_PER_POLL = 1000
_ANY_ENGINES_JOB_NAMES = "work|cluster"
_LOOKS = attrgetter(
    "name",
    "folder",
    "likely_worker",
    "resources.cpus",
    "resources.memory_bytes",
    "resources.node_count",
)

# Returns a launch, or why there is none, for each script key.
Read = Callable[[Sequence[Job]], dict[str, Launch | str]]


class Scripts:
    """The launches of one queue's jobs, for one poll."""

    def __init__(
        self,
        launches: dict[str, Launch],
        sampled_as: dict[str, str],
        errors: dict[str, str],
        read: Read,
        systems: Systems,
    ) -> None:
        self.launches, self.sampled_as, self.errors = dict(launches), dict(sampled_as), dict(errors)
        self.postponed = 0  # running jobs whose scripts must wait for a later poll
        self._read, self._reads_left = read, READS_PER_POLL
        hints = (engine.job_names for engine in systems.engines.values() if engine.job_names)
        self._worker_names = "|".join((_ANY_ENGINES_JOB_NAMES, *hints))

    def read_all(self, jobs: Iterable[Job]) -> None:
        """Their own scripts, whatever the budget."""
        self._take(self._unread(jobs))

    def read_within_budget(self, jobs: Sequence[Job]) -> None:
        """Jobs that have started come first, and waiting ones are only sampled."""
        started = self._unread([job for job in jobs if _has_started(job)])
        if started:
            started.sort(key=lambda job: job.state != "running")
            self._read_started(started, jobs)
        unread = self._unread([job for job in jobs if job.script_key not in self.sampled_as])
        if waiting := [job for job in unread if not _has_started(job)]:
            self._sample(waiting, self._likely_test(jobs))
        self.postponed = sum(job.state == "running" for job in self._unread(started))

    def _read_started(self, started: Sequence[Job], jobs: Sequence[Job]) -> None:
        self._take_likely(started, jobs)
        # With the budget spent, what is left may be likely too, but none of it is then read.
        if unlikely := self._unread(started):
            self._take(_one_of_each_first(unlikely)[: min(UNLIKELY_PER_POLL, self._reads_left)])
            # A job with an unlikely name may have turned out to be a worker, and so may its twins.
            self._take_likely(started, jobs)

    def _take_likely(self, started: Sequence[Job], jobs: Sequence[Job]) -> None:
        likely = filter(self._likely_test(jobs), self._unread(started))
        self._take(list(likely)[: self._reads_left])

    def forget_all_but(self, jobs: Sequence[Job]) -> None:
        keys = {job.script_key for job in jobs}
        self.sampled_as = {
            key: sample
            for key, sample in self.sampled_as.items()
            if key in keys and key not in self.launches and key not in self.errors
        }
        self.errors = {key: why for key, why in self.errors.items() if key in keys}
        keys.update(self.sampled_as.values())
        self.launches = {key: launch for key, launch in self.launches.items() if key in keys}

    def _unread(self, jobs: Iterable[Job]) -> list[Job]:
        """One job for each script that has not been tried."""
        unread: dict[str, Job] = {}
        for job in jobs:
            key = job.script_key
            if key and key not in self.launches and key not in self.errors:
                unread.setdefault(key, job)
        return list(unread.values())

    def _take(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        self._reads_left = max(0, self._reads_left - len(jobs))
        answers = self._read(jobs)
        for job in jobs:
            answer = answers.get(job.script_key, "its script was not given")
            if isinstance(answer, str):
                self.errors[job.script_key] = answer
            else:
                self.launches[job.script_key] = answer

    def _likely_test(self, jobs: Sequence[Job]) -> Callable[[Job], bool]:
        """Tells whether a job is probably a worker, given the scripts read so far."""
        workers = {key for key, launch in self.launches.items() if launch.engine}
        families = {_family(job) for job in jobs if job.script_key in workers}

        def is_likely(job: Job) -> bool:
            is_named = _suggests_worker(job.name, self._worker_names)
            return job.likely_worker or is_named or _family(job) in families

        return is_likely

    def _sample(self, jobs: Iterable[Job], likely: Callable[[Job], bool]) -> None:
        """Reads small groups whole. Of a large one it reads the ends, halving until they agree."""
        alike: dict[object, list[Job]] = defaultdict(list)
        for _, run in groupby(jobs, _LOOKS):
            job, *twins = run
            if likely(job):
                size = job.resources.cpus, job.resources.memory_bytes, job.resources.node_count
                alike[_family(job), size] += job, *twins
        few = [job for group in alike.values() if len(group) <= SAMPLE_OVER for job in group]
        self._take(few[: self._reads_left])
        runs = [
            sorted(group, key=lambda job: (len(job.id), job.id))
            for group in alike.values()
            if len(group) > SAMPLE_OVER
        ]
        while runs and self._reads_left:
            runs = runs[: max(1, self._reads_left // 2)]
            self.read_all(job for run in runs for job in (run[0], run[-1]))
            runs = [half for run in runs for half in self._halves_if_ends_differ(run)]

    def _halves_if_ends_differ(self, run: list[Job]) -> Collection[list[Job]]:
        first, last = (self.launches.get(job.script_key) for job in (run[0], run[-1]))
        if first is None and last is None:  # all purged, or all another user's
            self.errors.update((job.script_key, self.errors[run[0].script_key]) for job in run)
            return ()
        if len(run) <= 2:
            return ()
        if first and last and first._replace(names=()) == last._replace(names=()):
            self.sampled_as.update((job.script_key, run[0].script_key) for job in run[1:-1])
            return ()
        middle = len(run) // 2
        return run[: middle + 1], run[middle:]


def _has_started(job: Job) -> bool:
    return job.state == "running" or bool(job.hosts)


@lru_cache(maxsize=1024)
def _suggests_worker(name: str, worker_names: str) -> bool:
    return bool(re.search(worker_names, name, re.IGNORECASE))


@lru_cache(maxsize=1024)
def _stem(name: str) -> str:
    return re.sub(r"[-_.]?(?:[0-9a-f]{8,}|[0-9]+)$", "", name[-200:])


def _family(job: Job) -> tuple[str, str]:
    return _stem(job.name), job.folder


def _one_of_each_first(jobs: Sequence[Job]) -> list[Job]:
    """So that 1,000 jobs of one pipeline do not hide one odd worker for an hour."""
    seen: dict[tuple[str, str], int] = defaultdict(int)

    def rank(job: Job) -> tuple[bool, int]:
        seen[_family(job)] += 1
        return job.state != "running", seen[_family(job)]

    return sorted(jobs, key=rank)
