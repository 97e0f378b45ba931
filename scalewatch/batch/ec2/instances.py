"""Instances as jobs."""

import calendar
import re
from collections.abc import Mapping
from typing import NamedTuple

from scalewatch.batch.ec2.api import CLUSTER_TAG, Listing, Row
from scalewatch.host.text import sanitize
from scalewatch.model.jobs import Cancelling, CancelMethod, Job, Resources, Script, Status, Times
from scalewatch.model.readings import REMEMBER_SECONDS

_NETWORK_PREFIX = "ec2 "
_KIND_TAG = "ray-node-type"
_SET_UP = {
    "uninitialized": "Ray has not begun to set it up",
    "waiting-for-ssh": "Ray is waiting for its SSH server",
    "syncing-files": "Ray is copying files to it",
    "setting-up": "Ray is running its set-up commands",
}
# The tag stays as it is when the autoscaler dies, so it cannot excuse an instance for ever.
_LONGEST_SET_UP_SECONDS = 3600.0
_ENDED = ("stopped", "terminated")


class Instance(NamedTuple):
    job: Job
    script: Script


def tags_of(row: Row) -> dict[str, str]:
    return {tag.get("Key", ""): sanitize(tag.get("Value", ""), 256) for tag in row.get("Tags", ())}


def network_of(row: Row) -> str:
    return _NETWORK_PREFIX + (sanitize(row.get("VpcId", "")) or "without a VPC")


def is_ec2_network(network: str) -> bool:
    return network.startswith(_NETWORK_PREFIX)


def has_ended(row: Row) -> bool:
    return row["State"]["Name"] in _ENDED


def heads_of(listing: Listing) -> dict[str, Row]:
    """Each cluster's head: the newest live one, or else the newest."""
    heads = [row for row in listing.instances if tags_of(row).get(_KIND_TAG) == "head"]
    heads.sort(key=lambda row: (not has_ended(row), row["LaunchTime"]))
    return {tags_of(row)[CLUSTER_TAG]: row for row in heads}


def to_instances(listing: Listing, terminating: Mapping[str, bool], *, own: bool) -> list[Instance]:
    heads = heads_of(listing)
    instances = []
    for row in listing.instances:
        tags = tags_of(row)
        cluster, kind = tags.get(CLUSTER_TAG, ""), tags.get(_KIND_TAG, "")
        job = _with_state(_job(row, tags, own), row, tags, listing.now_epoch)
        if job is None:
            continue
        head = row if kind == "head" else heads.get(cluster, {})
        head_ip = sanitize(head.get("PrivateIpAddress", ""))
        labels = ((CLUSTER_TAG, cluster), (_KIND_TAG, kind), ("ray-head-ip", head_ip))
        job = job._replace(
            script_key=f"ec2 {kind} {head_ip} {cluster}",
            cancelling=_cancelling(row, kind, terminating.get(cluster)),
        )
        instances.append(Instance(job, Script(labels=labels)))
    return instances


def _job(row: Row, tags: Mapping[str, str], own: bool) -> Job:
    instance_id, cpus = sanitize(row["InstanceId"]), row.get("CpuOptions", {})
    ip = sanitize(row.get("PrivateIpAddress", ""))
    host = sanitize(row.get("PrivateDnsName", "")).partition(".")[0] or ip
    return Job(
        instance_id,
        "ec2",
        tags.get("Name") or tags.get(CLUSTER_TAG, ""),
        "running",
        own=own,
        handle=instance_id,
        run=row["LaunchTime"].isoformat(),  # Ray starts stopped instances again
        hosts=(host,) if host else (),
        addresses=(ip,) if ip and not has_ended(row) else (),
        network=network_of(row),
        resources=Resources(
            cpus=cpus.get("CoreCount", 0) * cpus.get("ThreadsPerCore", 1),
            partition=sanitize(row.get("InstanceType", "")),
        ),
        times=Times(started_epoch=row["LaunchTime"].timestamp()),
    )


def _with_state(job: Job, row: Row, tags: Mapping[str, str], now_epoch: float) -> Job | None:
    """None for an instance that ended too long ago to matter."""
    state, status = row["State"]["Name"], tags.get("ray-node-status", "")
    age = max(0.0, now_epoch - row["LaunchTime"].timestamp())
    if state in _ENDED:
        ended_epoch = _ended_epoch(row)
        if ended_epoch is None and state == "stopped":
            return None  # EC2 forgets a terminated instance within the hour, but never this one
        ago = max(0.0, now_epoch - (ended_epoch or now_epoch))
        why = row.get("StateReason", {})
        job = job._replace(
            state="ended",
            times=job.times._replace(run_seconds=max(0.0, age - ago), ended_seconds_ago=ago),
            status=job.status._replace(
                reason=sanitize(why.get("Message", "").rpartition(": ")[2]) or state,
                failed=why.get("Code", "").startswith("Server.") or status == "update-failed",
            ),
        )
        return job if ago <= REMEMBER_SECONDS else None
    job = job._replace(times=job.times._replace(run_seconds=age))
    return job._replace(status=_live_status(state, status, age))


def _live_status(state: str, ray_status: str | None, age: float) -> Status:
    if state in ("stopping", "shutting-down"):
        return Status(leaving=True, reason=f"the instance is {state.replace('-', ' ')}")
    if state == "pending":
        return Status(staging=True, reason="the instance is booting")
    if ray_status == "update-failed":
        return Status(reason="Ray failed to set it up; see `ray monitor`")
    if ray_status in _SET_UP:
        return Status(staging=age < _LONGEST_SET_UP_SECONDS, reason=_SET_UP[ray_status])
    return Status()


def _ended_epoch(row: Row) -> float | None:
    # EC2 gives the time only inside a sentence: "User initiated (2026-12-25 09:00:00 GMT)".
    said = row.get("StateTransitionReason", "")
    found = re.search(r"\((\d{4})-(\d\d)-(\d\d) (\d\d):(\d\d):(\d\d)", said)
    return calendar.timegm(tuple(map(int, found.groups()))) if found else None


def _cancelling(row: Row, kind: str, terminating: bool | None) -> Cancelling:
    """`terminating` is the cluster's own choice, or None when that is not known."""
    forbidden = ""
    if kind == "head":
        forbidden = "it is the cluster's head; end the whole cluster with `ray down`"
    elif kind != "worker":
        forbidden = "Ray does not manage it as a worker"

    method: CancelMethod = "terminate"
    terminates = "terminates the instance, and its disk is lost"
    if row.get("InstanceLifecycle") == "spot" or row.get("SpotInstanceRequestId"):
        note = f"{terminates}: Ray never stops a spot instance"
    elif terminating:
        note = f"{terminates}: the cluster sets cache_stopped_nodes to false"
    else:
        method = "stop"
        whose = "Ray's default" if terminating is None else "the cluster's choice"
        note = f"stops the instance ({whose}); its disk is kept, and still billed"
    return Cancelling(note=note, needs_yes=True, forbidden=forbidden, method=method)
