"""Whose worker is whose."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from scalewatch.analysis.placement import PlacedJob
from scalewatch.model.addresses import is_ipv4
from scalewatch.model.assessment import Match
from scalewatch.model.workers import Worker


class Share(NamedTuple):
    """One job's part of the registered workers."""

    workers: tuple[Worker, ...] = ()
    match: Match | None = None
    pool: tuple[Worker, ...] = ()
    peers: int = 1  # jobs that share the pool, itself included
    short: bool = False  # the pool has too few workers, and whose are missing cannot be told
    balanced: bool = False  # it has just as many as its jobs should register


class Join(NamedTuple):
    shares: dict[str, Share]  # by job id
    strays: tuple[Worker, ...]
    loose: tuple[Worker, ...]  # every worker that is not joined exactly
    hosts: "HostMap"


class HostMap:
    """Which node a worker is on, as far as names and the resolver show it.

    Nothing is learned from other workers: nodes have several addresses, and share some.
    """

    def __init__(self, host_ips: Mapping[str, Sequence[str]]) -> None:
        self._host_ips = host_ips
        self._by_ip: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for host, ips in host_ips.items():
            self._by_name[_short(host)].add(host)
            for ip in ips:
                self._by_ip[ip].add(host)

    def hosts_of(self, worker: Worker) -> set[str]:
        return self._named_hosts(worker) or self._by_ip.get(worker.ip, set())

    def _named_hosts(self, worker: Worker) -> set[str]:
        return self._by_name.get(_short(worker.hostname or worker.ip), set())

    def is_elsewhere(self, worker: Worker, hosts: Sequence[str]) -> bool:
        """Whether the worker is provably on none of `hosts`."""
        known = self.hosts_of(worker)
        if not known or not hosts or not known.isdisjoint(hosts):
            return False
        return bool(self._named_hosts(worker)) or all(self._host_ips.get(host) for host in hosts)


def _short(host: str) -> str:
    return host if is_ipv4(host) else host.partition(".")[0].lower()


def join(jobs: Sequence[PlacedJob], workers: Sequence[Worker], hosts: HostMap) -> Join:
    """`jobs` are one cluster's running jobs."""
    exact: dict[str, list[Worker]] = defaultdict(list)
    contested: set[str] = set()
    loose = []
    claims = _Claims(jobs)
    for worker in workers:
        claimants = claims.on(worker)
        if len(claimants) == 1:
            exact[next(iter(claimants))].append(worker)
        else:
            contested |= claimants
            loose.append(worker)
    shares = {job_id: Share(tuple(own), "exact") for job_id, own in exact.items()}
    room = {
        placed.job.id: placed
        for placed in jobs
        if _room(placed, shares) != 0 and (placed.job.id in contested or _may_hide_workers(placed))
    }
    strays: list[Worker] = []
    for pool_jobs, pool, match in _pools(room, loose, hosts):
        strays += _share_out(pool_jobs, pool, match, shares)
    return Join(shares, tuple(strays), tuple(loose), hosts)


class _Claims:
    def __init__(self, jobs: Sequence[PlacedJob]) -> None:
        self._by: dict[tuple[str, str], set[str]] = defaultdict(set)
        # A scheduler's own job has no worker, though it may be the parent of others' processes.
        for placed in (placed for placed in jobs if placed.expected != 0):
            job = placed.job
            keys = [("job", job.id), ("job", job.handle), ("job", job.id.rpartition("/")[2])]
            keys += [("name", name) for name in placed.launch.names]
            keys += [("endpoint", address) for address in job.addresses]
            keys += [("logged", a) for a in (placed.log.worker_addresses if placed.log else ())]
            for key in keys:
                self._by[key].add(job.id)

    def on(self, worker: Worker) -> set[str]:
        """The jobs that the evidence points to: one, when it agrees."""
        keys = (
            ("job", worker.job_id),
            ("endpoint", f"{worker.ip}:{worker.port}"),
            ("endpoint", worker.ip),
            ("name", worker.name),
            ("logged", worker.address),
        )
        found = [self._by[key] for key in keys if key[1] and key in self._by]
        return (set.intersection(*found) or set.union(*found)) if found else set()


def _room(placed: PlacedJob, shares: Mapping[str, Share]) -> int | None:
    expected = placed.expected
    if expected is None:
        return None
    return max(0, expected - len(shares.get(placed.job.id, Share()).workers))


def _may_hide_workers(placed: PlacedJob) -> bool:
    """Whether it could have a worker that no exact evidence would show."""
    job = placed.job
    if job.status.staging or job.status.down_seconds is not None:
        return False
    log = placed.log
    logged = log is not None and log.worker_addresses and placed.logs.is_tied and not log.head_only
    return not (placed.launch.names or job.addresses or logged)


def _pools(
    room: Mapping[str, PlacedJob], loose: Sequence[Worker], hosts: HostMap
) -> Iterable[tuple[list[PlacedJob], list[Worker], Match]]:
    """Sets of jobs and workers that cannot be told apart any further."""
    if not loose:
        return
    island_of: dict[str, str] = {}

    def island(host: str) -> str:
        while (parent := island_of.setdefault(host, host)) != host:
            island_of[host] = host = island_of[parent]
        return host

    def link(linked: Iterable[str]) -> None:
        roots = [island(host) for host in linked]
        for root in roots:
            island_of[root] = roots[0]

    for placed in room.values():
        link(placed.job.hosts)
    for worker in loose:
        link(hosts.hosts_of(worker))
    jobs_on: dict[str, list[PlacedJob]] = defaultdict(list)
    workers_on: dict[str, list[Worker]] = defaultdict(list)
    for placed in room.values():
        jobs_on[island(placed.job.hosts[0]) if placed.job.hosts else ""].append(placed)
    for worker in loose:
        workers_on[island(next(iter(found))) if (found := hosts.hosts_of(worker)) else ""].append(
            worker
        )
    # A worker on an unknown host may be any job's, so only counting is left for those in need.
    uncertain, counted = workers_on.pop("", []), jobs_on.pop("", [])
    anywhere = bool(uncertain)
    for where in jobs_on.keys() | workers_on.keys():
        island_jobs, island_workers = jobs_on.get(where, []), workers_on.get(where, [])
        needed = sum(placed.expected or len(loose) for placed in island_jobs)
        if anywhere and len(island_workers) < needed:
            counted += island_jobs
            uncertain += island_workers
        elif island_workers:
            yield island_jobs, island_workers, "host"
    if uncertain:
        yield counted, uncertain, "count"


def _share_out(
    jobs: Sequence[PlacedJob], workers: Sequence[Worker], match: Match, shares: dict[str, Share]
) -> Sequence[Worker]:
    """Adds each job's share of the pool to `shares`, and returns the workers left over."""
    pool = tuple(workers)
    rooms = [_room(placed, shares) for placed in jobs]
    needed = None if None in rooms else sum(filter(None, rooms))
    short = len(jobs) > 1 and (needed is None or len(pool) < needed)
    taken = 0
    for placed, room in zip(jobs, rooms, strict=True):
        own = shares.get(placed.job.id, Share()).workers
        part = () if short else pool[taken : None if room is None else taken + room]
        taken += len(part)
        shares[placed.job.id] = Share(
            own + part, match, pool, len(jobs), short, needed == len(pool)
        )
    return () if short else pool[taken:]
