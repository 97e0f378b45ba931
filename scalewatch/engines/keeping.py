"""Which idle jobs must stay for the sake of the rest, whatever the scheduler. Pure."""

from collections.abc import Collection, Iterable, Mapping

from scalewatch.model.workers import Allowance, Worker

Jobs = Mapping[str, tuple[Worker, ...]]  # by job id
Allowances = Mapping[str, Allowance]  # by worker address

_LONG_ENOUGH_SECONDS = 3600.0
# Jobs that were submitted together start a little apart, and may still stand in for each other.
_SLACK_SECONDS = 60.0
_SLACK_FRACTION = 0.1


def addresses_of(jobs: Jobs) -> list[str]:
    return [worker.address for workers in jobs.values() for worker in workers]


def without(jobs: Jobs, job_ids: Collection[str]) -> Jobs:
    return {job: workers for job, workers in jobs.items() if job not in job_ids}


def jobs_with(jobs: Jobs, addresses: Iterable[str]) -> list[str]:
    wanted = set(addresses)
    return [job for job, workers in jobs.items() if any(w.address in wanted for w in workers)]


def seconds_to_match(workers: Iterable[Worker], allowances: Allowances) -> float:
    """The time that a worker must have left to take over from this job's."""
    known = [allowances[w.address].seconds_left for w in workers if w.address in allowances]
    return min(max(known, default=_LONG_ENOUGH_SECONDS), _LONG_ENOUGH_SECONDS)


def lasting(addresses: Iterable[str], seconds: float, allowances: Allowances) -> set[str]:
    """The workers that are known to have about this long left."""
    least = seconds - min(_SLACK_SECONDS, _SLACK_FRACTION * seconds)
    known = ((one, allowances[one]) for one in addresses if one in allowances)
    return {one for one, its in known if its.seconds_left >= least and not its.may_leave_early}


def longest_lived_first(jobs: Jobs, allowances: Allowances) -> list[str]:
    """In this order, a job that has to stay can take over from all those after it."""
    return sorted(jobs, key=lambda job: seconds_to_match(jobs[job], allowances), reverse=True)


def needed(
    jobs: Jobs, working: Collection[str], needs: Mapping[frozenset[str], str],
    allowances: Allowances,
) -> dict[str, str]:  # fmt: skip
    """The jobs without which a waiting task would have nowhere to run, with the reason.

    `working` holds every worker that takes tasks. `needs` has a reason for each set of workers of
    which some task needs one.
    """
    staying = set(working) - set(addresses_of(jobs))
    reasons = {}
    for job in longest_lived_first(jobs, allowances):
        own = {worker.address for worker in jobs[job]}
        others = lasting(staying, seconds_to_match(jobs[job], allowances), allowances)
        for able, reason in needs.items():
            if able & own and not able & others:
                reasons[job] = reason
                staying |= own
                break
    return reasons
