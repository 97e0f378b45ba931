"""Removing pods so that they stay gone, and so that no other pod goes in their place."""

import contextlib
import time
from collections.abc import Sequence

from scalewatch.batch.kubernetes import kuberay
from scalewatch.batch.kubernetes.client import Client
from scalewatch.batch.kubernetes.mirror import list_all
from scalewatch.batch.kubernetes.owners import (
    APPS,
    WORKER_GROUP_LABEL,
    Owner,
    owner_of,
    scale_path,
    why_forbidden,
)
from scalewatch.batch.kubernetes.pods import Pod, controller_of
from scalewatch.batch.kubernetes.resources import ApiError, Json, Path
from scalewatch.batch.kubernetes.rights import Rights
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job
from scalewatch.model.words import listing

_COST = "controller.kubernetes.io/pod-deletion-cost"
_LOWEST_COST = str(-(2**31) + 1)
_SETTLE_SECONDS = 1.0  # for the ReplicaSet controller's cache to learn the new costs
_REPLACED = "another pod now has its name, and was left alone"


class Removal:
    def __init__(self, client: Client, rights: Rights) -> None:
        self._client, self._rights = client, rights

    def remove(self, jobs: Sequence[Job]) -> dict[str, str]:
        """Returns the reason for each job id that was not removed."""
        failures: dict[str, str] = {}
        batches: dict[Owner, list[Pod]] = {}
        namespaces = {job.id.partition("/")[0] for job in jobs}
        current = {pod.id: pod for namespace in namespaces for pod in self._pods(namespace)}
        for job in jobs:
            pod = current.get(job.id)
            if pod is not None and pod.uid != job.handle:
                failures[job.id] = _REPLACED
            elif pod is not None and pod.is_active:
                batches.setdefault(owner_of(pod), []).append(pod)
        for owner, pods in batches.items():
            try:
                self._remove_through(owner, pods, failures)
            except SourceError as error:
                why = _why_not_removed(owner, error)
                failures.update({pod.id: why for pod in pods})
        return failures

    def _remove_through(self, owner: Owner, pods: list[Pod], failures: dict[str, str]) -> None:
        if why := why_forbidden(pods[0], owner, self._rights):
            raise SourceError(why, "auth")
        if owner.way == "delete":
            self._delete(pods[0].path, pods[0].uid)
        elif owner.way == "scale":
            self._scale_down(owner, pods)
        elif owner.way == "worker-group":
            self._shrink_worker_group(owner, pods, failures)
        elif owner.way == "job":
            self._delete_job(owner, pods)
        else:
            kuberay.remove_workers(self._client, owner, pods, self._siblings(pods))

    def _pods(self, namespace: str) -> list[Pod]:
        return [Pod(item) for item in list_all(self._client, Path(namespace, "pods"))[0]]

    def _siblings(self, pods: list[Pod]) -> list[Pod]:
        """The pods that stay, of the same owner, as they are now."""
        owner, going = owner_of(pods[0]), {pod.uid for pod in pods}
        active = [pod for pod in self._pods(pods[0].namespace) if pod.is_active]
        if not going <= {pod.uid for pod in active}:
            raise SourceError(f"the pods of {owner.title} changed; try again")
        return [pod for pod in active if pod.uid not in going and owner_of(pod) == owner]

    def _delete(self, path: Path, uid: str) -> None:
        try:
            self._client.delete(path, uid)
        except ApiError as error:
            if error.status != 404:
                raise

    def _delete_job(self, owner: Owner, pods: list[Pod]) -> None:
        job = self._client.get(owner.path)
        spec = job["spec"]
        if self._siblings(pods) or (spec.get("completions") or 0) > len(pods):
            raise SourceError(
                f"{owner.title} would replace it, and has other work; change that with kubectl"
            )
        self._delete(owner.path, pods[0].controller_uid)

    def _set_replicas(self, owner: Owner, uid: str, field: str, old: int, new: int) -> None:
        path = scale_path(owner, self._rights)
        field = "/spec/replicas" if path.part else field
        self._client.patch(
            path,
            [
                {"op": "test", "path": "/metadata/uid", "value": uid},
                {"op": "test", "path": field, "value": old},
                {"op": "replace", "path": field, "value": new},
            ],
        )

    def _replica_sets(self, namespace: str) -> dict[str, Json]:
        items = list_all(self._client, Path(namespace, "replicasets", group=APPS))[0]
        return {item["metadata"]["uid"]: item for item in items}

    def _scale_down(self, owner: Owner, pods: list[Pod]) -> None:
        """Kubernetes picks the pods itself, so go ahead only when it is bound to pick these."""
        target = self._client.get(owner.path)
        uid, replicas = target["metadata"]["uid"], target["spec"]["replicas"]
        if above := controller_of(target):
            raise SourceError(
                f"{above['kind']} {above['name']} manages {owner.title}; change that with kubectl"
            )
        sets = {
            set_uid
            for set_uid, item in self._replica_sets(owner.path.namespace).items()
            if uid in (set_uid, _controller_uid(item)) and item["spec"]["replicas"]
        }
        if not sets.issuperset(pod.controller_uid for pod in pods):
            raise SourceError(f"{owner.title} changed; try again")
        staying = self._siblings(pods)
        if not staying:
            self._set_replicas(owner, uid, "/spec/replicas", replicas, 0)
            return
        if len(sets) > 1:
            raise SourceError(f"{owner.title} is in the middle of a rollout; try again after it")
        try:
            for pod in pods:
                self._set_cost(pod, _LOWEST_COST)
            time.sleep(_SETTLE_SECONDS)
            self._check_order(owner, pods, replicas)
            self._set_replicas(owner, uid, "/spec/replicas", replicas, replicas - len(pods))
        except SourceError:
            for pod in pods:
                with contextlib.suppress(SourceError):
                    self._set_cost(pod, pod.annotations.get(_COST))
            raise

    def _set_cost(self, pod: Pod, cost: str | None) -> None:
        self._client.patch(pod.path, {"metadata": {"uid": pod.uid, "annotations": {_COST: cost}}})

    def _check_order(self, owner: Owner, pods: list[Pod], replicas: int) -> None:
        going = {pod.uid for pod in pods}
        listed = self._pods(owner.path.namespace)
        every = [pod for pod in listed if pod.is_active and owner_of(pod) == owner]
        ranks = [deletion_rank(pod) for pod in every if pod.uid in going]
        if len(ranks) != len(going) or len(every) != replicas:
            raise SourceError(
                f"{owner.title} has {len(every)} of its {replicas} pods, so scaling it down might "
                "not take this one; try again, or use kubectl scale"
            )
        first = [p.name for p in every if p.uid not in going and deletion_rank(p) <= max(ranks)]
        if first:
            raise SourceError(
                f"scaling {owner.title} down would take {listing(first, 2)} first; "
                "select those too, or wait until they are ready"
            )

    def _shrink_worker_group(self, owner: Owner, pods: list[Pod], failures: dict[str, str]) -> None:
        """Deletes each worker's own Deployment, and only then lowers the group's replicas.

        In the other order, the operator would choose which to delete, and could take a busy one.
        """
        namespace = owner.path.namespace
        path = Path(namespace, "deployments", group=APPS)
        selector = f"{WORKER_GROUP_LABEL}={owner.path.name}"
        members = {
            item["metadata"]["uid"]: item
            for item in list_all(self._client, path, labelSelector=selector)[0]
        }
        group = self._find(owner.path)
        replicas = group["spec"]["worker"].get("replicas", 0) if group else 0
        if group and len(members) > replicas:
            raise SourceError(f"{owner.title} is already scaling down; try again after that")
        sets = self._replica_sets(namespace)
        shared = {self._deployment_uid(pod, sets) for pod in self._siblings(pods)}
        left = len(members)
        for uid in {self._deployment_uid(pod, sets) for pod in pods}:
            try:
                if uid not in members or uid in shared:
                    raise SourceError("its Deployment has other pods, or has changed; try again")
                self._delete(path._replace(name=members[uid]["metadata"]["name"]), uid)
                left -= 1
            except SourceError as error:
                stuck = [pod.id for pod in pods if self._deployment_uid(pod, sets) == uid]
                failures.update(dict.fromkeys(stuck, str(error)))
        if group and left < len(members):
            uid = group["metadata"]["uid"]
            self._set_replicas(owner, uid, "/spec/worker/replicas", replicas, left)

    @staticmethod
    def _deployment_uid(pod: Pod, sets: dict[str, Json]) -> str:
        replica_set = sets.get(pod.controller_uid)
        return _controller_uid(replica_set) if replica_set else ""

    def _find(self, path: Path) -> Json | None:
        try:
            return self._client.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise


def _why_not_removed(owner: Owner, error: SourceError) -> str:
    failed_precondition = isinstance(error, ApiError) and error.status in (409, 422)
    if not failed_precondition:
        return str(error)
    return _REPLACED if owner.way == "delete" else f"{owner.title} changed; try again"


def _controller_uid(item: Json) -> str:
    controller = controller_of(item)
    return str(controller["uid"]) if controller else ""


def deletion_rank(pod: Pod) -> tuple[bool, int, bool, int]:
    """The ReplicaSet controller's order, lowest first. The cost counts only among equals."""
    phase = {"Pending": 0, "Unknown": 1}.get(pod.phase, 2)
    is_ready = pod.condition("Ready").get("status") == "True"
    return bool(pod.node), phase, is_ready, int(pod.annotations.get(_COST, 0))
