"""A RayCluster on the real API server. KubeRay's operator is not here: only its fields are."""

import pytest

from scalewatch.model.errors import SourceError
from tests.lab.kubernetes import READ, rule
from tests.lab.wait import until
from tests.real.kubernetes.reading import wait_for_verdicts
from tests.real.kubernetes.specs import NINE_DAYS, RAY_CLUSTER_DEFINITION, ray_cluster


@pytest.fixture(scope="module", autouse=True)
def definition(plane):
    plane.define(RAY_CLUSTER_DEFINITION)


def group_in(space):
    return space.get("rayclusters", "rc")["spec"]["workerGroupSpecs"][1]


def test_a_dead_worker_is_cleaned_through_its_ray_cluster(space, user):
    ray_cluster(space, ["stuck", "running"])
    space.delete_now("pods", "rc-head")
    space.report("stuck", "ImagePullBackOff", age_seconds=NINE_DAYS)
    space.report("running", "running", ip="203.0.113.9")
    wait_for_verdicts(user, space, {"stuck": "orphan", "running": "unknown"})

    cleaning = user.spawn("scalewatch", "clean", "--yes")
    group = until(lambda: group_in(space), accept=lambda group: "scaleStrategy" in group)

    assert (group["replicas"], group["scaleStrategy"]) == (1, {"workersToDelete": ["stuck"]})
    assert space.requests("delete", "pods") == []
    space.delete_now("pods", "stuck")  # the operator's part
    cleaning.wait(120)
    assert f"Cancelled 1 job: {space.name}/stuck" in cleaning.log.read_text()


def test_what_kuberay_would_replace_is_refused(space, adapter):
    ray_cluster(space, ["first", "second"], least=1)
    listed = {job.name: (ref, job) for ref, job in adapter.listing().values()}
    ref, first = listed["first"]
    assert "RayCluster rc would replace it" in listed["rc-head"][1].cancelling.forbidden

    for _ in range(2):  # the second time must not lower it again
        assert adapter.cancel(ref, [first], "a test") == {}
    (why,) = adapter.cancel(ref, [listed["second"][1]], "a test").values()

    assert "lower its minReplicas first" in why
    group = group_in(space)
    assert (group["replicas"], group["scaleStrategy"]["workersToDelete"]) == (1, ["first"])


def test_the_idle_timeout_is_the_autoscalers_own_field(space, adapter):
    ray_cluster(space, ["worker"])
    job = adapter.listing()[f"{space.name}/worker"][1]
    assert job.autoscaling.idle_setting == "autoscalerOptions.idleTimeoutSeconds of RayCluster rc"

    assert adapter.set_idle_timeout(job, 300.0) == "60 s, KubeRay's default"
    assert adapter.set_idle_timeout(job, 90.0) == "300 s"

    options = space.get("rayclusters", "rc")["spec"]["autoscalerOptions"]
    assert options == {"upscalingMode": "Default", "idleTimeoutSeconds": 90}
    space.allow_only(rule(READ, "*"))
    with pytest.raises(SourceError, match=r"right to patch rayclusters.*RayCluster rc to 30$"):
        adapter.set_idle_timeout(job, 30.0)
