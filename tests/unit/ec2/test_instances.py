import json
import os
from datetime import datetime, timedelta, timezone

import pytest

from scalewatch.batch.ec2.api import Listing
from scalewatch.batch.ec2.choice import terminating_clusters
from scalewatch.batch.ec2.instances import to_instances
from scalewatch.batch.ec2.system import EC2
from scalewatch.model.errors import SourceError
from scalewatch.model.launches import Target
from scalewatch.settings import Settings

NOW = datetime(2026, 1, 1, 12, tzinfo=timezone.utc)


def row(id="i-1", state="running", kind="worker", status="up-to-date", minutes=10, **more):
    tags = {"ray-cluster-name": "a", "ray-node-type": kind, "ray-node-status": status}
    return {
        "InstanceId": id,
        "State": {"Name": state},
        "LaunchTime": NOW - timedelta(minutes=minutes),
        "PrivateIpAddress": "10.0.0.1",
        "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
        **more,
    }


def instances(*rows, terminating=None):
    return to_instances(Listing(list(rows), NOW.timestamp(), "r"), terminating or {}, own=True)


def jobs(*rows, **options):
    return [instance.job for instance in instances(*rows, **options)]


def test_set_up_excuses_an_instance_for_an_hour():
    rows = (row(state="pending"), row(status="setting-up"), row(status="setting-up", minutes=61))
    assert [job.status.staging for job in jobs(*rows, row())] == [True, True, False, False]


def test_a_stopped_instance_is_listed_for_an_hour_and_gives_up_its_address():
    def stopped(time):
        said = f"User initiated (2026-01-01 {time} GMT)"
        return row(state="stopped", minutes=600, StateTransitionReason=said)

    (job,) = jobs(stopped("11:55:00"), stopped("10:55:00"), row(state="stopped"))
    assert (job.state, job.times.ended_seconds_ago, job.addresses, job.status.failed) == (
        "ended",
        300,
        (),
        False,
    )


def test_workers_belong_to_the_live_head():
    old = row("i-0", "terminated", "head", minutes=5, PrivateIpAddress="10.0.0.8")
    new = row("i-2", kind="head", PrivateIpAddress="10.0.0.9")
    assert dict(instances(row(), old, new)[0].script.labels)["ray-head-ip"] == "10.0.0.9"


class FakeApi:
    def __init__(self):
        self.ended = {}

    def end(self, ids, *, terminate):
        if "i-locked" in ids:
            raise SourceError("The instance 'i-locked' may not be stopped.")
        self.ended |= dict.fromkeys(ids, terminate)


def test_cancelling_spares_the_head_and_gets_past_a_protected_instance():
    system = EC2(Settings(batch=("ec2",)))
    system._api = FakeApi()
    spot = row("i-spot", InstanceLifecycle="spot")
    chosen = jobs(row("i-head", kind="head"), row("i-locked"), row("i-plain"), spot)
    assert all(job.cancelling.needs_yes for job in chosen)
    assert set(system.cancel(None, chosen, "")) == {"i-head", "i-locked"}
    assert system._api.ended == {"i-plain": False, "i-spot": True}


@pytest.mark.parametrize(
    ("region", "mine", "expected"), [("r", True, {"a": True}), ("s", True, {}), ("r", False, {})]
)
def test_only_the_users_own_settings_for_this_region_choose_terminating(
    tmp_path, monkeypatch, region, mine, expected
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    config = {"cluster_name": "a", "provider": {"region": region, "cache_stopped_nodes": False}}
    (tmp_path / "ray-config-1").write_text(json.dumps({"config": config}))
    (tmp_path / "ray-config-2").write_text("[not json")
    uid = os.getuid() + (not mine)
    monkeypatch.setattr(os, "getuid", lambda: uid)
    assert terminating_clusters("r") == expected


@pytest.mark.parametrize(
    ("terminating", "method", "said"),
    [
        ({}, "stop", "stops"),
        ({"a": False}, "stop", "stops"),
        ({"a": True}, "terminate", "terminates"),
    ],
)
def test_the_method_is_what_the_note_says_and_alone_decides(terminating, method, said):
    (job,) = jobs(row(), terminating=terminating)
    assert (job.cancelling.method, job.cancelling.note.split()[0]) == (method, said)
    system = EC2(Settings(batch=("ec2",)))
    system._api = FakeApi()
    system.cancel(None, [job._replace(cancelling=job.cancelling._replace(note="reworded"))], "")
    assert system._api.ended == {"i-1": method == "terminate"}


def test_the_relay_claims_only_its_own_networks():
    system = EC2(Settings(batch=("ec2",)))
    for job in jobs(row(VpcId="vpc-1"), row()):
        assert system.relay(Target("ray", "10.0.0.1:6379", job.network)) is not None
    for network in ("team@api.example.org:443", "ec2@api.example.org:443"):
        assert system.relay(Target("ray", "10.0.0.1:6379", network)) is None


def test_ec2_is_absent_until_it_is_chosen():
    assert EC2(Settings()).find().queues == ()
