"""Changing a RayCluster: removing named workers, and its autoscaler's idle timeout."""

import math
from collections.abc import Callable
from copy import deepcopy

from scalewatch.batch.kubernetes.client import Client
from scalewatch.batch.kubernetes.owners import Owner
from scalewatch.batch.kubernetes.pods import Pod
from scalewatch.batch.kubernetes.resources import ApiError, Json
from scalewatch.model.errors import SourceError
from scalewatch.model.words import listing

IDLE_FIELD = "autoscalerOptions.idleTimeoutSeconds"
_DEFAULT_IDLE_SECONDS = 60
_ATTEMPTS = 3


def autoscales(head: Pod) -> bool:
    """KubeRay runs the autoscaler beside the head, in a container of this name."""
    return any(container["name"] == "autoscaler" for container in head.spec["containers"])


def remove_workers(client: Client, owner: Owner, pods: list[Pod], staying: list[Pod]) -> None:
    """KubeRay deletes the pods. Were we to, it could replace them and then delete any at random."""

    def shrink(spec: Json) -> None:
        groups = spec.get("workerGroupSpecs") or ()
        group = next((one for one in groups if one.get("groupName") == owner.group), None)
        title = f"group {owner.group} of {owner.title}"
        if group is None:
            raise SourceError(f"there is no longer a {title}")
        if group.get("numOfHosts", 1) > 1:
            raise SourceError(f"each replica in {title} spans several pods; use kubectl")
        listed = (group.get("scaleStrategy") or {}).get("workersToDelete") or []
        names = [pod.name for pod in pods if pod.name not in listed]
        replicas = group.get("replicas", 0) - len(names)
        if replicas < sum(pod.name not in listed for pod in staying):
            raise SourceError(f"{title} is already scaling down; try again after that")
        if replicas < group.get("minReplicas", 0):
            raise SourceError(f"{title} would replace it; lower its minReplicas first")
        group["replicas"] = replicas
        group["scaleStrategy"] = {"workersToDelete": listed + names}

    _change(client, owner, pods[0], shrink)


def set_idle_timeout(client: Client, owner: Owner, pod: Pod, seconds: float) -> str:
    """Returns the old value in words."""
    wanted = math.ceil(seconds)

    def set_field(spec: Json) -> None:
        if not spec.get("enableInTreeAutoscaling"):
            raise SourceError(
                f"{owner.title} has no autoscaler; create it with enableInTreeAutoscaling: true "
                f"and {IDLE_FIELD}: {wanted}"
            )
        spec["autoscalerOptions"] = {
            **(spec.get("autoscalerOptions") or {}),
            "idleTimeoutSeconds": wanted,
        }

    try:
        before = _change(client, owner, pod, set_field)
    except ApiError as error:
        raise SourceError(
            f"{error}. The change to make: set spec.{IDLE_FIELD} of {owner.title} to {wanted}",
            error.kind,
        ) from None
    old = (before.get("autoscalerOptions") or {}).get("idleTimeoutSeconds")
    words = f"{_DEFAULT_IDLE_SECONDS} s, KubeRay's default" if old is None else f"{old} s"
    groups = before.get("workerGroupSpecs") or ()
    overriding = [group["groupName"] for group in groups if "idleTimeoutSeconds" in group]
    if overriding:
        words += f" (the group's own timeout still holds for {listing(overriding)})"
    return words


def _change(client: Client, owner: Owner, pod: Pod, edit: Callable[[Json], None]) -> Json:
    """Edits the spec unless someone else does meanwhile, as the autoscaler may. Returns the old."""
    for _ in range(_ATTEMPTS):
        cluster = client.get(owner.path)
        metadata, before = cluster["metadata"], cluster["spec"]
        if metadata["uid"] != (pod.controller or {})["uid"]:
            raise SourceError(f"{owner.title} is no longer the one that made this pod")
        after = deepcopy(before)
        edit(after)
        changed = {key: value for key, value in after.items() if value != before.get(key)}
        unchanged_since = {key: metadata[key] for key in ("uid", "resourceVersion")}
        try:
            client.patch(owner.path, {"metadata": unchanged_since, "spec": changed})
        except ApiError as error:
            if error.status != 409:
                raise
        else:
            return dict(before)
    raise SourceError(f"{owner.title} keeps changing; try again")
