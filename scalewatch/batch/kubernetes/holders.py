"""Which pod holds a scheduler's address, as far as the user's rights show."""

import ipaddress
import re
from collections.abc import Sequence
from typing import NamedTuple

from scalewatch.batch.kubernetes.pods import Pod
from scalewatch.batch.kubernetes.resources import Json

_DASHBOARD_FLAG = re.compile(r"--dashboard-(?:address|port)[= ](?:\S*:)?([0-9]{1,5})\b")


class Holders(NamedTuple):
    """The pods behind an address."""

    pods: tuple[Pod, ...] = ()  # ended ones too
    service: Json | None = None
    # The address can only be a pod's, and we see every pod that we might expect to hold it.
    is_complete: bool = False
    blind_because: str = ""  # the right that it would take to tell

    @property
    def serving(self) -> Pod | None:
        running = [pod for pod in self.pods if pod.phase == "Running"]
        return min(running, key=lambda pod: pod.is_leaving, default=None)

    def pod_port(self, port: int) -> int:
        """Where the address's `port` leads in the serving pod."""
        for entry in self._service_ports():
            if entry["port"] == port:
                target = entry.get("targetPort", port)
                named = {one.get("name"): one["containerPort"] for one in self._pod_ports()}
                return target if isinstance(target, int) else int(named.get(target, port))
        return port

    def dashboard_port(self) -> int | None:
        """In the serving pod. HTTP goes to no port but one that is declared as the dashboard."""
        for entry in self._pod_ports():
            if _is_dashboard(entry):
                return int(entry["containerPort"])
        for entry in self._service_ports():
            if _is_dashboard(entry):
                return self.pod_port(entry["port"])
        flag = self.serving and _DASHBOARD_FLAG.search(" ".join(self.serving.script().argv))
        return int(flag[1]) or None if flag else None

    def _service_ports(self) -> list[Json]:
        return list(self.service["spec"].get("ports") or ()) if self.service else []

    def _pod_ports(self) -> list[Json]:
        containers = self.serving.spec["containers"] if self.serving else ()
        return [entry for container in containers for entry in container.get("ports") or ()]


def _is_dashboard(port: Json) -> bool:
    # The Helm chart calls it webui. Ray also has a dashboard-agent, which is something else.
    return str(port.get("name", "")).endswith(("dashboard", "webui"))


def is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class ServiceName(NamedTuple):
    name: str
    namespace: str
    is_certain: bool  # `a` and `a.b` may also be hosts outside the cluster


def service_name(host: str, own_namespace: str) -> ServiceName | None:
    """The Service that a pod in `own_namespace` would reach by this name."""
    parts = host.rstrip(".").split(".")
    if len(parts) > 2:
        return ServiceName(parts[0], parts[1], True) if parts[2] == "svc" else None
    namespace = parts[1] if len(parts) == 2 else own_namespace
    return ServiceName(parts[0], namespace, len(parts) == 2 and namespace == own_namespace)


def with_ip(pods: Sequence[Pod], ip: str, port: int) -> tuple[Pod, ...]:
    """Pods on the host's network share its address, so one of those must also declare the port."""
    return tuple(pod for pod in pods if ip in pod.ips and (not _on_host(pod) or _has(pod, port)))


def _on_host(pod: Pod) -> bool:
    return bool(pod.spec.get("hostNetwork"))


def _has(pod: Pod, port: int) -> bool:
    declared = (entry for one in pod.spec["containers"] for entry in one.get("ports") or ())
    return any(entry["containerPort"] == port for entry in declared)


def behind(service: Json, pods: Sequence[Pod]) -> Holders:
    selector = service["spec"].get("selector") or {}
    if not selector:  # it leads wherever its endpoints were pointed, often out of the cluster
        return Holders(service=service)
    chosen = tuple(pod for pod in pods if selector.items() <= pod.labels.items())
    return Holders(chosen, service, is_complete=True)


def naming(pods: Sequence[Pod], host: str) -> list[Pod]:
    """The live pods whose command or variables name this host."""
    whole_name = re.compile(rf"(?<![\w.-]){re.escape(host)}(?![\w.-])", re.IGNORECASE)

    def names_it(pod: Pod) -> bool:
        script = pod.script()
        return any(map(whole_name.search, (*script.argv, *dict(script.env).values())))

    return [pod for pod in pods if not pod.has_ended and names_it(pod)]
