"""What keeps a pod alive, and so what must be changed for it to stay gone."""

from typing import Literal, NamedTuple

from scalewatch.batch.kubernetes.pods import Pod
from scalewatch.batch.kubernetes.resources import Path, missing_right
from scalewatch.batch.kubernetes.rights import Rights

Way = Literal["delete", "scale", "worker-group", "ray-group", "job", "none"]
APPS = "apps/v1"
DASK_OPERATOR = "kubernetes.dask.org/v1"
WORKER_GROUP_LABEL = "dask.org/workergroup-name"
RAY_GROUP_LABEL = "ray.io/group"


class Owner(NamedTuple):
    """Pods with equal owners are removed in one step."""

    way: Way
    path: Path
    title: str  # "Deployment dask-worker"
    group: str = ""  # within a RayCluster


def owner_of(pod: Pod) -> Owner:
    """Worked out from the pod alone. UIDs are checked before anything is changed."""
    controller, namespace = pod.controller, pod.namespace
    if controller is None:
        return Owner("delete", pod.path, "")
    kind, name, api = controller["kind"], controller["name"], controller["apiVersion"]
    title = f"{kind} {name}"
    if kind == "ReplicaSet" and api == APPS:
        deployment = deployment_of(pod)
        if deployment is None:
            return Owner("scale", Path(namespace, "replicasets", name, group=APPS), title)
        if group := pod.labels.get(WORKER_GROUP_LABEL):
            path = Path(namespace, "daskworkergroups", group, group=DASK_OPERATOR)
            return Owner("worker-group", path, f"DaskWorkerGroup {group}")
        return Owner("scale", deployment, f"Deployment {deployment.name}")
    if kind == "RayCluster":
        is_worker = pod.labels.get("ray.io/node-type") == "worker"
        path = Path(namespace, "rayclusters", name, group=api)
        group = pod.labels.get(RAY_GROUP_LABEL, "")
        return Owner("ray-group" if is_worker else "none", path, title, group)
    if kind == "Job" and api == "batch/v1":
        return Owner("job", Path(namespace, "jobs", name, group=api), title)
    return Owner("none", pod.path, title)


def deployment_of(pod: Pod) -> Path | None:
    """A Deployment names its ReplicaSets after itself and the hash that their pods carry."""
    suffix = f"-{pod.labels.get('pod-template-hash')}"
    if pod.controller and pod.controller["name"].endswith(suffix):
        name = pod.controller["name"].removesuffix(suffix)
        return Path(pod.namespace, "deployments", name, group=APPS)
    return None


def cancel_note(owner: Owner) -> str:
    return {
        "scale": f"scales {owner.title} down by this pod",
        "worker-group": f"deletes its Deployment and lowers the replicas of {owner.title}",
        "ray-group": f"has {owner.title} delete it and lower the replicas of group {owner.group}",
        "job": f"deletes {owner.title}",
    }.get(owner.way, "")


def scale_path(owner: Owner, rights: Rights) -> Path:
    """Where to change the replicas: some roles allow only the `scale` subresource."""
    scale = owner.path._replace(part="scale")
    only_scale = not rights.allow("patch", owner.path) and rights.allow("patch", scale)
    return scale if only_scale else owner.path


def why_forbidden(pod: Pod, owner: Owner, rights: Rights) -> str:
    if owner.way == "none":
        return f"{owner.title} would replace it; scale or delete that with kubectl"
    for verb, path in _needs(pod, owner, rights):
        if not rights.allow(verb, path):
            return missing_right(verb, path.right, pod.namespace)
    return ""


def _needs(pod: Pod, owner: Owner, rights: Rights) -> list[tuple[str, Path]]:
    if owner.way == "delete":
        return [("delete", pod.path)]
    if owner.way == "job":
        return [("delete", owner.path), ("get", owner.path)]
    if owner.way == "ray-group":
        return [("patch", owner.path), ("get", owner.path)]
    scaling = [("patch", scale_path(owner, rights)), ("get", owner.path)]
    replica_sets = Path(pod.namespace, "replicasets", group=APPS)
    if owner.way == "scale":
        return [*scaling, ("patch", pod.path), ("list", replica_sets)]
    deployment = deployment_of(pod) or pod.path
    return [*scaling, ("delete", deployment), ("list", deployment), ("list", replica_sets)]
