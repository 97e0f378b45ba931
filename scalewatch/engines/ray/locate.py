"""From a target to its dashboard. Only the head's own port can show that a cluster is gone."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from scalewatch.engines.ray.dashboard import Dashboard
from scalewatch.engines.ray.discovery import local_option
from scalewatch.engines.ray.launches import HEAD_PORT
from scalewatch.engines.ray.nodes import Nodes, read_nodes
from scalewatch.host import network, sockets
from scalewatch.model.addresses import is_loopback, is_url, join_address, split_address
from scalewatch.model.errors import REFUSALS, SourceError
from scalewatch.model.launches import Target
from scalewatch.model.relay import Relay

DASHBOARD_PORT = 8265
_CONNECT_SECONDS = 3.0
_PROOFS = (*REFUSALS, "ended", "vacant")


class Found(NamedTuple):
    dashboard: Dashboard
    nodes: Nodes


def locate(target: Target, named: Sequence[str], last_url: str, relay: Relay | None) -> Found:
    """`named` are the user's own addresses, one of which may be a tunnel to this head."""
    if "://" in target.address:
        return _at_named_address(target.address)
    _, host, port = split_address(target.address)
    head = _Head(host, port or HEAD_PORT, relay)
    urls = list(filter(is_url, named))
    failure = None
    for dashboard in _candidates(target, head, urls, last_url):
        is_named = dashboard.url in urls
        try:
            dashboard.confirm(_trusted if is_named else partial(head.owns, dashboard.url))
            nodes = read_nodes(dashboard)
        except SourceError as error:
            # A named URL may be another cluster's. A failure to log in is the best one to report.
            is_relevant = not is_named or error.kind == "auth"
            login_failed_before = failure is not None and failure.kind == "auth"
            if is_relevant and not login_failed_before:
                failure = error
            continue
        if (relay is not None and not is_named) or head.matches(nodes, dashboard.url):
            return Found(dashboard, nodes)
        if not is_named:
            failure = SourceError(f"{dashboard.url} is the dashboard of another cluster")
    head.connect()  # raises if the head itself does not answer
    raise _without_dashboard(target.address, head, failure)


def is_here(host: str) -> bool:
    try:
        return network.is_this_machine(host)
    except SourceError:
        return False


def _trusted() -> bool:
    return True


def _at_named_address(address: str) -> Found:
    url = address
    if not is_url(address):  # Ray Client's port
        url = join_address("http", split_address(address)[1], DASHBOARD_PORT)
    dashboard = Dashboard(url)
    try:
        dashboard.confirm(_trusted)
        return Found(dashboard, read_nodes(dashboard))
    except SourceError as error:
        if error.kind not in _PROOFS:
            raise
        raise SourceError(
            f"Ray's dashboard {url} is down: {error}. Check the port, any tunnel to it, "
            "and the head's dashboard.log"
        ) from None


class _Head(NamedTuple):
    host: str
    port: int
    relay: Relay | None

    def connect(self) -> None:
        if self.relay is not None:
            self.relay.connect(_CONNECT_SECONDS).close()
        else:
            network.connect(self.host, self.port, _CONNECT_SECONDS).close()

    def owns(self, url: str) -> bool:
        """Whether a dashboard that nobody named can be given the token."""
        if self.relay is not None:
            return True
        self.connect()
        _, host, port = split_address(url)
        if not is_here(host):
            return True
        listeners = [found for found in sockets.on_port(port or 0) if found.listening]
        return bool(listeners) and all(found.uid == os.getuid() for found in listeners)

    def matches(self, nodes: Nodes, url: str) -> bool:
        """Whether a dashboard that lists these nodes is this head's."""
        if nodes.address and split_address(nodes.address)[2] != self.port:
            return False
        ips: tuple[str, ...] = ()
        if self.relay is None:
            with contextlib.suppress(SourceError):
                ips = network.resolve(self.host)
        if not is_loopback(nodes.head.ip) and nodes.head.ip in (self.host, *ips):
            return True
        if self.relay is not None:
            return False
        if self.host.partition(".")[0] == nodes.head.hostname.lower().partition(".")[0]:
            return True
        if is_here(self.host):
            return is_here(nodes.head.ip)
        return split_address(url)[1] == self.host


def _candidates(
    target: Target, head: _Head, named: Sequence[str], last_url: str
) -> Iterator[Dashboard]:
    tried = set()
    for url in _urls(target, head, named, last_url):
        if url and url not in tried:
            tried.add(url)
            yield Dashboard(url)
    if head.relay is not None:
        yield Dashboard(f"of {head.host}", head.relay)


def _urls(target: Target, head: _Head, named: Sequence[str], last_url: str) -> Iterator[str]:
    if last_url in named or head.relay is None:
        yield last_url
    yield from named
    if head.relay is not None:
        return
    port, here = dict(target.options).get("dashboard-port"), is_here(head.host)
    if here and not network.is_listening(head.port):
        return
    if here:
        port = local_option("dashboard.py", head.port, "--port") or port
    number = int(port) if port and port.isdecimal() else DASHBOARD_PORT
    if here:
        yield join_address("http", "127.0.0.1", number)  # where Ray puts it by default
    yield join_address("http", head.host, number)


def _without_dashboard(address: str, head: _Head, failure: SourceError | None) -> SourceError:
    if failure is not None and failure.kind in ("auth", "limit"):
        return failure
    if head.relay is not None or is_here(head.host):
        advice = "See the head's dashboard.log; the dashboard needs `pip install 'ray[default]'`"
    else:
        advice = (
            f"By default it listens only on its own host: run `ssh -NL 8265:localhost:8265 "
            f"{head.host}` and add --scheduler http://localhost:8265"
        )
    return SourceError(
        f"Ray's head {address} answers, but its dashboard does not: {failure}. {advice}"
    )
