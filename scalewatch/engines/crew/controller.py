"""A controller as this machine's socket table shows it.

It is never dialled: whoever connects is counted as a worker and handed a task.
"""

import os
from socket import gethostname
from typing import NamedTuple

from scalewatch.engines.crew.counters import SCHEMES, Activity, judge
from scalewatch.host import network, sockets
from scalewatch.host.sockets import TcpSocket
from scalewatch.model.addresses import host_and_port, split_address
from scalewatch.model.errors import SourceError
from scalewatch.model.launches import Target

_EVERY_ADDRESS = ("0.0.0.0", "::")


class Peer(NamedTuple):
    socket: TcpSocket
    activity: Activity

    @property
    def address(self) -> str:
        return host_and_port(self.socket.peer_ip, self.socket.peer_port)


class Controller(NamedTuple):
    listener: TcpSocket
    peers: tuple[Peer, ...]

    @property
    def identity(self) -> str:
        """New whenever the controller restarts, even on the same port."""
        listener = self.listener
        return f"{gethostname()}:{listener.port}#{listener.inode}.{listener.cookie}"


def option_values(target: Target, name: str) -> list[str]:
    """A target has the options of all its jobs, so there may be several."""
    return sorted({value for key, value in target.options if key == name})


def observe(target: Target, *, any_owner: bool = False) -> Controller:
    scheme, host, port = _local_address(target)
    ips, on_port = network.resolve(host), sockets.on_port(port)
    listeners = [one for one in on_port if one.listening and one.ip in (*ips, *_EVERY_ADDRESS)]
    if not listeners:
        elsewhere = SourceError(f"port {port} is open on this machine, but not at {host}")
        raise network.missing_listener(host, port) or elsewhere
    listener = min(listeners, key=lambda one: one.cookie)
    if listener.uid != os.getuid() and not any_owner:
        raise SourceError(
            f"port {port} now belongs to another user, so the controller has probably ended",
            "protocol",
        )
    sizes = option_values(target, "certificate-bytes")
    certificate_bytes = int(sizes[0]) if len(sizes) == 1 else 0
    everywhere = listener.ip in _EVERY_ADDRESS
    peers = (
        Peer(one, judge(one.traffic, scheme, certificate_bytes))
        for one in sorted(on_port, key=lambda one: (one.peer_ip, one.peer_port))
        if not one.listening and (everywhere or one.ip in ips)
    )
    return Controller(listener, tuple(peer for peer in peers if peer.activity.state != "stranger"))


def _local_address(target: Target) -> tuple[str, str, int]:
    """Its scheme, host and port. Raises SourceError unless it can be watched from here."""
    try:
        scheme, host, port = split_address(target.address)
    except ValueError as error:
        raise SourceError(f"the controller's address cannot be used: {error}") from None
    if port is None or scheme not in SCHEMES:
        raise SourceError("the controller's address has no TCP port to watch")
    if target.network or not network.is_this_machine(host):
        raise SourceError(
            f"the controller is on {host}, and only that host can see its workers;"
            " run scalewatch there"
        )
    return scheme, host, port


def active_elsewhere(own_port: int, ports: set[int], lately_seconds: float) -> int:
    """How many workers of the controllers on other ports may have had a task lately."""
    return sum(
        one.traffic.sent_ms_ago <= one.traffic.received_ms_ago
        or one.traffic.received_ms_ago < lately_seconds * 1000
        for port in ports - {own_port}
        for one in sockets.on_port(port)
        if one.traffic and not one.listening
    )
