"""What a scheduler's silence proves, given the pods and Services that can be seen."""

from types import SimpleNamespace

import pytest

from scalewatch.batch.kubernetes import relay
from scalewatch.batch.kubernetes.holders import Holders
from scalewatch.batch.kubernetes.kubeconfig import Access
from scalewatch.batch.kubernetes.relay import PodRelay
from scalewatch.batch.kubernetes.resources import ApiError, Path
from scalewatch.host import network
from scalewatch.model.errors import SourceError
from tests.unit.kubernetes.making import DAY, NOW, ago, owned_by, pod, running

IP = "203.0.113.7"
SERVICE = {"metadata": {"name": "s"}, "spec": {"selector": {"role": "scheduler"}}}


class Seen:
    """One namespace's view of a cluster."""

    def __init__(self, pods):
        access = Access("c", "team", {"server": "https://api.invalid"}, {})
        self.client = SimpleNamespace(access=access, now=lambda: NOW)
        self.pods = pods

    def pods_in(self, namespace):
        return self.pods

    def service(self, namespace, name):
        if namespace != "team":
            raise ApiError(403, "GET", Path(namespace, "services", name))
        return {"s": SERVICE, "external": SERVICE | {"spec": {}}}.get(name)

    def service_at(self, namespace, ip):
        return None


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def time_out(*_):
        raise SourceError("no answer", "timeout")

    monkeypatch.setattr(network, "connect", time_out)
    monkeypatch.setattr(network, "is_this_machine", lambda host: False)
    monkeypatch.setattr(relay, "forward", time_out)


def explained(host, *others, kind="timeout", dialled=True, **worker):
    address = f"tcp://{host}:8786"
    seen = Seen([pod(spec=running("dask-worker", address), **worker), *others])
    way = PodRelay(seen, "team", address, 1800)
    if dialled:
        with pytest.raises(SourceError):
            way.connect(1)
    return way.explain(SourceError("what the engine saw", kind)).kind


def scheduler(state=None, metadata=None, **status):
    labels = {"labels": {"role": "scheduler"}, **(metadata or {})}
    return pod("scheduler", state, age=2 * DAY, metadata=labels, status={"podIP": IP, **status})


def ended(seconds_ago, metadata=None):
    return scheduler({"terminated": {"finishedAt": ago(seconds_ago)}}, metadata, phase="Failed")


@pytest.mark.parametrize(
    ("host", "others", "kind"),
    [
        (IP, [], "vacant"),
        (IP, [scheduler()], "timeout"),
        (IP, [ended(60)], "ended"),
        (IP, [ended(60), scheduler()], "timeout"),
        (IP, [ended(60, owned_by("Job"))], "vacant"),
        (IP, [ended(DAY + 60)], "vacant"),  # the worker is younger, and meant the next holder
        ("s.team.svc.cluster.local", [], "vacant"),
        ("s.team", [ended(60)], "ended"),
        ("s", [scheduler("ContainerCreating", podIP=None)], "timeout"),
        ("deleted.team.svc", [], "vacant"),
        ("external.team.svc", [], "timeout"),
        ("s.private.svc.cluster.local", [], "timeout"),
        ("login", [], "timeout"),
        ("scheduler.example.org", [], "timeout"),
    ],
)
def test_what_silence_proves(host, others, kind):
    assert explained(host, *others) == kind


@pytest.mark.parametrize("kind", ["tls", "auth", "protocol", "listening"])
def test_an_answer_of_any_kind_proves_nothing(kind):
    assert explained(IP, ended(60), kind=kind) == kind


def test_an_engine_that_never_dialled_does_not_hide_a_vacancy():
    assert explained("deleted.team.svc", kind="tls", dialled=False) == "vacant"
    assert explained("s.team.svc", scheduler(), kind="tls", dialled=False) == "tls"


def test_a_refusal_is_kept_for_running_workers():
    assert explained(IP, kind="refused") == "refused"
    assert explained(IP, kind="refused", state="ContainerCreating") == "vacant"


HEAD = {"labels": {"role": "scheduler", "ray.io/node-type": "head"}}


def holder(*args, started=DAY, restarts=0):
    state, status = {"running": {"startedAt": ago(started)}}, {"podIP": IP}
    about = {"labels": {"role": "scheduler"}}
    return pod(
        "held", state, metadata=about, spec=running(*args), status=status, restartCount=restarts
    )


@pytest.mark.parametrize("refusal", ["refused", "no-listener", "no-private-listener"])
@pytest.mark.parametrize("host", [IP, "s.team.svc"])
@pytest.mark.parametrize(
    "restarting",
    [
        scheduler("CrashLoopBackOff", phase="Running"),
        scheduler({"terminated": {"exitCode": 137}}, phase="Running"),
        scheduler("ContainerCreating"),
        scheduler(metadata=HEAD),  # its status has not caught up
        holder("dask", "scheduler"),
        holder("ulimit -n 65536; ray start --port=6379 --head --block"),
        holder("python", "driver.py", started=20, restarts=1),
    ],
)
def test_a_visible_pod_that_is_restarting_is_not_gone(restarting, host, refusal):
    assert explained(host, restarting, kind=refusal) == "other"


@pytest.mark.parametrize("refusal", ["refused", "no-listener"])
def test_a_head_that_its_controller_will_replace_is_not_gone(refusal):
    failed = ended(5, owned_by("RayCluster"))
    assert explained("s.team.svc", failed, kind=refusal) == "vacant"


@pytest.mark.parametrize("refusal", ["refused", "no-listener"])
def test_a_notebook_outlives_its_scheduler(refusal):
    assert explained(IP, holder("jupyter", started=20), kind=refusal) == refusal
    assert explained(IP, holder("jupyter", restarts=3), kind=refusal) == refusal


def test_a_pods_loopback_is_never_dialled_from_another_machine():
    with pytest.raises(SourceError, match="inside each pod"):
        PodRelay(Seen([]), "team", "tcp://127.0.0.1:1", 1800).connect(1)


@pytest.mark.parametrize(
    ("args", "ports", "service_ports", "dashboard"),
    [
        ([], [{"containerPort": 8787}], [], None),
        ([], [{"name": "dashboard-agent", "containerPort": 52365}], [], None),
        ([], [{"name": "dashboard", "containerPort": 8265}], [], 8265),
        ([], [], [{"name": "rel-webui", "port": 80, "targetPort": 8787}], 8787),
        (["--dashboard-address", ":9000"], [], [], 9000),
    ],
)
def test_only_a_declared_port_is_the_dashboard(args, ports, service_ports, dashboard):
    found = Holders((pod(spec=running(*args, ports=ports)),), {"spec": {"ports": service_ports}})
    assert found.dashboard_port() == dashboard
