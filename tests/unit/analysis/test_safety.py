"""Whatever the evidence, a job with a worker, or with an unread source, is never cleanable."""

from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

from scalewatch.model.assessment import Rules
from scalewatch.model.errors import FailureKind
from scalewatch.model.logs import LogFacts
from tests.builders import Replay, job, launch, worker

NODES = {"n1": ("192.0.2.11",), "n2": ("192.0.2.12",), "n3": ()}
UNPROVEN = ("timeout", "dns", "tls", "auth", "protocol", "limit", "other", "usage")
TRUTHS = st.fixed_dictionaries(
    {
        "node": st.sampled_from(list(NODES)),
        "registered": st.booleans(),
        "name": st.sampled_from(["own", "own", "repeated", "unknown", "misread"]),
        "interface": st.sampled_from(["resolved", "other"]),
        "log": st.sampled_from(["none", "honest", "fatal", "stale address"]),
        "own": st.sampled_from([True, True, True, False]),
        "worker_only": st.sampled_from([True, True, True, False]),
        "busy": st.booleans(),
    }
)


def world(truths):
    """Readings in which the evidence is as poor and as misleading as it really can be."""
    replay, jobs, workers = Replay(Rules(1, 2)), [], []
    replay.host_ips = NODES
    for id, truth in enumerate(truths, 1):
        name = {"own": f"w-{id}", "repeated": "same"}.get(truth["name"], "")
        names = ("never-used",) if truth["name"] == "misread" else (name,) * bool(name)
        the_job = job(id, hosts=(truth["node"],), own=truth["own"])
        jobs.append((the_job, launch(id, names=names, worker_only=truth["worker_only"])))
        ips = NODES[truth["node"]] if truth["interface"] == "resolved" else ()
        its = worker(id, name=name, ip=ips[0] if ips else "198.51.100.7", busy=truth["busy"])
        # A scheduler refuses a second worker of one name.
        truth["registered"] &= not (name and any(other.name == name for other in workers))
        workers += [its] * truth["registered"]
        replay.logs[f"{id}.log"] = {
            "none": LogFacts(error="missing"),
            "honest": LogFacts(worker_addresses=(its.address,) * truth["registered"]),
            "fatal": LogFacts("native-crash", True, ("Segmentation fault",), ("x",)),
            "stale address": LogFacts(worker_addresses=(f"tcp://192.0.2.99:9{id}",)),
        }[truth["log"]]
    return replay, jobs, workers


@settings(max_examples=250)
@given(st.lists(TRUTHS, min_size=1, max_size=6))
def test_no_job_with_a_worker_is_cleanable_and_no_busy_one_releasable(truths):
    replay, jobs, workers = world(truths)
    views = replay.queue(jobs).scheduler(workers).views()
    for id, truth in enumerate(truths, 1):
        view = views[str(id)]
        if truth["registered"] or not truth["own"] or not truth["worker_only"]:
            assert not view.cleanable
        if view.releasable and view.match == "exact":
            assert truth["registered"]
            assert not truth["busy"]


@given(st.lists(TRUTHS, min_size=1, max_size=4), st.sampled_from(UNPROVEN), st.booleans())
def test_nothing_is_cleanable_while_the_scheduler_is_unread(truths, kind, read_before):
    replay, jobs, workers = world(truths)
    replay.queue(jobs)
    assert not any(view.cleanable for view in replay.views().values())
    if read_before:
        replay.scheduler(workers)
    for _ in range(2):
        replay.wait(5000).queue(jobs).scheduler(failure=(kind, "it failed"))
    assert not any(view.cleanable or view.releasable for view in replay.views().values())


@given(st.lists(TRUTHS, min_size=1, max_size=4), st.sampled_from([None, *get_args(FailureKind)]))
def test_nothing_is_cleanable_while_the_queue_is_unread(truths, kind):
    replay, jobs, workers = world(truths)
    replay.queue([*jobs, job(99, "queued")]).wait(10).queue(failure=("timeout", "no answer"))
    replay.scheduler(workers, failure=kind and (kind, "it failed"))
    assert not any(view.cleanable or view.releasable for view in replay.views().values())


def test_the_same_world_does_have_cleanable_jobs():
    dead = {"node": "n1", "registered": False, "name": "own", "interface": "resolved"}
    dead |= {"log": "fatal", "own": True, "worker_only": True, "busy": False}
    replay, jobs, workers = world([dead])
    assert replay.queue(jobs).scheduler(workers).views()["1"].cleanable
