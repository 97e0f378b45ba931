"""Cancelling through real controllers: the pod stays gone, and no other goes in its place."""

from tests.lab.kubernetes import READ, rule
from tests.lab.wait import until
from tests.real.kubernetes.specs import HELM, UNROUTED, deployment, placed, pod_spec

SPEC = pod_spec("dask-worker", UNROUTED, restart="Always")
COST = "controller.kubernetes.io/pod-deletion-cost"


def cancel(adapter, space, *names):
    listed = adapter.listing()
    pairs = [listed[f"{space.name}/{name}"] for name in names]
    failures = adapter.cancel(pairs[0][0], [job for _, job in pairs], "a test")
    return {job_id.partition("/")[2]: why for job_id, why in failures.items()}


def helm_workers(space, count):
    names = deployment(space, "workers", count, SPEC, HELM)
    for name in names:
        space.report(name, "running", age_seconds=3600)
    return names


def test_a_deployment_loses_exactly_the_chosen_pods(space, adapter):
    names = helm_workers(space, 5)
    # Left to itself, Kubernetes takes the pod with the lowest cost.
    space.merge("pods", names[0], {"metadata": {"annotations": {COST: "-1000"}}})
    job = adapter.listing()[f"{space.name}/{names[1]}"][1]
    assert job.cancelling.note == "scales Deployment workers down by this pod"
    assert (job.cancelling.auto_restarts, job.autoscaling.pins) == (True, "")

    assert cancel(adapter, space, names[1], names[3]) == {}

    assert placed(space, "app=dask", 3) == [names[0], names[2], names[4]]
    assert space.get("deployments", "workers")["spec"]["replicas"] == 3


def test_a_scale_down_that_would_take_a_busy_pod_is_refused(space, adapter):
    idle, busy = helm_workers(space, 2)
    # So busy that it fails its readiness probe, which puts it first in line whatever the costs.
    not_ready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    space.merge("pods", f"{busy}/status", not_ready)

    assert f"would take {busy} first" in cancel(adapter, space, idle)[idle]

    assert space.get("deployments", "workers")["spec"]["replicas"] == 2
    assert COST not in space.pods()[idle]["metadata"].get("annotations", {})
    assert cancel(adapter, space, idle, busy) == {}
    placed(space, "app=dask", 0)


def test_a_role_that_may_only_scale_is_enough(space, adapter):
    going, staying = helm_workers(space, 2)
    space.allow_only(rule(READ, "*"))
    forbidden = adapter.listing()[f"{space.name}/{going}"][1].cancelling.forbidden
    assert forbidden == f"you lack the right to patch deployments in namespace {space.name}"

    space.allow_only(rule(READ, "*"), rule(["patch"], "pods", "deployments/scale"))
    assert cancel(adapter, space, going) == {}
    assert placed(space, "app=dask", 1) == [staying]


def test_a_job_goes_with_its_only_pod_and_a_stateful_set_is_left_alone(space, adapter):
    once = {"metadata": {"labels": {"kind": "job"}}, "spec": pod_spec("dask-worker", UNROUTED)}
    space.create("jobs", {"metadata": {"name": "once"}, "spec": {"template": once}})
    labels = {"kind": "set"}
    numbered = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": SPEC},
    }
    space.create("statefulsets", {"metadata": {"name": "set"}, "spec": numbered})
    of_job, of_set = placed(space, "kind", 2)

    failures = cancel(adapter, space, of_job, of_set)

    assert list(failures) == [of_set]
    assert "StatefulSet set would replace it" in failures[of_set]
    until(lambda: list(space.pods()) == [of_set], what="only the set's pod to remain")
    assert space.plane.list(space.name, "jobs") == []
