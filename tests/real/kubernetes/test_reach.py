"""Reaching a scheduler and a log, from outside the cluster and from inside."""

import json
import shutil
from pathlib import Path

import pytest

from scalewatch.batch.kubernetes.kubeconfig import ACCOUNT_FOLDER
from tests.lab.kubelet import DASK_IMAGE
from tests.lab.kubernetes import PORT, READ, WRITE, rule
from tests.lab.kubernetes_namespace import Namespace
from tests.lab.notebook import Notebook
from tests.lab.seal import LOGIN_ADDRESS
from tests.lab.wait import until
from tests.real.kubernetes.reading import pods_in, wait_for_verdicts
from tests.real.kubernetes.specs import (
    CLASSIC,
    HELM,
    UNROUTED,
    WORKER,
    classic_worker,
    deployment,
    pod_spec,
    running_scheduler,
    stuck_worker,
)


@pytest.fixture(scope="module")
def dask_space(plane):
    """One scheduler, which a classic worker knows by address and a Helm worker by Service."""
    space = Namespace(plane, "reach")
    service = {"selector": {"component": "scheduler"}, "ports": [{"port": 8786}]}
    space.create("services", {"metadata": {"name": "rel-scheduler"}, "spec": service})
    space.address = running_scheduler(space)
    spec = pod_spec(*WORKER, "rel-scheduler:8786", image=DASK_IMAGE, restart="Always")
    (space.helm_worker,) = deployment(space, "rel-worker", 1, spec, HELM)
    classic_worker(space, "worker", space.address, image=DASK_IMAGE)
    yield space
    for resource in ("deployments", "pods"):
        space.delete_now(resource)


@pytest.fixture
def in_a_pod(dask_space):
    """The files and variables that Kubernetes gives a pod. The lab's /run is its own."""
    folder, plane = Path(ACCOUNT_FOLDER), dask_space.plane
    folder.mkdir(parents=True)
    (folder / "token").write_text(plane.account_token("reach", "notebook", 3600))
    (folder / "namespace").write_text("reach")
    (folder / "ca.crt").write_text(plane.certificate.read_text())
    yield {"KUBERNETES_SERVICE_HOST": LOGIN_ADDRESS, "KUBERNETES_SERVICE_PORT": PORT}
    shutil.rmtree(folder)


def test_from_outside_both_kinds_of_worker_join_one_cluster(dask_space, user):
    dask_space.admit(user)
    dask_space.allow_only(rule(READ, "pods", "services"), rule(READ + WRITE, "pods/portforward"))

    status = wait_for_verdicts(user, dask_space, {"worker": "idle", dask_space.helm_worker: "idle"})

    (cluster,) = status["clusters"]
    assert (cluster["jobs_running"], cluster["workers_registered"]) == (2, 2)
    assert {job["match"] for job in cluster["jobs"] if job["workers"]} == {"exact"}
    done = user.scalewatch("status", env={"XDG_RUNTIME_DIR": user.folder("no-readings")})
    assert (done.returncode, done.stderr) == (0, "")


def test_a_port_forward_that_the_pod_refuses_proves_nothing(space, user):
    space.pod("notebook", pod_spec("jupyter", node="n2"))
    space.report("notebook", "running", ip="203.0.113.7")
    stuck_worker(space, "stuck", UNROUTED)

    status = wait_for_verdicts(user, space, {"stuck": "unknown"})

    assert "error forwarding port 40111 to pod notebook" in json.dumps(status)


def test_from_outside_the_missing_right_is_named(dask_space, user):
    dask_space.admit(user)
    dask_space.allow_only(rule(READ, "pods"))

    status = wait_for_verdicts(user, dask_space, {"worker": "unknown"})

    assert "you lack the right to create pods/portforward in namespace reach" in json.dumps(status)


def test_from_inside_no_such_right_is_needed(dask_space, in_a_pod, user):
    dask_space.allow_only(rule(READ, "pods"))
    status = wait_for_verdicts(user, dask_space, {"worker": "idle"}, env=in_a_pod)
    assert pods_in(status)["worker"]["match"] == "exact"


def test_http_goes_through_the_proxy_to_the_declared_dashboard(dask_space, user):
    dask_space.admit(user)
    dask_space.allow_only(rule(READ, "pods", "pods/proxy"))
    setup = f"""
        import json
        from scalewatch.monitor.adapters import Adapters
        from scalewatch.model.errors import SourceError
        from scalewatch.model.launches import Target
        from scalewatch.settings import Settings

        system = Adapters(Settings()).batch("kubernetes")
        relay = system.relay(Target("dask", {dask_space.address!r}, "reach@{LOGIN_ADDRESS}:{PORT}"))

        def count_workers():
            # Passed on, this header would take the place of the user's own credentials.
            headers = {{"Authorization": "Bearer for-the-dashboard"}}
            try:
                return json.loads(relay.get("/json/counts.json?x=1", headers, 30))["workers"]
            except SourceError as error:
                return str(error)
    """
    process = Notebook(user, None, setup=setup)
    until(lambda: process.run("count_workers()"), accept=lambda count: count == 2)
    asked = [entry["requestURI"] for entry in dask_space.requests("get", "pods/proxy")]
    assert "/api/v1/namespaces/reach/pods/scheduler:8787/proxy/json/counts.json?x=1" in asked


def test_a_failed_start_is_explained_from_its_log(space, user):
    spec = pod_spec("dask-worker", UNROUTED, "--no-such-flag", image=DASK_IMAGE, node="n1")
    space.pod("failed", spec, CLASSIC)

    status = wait_for_verdicts(user, space, {"failed": "ended"})

    assert pods_in(status)["failed"]["cause"] == "bad-command"
    assert "--no-such-flag" in user.scalewatch("explain", f"{space.name}/failed").stdout
