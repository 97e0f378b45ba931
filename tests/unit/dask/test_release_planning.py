import math
import random

import pytest

from scalewatch.engines import keeping
from scalewatch.engines.dask import waiting
from scalewatch.engines.dask.members import Member, working
from scalewatch.engines.dask.recipients import Holdings, place
from scalewatch.model.workers import Allowance, Worker

MB = 1_000_000
FOR_EVER = Allowance(math.inf)
EMPTY = Member(limit_bytes=1000 * MB, process_bytes=100 * MB)  # with room for 500 MB


def jobs_of(*addresses):
    """One job for each worker, with the same name."""
    return {address: (Worker(address),) for address in addresses}


def holdings_of(**sizes_by_worker):
    keys = {address: list(sizes) for address, sizes in sizes_by_worker.items()}
    sizes = {key: size for one in sizes_by_worker.values() for key, size in one.items()}
    holders = {key: frozenset(a for a in keys if key in keys[a]) for key in sizes}
    return Holdings(keys, holders, sizes)


def recipients(other, allowance=FOR_EVER, own=FOR_EVER, size=10 * MB, holder=EMPTY):
    allowances = {"a": own, "b": allowance} if allowance else {"a": own}
    members = {"a": holder, "b": other}
    placement = place(jobs_of("a"), holdings_of(a={"x": size}), members, allowances)
    assert bool(placement.transfers) != bool(placement.reasons)
    return [transfer.recipient for transfer in placement.transfers]


@pytest.mark.parametrize(
    ("own", "other", "fits"),
    [
        (math.inf, 97, False),
        (math.inf, 3000, False),
        (math.inf, 3600, True),
        (86400, 3600, True),
        (1800, 1790, True),  # submitted together
        (1800, 1700, False),
        (120, 97, False),
        (97, 120, True),
    ],
)
def test_a_recipient_needs_an_hour_or_as_long_as_the_released_job(own, other, fits):
    assert recipients(EMPTY, Allowance(other), Allowance(own)) == (["b"] if fits else [])


def test_a_worker_that_is_paused_silent_or_of_no_known_job_gets_nothing():
    assert recipients(EMPTY._replace(is_running=False)) == []
    assert recipients(EMPTY._replace(is_answering=False)) == []
    assert recipients(EMPTY, allowance=None) == []


def test_room_ends_where_dask_would_spill():
    assert recipients(EMPTY, size=499 * MB) == ["b"]
    assert recipients(EMPTY, size=501 * MB) == []


def test_without_a_limit_of_its_own_a_worker_has_its_share_of_the_job():
    unlimited = EMPTY._replace(limit_bytes=0)
    assert recipients(unlimited, size=900 * MB) == ["b"]
    assert recipients(unlimited, Allowance(math.inf, 1000 * MB), size=900 * MB) == []


def test_memory_that_dask_does_not_count_needs_room_too():
    assert recipients(EMPTY, size=48, holder=EMPTY._replace(process_bytes=550 * MB)) == ["b"]
    assert recipients(EMPTY, size=48, holder=EMPTY._replace(process_bytes=650 * MB)) == []


def test_when_all_would_go_the_longest_lived_stays_and_takes_the_rest():
    allowances = {"a": Allowance(600), "b": Allowance(3000), "c": Allowance(1200)}
    holdings = holdings_of(a={"x": MB}, b={"y": MB}, c={"x": MB, "y": MB})
    placement = place(jobs_of(*"abc"), holdings, dict.fromkeys("abc", EMPTY), allowances)
    assert list(placement.reasons) == ["b"]
    assert [(one.recipient, one.keys) for one in placement.transfers] == [("b", ("x",))]


@pytest.mark.parametrize("seed", range(200))
def test_every_result_of_a_job_that_goes_ends_up_somewhere_fit(seed):
    rng = random.Random(seed)
    members = {a: EMPTY._replace(is_running=rng.random() < 0.8) for a in "abcdef"}
    allowances = {a: Allowance(rng.choice([100, 1000, 5000, math.inf])) for a in members}
    sizes = {f"key-{n}": rng.choice([1, 30, 200]) * MB for n in range(12)}
    held = {a: {key: sizes[key] for key in rng.sample(sorted(sizes), 2)} for a in members}
    jobs = jobs_of(*[a for a in sorted(working(members)) if rng.random() < 0.6])
    transfers, reasons = place(jobs, holdings_of(**held), members, allowances)

    staying = working(members) - (jobs.keys() - reasons.keys())
    received = {a: [k for t in transfers if t.recipient == a for k in t.keys] for a in members}
    for address, keys in received.items():
        assert address in staying or not keys
        assert sum(map(sizes.get, keys)) <= 500 * MB
    for job in jobs.keys() - reasons.keys():
        least = min(3600, allowances[job].seconds_left)
        fit = [a for a in staying if allowances[a].seconds_left >= least]
        assert set(held[job]) <= {key for a in fit for key in (*held[a], *received[a])}


CLUSTER = {
    "plain": Member("w-1", "n1"),
    "beside": Member("w-2", "n1"),
    "gpu": Member("w-3", "n2", {"GPU": 1.0}),
    "gpus": Member("w-4", "n3", {"GPU": 2.0}),
}


def kept(task, going, members=CLUSTER, **seconds_left):
    needs = waiting.needs_of([waiting.restriction_of(task)], members)
    allowances = {a: Allowance(seconds_left.get(a, math.inf)) for a in members}
    return list(keeping.needed(jobs_of(*going), working(members), needs, allowances))


@pytest.mark.parametrize(
    ("task", "going", "stays"),
    [
        ({}, ["plain", "beside", "gpu"], []),
        ({}, list(CLUSTER), ["plain"]),
        ({"resource_restrictions": {"GPU": 1}}, ["plain", "gpu"], []),
        ({"resource_restrictions": {"GPU": 1}}, ["gpu", "gpus"], ["gpu"]),
        ({"resource_restrictions": {"GPU": 2}}, ["gpus"], ["gpus"]),
        ({"resource_restrictions": {"TPU": 1}}, ["gpu", "gpus"], []),
        ({"worker_restrictions": ("plain",)}, ["plain", "beside"], ["plain"]),
        ({"worker_restrictions": ("plain",), "loose_restrictions": True}, ["plain"], []),
        ({"resource_restrictions": {"GPU": 2}, "loose_restrictions": True}, ["gpus"], ["gpus"]),
        ({"host_restrictions": ("n1",)}, ["plain"], []),
        ({"host_restrictions": ("n1",)}, ["plain", "beside"], ["plain"]),
        ({"host_restrictions": ("w-3",)}, ["gpu"], ["gpu"]),
    ],
)
def test_a_job_stays_when_a_waiting_task_could_run_nowhere_else(task, going, stays):
    assert kept(task, going) == stays


def test_a_worker_that_is_paused_or_about_to_end_does_not_stand_in():
    task = {"resource_restrictions": {"GPU": 1}}
    assert kept(task, ["gpu"], gpus=97) == ["gpu"]
    paused = CLUSTER | {"gpus": CLUSTER["gpus"]._replace(is_running=False)}
    assert kept(task, ["gpu"], paused) == ["gpu"]
