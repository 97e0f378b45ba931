"""Pods and events as the API gives them."""

from scalewatch.batch.kubernetes.pods import Pod
from scalewatch.model.words import iso_time

NOW = 1_800_000_000.0
DAY = 86400


def ago(seconds):
    return iso_time(NOW - seconds)


def pod(name="worker", state=None, *, age=DAY, metadata=None, spec=None, status=None, **container):
    """`state` is its container's, or the reason that it waits. By default it runs."""
    state = state or {"running": {"startedAt": ago(age)}}
    state = {"waiting": {"reason": state}} if isinstance(state, str) else state
    phase = "Running" if "running" in state or "lastState" in container else "Pending"
    about = {"name": name, "namespace": "team", "uid": f"uid-{name}", "creationTimestamp": ago(age)}
    statuses = [{"name": "main", "state": state, "restartCount": 0, **container}]
    return Pod(
        {
            "metadata": about | (metadata or {}),
            "spec": {"nodeName": "n1", "containers": [{"name": "main"}]} | (spec or {}),
            "status": {"phase": phase, "startTime": ago(age), "containerStatuses": statuses}
            | (status or {}),
        }
    )


def running(*args, env=(), **container):
    """The `spec` of a pod with this one command."""
    return {"containers": [{"name": "main", "args": list(args), "env": list(env), **container}]}


def owned_by(kind, name="owner", api="apps/v1"):
    owner = {"apiVersion": api, "kind": kind, "name": name, "uid": "u", "controller": True}
    return {"ownerReferences": [owner]}
