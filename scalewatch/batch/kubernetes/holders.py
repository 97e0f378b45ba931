"""Which pod holds a scheduler's address, as far as the user's rights show."""

import ipaddress
import re
from collections.abc import Sequence
from typing import NamedTuple

from scalewatch.batch.kubernetes.pods import Pod, epoch
from scalewatch.batch.kubernetes.resources import Json

_DASHBOARD_FLAG = re.compile(r"--dashboard-(?:address|port)[= ](?:\S*:)?([0-9]{1,5})\b")
_STARTING_SECONDS = 120.0  # for a restarted container to begin listening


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

    def coming_back(self, now: float) -> Pod | None:
        """A pod whose scheduler may be starting or restarting, so that a refusal proves nothing."""
        return next((pod for pod in self.pods if _may_come_back(pod, now)), None)

    @property
    def may_be_replaced(self) -> bool:
        """Whether a controller may put a new pod behind the Service."""
        return self.service is not None and any(pod.controller for pod in self.pods)

    def pod_port(self, port: int) -> int:
        """Where the address's `port` leads in the serving pod."""
        entry = next((one for one in self._service_ports() if one["port"] == port), {})
        target = entry.get("targetPort", port)
        if isinstance(target, int):
            return target
        by_name = {one.get("name"): one["containerPort"] for one in self._pod_ports()}
        return int(by_name.get(target, port))

    def dashboard_port(self) -> int | None:
        """In the serving pod. HTTP goes to no port but one that is declared as the dashboard."""
        for entry in self._pod_ports():
            if _is_dashboard(entry):
                return int(entry["containerPort"])
        for entry in self._service_ports():
            if _is_dashboard(entry):
                return self.pod_port(entry["port"])
        argv = self.serving.script().argv if self.serving else ()
        flag = _DASHBOARD_FLAG.search(" ".join(argv))
        if flag is None or int(flag[1]) == 0:  # 0 stands for any free port
            return None
        return int(flag[1])

    def _service_ports(self) -> list[Json]:
        return list(self.service["spec"].get("ports") or ()) if self.service else []

    def _pod_ports(self) -> list[Json]:
        containers = self.serving.spec["containers"] if self.serving else ()
        return [entry for container in containers for entry in container.get("ports") or ()]


def _may_come_back(pod: Pod, now: float) -> bool:
    if pod.has_ended:
        return False
    status = pod.container_status
    running = status.get("state", {}).get("running")
    # A pod's status lags, so one that exists to run a scheduler counts whatever that says.
    if running is None or pod.runs_scheduler:
        return True
    # Any other, such as a notebook, outlives the schedulers that are started in it.
    ran_seconds = now - (epoch(running.get("startedAt")) or now)
    return bool(status.get("restartCount")) and ran_seconds < _STARTING_SECONDS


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
    if len(parts) == 1:
        return ServiceName(parts[0], own_namespace, is_certain=False)
    if len(parts) == 2:
        return ServiceName(parts[0], parts[1], is_certain=parts[1] == own_namespace)
    return ServiceName(parts[0], parts[1], is_certain=True) if parts[2] == "svc" else None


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
