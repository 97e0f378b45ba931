"""One kind of object, listed once and then kept current by a watch."""

import asyncio
import json
import threading
import time
from concurrent.futures import Future
from typing import Any

from scalewatch.batch.kubernetes.client import Client
from scalewatch.batch.kubernetes.resources import ApiError, Json, Path, missing_right
from scalewatch.model.errors import SourceError
from scalewatch.model.limits import MAX_JOBS

_PAGE_SIZE = 500
# The server ends each watch after this long. One that overstays has a dead connection.
_WATCH_SECONDS = 45
_OVERSTAY_SECONDS = 10
_RESUME_WITHIN_SECONDS = 60.0
_CATCH_UP_SECONDS = 0.2
_RELIST_SECONDS = 15.0  # between lists, when watching does not work
_NOTE_SECONDS = 60.0


def list_all(client: Client, path: Path, **params: str) -> tuple[list[Json], str]:
    """Every page's objects, and the version from which a watch can go on."""
    items: list[Json] = []
    params["limit"] = str(_PAGE_SIZE)
    while True:
        page = client.get(path, **params)
        if "items" not in page or "metadata" not in page:
            raise SourceError(f"the answer is not a list of {path.resource}", "protocol")
        items += map(_slim, page["items"] or ())
        if len(items) > MAX_JOBS:
            raise SourceError(
                f"there are over {MAX_JOBS:,} {path.resource}; choose one --namespace", "limit"
            )
        params["continue"] = page["metadata"].get("continue")
        if not params["continue"]:
            return items, page["metadata"].get("resourceVersion", "")


def _slim(item: Json) -> Json:
    item["metadata"].pop("managedFields", None)  # often half of an object
    return item


class Mirror:
    def __init__(self, client: Client, path: Path, **params: str) -> None:
        self._client, self._path, self._params = client, path, params
        self._items: dict[str, Json] = {}
        self._version = ""
        self._listed_at = -float("inf")
        self._watch: Future[None] | None = None
        self._flowing = threading.Event()
        self._retry_at = 0.0
        self._note, self._note_until = "", 0.0
        self._lock = threading.Lock()
        self.changed = False  # since the last `read`

    @property
    def note(self) -> str:
        return self._note if time.monotonic() < self._note_until else ""

    def read(self, *, fresh: bool = False) -> list[Json]:
        """For polling. The watch starts at the second call, so a one-off command has none."""
        with self._lock:
            if fresh:
                self._list()
            elif not self._is_watching():
                self._resume()
            self.changed = False
            return list(self._items.values())

    def recent(self, max_age_seconds: float) -> list[Json]:
        """For a look-up between polls. Without a watch, the answer may be this old."""
        with self._lock:
            if not self._is_watching() and time.monotonic() - self._listed_at > max_age_seconds:
                self._resume()
            return list(self._items.values())

    def _is_watching(self) -> bool:
        return self._watch is not None and not self._watch.done() and self._flowing.is_set()

    def _resume(self) -> None:
        """Brings the items up to date: by a watch from the last list, or else by a new list."""
        now = time.monotonic()
        is_first = not self._version
        if now < self._retry_at and now - self._listed_at < _RELIST_SECONDS:
            return
        if self._watch is None and now - self._listed_at < _RESUME_WITHIN_SECONDS:
            if self._start_watch():
                return
            self._retry_at = now + _RELIST_SECONDS
        self._list()
        if not is_first and now >= self._retry_at and not self._start_watch():
            self._retry_at = now + _RELIST_SECONDS

    def _list(self) -> None:
        if self._watch is not None:
            self._watch.cancel()
            self._watch = None
        self._listed_at = -float("inf")  # so that after a failure, nothing old passes for current
        items, self._version = list_all(self._client, self._path, **self._params)
        self._items = {item["metadata"]["uid"]: item for item in items}
        self._listed_at = time.monotonic()

    def _start_watch(self) -> bool:
        self._flowing = threading.Event()
        follow = self._follow(self._client.signed_in(), self._items, self._version, self._flowing)
        self._watch = self._client.start(follow)
        self._flowing.wait(5)
        time.sleep(_CATCH_UP_SECONDS)  # for what happened since the list
        return self._is_watching()

    async def _follow(
        self, api: Any, items: dict[str, Json], version: str, flowing: threading.Event
    ) -> None:
        name = self._path.resource
        try:
            while True:
                started_at = time.monotonic()
                watch = self._watch_once(api, items, version, flowing)
                version = await asyncio.wait_for(watch, _WATCH_SECONDS + _OVERSTAY_SECONDS)
                await asyncio.sleep(max(0.0, started_at + 2 - time.monotonic()))
        except ApiError as error:
            notes = {
                401: f"the credentials for the watch on {name} expired, so they were renewed",
                403: f"{missing_right('watch', name, self._path.namespace)}, "
                f"so they are listed every {_RELIST_SECONDS:g} s",
                410: f"the watch on {name} expired, so they were listed again",
            }
            self._end(notes.get(error.status, f"the watch on {name} failed: {error}"), flowing)
        except Exception:  # any failure of the connection; the next list will name it
            self._end(f"the watch on {name} was cut off, so they were listed again", flowing)

    def _end(self, note: str, flowing: threading.Event) -> None:
        self._note, self._note_until = note, time.monotonic() + _NOTE_SECONDS
        self.changed = self._watch is not None and flowing.is_set()
        flowing.set()

    async def _watch_once(
        self, api: Any, items: dict[str, Json], version: str, flowing: threading.Event
    ) -> str:
        params = {
            **self._params,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        async with self._client.stream(api, "GET", self._path, {"params": params}) as response:
            if response.status_code != 200:
                raise ApiError(response.status_code, "watch", self._path)
            flowing.set()
            unfinished = b""
            # Not httpx's lines: it also splits at separators that JSON allows inside a string.
            async for chunk in response.aiter_bytes():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in filter(None, lines):
                    version = self._apply(json.loads(line), items)
        return version

    def _apply(self, event: Json, items: dict[str, Json]) -> str:
        item = event["object"]
        if event["type"] == "ERROR":  # inside an answer that began with 200
            raise ApiError(item.get("code", 0), "watch", self._path, item.get("message", ""))
        if event["type"] == "DELETED":
            items.pop(item["metadata"]["uid"], None)
            self.changed = True
        elif event["type"] != "BOOKMARK":
            items[item["metadata"]["uid"]] = _slim(item)
            self.changed = True
        return str(item["metadata"]["resourceVersion"])
