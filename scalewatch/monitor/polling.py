"""The threads that keep sources read. None of them dies of a bug: its source is shown as failed."""

import threading
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any

from scalewatch.monitor.queues import QueueSource
from scalewatch.monitor.source import Freshness, Source

_HEAD_START_SECONDS = 0.03
_FIRST_FRAME_SECONDS = 0.25
_LEAST_PAUSE_SECONDS = 0.2
_AFTER_A_BUG_SECONDS = 3.0
_UNASKED_SECONDS = 0.5  # how long a command waits for a system that nobody asked for


class Pollers:
    """One thread for each source, for as long as it is followed."""

    def __init__(self, on_reading: Callable[[], None], first: Source[Any] | None) -> None:
        """`first` leads to the controller, whose answer is the longest wait of the start-up."""
        self._on_reading, self._first = on_reading, first
        self._polled: frozenset[Source[Any]] = frozenset()
        self._controller_asked, self._closed = threading.Event(), threading.Event()

    def give_head_start(self) -> None:
        """Holds up the caller, and every other source, until the controller has been asked."""
        self._controller_asked.wait(_HEAD_START_SECONDS)
        self._controller_asked.set()

    def follow(self, sources: Collection[Source[Any]]) -> None:
        before, self._polled = self._polled, frozenset(sources)
        for source in before - self._polled:
            source.wake.set()
        for source in (source for source in sources if source not in before):
            try:
                threading.Thread(target=self._keep_polling, args=[source], daemon=True).start()
            except RuntimeError as error:  # the user's limit on threads; tried again next time
                self._polled -= {source}
                source.show_failure(error)

    def request_readings(self) -> None:
        for source in self._polled:
            source.request_reading(time.time())

    def close(self) -> None:
        self._closed.set()
        self.follow(())

    def _keep_polling(self, source: Source[Any]) -> None:
        if not isinstance(source, QueueSource) and source is not self._first:
            self._controller_asked.wait()
        while source in self._polled and not self._closed.is_set():
            published = source.published
            try:
                pause = self._poll(source)
            except Exception as error:
                source.show_failure(error)
                pause = _AFTER_A_BUG_SECONDS
            if source.published is not published:
                self._on_reading()
            source.wake.wait(pause)

    def _poll(self, source: Source[Any]) -> float:
        """Returns how long to wait."""
        source.wake.clear()
        source.notice_changes()
        # The first queue reading is on screen sooner if packing it for others waits a moment.
        if source.published is None and isinstance(source, QueueSource) and source.ref.controller:
            self._controller_asked.set()
            source.update("pane", before_sharing=self._let_it_be_shown)
        else:
            source.update("pane")
        pause = source.due_at("pane") - time.time()
        return min(max(pause, _LEAST_PAUSE_SECONDS), source.check_shared_seconds)

    def _let_it_be_shown(self) -> None:
        self._on_reading()
        self._closed.wait(_FIRST_FRAME_SECONDS)


def update_all(
    sources: Iterable[Source[Any]],
    freshness: Freshness,
    job_ids: frozenset[str] = frozenset(),
    is_optional: Callable[[Any], bool] | None = None,
) -> None:
    """All at once, so that the slowest sets the time and not their sum."""
    threads = {
        source: threading.Thread(target=source.update, args=[freshness, job_ids], daemon=True)
        for source in list(sources)
        if freshness == "action" or not source.reuse(freshness)
    }
    for thread in threads.values():
        thread.start()
    optional = {source for source in threads if is_optional and is_optional(source)}
    for source in sorted(threads, key=lambda source: source in optional):
        threads[source].join(_UNASKED_SECONDS if source in optional else None)
