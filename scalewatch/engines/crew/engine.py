"""The crew engine."""

import time
from collections.abc import Mapping

from scalewatch.engines.base import Engine
from scalewatch.engines.crew import launch as launches
from scalewatch.engines.crew.autometric import Logs
from scalewatch.engines.crew.controller import (
    Controller,
    Peer,
    active_elsewhere,
    observe,
    option_values,
)
from scalewatch.engines.crew.counters import Activity
from scalewatch.engines.crew.pipeline import Progress
from scalewatch.engines.crew.probe_patterns import PROBE_PATTERNS
from scalewatch.engines.crew.release import last_look
from scalewatch.host import sockets
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job, Script
from scalewatch.model.launches import Launch, Target
from scalewatch.model.relay import Relay
from scalewatch.model.words import listing
from scalewatch.model.workers import BatchSide, Release, SchedulerSnapshot, Worker
from scalewatch.settings import Settings

# Lower values have hung pipelines.
_LEAST_SECONDS_IDLE = 300
_REMEMBER_PORTS_SECONDS = 30.0


class Crew(Engine):
    probe_patterns = PROBE_PATTERNS

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._logs = Logs()
        self._progress = Progress()
        self._r_ports: tuple[float, set[int]] = (0.0, set())

    def recognise(self, script: Script, job: Job) -> Launch | None:
        return launches.recognise(script, job)

    def read(
        self, target: Target, previous: SchedulerSnapshot | None, relay: Relay | None
    ) -> SchedulerSnapshot:
        began = time.monotonic()  # one clock for all processes on this host
        controller = self._observe(target)
        lines = map(self._progress.line, option_values(target, "folder")[:3])
        return SchedulerSnapshot(
            controller.identity,
            tuple(map(_to_worker, controller.peers)),
            address=target.address,
            cursor=(("began", repr(began)),),
            anonymous=True,
            notes=tuple(filter(None, lines)),
        )

    def release(
        self, target: Target, snapshot: SchedulerSnapshot, jobs: Mapping[str, tuple[Worker, ...]],
        batch: BatchSide, relay: Relay | None,
    ) -> dict[str, Release]:  # fmt: skip
        return last_look(target, snapshot, self._observe(target), jobs)

    def release_consequences(self, snapshot: SchedulerSnapshot, launch: Launch) -> tuple[str, ...]:
        if launches.NO_RELAUNCH in launch.options:
            return ("mirai starts no daemons by itself, so one is always kept.",)
        return (
            "crew starts new workers when it next has tasks for them; they will queue afresh.",
            "A task that arrives in the instant of cancelling is retried on another worker.",
        )

    def permanent_idle_timeout(self, launch: Launch, seconds: float) -> str:
        advised = max(_LEAST_SECONDS_IDLE, round(seconds))
        if launches.NO_RELAUNCH in launch.options:
            return f"daemons(..., idletime = {advised * 1000})"
        caution = "; lower values have hung pipelines" if advised > seconds else ""
        return f"seconds_idle = {advised}  # in your crew controller{caution}"

    def replacer(self, launch: Launch) -> str:
        return "crew starts workers while it has tasks waiting; lower `workers` in its controller"

    def _observe(self, target: Target) -> Controller:
        controller = observe(target, any_owner=bool(self.settings.user))
        peers = controller.peers
        if option_values(target, "no-dispatcher"):
            unsure = Activity("unsure", "unless dispatcher = TRUE, tasks wait unseen on the daemon")
            peers = tuple(peer._replace(activity=unsure) for peer in peers)
        elif any(peer.activity.state == "idle" for peer in peers):
            peers = self._checked_against_logs(target, controller)
        return controller._replace(peers=peers)

    def _checked_against_logs(self, target: Target, controller: Controller) -> tuple[Peer, ...]:
        """A log names no job or host, so a task that no busy worker explains may be anyone's."""
        peers = controller.peers
        interval_seconds = max(map(float, option_values(target, "metrics-seconds")), default=5.0)
        try:
            tasks = [
                task
                for folder in option_values(target, "metrics")
                for task in self._logs.running_tasks(folder, interval_seconds)
            ]
        except SourceError:
            return peers  # the logs are only further evidence
        idle = [peer for peer in peers if peer.activity.state == "idle"]
        unexplained = len(tasks) - (len(peers) - len(idle))
        lag_seconds = 2 * interval_seconds + 1
        if unexplained > 0:  # the controllers of a group often share one folder
            port = controller.listener.port
            unexplained -= active_elsewhere(port, self._controller_ports(), lag_seconds)
        if unexplained <= 0:
            return peers
        just_done = [peer for peer in idle if (peer.activity.idle_seconds or 0) < lag_seconds]
        doubted = set(just_done if len(just_done) >= unexplained else idle)
        veto = Activity("busy", f"an autometric log shows {listing(tasks, 3)} running")
        return tuple(peer._replace(activity=veto) if peer in doubted else peer for peer in peers)

    def _controller_ports(self) -> set[int]:
        if time.monotonic() >= self._r_ports[0]:
            ports = sockets.ports_served_by("R")
            self._r_ports = (time.monotonic() + _REMEMBER_PORTS_SECONDS, ports)
        return self._r_ports[1]


def _to_worker(peer: Peer) -> Worker:
    state, note, idle_seconds = peer.activity
    return Worker(
        peer.address,
        ip=peer.socket.peer_ip,
        port=peer.socket.peer_port,
        busy=None if state == "unsure" else state == "busy",
        idle_seconds=idle_seconds,
        note=note,
    )
