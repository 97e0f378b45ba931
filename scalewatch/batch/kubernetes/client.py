"""Blocking calls to the API server, made by kr8s on an event loop of its own."""

import asyncio
import contextlib
import json
import os
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping
from concurrent.futures import CancelledError, Future
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from scalewatch.batch.kubernetes.credentials import plain_kubeconfig
from scalewatch.batch.kubernetes.kubeconfig import Access, find_access
from scalewatch.batch.kubernetes.resources import ApiError, Json, Path
from scalewatch.host import network
from scalewatch.host.http import Reply
from scalewatch.host.text import safe_line
from scalewatch.model.errors import SourceError
from scalewatch.model.limits import MAX_REPLY_BYTES

T = TypeVar("T")
_CONNECT_SECONDS = 4.0
_CALL_SECONDS = 15.0


class Client:
    def __init__(self, access: Access) -> None:
        self.access = access
        self._where = f"the Kubernetes API server at {safe_line(access.server, 120)}"
        self._api: Any = None
        self._signing_in = threading.Lock()
        self._server_ahead_seconds = 0.0
        self._loop = asyncio.new_event_loop()
        # Callers get their own errors. asyncio's reports on abandoned work would spoil the screen.
        self._loop.set_exception_handler(lambda loop, context: None)
        threading.Thread(target=self._loop.run_forever, name="kubernetes", daemon=True).start()

    def now(self) -> float:
        """The time on the server's clock, which its timestamps may be subtracted from."""
        return time.time() + self._server_ahead_seconds

    def get(self, path: Path, **params: str) -> Json:
        return self.call("GET", path, params=params)

    def delete(self, path: Path, uid: str) -> None:
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        self.call("DELETE", path, json=options)

    def patch(self, path: Path, change: Json | list[Json]) -> Json:
        """A list is a JSON patch, whose `test` steps are preconditions; a dict is merged."""
        kind = "json" if isinstance(change, list) else "merge"
        headers = {"Content-Type": f"application/{kind}-patch+json"}
        return self.call("PATCH", path, json=change, headers=headers)

    def call(self, method: str, path: Path, **options: Any) -> Json:
        answer = checked(self.send(method, path, **options), method, path).json()
        if not isinstance(answer, dict):
            raise SourceError(f"{self._where} does not answer as Kubernetes does", "protocol")
        return answer

    def send(
        self, method: str, path: Path, seconds: float = _CALL_SECONDS, **options: Any
    ) -> Reply:
        """Returns the reply whatever its status. After a 401 it signs in again, once."""
        api = self.signed_in()
        reply = self.run(self._exchange(api, method, path, options), seconds)
        if reply.status == 401 and status_in(reply):
            api = self.signed_in(rejected=api)
            reply = self.run(self._exchange(api, method, path, options), seconds)
        return reply

    def signed_in(self, rejected: object = None) -> Any:
        """kr8s's `Api`. Signs in if there is none yet, or only the `rejected` one."""
        with self._signing_in:
            if self._api is None or self._api is rejected:
                self._api = self._sign_in()
            return self._api

    def start(self, work: Coroutine[Any, Any, T]) -> "Future[T]":
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def run(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        with self._as_source_error(seconds):
            return self.start(asyncio.wait_for(work, seconds)).result()

    def close(self) -> None:
        def cancel_all() -> None:
            for task in asyncio.all_tasks(self._loop):
                task.cancel()

        self._loop.call_soon_threadsafe(cancel_all)

    @contextlib.asynccontextmanager
    async def stream(
        self, api: Any, method: str, path: Path, options: Mapping[str, Any]
    ) -> AsyncIterator[Any]:
        # Statuses are ours to judge: kr8s would sign in again three times for every 403.
        async with api.call_api(
            method, **path.for_kr8s(), raise_for_status=False, stream=True,
            follow_redirects=False, **options,
        ) as response:  # fmt: skip
            yield response

    async def _exchange(
        self, api: Any, method: str, path: Path, options: Mapping[str, Any]
    ) -> Reply:
        body = bytearray()
        async with self.stream(api, method, path, options) as response:
            if not path.part:  # a proxied answer has the pod's date
                self._set_clock(response.headers.get("date", ""))
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    limit = MAX_REPLY_BYTES >> 20
                    raise SourceError(f"{self._where} sent over the limit of {limit} MiB", "limit")
            return Reply(response.status_code, bytes(body))

    def _set_clock(self, date: str) -> None:
        with contextlib.suppress(ValueError, TypeError):
            ahead = parsedate_to_datetime(date).timestamp() + 0.5 - time.time()
            # The header has whole seconds, so a small difference is only its rounding.
            if abs(ahead - self._server_ahead_seconds) > 2:
                self._server_ahead_seconds = ahead

    def _sign_in(self) -> Any:
        self._check_reachable()
        # Read again, because the user may have renewed the credentials meanwhile.
        latest = find_access(self.access.context or None)
        access = latest if latest and latest.server == self.access.server else self.access
        # Keys are on disk only until the first request has loaded them.
        with tempfile.TemporaryDirectory(prefix="scalewatch-") as private_folder:
            try:
                config = plain_kubeconfig(access, private_folder)
            except (ValueError, KeyError, TypeError, AttributeError):
                raise SourceError(
                    "the kubeconfig's credentials are malformed; fetch the kubeconfig again", "auth"
                ) from None
            import httpx
            from kr8s.asyncio import Api

            async def connect() -> Any:
                # kr8s's factory would also warn, on our terminal, about the server's version.
                api = Api(bypass_factory=True, kubeconfig=config, serviceaccount="")
                api.timeout = httpx.Timeout(None, connect=2 * _CONNECT_SECONDS)
                await api.auth
                await self._exchange(api, "GET", Path("", "", group="/version"), {})
                return api

            return self.run(connect(), _CALL_SECONDS)

    def _check_reachable(self) -> None:
        """Fails early for a stale kubeconfig, before importing kr8s or running a plugin."""
        proxies = ("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")
        if self.access.cluster.get("proxy-url") or any(map(os.environ.get, proxies)):
            return
        try:
            network.connect(*self.access.host_and_port, _CONNECT_SECONDS).close()
        except SourceError as error:
            raise self._unreachable(str(error)) from None

    def _unreachable(self, why: str) -> SourceError:
        # Never `refused` or `no-listener`: about a scheduler, those would be proof of its end.
        return SourceError(
            f"{self._where} cannot be reached ({why}); check your network or VPN, and --context"
        )

    @contextlib.contextmanager
    def _as_source_error(self, seconds: float) -> Iterator[None]:
        try:
            yield
        except SourceError:
            raise
        except CancelledError:
            raise SourceError("scalewatch is closing") from None
        # kr8s lets through the errors of httpx, ssl, anyio and its websocket library.
        except Exception as error:
            kind, said = type(error).__name__, safe_line(str(error), 160)
            if "Timeout" in kind:
                raise SourceError(
                    f"{self._where} did not answer within {seconds:g} s", "timeout"
                ) from None
            if "SSL" in kind or "[SSL" in said:
                raise SourceError(
                    f"TLS with {self._where} failed ({said}); fetch the kubeconfig again", "tls"
                ) from None
            # Only the kind of the others: their text can quote a header, and so a token.
            raise self._unreachable("no connection" if kind == "ConnectError" else kind) from None


def status_in(reply: Reply) -> Json | None:
    """The API server's own account of a failure, as opposed to a proxied program's."""
    with contextlib.suppress(ValueError, RecursionError):
        body = json.loads(reply.body[:65536])
        if isinstance(body, dict) and body.get("kind") == "Status":
            return body
    return None


def checked(reply: Reply, method: str, path: Path) -> Reply:
    if 200 <= reply.status < 300:
        return reply
    raise ApiError(reply.status, method, path, str((status_in(reply) or {}).get("message", "")))
