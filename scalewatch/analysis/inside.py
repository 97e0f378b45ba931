"""What a job's processes show: its workers, and anything else that it is doing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scalewatch.model.launches import Launch
from scalewatch.model.looks import ENGINE_ROLES, Look, Process
from scalewatch.model.words import listing, plural

_Key = tuple[str, int]
_COMMANDS = ("supervisor", "worker")


class ProcessTree:
    def __init__(self, processes: Sequence[Process]) -> None:
        self.processes = processes
        self._by_key = {(process.host, process.pid): process for process in processes}
        self._above_a_worker = {
            (ancestor.host, ancestor.pid)
            for process in processes
            if process.role in _COMMANDS
            for ancestor in self._ancestors(process)
        }

    def workers(self) -> list[list[Process]]:
        """Each worker command's processes."""
        families: dict[_Key, list[Process]] = defaultdict(list)
        for process in self.processes:
            if top := self._worker_of(process):
                families[top.host, top.pid].append(process)
        return list(families.values())

    def other_work(self, launch: Launch) -> str:
        """What runs besides workers, their shells and harmless set-up, in a few words."""
        others = [process for process in self.processes if not self._is_harmless(process, launch)]
        if others:
            # A shell or a sleep says little if the program that it belongs to can be named.
            telling = [process for process in others if process.role in ("other", *ENGINE_ROLES)]
            names = dict.fromkeys(process.program or "a program" for process in telling or others)
            return f"it is running {listing(list(names), 3)}"
        if any(p.has_trap for p in self.processes if p.role in ("script", "shell")):
            return "its shell has set a trap"
        return ""

    def has_own_worker(self, launch: Launch) -> bool:
        """Whether the script has reached its own worker. One that it sources may run another."""
        if not self.workers():
            return False
        return any(set(launch.checksums) <= set(one.checksums) for one in self.processes)

    def is_past_prologue(self, launch: Launch) -> bool:
        """The same, with no trap that we could have missed. Only bash shows a trap on EXIT."""
        shells = [process for process in self.processes if process.role in ("script", "shell")]
        may_hide_trap = launch.sources_script and any(shell.program != "bash" for shell in shells)
        return self.has_own_worker(launch) and not may_hide_trap

    def _parent(self, process: Process) -> Process | None:
        return self._by_key.get((process.host, process.parent))

    def _ancestors(self, process: Process) -> Iterator[Process]:
        parent = self._parent(process)
        for _ in self.processes:  # pids are read one by one, so they could even form a ring
            if parent is None:
                return
            yield parent
            parent = self._parent(parent)

    def _worker_of(self, process: Process) -> Process | None:
        if process.role not in ENGINE_ROLES:
            return None
        workers = [one for one in (process, *self._ancestors(process)) if one.role in _COMMANDS]
        return workers[-1] if workers else None

    def _is_harmless(self, process: Process, launch: Launch) -> bool:
        role, parent = process.role, self._parent(process)
        if role in ENGINE_ROLES:
            return _is_in_its_place(process, parent)
        if role in ("script", "shell", "runner") and (process.host, process.pid) in (
            self._above_a_worker
        ):
            return True
        if role == "script":
            return parent is None  # otherwise it is a subshell, which runs in the background
        if role == "set-up":  # a task's own `sleep` is part of a task that is still running
            return parent is not None and parent.role in ("script", "shell", "runner")
        if role == "step" and launch.steps:
            return parent is not None and parent.role not in ENGINE_ROLES
        return False


def _is_in_its_place(process: Process, parent: Process | None) -> bool:
    """A task's child looks like a worker if it is forked, and like a helper if it is spawned."""
    parent_role = parent.role if parent else None
    if process.role == "aide" or parent_role == "supervisor":
        return True
    return process.role in _COMMANDS and parent_role not in ENGINE_ROLES


def other_steps(look: Look, launch: Launch) -> str:
    """Without the probe: a step is the script's own if it is one of the first, and named so."""
    expected = list(launch.steps)
    for step in look.steps:
        if step.number >= len(launch.steps) or step.name not in expected:
            return f"it has another step, {step.name}"
        expected.remove(step.name)
    return ""


def describe(look: Look, tree: ProcessTree, launch: Launch, is_connected: bool) -> str:
    """For the confirmation and the action log."""
    if look.failure:
        return f"not looked inside: {look.failure}"
    parts = ["no worker process"]
    if workers := len(tree.workers()):
        state = "connected to a scheduler" if is_connected else "connected to no scheduler"
        parts = [f"{plural(workers, 'worker command')}, {state}"]
    parts.append(tree.other_work(launch) or "nothing else runs")
    hosts = list(dict.fromkeys(process.host for process in look.processes))
    return f"seen on {listing(hosts, 2)}: {'; '.join(parts)}"
