"""Tasks running on each node over time. It is read only on demand, because the list is costly."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from textual.content import Content

from scalewatch.model.assessment import ClusterView
from scalewatch.model.words import plural, short_duration
from scalewatch.model.workers import Task, TaskSample
from scalewatch.ui.charts import blocks
from scalewatch.ui.dashboard.selection import name_of
from scalewatch.ui.keys import Key, bindings
from scalewatch.ui.session import Session
from scalewatch.ui.sheets.sheet import Sheet
from scalewatch.ui.text import BLANK, keep_end, paragraph, text
from scalewatch.ui.theme import GOOD, JOBS, WARNING
from scalewatch.ui.widgets.footer import Hint

Interval = tuple[float, float]  # seconds ago: from, until
_COUNT_WIDTH = 7
_READ = Key("u", "read", "read again")


class Tasks(Sheet):
    BINDINGS = bindings([_READ])

    def __init__(self, session: Session, cluster: ClusterView) -> None:
        super().__init__(session, f"Tasks by node in {name_of(cluster)}")
        self._cluster = cluster
        self._sample = TaskSample()
        self._timelines: dict[int, list[Content]] = {}  # by width
        self._is_reading = False
        self._note = ""

    def on_mount(self) -> None:
        self.action_read()

    def action_read(self) -> None:
        if not self._is_reading:
            self._is_reading, self._note = True, "Reading the task list…"
            self.session.in_background(
                lambda: self.session.monitor.read_tasks(self._cluster), self._got, self._finish
            )

    def _got(self, sample: TaskSample) -> None:
        self._sample, self._timelines = sample, {}
        self._finish("" if sample.tasks else "The scheduler lists no tasks.")

    def _finish(self, note: str) -> None:
        self._is_reading, self._note = False, note
        self.show_latest()

    def lines(self, width: int) -> list[Content]:
        if self._sample.tasks and width not in self._timelines:
            self._timelines[width] = timeline(self._sample, self._node_names(), width)
        return paragraph(self._note, width, WARNING) + self._timelines.get(width, [])

    def _node_names(self) -> dict[str, str]:
        workers = self._cluster.snapshot.workers if self._cluster.snapshot else ()
        names = {one.address: one.name or one.ip for one in workers}
        if len(set(names.values())) < len(names):
            return {address: f"{name} {address[:6]}" for address, name in names.items()}
        return names

    def hints(self) -> list[Hint]:
        return [Hint(_READ, _READ.label), *super().hints()]


def timeline(sample: TaskSample, names: dict[str, str], width: int) -> list[Content]:
    tasks = sample.tasks
    running: dict[str, list[Interval]] = defaultdict(list, {address: [] for address in names})
    for task in tasks:
        if task.started_ago is not None:
            running[task.node].append((task.started_ago, task.ended_ago or 0.0))
    start = max(max(task.submitted_ago, task.started_ago or 0.0) for task in tasks)
    end = min(task.ended_ago or 0.0 for task in tasks)
    labels = {node: names.get(node) or node[:12] or "unplaced" for node in running}
    label_width = min(width // 4, max([9, *map(len, labels.values())]))
    size = max(10, width - label_width - _COUNT_WIDTH - 1)

    def row(label: str, count: str, chart: Content) -> Content:
        return keep_end(text(label), label_width) + text(f"{count:>{_COUNT_WIDTH}} ") + chart

    loads = {node: _load(spans, start, end, size) for node, spans in running.items()}
    waiting = _load([_wait(task) for task in tasks], start, end, size)
    every = _load([span for spans in running.values() for span in spans], start, end, size)
    started = sum(map(len, running.values()))
    most_on_a_node = max([1, *map(max, loads.values())])
    most_of_all = max(1, *waiting, *every)
    lines = paragraph(_headline(tasks, running), width, "bold")
    if sample.total > len(tasks):
        cut = f"Cut short: the scheduler listed {len(tasks):,} of {sample.total:,} tasks."
        lines += paragraph(cut, width, WARNING)
    until = f"{short_duration(end)} ago" if end >= 1 else "now"
    axis = f"{short_duration(start)} ago".ljust(size - len(until)) + until
    lines += [
        BLANK,
        row("NODE", "TASKS", text(axis)).stylize("dim"),
        row("waiting", f"{len(tasks) - started:,}", text(blocks(waiting, most_of_all), WARNING)),
        row("all nodes", f"{started:,}", text(blocks(every, most_of_all), JOBS)),
        BLANK,
    ]
    for node in sorted(running, key=lambda node: (-len(running[node]), labels[node])):
        chart = text(blocks(loads[node], most_on_a_node), GOOD)
        lines.append(row(labels[node], f"{len(running[node]):,}", chart))
    return lines


def _headline(tasks: Sequence[Task], running: dict[str, list[Interval]]) -> str:
    counts = [len(spans) for spans in running.values()] or [0]
    spread = f"{min(counts):,} to {max(counts):,}" if len(set(counts)) > 1 else f"{counts[0]:,}"
    longest = short_duration(max(began - ended for began, ended in map(_wait, tasks)))
    return (
        f"{plural(len(tasks), 'task')}, {plural(len(running), 'node')}, {spread} each. "
        f"The longest wait was {longest}. Height shows tasks at once."
    )


def _wait(task: Task) -> Interval:
    ended = task.ended_ago if task.started_ago is None else task.started_ago
    return task.submitted_ago, ended or 0.0


def _load(intervals: list[Interval], start: float, end: float, size: int) -> list[int]:
    """How many of the intervals touch each cell."""
    changes = [0] * (size + 1)
    for interval in intervals:
        first, last = (
            max(0, min(size - 1, int((start - ago) / max(start - end, 1e-3) * size)))
            for ago in interval
        )
        changes[first] += 1
        changes[max(first, last) + 1] -= 1
    return list(accumulate(changes[:-1]))
