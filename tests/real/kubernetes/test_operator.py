"""The real Dask operator, whose pods run real Dask."""

import pytest

from tests.lab.notebook import Notebook
from tests.lab.wait import until
from tests.real.kubernetes.reading import pods_in, wait_for_verdicts
from tests.real.kubernetes.specs import dask_cluster, placed

WORKERS = "dask.org/component=worker"


@pytest.fixture
def operator(space):
    space.plane.start_dask_operator()
    yield
    space.plane.stop("operator")


def name_of(pod):
    variables = {entry["name"]: entry["value"] for entry in pod["spec"]["containers"][0]["env"]}
    return variables["DASK_WORKER_NAME"]


def test_its_workers_join_exactly_and_a_released_one_stays_gone(operator, space, user):
    space.create("daskclusters", dask_cluster("demo", 2))
    # Asked for one worker fewer, the operator itself may take the last by name.
    idle, busy = placed(space, WORKERS, 2)
    names = {pod: name_of(item) for pod, item in space.pods(WORKERS).items()}
    address = f"tcp://demo-scheduler.{space.name}.svc.cluster.local:8786"

    status = wait_for_verdicts(user, space, {idle: "idle", busy: "idle"})

    (cluster,) = status["clusters"]
    assert (cluster["id"], cluster["jobs_running"], cluster["workers_registered"]) == (
        address,
        2,
        2,
    )
    for pod, name in names.items():
        assert (pods_in(status)[pod]["match"], pods_in(status)[pod]["workers"]) == ("exact", [name])
    assert space.requests("get", "pods/portforward")

    notebook = Notebook(user, None, setup="import distributed, time")
    notebook.run(f"client = distributed.Client({address!r})")
    notebook.run(f"task = client.submit(time.sleep, 3600, workers=[{names[busy]!r}])")
    wait_for_verdicts(user, space, {busy: "working"})
    container = space.pods()[busy]["status"]["containerStatuses"]
    guard = user.spawn("scalewatch", "guard", "--idle", "2s")

    def group():
        return space.get("daskworkergroups", "demo-default")

    def operator_has_acted():
        annotations = group()["metadata"]["annotations"]
        handled = annotations["kopf.zalando.org/last-handled-configuration"]
        assert '"replicas":1' in handled, guard.log.read_text()
        return True

    until(operator_has_acted, 120, "the operator to have seen the smaller group")
    assert group()["spec"]["worker"]["replicas"] == 1
    assert placed(space, WORKERS, 1) == [busy]
    deployments = space.plane.list(space.name, "deployments", labelSelector=WORKERS)
    assert [item["metadata"]["name"] for item in deployments] == [names[busy]]
    assert notebook.run("task.status") == "pending"
    assert space.pods()[busy]["status"]["containerStatuses"] == container
