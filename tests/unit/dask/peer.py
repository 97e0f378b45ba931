"""The far end of a socket, saying exactly the bytes that a test gives it."""

import contextlib
import socket
import struct

import msgpack

from scalewatch.engines.dask.wire import Connection


def frame(*frames):
    body = struct.pack(f"<{len(frames) + 1}Q", len(frames), *map(len, frames)) + b"".join(frames)
    return struct.pack("<Q", len(body)) + body


def message(value):
    return frame(msgpack.packb(value))


GREETING = message({"compression": None, "python": (3, 11, 0), "pickle-protocol": 5})


@contextlib.contextmanager
def peer(said, *, hang_up=True):
    """Our end and theirs. `said` must fit in the socket's buffer."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(said)
        if hang_up:
            theirs.shutdown(socket.SHUT_WR)
        yield ours, theirs


@contextlib.contextmanager
def answering(*replies):
    with peer(GREETING + b"".join(map(message, replies))) as (ours, _):
        yield Connection(ours, "tcp://login:1")
