"""Local workers in a network namespace of their own, of which our socket table says nothing."""

import os
import socket
from collections.abc import Mapping

from scalewatch.host import network
from scalewatch.model.addresses import endpoint_of, is_loopback
from scalewatch.model.errors import REFUSALS, SourceError
from scalewatch.model.launches import Target

_PREFIX = "net:"  # as the kernel names them


def network_of(pid: int) -> str:
    """Empty when it is our own."""
    theirs = os.readlink(f"/proc/{pid}/ns/net")
    return "" if theirs == os.readlink("/proc/self/ns/net") else theirs


def relay_to(target: Target) -> "ContainerRelay | None":
    return ContainerRelay(target.address) if target.network.startswith(_PREFIX) else None


class ContainerRelay:
    def __init__(self, address: str) -> None:
        self._address = address

    def connect(self, timeout_seconds: float) -> socket.socket:
        endpoint = endpoint_of(self._address)
        if endpoint is None or is_loopback(self._address):
            raise self._out_of_reach()
        return network.connect(*endpoint, timeout_seconds)

    def get(self, path: str, headers: Mapping[str, str], timeout_seconds: float) -> bytes:
        raise self._out_of_reach()

    def explain(self, error: SourceError) -> SourceError:
        """The address may lead somewhere else from inside, so no refusal out here is a proof."""
        return self._out_of_reach() if error.kind in REFUSALS else error

    def _out_of_reach(self) -> SourceError:
        return SourceError(
            f"{self._address} is named from inside a container's network; run scalewatch there"
        )
