"""Addresses, and connections whose failures say exactly what they prove."""

import errno
import ipaddress
import socket
import time

from scalewatch.host.deadline import within
from scalewatch.host.text import sanitize
from scalewatch.model.errors import SourceError

_LOOKUP_SECONDS = 3.0
_REMEMBER_SECONDS = 300.0
_BRIDGE_PREFIXES = ("docker", "br-", "virbr", "cni", "podman", "lxcbr", "lxdbr", "veth")
_LISTEN = "0A"
# 127.0.0.1 and ::1, as a little-endian kernel prints them.
_LOOPBACK_IN_HEX = ("0100007F", "00000000000000000000000001000000")
_resolved: dict[str, tuple[float, tuple[str, ...]]] = {}


def resolve(host: str) -> tuple[str, ...]:
    """Every IP address of `host`."""
    try:
        return (str(ipaddress.ip_address(host)),)
    except ValueError:
        pass
    resolved_at, ips = _resolved.get(host, (0.0, ()))
    if ips and time.monotonic() - resolved_at < _REMEMBER_SECONDS:
        return ips
    try:
        answers = within(
            _LOOKUP_SECONDS,
            f"looking up {sanitize(host)}",
            lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM),
            group="names",
        )
    except (OSError, ValueError):
        raise SourceError(f"the name {sanitize(host)} does not resolve here", "dns") from None
    ips = tuple(dict.fromkeys(str(answer[4][0]) for answer in answers))
    if len(_resolved) > 10_000:
        _resolved.clear()
    _resolved[host] = (time.monotonic(), ips)
    return ips


def name_of(ip: str) -> str:
    """Empty when it has none, or the resolver does not say in time."""
    try:
        found = within(
            _LOOKUP_SECONDS, f"looking up {ip}", lambda: socket.gethostbyaddr(ip), group="names"
        )
    except (OSError, ValueError, SourceError):
        return ""
    return sanitize(found[0], 253)


def own_addresses() -> dict[str, bool]:
    """This machine's IP addresses, each with whether other hosts have the same one."""
    import psutil

    return {
        entry.address.partition("%")[0]: interface.startswith(_BRIDGE_PREFIXES)
        for interface, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    }


def _means_here_everywhere(ip: str) -> bool:
    address = ipaddress.ip_address(ip)
    return address.is_loopback or address.is_unspecified or address.is_link_local


def is_this_machine(host: str) -> bool:
    own = own_addresses()
    return all(ip in own or ipaddress.ip_address(ip).is_loopback for ip in resolve(host))


def is_listening(port: int, *, beyond_loopback: bool = False) -> bool:
    """Whether any process on this machine listens on `port`. True when that cannot be told."""
    suffix, tables_read = f":{port:04X}", 0
    # psutil would also walk every process's open files, which is slow on a login node.
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        try:
            with open(table) as rows:
                for _, near, _, state, *_ in (row.split() for row in rows if suffix in row):
                    is_passed_over = beyond_loopback and near.partition(":")[0] in _LOOPBACK_IN_HEX
                    if near.endswith(suffix) and state == _LISTEN and not is_passed_over:
                        return True
            tables_read += 1
        except OSError:
            continue
    return tables_read == 0


def _has_listener(host: str, port: int) -> bool:
    """A stranger on loopback alone cannot be the scheduler of a real address."""
    is_real = not any(map(_means_here_everywhere, resolve(host)))
    return is_listening(port, beyond_loopback=is_real)


def missing_listener(host: str, port: int) -> SourceError | None:
    """The proof that nothing listens there, which only this machine's socket table can give."""
    if not is_this_machine(host) or _has_listener(host, port):
        return None
    own = own_addresses()
    # A host's own name often resolves to loopback on that host alone; it is still unique.
    named = host.partition(".")[0] == socket.gethostname().partition(".")[0] != "localhost"
    private = not named and any(_means_here_everywhere(ip) or own[ip] for ip in resolve(host))
    return SourceError(
        f"nothing listens on port {port} of this machine",
        "no-private-listener" if private else "no-listener",
    )


def connect(host: str, port: int, timeout_seconds: float) -> socket.socket:
    """A TCP connection. It counts as refused only when every address of `host` refuses."""
    where = f"{sanitize(host)}:{port}"
    errors: list[OSError] = []
    for ip in resolve(host):
        try:
            return socket.create_connection((ip, port), timeout_seconds)
        except OSError as error:
            errors.append(error)
    if is_this_machine(host) and _has_listener(host, port):
        raise SourceError(f"{where} has a listener, but it lets no connection in", "listening")
    others = [error for error in errors if error.errno != errno.ECONNREFUSED]
    if not others:
        raise missing_listener(host, port) or SourceError(
            f"{where} refused the connection", "refused"
        )
    if isinstance(others[0], TimeoutError):
        raise SourceError(f"{where} did not answer within {timeout_seconds:g} s", "timeout")
    raise SourceError(f"{where} cannot be reached from here: {others[0].strerror}")
