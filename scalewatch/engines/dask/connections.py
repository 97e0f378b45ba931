"""Connections to schedulers, kept between readings: each new one costs them a handshake."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from scalewatch.engines.dask import tls
from scalewatch.engines.dask.addresses import READABLE_SCHEMES
from scalewatch.engines.dask.wire import DEADLINE_SECONDS, Connection
from scalewatch.host import network
from scalewatch.host.text import sanitize
from scalewatch.model.addresses import split_address
from scalewatch.model.errors import SourceError
from scalewatch.model.launches import Target
from scalewatch.model.relay import Relay

T = TypeVar("T")
_CONNECT_SECONDS = 5.0
_KEEP_SECONDS = 120.0


class NoStreamError(SourceError):
    """The relay could not give a byte stream."""


class Pool:
    """At most one resting connection for each key. Safe to share between threads."""

    def __init__(self) -> None:
        self._resting: dict[str, tuple[float, Connection]] = {}
        self._lock = threading.Lock()

    def use(self, key: str, dial: Callable[[], Connection], work: Callable[[Connection], T]) -> T:
        """`work` runs again on a new connection if the kept one has died, so it must only read."""
        self._close_rested(_KEEP_SECONDS)
        with self._lock:
            kept = self._resting.pop(key, None)
        if kept is not None:
            _, connection = kept
            try:
                connection.allow(DEADLINE_SECONDS)
                return self._run(key, connection, work)
            except SourceError as error:
                if error.kind != "other":
                    raise
        return self._run(key, dial(), work)

    def _run(self, key: str, connection: Connection, work: Callable[[Connection], T]) -> T:
        try:
            return work(connection)
        finally:
            with self._lock:
                keep = connection.is_sound and key not in self._resting
                if keep:
                    self._resting[key] = (time.monotonic(), connection)
            if not keep:
                connection.close()

    def close(self) -> None:
        self._close_rested(0)

    def _close_rested(self, seconds: float) -> None:
        with self._lock:
            old = [k for k, (at, _) in self._resting.items() if time.monotonic() - at >= seconds]
            closing = [self._resting.pop(key)[1] for key in old]
        for connection in closing:
            connection.close()


def dial(target: Target, relay: Relay | None) -> Connection:
    where = sanitize(target.address)
    try:
        scheme, host, port = split_address(target.address)
    except ValueError as error:
        raise SourceError(f"{where} is not a Dask address: {error}") from None
    if scheme not in READABLE_SCHEMES or port is None:
        raise SourceError(
            f"{where} cannot be read: only tcp:// and tls:// addresses with a port can", "protocol"
        )
    if scheme == "tcp":
        return Connection(_stream(host, port, relay), where, _CONNECT_SECONDS)
    try:
        context = tls.context_for(target.options)
    except SourceError as error:
        raise _without_certificates(f"{where} cannot be read: {error}", host, port, relay) from None
    secured = tls.secure(_stream(host, port, relay), context, where, _CONNECT_SECONDS)
    return Connection(secured, where, _CONNECT_SECONDS)


def _without_certificates(why: str, host: str, port: int, relay: Relay | None) -> SourceError:
    """A cluster deletes its certificates as it closes, and whether it is gone still matters."""
    if relay is not None:
        return SourceError(why, "tls")
    if network.is_this_machine(host):
        return network.missing_listener(host, port) or SourceError(why, "tls")
    # A bare dial would print a failed handshake in the user's notebook, so the probe must tell.
    return SourceError(why)


def _stream(host: str, port: int, relay: Relay | None) -> socket.socket:
    if relay is None:
        sock = network.connect(host, port, _CONNECT_SECONDS)
    else:
        try:
            sock = relay.connect(_CONNECT_SECONDS)
        except SourceError as error:
            raise NoStreamError(str(error), error.kind) from None
    with contextlib.suppress(OSError):  # a relay's socket need not be TCP
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def absence(host: str, port: int) -> SourceError | None:
    """Why nothing can be reached there, if that can be told without a handshake."""
    try:
        if network.is_this_machine(host):
            return network.missing_listener(host, port)
        network.connect(host, port, _CONNECT_SECONDS).close()
    except SourceError as error:
        return error
    return None
