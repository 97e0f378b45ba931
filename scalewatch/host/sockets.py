"""This machine's TCP sockets and their traffic counters, from the kernel. Nothing is dialled.

It asks as `ss` does (see sock_diag(7)), which needs no privileges and no program installed.
"""

import contextlib
import errno
import os
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

from scalewatch.model.errors import SourceError

_NETLINK_SOCK_DIAG, _BY_FAMILY, _DUMP_REQUEST = 4, 20, 0x301
_ERROR, _DONE = 2, 3
_ESTABLISHED, _LISTEN = 1, 10
_TCP_INFO = 2
_HEADER = struct.Struct("=IHHII")
_ATTRIBUTE = struct.Struct("=HH")
_ENDS = struct.Struct("!4xHH16s16s")  # of inet_diag_msg, in network order
_DETAILS = struct.Struct("=BB42xQ4xIIII")  # the rest of it, in this machine's order
_COUNTERS = struct.Struct("=44xI4xII60xQQ")  # of tcp_info, as of Linux 4.1
_DEADLINE_SECONDS = 3.0


class Traffic(NamedTuple):
    """One connection's counters. Its times move in kernel ticks of 1 to 10 ms."""

    sent_bytes: int
    received_bytes: int
    sent_ms_ago: int
    received_ms_ago: int
    acknowledged_ms_ago: int
    waiting_bytes: int = 0  # written and not yet acknowledged, or arrived and not yet read


class TcpSocket(NamedTuple):
    listening: bool
    ip: str
    port: int
    peer_ip: str
    peer_port: int
    uid: int
    inode: int
    cookie: int  # not reused until the machine restarts
    traffic: Traffic | None  # None when the kernel keeps no counters


def on_port(port: int) -> list[TcpSocket]:
    """The listeners on a local port, and their established connections."""
    return [found for found in _dump(port, (_LISTEN, _ESTABLISHED)) if found.port == port]


def ports_served_by(program: str) -> set[int]:
    """The ports that this user's processes of that name listen on. Slow on a busy machine."""
    uid, held = os.getuid(), set()
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.stat(f"/proc/{pid}").st_uid != uid:
                continue
            with open(f"/proc/{pid}/comm", "rb") as name:
                if name.read().strip() != program.encode():
                    continue
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    held.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
    return {found.port for found in _dump(0, (_LISTEN,)) if f"socket:[{found.inode}]" in held}


def _dump(port: int, states: tuple[int, ...]) -> list[TcpSocket]:
    if not hasattr(socket, "AF_NETLINK"):
        raise SourceError("socket tables can be read on Linux only")
    found: list[TcpSocket] = []
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
            kernel.settimeout(_DEADLINE_SECONDS)
            for family in (socket.AF_INET, socket.AF_INET6):
                kernel.send(_request(family, port, states))
                found.extend(map(_parse, _replies(kernel)))
    except (OSError, struct.error) as error:
        raise SourceError(
            f"this kernel does not show its socket tables ({error});"
            " run scalewatch outside any sandbox, where `ss -ti` works"
        ) from None
    # A long table comes in parts, and a socket can be in two of them.
    return list({one.cookie: one for one in found}.values())


def _request(family: int, port: int, states: tuple[int, ...]) -> bytes:
    mask = sum(1 << state for state in states)
    body = struct.pack("=BBBxI", family, socket.IPPROTO_TCP, 1 << (_TCP_INFO - 1), mask)
    body += struct.pack("!H46x", port)
    return _HEADER.pack(_HEADER.size + len(body), _BY_FAMILY, _DUMP_REQUEST, 0, 0) + body


def _replies(kernel: socket.socket) -> Iterator[bytes]:
    while True:
        data, offset = kernel.recv(1 << 16), 0
        while offset < len(data):
            length, kind = _HEADER.unpack_from(data, offset)[:2]
            body = data[offset + _HEADER.size : offset + length]
            if kind in (_DONE, _ERROR):
                code = -struct.unpack_from("=i", body)[0]
                if code or kind == _ERROR:
                    raise OSError(code, os.strerror(code or errno.EPROTO))
                return
            yield body
            offset += _aligned(max(length, _HEADER.size))


def _parse(message: bytes) -> TcpSocket:
    port, peer_port, ip, peer_ip = _ENDS.unpack_from(message)
    family, state, cookie, unread, unacknowledged, uid, inode = _DETAILS.unpack_from(message)
    traffic, offset = None, _DETAILS.size
    while offset + _ATTRIBUTE.size <= len(message):
        length, kind = _ATTRIBUTE.unpack_from(message, offset)
        if kind == _TCP_INFO and length >= _ATTRIBUTE.size + _COUNTERS.size:
            traffic = _traffic(message, offset + _ATTRIBUTE.size, unread, unacknowledged)
        offset += _aligned(max(length, _ATTRIBUTE.size))
    return TcpSocket(
        listening=state == _LISTEN,
        ip=_ip_text(family, ip),
        port=port,
        peer_ip=_ip_text(family, peer_ip),
        peer_port=peer_port,
        uid=uid,
        inode=inode,
        cookie=cookie,
        traffic=traffic,
    )


def _traffic(message: bytes, offset: int, unread: int, unacknowledged: int) -> Traffic:
    counters = _COUNTERS.unpack_from(message, offset)
    sent_ms_ago, received_ms_ago, acknowledged_ms_ago, acknowledged, received = counters
    return Traffic(
        sent_bytes=acknowledged + unacknowledged,
        received_bytes=received,
        sent_ms_ago=sent_ms_ago,
        received_ms_ago=received_ms_ago,
        acknowledged_ms_ago=acknowledged_ms_ago,
        waiting_bytes=unread + unacknowledged,
    )


def _ip_text(family: int, packed: bytes) -> str:
    if family == socket.AF_INET:
        return socket.inet_ntoa(packed[:4])
    text = socket.inet_ntop(socket.AF_INET6, packed)
    return text.removeprefix("::ffff:") if "." in text else text


def _aligned(length: int) -> int:
    return (length + 3) & ~3
