"""A port-forward as a socket.

kr8s's own opens a local port, which on a login node would let every other user in.
"""

import asyncio
import contextlib
import socket
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures import TimeoutError as FutureTimeoutError
from typing import Any

from scalewatch.batch.kubernetes.client import Client
from scalewatch.batch.kubernetes.pods import Pod
from scalewatch.batch.kubernetes.resources import ApiError, Path
from scalewatch.host.text import safe_line
from scalewatch.model.errors import SourceError

_DATA_CHANNEL = 0  # the other carries errors
_PORT_BYTES = 2  # each channel begins with the port's number
_MESSAGE_BYTES = 1 << 16


def forward(
    client: Client, pod: Pod, port: int, timeout_seconds: float, on_error: Callable[[str], None]
) -> socket.socket:
    """`on_error` gets the node's reason when it ends the stream, as when the port is closed."""
    api, path = client.signed_in(), pod.path._replace(part="portforward")
    ours, theirs = socket.socketpair()
    opened: Future[None] = Future()
    carrying = client.start(_carry(api, path, port, ours, opened, on_error))
    try:
        opened.result(timeout_seconds)
    except BaseException as error:
        carrying.cancel()
        theirs.close()
        if isinstance(error, FutureTimeoutError):
            raise SourceError(
                f"a port-forward to pod {pod.id} took over {timeout_seconds:g} s", "timeout"
            ) from None
        if isinstance(error, ApiError) and error.status == 401:
            client.signed_in(rejected=api)
        raise
    theirs.settimeout(timeout_seconds)
    return theirs


async def _carry(
    api: Any, path: Path, port: int, local: socket.socket, opened: "Future[None]",
    on_error: Callable[[str], None],
) -> None:  # fmt: skip
    local.setblocking(False)
    try:
        async with api.open_websocket(
            **path.for_kr8s(), params={"ports": str(port)}, subprotocols=["v4.channel.k8s.io"]
        ) as websocket:
            opened.set_result(None)
            sending = asyncio.ensure_future(_send(local, websocket))
            receiving = asyncio.ensure_future(_receive(websocket, local, on_error))
            try:
                await asyncio.wait((sending, receiving), return_when=asyncio.FIRST_COMPLETED)
            finally:
                sending.cancel()
                receiving.cancel()
                await asyncio.gather(sending, receiving, return_exceptions=True)
    except Exception as error:  # httpx's, anyio's or the websocket library's
        if not opened.done():
            status = getattr(getattr(error, "response", None), "status_code", None)
            failed = SourceError(
                f"a port-forward to pod {path.name} failed ({type(error).__name__})"
            )
            opened.set_exception(ApiError(status, "POST", path) if status else failed)
    finally:
        with contextlib.suppress(OSError):
            local.close()


async def _send(local: socket.socket, websocket: Any) -> None:
    while data := await asyncio.get_running_loop().sock_recv(local, _MESSAGE_BYTES):
        await websocket.send_bytes(bytes([_DATA_CHANNEL]) + data)


async def _receive(websocket: Any, local: socket.socket, on_error: Callable[[str], None]) -> None:
    begun: set[int] = set()
    while True:
        message = await websocket.receive_bytes()
        if not message:
            continue
        channel = message[0]
        data = message[1:] if channel in begun else message[1 + _PORT_BYTES :]
        begun.add(channel)
        if data and channel != _DATA_CHANNEL:
            on_error(safe_line(data.decode(errors="replace"), 240))
            return
        if data:
            await asyncio.get_running_loop().sock_sendall(local, data)
