"""The pod that a notebook left behind, and the pods that must be left alone."""

from tests.lab.kubelet import DASK_IMAGE
from tests.lab.kubernetes import READ, ago, rule
from tests.lab.status import clean, findings_in
from tests.lab.wait import until
from tests.real.kubernetes.reading import pods_in, wait_for_verdicts
from tests.real.kubernetes.specs import (
    NINE_DAYS,
    UNROUTED,
    classic_worker,
    pod_spec,
    running_scheduler,
    stuck_worker,
)


def test_the_nine_day_pod_is_found_and_cleared_with_one_key(space, user, pane):
    address = running_scheduler(space)
    classic_worker(space, "healthy", address, image=DASK_IMAGE, node="n2")
    classic_worker(space, "huge", address, node=None, resources={"requests": {"memory": "9Ti"}})
    space.pod("database", pod_spec("postgres", node="n2"))
    space.report("database", "running", age_seconds=NINE_DAYS)
    stuck = stuck_worker(space, "stuck")
    everything = set(space.pods())
    assert user.run(space.plane.bin / "kubectl", "get", "nodes", check=False).returncode == 1

    status = wait_for_verdicts(
        user, space, {"stuck": "orphan", "healthy": "idle", "huge": "queued"}
    )

    jobs = pods_in(status)
    assert (jobs["stuck"]["cause"], jobs["stuck"]["cleanable"]) == ("pod-network", True)
    assert (jobs["healthy"]["match"], jobs["huge"]["cause"]) == ("exact", "unschedulable")
    assert f"{space.name}/database" in [job["id"] for job in status["other_jobs"]]
    (finding,) = findings_in(status, "pinned-node")
    assert finding["jobs"] == [f"{space.name}/stuck"]
    assert "it has kept node n1 from scaling down for 9 days" in finding["summary"]
    assert space.requests("watch", "pods") == []

    dry_run = clean(user, "--dry-run")
    assert (dry_run["planned"], dry_run["cancelled"]) == ([f"{space.name}/stuck"], [])
    assert space.requests("delete", "pods") == []

    screen = pane("scalewatch")
    screen.wait_for("orphan", "c clean 1")
    screen.press("c")
    until(lambda: "stuck" not in space.pods(), what="the countdown to end")

    assert set(space.pods()) == everything - {"stuck"}
    (deletion,) = until(lambda: space.requests("delete", "pods"))
    assert deletion["requestObject"]["preconditions"] == {"uid": stuck["metadata"]["uid"]}


def test_a_running_pod_whose_scheduler_is_out_of_reach_is_left_alone(space, user):
    elsewhere = {
        "unrouted": UNROUTED,
        "other-namespace": "tcp://scheduler.private.svc.cluster.local:8786",
        "outside": "tcp://scheduler.invalid:8786",
        "refusing": "tcp://198.51.100.250:8786",
    }
    for number, (name, address) in enumerate(elsewhere.items()):
        classic_worker(space, name, address)
        space.report(name, "running", age_seconds=NINE_DAYS, ip=f"203.0.113.{100 + number}")
    stuck_worker(space, "stuck", elsewhere["other-namespace"])
    everything = set(space.pods())

    wanted = dict.fromkeys(everything, "unknown") | {"refusing": "orphan"}
    status = wait_for_verdicts(user, space, wanted)

    assert pods_in(status)["refusing"]["presumed"]  # a firewall also refuses
    assert clean(user, "--yes")["planned"] == []
    assert set(space.pods()) == everything


def test_a_pod_recreated_between_plan_and_action_survives(space, user, pane):
    stuck_worker(space, "stuck")
    prompt = pane("scalewatch", "clean")
    prompt.wait_for(f"{space.name}/stuck", "[y/N]")

    space.delete_now("pods", "stuck")
    twin = stuck_worker(space, "stuck")  # as dead as the first, so only its UID can save it
    prompt.press("y", "Enter")

    prompt.wait_for("another job has taken its name")
    assert space.pods()["stuck"]["metadata"]["uid"] == twin["metadata"]["uid"]


def test_workers_outlive_the_pod_that_ran_their_scheduler(space, user):
    space.pod("notebook", pod_spec("jupyter", node="n2"))
    classic_worker(space, "left", UNROUTED)
    space.report("left", "running", ip="203.0.113.8")
    ending = {"terminated": {"exitCode": 137, "finishedAt": ago()}}
    space.report("notebook", ending, phase="Failed", age_seconds=600, ip="203.0.113.7")

    status = wait_for_verdicts(user, space, {"left": "orphan"})

    assert "notebook, which ran its scheduler, has ended" in pods_in(status)["left"]["evidence"][0]


def test_other_peoples_pods_are_hidden_and_never_cleaned(space, user, pane):
    stuck_worker(space, "mine")
    stuck_worker(space, "theirs", user="bob")

    assert list(pods_in(user.status())) == ["mine"]
    assert (
        "1 pod labelled with a user other than alice is hidden" in user.scalewatch("status").stdout
    )
    theirs = pods_in(user.status("--everyone"))["theirs"]
    assert (theirs["verdict"], theirs["cleanable"]) == ("orphan", False)
    assert list(pods_in(user.status(env={"JUPYTERHUB_USER": "bob"}))) == ["theirs"]

    assert user.scalewatch("clean", "--yes", "--everyone").returncode == 0
    assert list(space.pods()) == ["theirs"]

    screen = pane("scalewatch", "--everyone")
    screen.wait_for("1 orphan", "1 ended")
    screen.press("Home", "x")
    screen.wait_for("Cancel 1 job", f"{space.name}/theirs  orphan")
    screen.agree("y")
    until(lambda: not space.pods(), what="the pod to be cancelled by hand")


def test_without_the_right_to_delete_nothing_is_offered(space, user):
    stuck_worker(space, "stuck")
    space.allow_only(rule(READ, "*"))

    status = wait_for_verdicts(user, space, {"stuck": "orphan"})

    assert not pods_in(status)["stuck"]["cleanable"]
    assert "you lack the right to delete pods" in findings_in(status, "pinned-node")[0]["advice"]


def test_a_gateway_pod_is_not_judged_without_its_gateway(space, user):
    env = {"DASK_GATEWAY_CLUSTER_NAME": "abc123", "DASK_GATEWAY_WORKER_NAME": "stuck"}
    flags = ("--dashboard-address", ":8787", "--name", "$(DASK_GATEWAY_WORKER_NAME)")
    args = (f"tls://dask-abc123.{space.name}:8786", *flags)
    labels = {"gateway.dask.org/cluster": "abc123", "app.kubernetes.io/component": "dask-worker"}
    space.pod("stuck", pod_spec("dask-worker", *args, env=env, node="n1"), labels)
    space.report("stuck", "ContainerCreating", age_seconds=NINE_DAYS)

    status = wait_for_verdicts(user, space, {"stuck": "unknown"})

    (cluster,) = status["clusters"]
    assert (cluster["engine"], cluster["id"]) == ("gateway", f"{space.name}.abc123")
    assert pods_in(status)["stuck"]["cause"] == "pod-network"
