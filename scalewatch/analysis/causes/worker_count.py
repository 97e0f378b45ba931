"""Which of a log's workers are still registered. In doubt, one is counted as still there."""

from scalewatch.analysis.causes.message_table import MessageTable
from scalewatch.analysis.causes.scanning import LogEvent

_ENDINGS = ("planned", "dropped", "failing-close", "close", "exit")


class WorkerCount:
    """Some engines log each worker's arrival and stop, and others only that they have joined."""

    def __init__(self, table: MessageTable) -> None:
        self._table = table
        self.up = 0  # registered, and not since seen to stop
        self.up_since_cut = 0  # those that registered after the unread middle, if there is one
        self.addresses: dict[str, None] = {}
        self.addresses_since_cut: dict[str, None] = {}

        self._is_counted = False
        self._has_joined = False  # and not since seen to end; for workers that are not counted
        self._heartbeating = False
        self._starting = 0  # announced, and not yet registered
        self._reconnecting = 0
        self._just_stopped = False

    @property
    def any_connected(self) -> bool:
        if self._heartbeating:
            return True
        return self.up > 0 if self._is_counted else self._has_joined

    def follow(self, event: LogEvent, *, has_cause: bool) -> None:
        """`has_cause` says that the log has shown a failure of the worker's."""
        matched = event.matched
        if event.meaning == "cut":
            self.up_since_cut = self._starting = self._reconnecting = 0
            self.addresses_since_cut = {}
        elif event.meaning == "start":
            self.addresses[event.address] = self.addresses_since_cut[event.address] = None
            self._starting += 1
            self._just_stopped = False
        elif event.meaning == "register":
            self._registered()
        elif event.meaning == "join":
            self._has_joined = True
        elif matched.missed_heartbeat:
            self._heartbeating = True
        elif event.meaning == "scheduler-lost" and matched.retries:
            self._reconnecting += 1
        elif _is_ending(event, has_cause):
            self._has_joined = self._heartbeating = False

        if event.says(self._table.worker_stops):
            self._stopped()
            self._just_stopped = True
        elif event.says(self._table.worker_killed):
            if not self._just_stopped:  # one that is slow to stop is killed as well
                self._stopped()
            self._just_stopped = False

    def _registered(self) -> None:
        self._is_counted = True
        if self._reconnecting and self.up and not self._starting:
            self._reconnecting -= 1
            return
        self._starting = max(0, self._starting - 1)
        self.up += 1
        self.up_since_cut += 1

    def _stopped(self) -> None:
        if self._starting:
            self._starting -= 1
            return
        self.up = max(0, self.up - 1)
        self.up_since_cut = max(0, self.up_since_cut - 1)


def _is_ending(event: LogEvent, has_cause: bool) -> bool:
    if event.matched.source != "worker" and not has_cause:
        return False  # a task may have run that command
    return event.meaning in _ENDINGS or event.matched.final
