"""The commands against moto. The dashboard is a stand-in, since 199 Ray nodes do not fit here."""

import json

import pytest

from tests.lab import ray_replay
from tests.lab.ec2 import HEAD_IP, REGION
from tests.lab.wait import until

SOON = ("--batch", "ec2", "--grace", "1s", "--zombie-after", "2s")


class Fleet:
    def __init__(self, ec2):
        (self.head,) = ec2.launch(kind="head", PrivateIpAddress=HEAD_IP)
        self.cluster = ray_replay.Cluster(HEAD_IP)
        for count in (40, 40, 40, 40, 39):
            for ip in ec2.launch(count).values():
                self.cluster.add_node(ip, cpus=36, used=36, node_type="worker")


@pytest.fixture(scope="module")
def fleet(ec2):
    fleet = Fleet(ec2)
    with ray_replay.Dashboard(fleet.cluster, HEAD_IP, 8265):
        yield fleet


@pytest.fixture
def aws_user(user, ec2):
    user.env.update(ec2.env)
    ec2.gate.errors, ec2.gate.calls, ec2.gate.page_size = [], [], None
    return user


def cluster_once(user, job_id, verdict):
    def read():
        status = user.status(*SOON)
        for cluster in status["clusters"]:
            if {job["id"]: job["verdict"] for job in cluster["jobs"]}.get(job_id) == verdict:
                return cluster
        raise AssertionError(f"{status['sources']} {json.dumps(status['clusters'])[:1500]}")

    return until(read, 90, f"{job_id} to be {verdict}", every_s=1)


def test_one_among_200_never_joins_and_is_stopped_only_after_a_yes(ec2, fleet, aws_user, pane):
    (absent,) = ec2.launch()
    ec2.gate.page_size, ec2.gate.errors = 3, ["RequestLimitExceeded"]
    cluster = cluster_once(aws_user, absent, "zombie")
    assert (cluster["id"], cluster["engine"]) == (f"{HEAD_IP}:6379", "ray")
    assert (cluster["jobs_running"], cluster["workers_registered"]) == (200, 199)
    assert sum(job["match"] == "exact" for job in cluster["jobs"]) == 199
    assert [job["id"] for job in cluster["jobs"] if job["cleanable"]] == [absent]
    assert ec2.gate.calls.count("DescribeInstances") >= 4  # one throttled, then three pages
    ec2.gate.page_size = None

    assert aws_user.scalewatch("clean", *SOON).returncode == 2
    screen = pane("scalewatch", *SOON)
    screen.wait_for(absent, "zombie")
    screen.press("c")
    screen.wait_for("Only if you press y", "stops the instance")
    screen.agree("Enter")
    screen.press("Escape")
    screen.wait_until_gone("Only if you press y")
    assert "StopInstances" not in ec2.gate.calls
    screen.press("c")
    screen.wait_for("Only if you press y", "stops the instance")
    screen.agree("y")
    until(lambda: ec2.states(absent)[absent] == "stopped", 90, "the instance to stop")
    assert [state for state in ec2.states().values() if state != "running"] == ["stopped"]


def test_the_clusters_choice_is_honoured_and_set_up_is_not_lateness(ec2, fleet, aws_user):
    provider = {"type": "aws", "region": REGION, "cache_stopped_nodes": False}
    config = {"config": {"cluster_name": "lab", "provider": provider}}
    aws_user.write("tmp/ray-config-0123abcd", json.dumps(config))
    (preparing,) = ec2.launch(status="setting-up")
    (failed,) = ec2.launch(status="update-failed")
    cluster = cluster_once(aws_user, failed, "zombie")
    assert {job["id"]: job["verdict"] for job in cluster["jobs"]}[preparing] == "starting"

    done = aws_user.scalewatch("clean", "--yes", "--json", *SOON)

    assert json.loads(done.stdout)["cancelled"] == [failed], done.stderr
    states = ec2.states(failed, preparing, fleet.head)
    assert states == {failed: "terminated", preparing: "running", fleet.head: "running"}


def test_an_instance_shown_as_stopping_is_never_terminated(ec2, fleet, aws_user, pane):
    (absent,) = ec2.launch()
    cluster_once(aws_user, absent, "zombie")
    prompt = pane("scalewatch", "clean", *SOON)
    prompt.wait_for(absent, "[y/N]")

    provider = {"type": "aws", "region": REGION, "cache_stopped_nodes": False}
    config = {"config": {"cluster_name": "lab", "provider": provider}}
    aws_user.write("tmp/ray-config-0123abcd", json.dumps(config))
    prompt.press("y", "Enter")

    prompt.wait_for(f"Spared {absent}: what cancelling it does has changed")
    assert ec2.states(absent) == {absent: "running"}
    ec2.client.terminate_instances(InstanceIds=[absent])


def test_workers_of_a_stopped_head_are_orphans(ec2, aws_user):
    # Nothing listens at this address, which is one of the seal's own.
    (head,) = ec2.launch(kind="head", cluster="old", PrivateIpAddress="192.0.2.18")
    (worker,) = ec2.launch(cluster="old")
    cluster_once(aws_user, worker, "unknown")
    ec2.client.stop_instances(InstanceIds=[head])
    aws_user.env["XDG_RUNTIME_DIR"] = aws_user.folder("no-saved-readings")
    cluster = cluster_once(aws_user, worker, "orphan")
    assert f"{head} is stopped" in json.dumps(cluster["jobs"])
    ec2.client.terminate_instances(InstanceIds=[head, worker])


@pytest.mark.parametrize(
    ("env", "errors", "said"),
    [
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, [], "no AWS credentials"),
        ({"AWS_DEFAULT_REGION": None}, [], "no AWS region"),
        ({"AWS_PROFILE": "typo"}, [], "profile (typo) could not be found"),
        ({}, ["AuthFailure"], "rejected your credentials"),
        ({}, ["RequestLimitExceeded"] * 4, "throttling"),
    ],
)
def test_a_failure_names_its_cause(ec2, aws_user, env, errors, said):
    ec2.gate.errors = list(errors)
    done = aws_user.scalewatch("status", "--batch", "ec2", env=env)
    assert done.returncode == 3
    assert said in " ".join((done.stdout + done.stderr).split())
    assert "Traceback" not in done.stderr


def test_no_aws_code_runs_unless_ec2_is_chosen(ec2, aws_user):
    """Only botocore knows the metadata address, so without it none can be tried."""

    def loads_botocore(*arguments):
        done = aws_user.scalewatch(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
        return "botocore" in done.stderr

    assert not any(map(loads_botocore, ("status", "doctor", "report")))
    assert ec2.gate.calls == []
    assert loads_botocore("status", "--batch", "ec2")
