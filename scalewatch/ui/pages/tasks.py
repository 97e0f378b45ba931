"""Tasks running on each node over time. It is read only on demand, because the list is costly."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from scalewatch.model.assessment import ClusterView
from scalewatch.model.words import plural, short_duration
from scalewatch.model.workers import Task, TaskSample
from scalewatch.ui.lines import BLANK, Line, hint_line, pad, pad_end, paragraph
from scalewatch.ui.overview.gauges import level
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Sheet

Interval = tuple[float, float]  # seconds ago: from, until
_COUNT_WIDTH = 7


def show(overview: Overview) -> None:
    cluster = overview.cluster
    if cluster and cluster.snapshot and cluster.snapshot.has_tasks:
        overview.session.open(Tasks(overview, cluster))
    else:
        overview.session.say("This scheduler does not list its tasks.")


class Tasks(Sheet):
    fills_screen = True

    def __init__(self, overview: Overview, cluster: ClusterView) -> None:
        super().__init__(overview.session)
        self.title = f"Tasks by node in {cluster.title}"
        self._cluster = cluster
        self._sample: TaskSample | None = None
        self._drawn: tuple[int, list[Line]] = (0, [])
        self._read()

    def _read(self) -> None:
        self._reading, self._note = True, "Reading the task list…"
        self.session.in_background(
            lambda: self.session.monitor.read_tasks(self._cluster), self._got, self._finish
        )

    def _got(self, sample: TaskSample) -> None:
        self._sample, self._drawn = sample, (0, [])
        self._finish("" if sample.tasks else "The scheduler lists no tasks.")

    def _finish(self, note: str) -> None:
        self._reading, self._note = False, note

    def body(self, width: int) -> Sequence[Line]:
        if self._sample and self._sample.tasks and self._drawn[0] != width:
            workers = self._cluster.snapshot.workers if self._cluster.snapshot else ()
            names = {one.address: one.name or one.ip for one in workers}
            if len(set(names.values())) < len(names):
                names = {address: f"{name} {address[:6]}" for address, name in names.items()}
            self._drawn = (width, timeline(self._sample, names, width))
        return [*paragraph(self._note, width, "yellow"), *self._drawn[1]]

    def footer(self, width: int) -> Line:
        return hint_line([("u", "read again"), ("esc", "back")], width)

    def press(self, key: str) -> None:
        if key == "u" and not self._reading:
            self._read()
        else:
            super().press(key)


def timeline(sample: TaskSample, names: dict[str, str], width: int) -> list[Line]:
    tasks = sample.tasks
    running: dict[str, list[Interval]] = defaultdict(list, {address: [] for address in names})
    for task in tasks:
        if task.started_ago is not None:
            running[task.node].append((task.started_ago, task.ended_ago or 0.0))
    start = max(max(task.submitted_ago, task.started_ago or 0.0) for task in tasks)
    end = min(task.ended_ago or 0.0 for task in tasks)
    labels = {node: names.get(node) or node[:12] or "unplaced" for node in running}
    label_width = min(width // 4, max([9, *map(len, labels.values())]))
    size = max(10, width - label_width - _COUNT_WIDTH - 3)

    def row(label: str, count: str, load: list[int], most: int, style: str) -> Line:
        marks = "".join(level(value, most) if value else " " for value in load)
        return ((f" {pad_end(label, label_width)}{count:>{_COUNT_WIDTH}} ", ""), (marks, style))

    loads = {node: _load(spans, start, end, size) for node, spans in running.items()}
    most = max([1, *map(max, loads.values())])
    waiting = _load([_wait(task) for task in tasks], start, end, size)
    every = _load([span for spans in running.values() for span in spans], start, end, size)
    started = sum(map(len, running.values()))
    most_of_all = max(1, *waiting, *every)
    lines = paragraph(_headline(tasks, running), width, "bold")
    if sample.total > len(tasks):
        cut = f"Cut short: the scheduler listed {len(tasks):,} of {sample.total:,} tasks."
        lines += paragraph(cut, width, "yellow")
    until = f"{short_duration(end)} ago" if end >= 1 else "now"
    axis = f"{short_duration(start)} ago".ljust(size - len(until)) + until
    lines += [
        BLANK,
        [(f" {pad('NODE', label_width)}{'TASKS':>{_COUNT_WIDTH}} {axis}", "dim")],
        row("waiting", f"{len(tasks) - started:,}", waiting, most_of_all, "yellow"),
        row("all nodes", f"{started:,}", every, most_of_all, "blue"),
        BLANK,
    ]
    for node in sorted(running, key=lambda node: (-len(running[node]), labels[node])):
        lines.append(row(labels[node], f"{len(running[node]):,}", loads[node], most, "green"))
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
