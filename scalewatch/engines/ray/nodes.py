"""Nodes, alive and dead."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from scalewatch.engines.ray.dashboard import MOST_ROWS, Dashboard, Row
from scalewatch.engines.ray.launches import head_address
from scalewatch.engines.ray.usage import Usage, parse_usage
from scalewatch.host.text import safe_line, sanitize
from scalewatch.model.errors import SourceError
from scalewatch.model.readings import REMEMBER_SECONDS
from scalewatch.model.workers import Departure

# Without nocache the dashboard repeats its previous answer, however old that is.
_SUMMARY = "/nodes?view=summary&nocache=1"
_JOB_LABEL = re.compile(r"(?:slurm[-_.]?)?job[-_.]?id|slurm[-_.]?job", re.IGNORECASE)
_PLANNED = ("Expected termination", "Terminated due to idle")


class Node(NamedTuple):
    id: str
    name: str
    ip: str
    hostname: str
    job_id: str
    node_type: str  # empty unless an autoscaler or KubeRay started it
    cpus: float
    started_epoch: float  # its own clock
    now_epoch: float | None  # its own clock, at its last report a few seconds ago
    usage: Usage
    raylet: Row

    @property
    def age_seconds(self) -> float | None:
        return None if self.now_epoch is None else max(0.0, self.now_epoch - self.started_epoch)


class Nodes(NamedTuple):
    head: Node
    workers: tuple[Node, ...]
    departures: tuple[Departure, ...]
    address: str  # the head's, in its own words; empty until a node has reported


def read_nodes(dashboard: Dashboard) -> Nodes:
    # The list says who is alive; the summary, which can lag behind it, adds everything else.
    listed = dashboard.rows("nodes", detail=True)
    if not listed.whole:
        raise SourceError(f"Ray lists more than its limit of {MOST_ROWS:,} nodes", "limit")
    summary = dashboard.data(_SUMMARY)
    reports = {report["raylet"].get("nodeId"): report for report in summary["summary"]}
    usages = summary.get("nodeLogicalResources") or {}
    heads: list[Node] = []
    workers: list[Node] = []
    dead = []
    for row in listed.rows:
        node = _node(row, reports.get(row["node_id"], {}), usages.get(row["node_id"], ""))
        is_alive = row["state"] == "ALIVE"
        if row["is_head_node"]:
            if is_alive:
                heads.append(node)
        elif is_alive:
            workers.append(node)
        else:
            dead.append((node, row))
    if not heads:
        raise SourceError("Ray's dashboard lists no live head; it may be starting or stopping")
    head = max(heads, key=lambda node: node.started_epoch)
    words = reports.get(head.id, {}).get("cmdline") or ()
    flag = "--gcs-address="
    address = next((word.removeprefix(flag) for word in words if word.startswith(flag)), "")
    return Nodes(head, _with_unique_names(workers), _departures(dead, head), head_address(address))


def _node(row: Row, report: Row, usage: str) -> Node:
    raylet, ip = report.get("raylet", {}), sanitize(row["node_ip"], 64)
    hostname = sanitize(raylet.get("nodeManagerHostname") or "", 253)
    chosen_name = sanitize(row.get("node_name") or ip, 100)
    return Node(
        id=sanitize(row["node_id"], 64),
        name=chosen_name if chosen_name != ip else hostname.partition(".")[0] or ip,
        ip=ip,
        hostname=hostname,
        job_id=sanitize(
            _labelled_job(row.get("labels") or {}) or raylet.get("instanceId") or "", 253
        ),
        node_type=sanitize(raylet.get("nodeTypeName") or "", 100),
        cpus=float(row["resources_total"].get("CPU", 0)),
        started_epoch=float(row.get("start_time_ms") or 0) / 1000,
        now_epoch=float(report["now"]) if report.get("now") else None,
        usage=parse_usage(usage),
        raylet=raylet,
    )


def _labelled_job(labels: Mapping[str, str]) -> str:
    return next((value for key, value in labels.items() if _JOB_LABEL.fullmatch(key)), "")


def _with_unique_names(nodes: list[Node]) -> tuple[Node, ...]:
    namesakes = Counter(node.name for node in nodes)
    return tuple(
        node._replace(name=f"{node.name}/{node.id[-6:]}") if namesakes[node.name] > 1 else node
        for node in sorted(nodes, key=lambda node: (node.started_epoch, node.id))
    )


def _departures(dead: Iterable[tuple[Node, Row]], head: Node) -> tuple[Departure, ...]:
    if head.now_epoch is None:
        return ()
    departures = []
    for node, row in dead:
        ago = max(0.0, head.now_epoch - float(row.get("end_time_ms") or 0) / 1000)
        reason = safe_line(row.get("state_message") or "", 200)
        planned = reason.startswith(_PLANNED) if reason else None
        if ago < REMEMBER_SECONDS:
            departures.append(
                Departure(node.id, ago, node.name, node.ip, node.hostname, planned, reason)
            )
    return tuple(departures)
