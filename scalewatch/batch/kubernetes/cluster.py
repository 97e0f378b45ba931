"""Everything read from one API server, shared by the queue and the relays."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from scalewatch.batch.kubernetes.client import Client
from scalewatch.batch.kubernetes.kubeconfig import Access
from scalewatch.batch.kubernetes.mirror import Mirror, list_all
from scalewatch.batch.kubernetes.pods import Pod
from scalewatch.batch.kubernetes.resources import ApiError, Json, Path
from scalewatch.batch.kubernetes.rights import Rights
from scalewatch.batch.kubernetes.trouble import event_epoch
from scalewatch.model.errors import SourceError

T = TypeVar("T")
_ROUTINE_EVENTS = ("Scheduled", "Created", "Started", "Killing", "FailedScheduling", "Unhealthy")
_LOOKUP_SECONDS = 10.0  # how old an answer about pods or Services may be, without a watch
_SERVICE_SECONDS = 60.0
_OWNER_SECONDS = 60.0


class Cluster:
    def __init__(self, access: Access, namespace: str) -> None:
        """An empty `namespace` stands for all of them."""
        self.client = Client(access)
        self.rights = Rights(self.client)
        self.namespace = namespace
        self.pods = Mirror(self.client, Path(namespace, "pods"))
        wanted = ["involvedObject.kind=Pod", *(f"reason!={name}" for name in _ROUTINE_EVENTS)]
        self.events = Mirror(self.client, Path(namespace, "events"), fieldSelector=",".join(wanted))
        self._remembered: dict[Path, tuple[float, Any]] = {}
        self._parsed: dict[str, Pod] = {}

    def read_pods(self, *, fresh: bool) -> list[Pod]:
        if fresh:
            self._remembered = {}
            self.rights.forget()
        return self._parse(self.pods.read(fresh=fresh))

    def pods_in(self, namespace: str | None) -> list[Pod]:
        """With None, every pod that is being followed."""
        if namespace is not None and self.namespace not in ("", namespace):
            path = Path(namespace, "pods")
            items = self._remember(path, _LOOKUP_SECONDS, lambda: list_all(self.client, path)[0])
            return [Pod(item) for item in items]
        pods = self._parse(self.pods.recent(_LOOKUP_SECONDS))
        return [pod for pod in pods if namespace in (None, pod.namespace)]

    def events_by_pod(self, *, fresh: bool) -> dict[str, list[Json]]:
        """By the pod's UID, oldest first."""
        if not self.rights.allow("list", Path(self.namespace, "events")) and self.namespace:
            raise ApiError(403, "GET", Path(self.namespace, "events"))
        by_pod: dict[str, list[Json]] = {}
        for event in sorted(self.events.read(fresh=fresh), key=event_epoch):
            by_pod.setdefault(event["involvedObject"].get("uid", ""), []).append(event)
        return by_pod

    def service(self, namespace: str, name: str) -> Json | None:
        path = Path(namespace, "services", name)
        try:
            return self._remember(path, _SERVICE_SECONDS, lambda: self.client.get(path))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def service_at(self, namespace: str, ip: str) -> Json | None:
        """The Service with this address. None also when the user may not list Services."""
        path = Path(namespace, "services")
        try:
            items = self._remember(path, _SERVICE_SECONDS, lambda: list_all(self.client, path)[0])
        except ApiError as error:
            if error.status == 403:
                return None
            raise
        return next((item for item in items if ip in (item["spec"].get("clusterIPs") or ())), None)

    def owner(self, path: Path) -> Json:
        """A pod's owner as it lately was; empty when the server does not give it."""
        try:
            if not self.namespace:
                return self._owners_everywhere(path).get((path.namespace, path.name), {})
            if not self.rights.allow("get", path):
                return {}
            return self._remember(path, _OWNER_SECONDS, lambda: self.client.get(path))
        except ApiError:
            return {}

    def _owners_everywhere(self, like: Path) -> dict[tuple[str, str], Json]:
        """By namespace and name. One list, since there may be hundreds."""
        path = like._replace(namespace="", name="")

        def fetch() -> dict[tuple[str, str], Json]:
            items = list_all(self.client, path)[0]
            return {(one["metadata"]["namespace"], one["metadata"]["name"]): one for one in items}

        return self._remember(path, _OWNER_SECONDS, fetch)

    def _parse(self, items: list[Json]) -> list[Pod]:
        """Reuses the Pod of each item that has not changed."""
        pods = []
        for item in items:
            known = self._parsed.get(item["metadata"]["uid"])
            pods.append(known if known is not None and known.item is item else Pod(item))
        self._parsed = {pod.uid: pod for pod in pods}
        return pods

    def _remember(self, path: Path, seconds: float, fetch: Callable[[], T]) -> T:
        """Caches `fetch()`, but an API error only briefly: a missing object may soon appear."""
        until, answer = self._remembered.get(path, (0.0, None))
        if time.monotonic() >= until:
            try:
                answer = fetch()
            except ApiError as error:
                answer, seconds = error, _LOOKUP_SECONDS
            self._remembered[path] = (time.monotonic() + seconds, answer)
        if isinstance(answer, SourceError):
            raise answer.with_traceback(None)
        result: T = answer
        return result
