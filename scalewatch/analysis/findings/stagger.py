"""Tasks that start late although CPUs that fit them are free. A full cluster is not that."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from statistics import median
from typing import NamedTuple

from scalewatch.analysis.finding_context import FindingContext
from scalewatch.model.assessment import ClusterView, Fact, Finding
from scalewatch.model.words import plural, short_duration
from scalewatch.model.workers import Task, TaskSample

_LONG_WAIT_SECONDS = 15.0
_RECENT_SECONDS = 600.0
# A full cluster always has a few CPUs between one task and the next.
_LEAST_SHARE = 0.1
_WIDE_SPREAD_SECONDS = 30.0
_LEAST_IN_A_WAVE = 8
_MOST_SHAPES = 3
_WAIT_ADVICE = (
    "See the task timeline. Check for a slow runtime_env or worker start-up, large arguments, "
    'and tasks tied to one node; scheduling_strategy="SPREAD" spreads them.'
)
_SPREAD_ADVICE = "See the task timeline, and time the loop that submits them and their inputs."


class _Measure(NamedTuple):
    words: str
    advice: str
    facts: dict[str, Fact]
    ongoing: bool


class _Stretch(NamedTuple):
    """A time throughout which tasks waited beside room for them."""

    began_ago: float
    ended_ago: float
    most_waiting: int
    last_free_cpus: float


class _Change(NamedTuple):
    ago: float
    node: str = ""
    freed_cpus: float = 0.0
    is_join: bool = False  # the CPUs are those of a new node
    more_waiting: int = 0


def find(context: FindingContext) -> Iterator[Finding]:
    for cluster in context.clusters:
        if cluster.scheduler != "up":
            continue
        sample = cluster.tasks
        measure = _from_tasks(sample) if sample and sample.nodes else _from_demand(cluster)
        if measure is None:
            continue
        absent = [v.job for v in cluster.live if v.verdict in ("starting", "late", "zombie")]
        words = measure.words
        if absent:
            noun = "job" if absent[0].logs else "instance"
            words += f"; {plural(len(absent), f'{noun} has', f'{noun}s have')} not joined"
        facts = {**measure.facts, "not_joined": len(absent)}
        jobs = tuple(job.id for job in absent)
        yield Finding(
            "stagger", cluster.id, jobs, f"{words}.", measure.advice, facts, measure.ongoing
        )


def _waiting_now(count: int, seconds: float, free_cpus: float) -> _Measure:
    free = "1 free CPU" if free_cpus == 1 else f"{free_cpus:,g} free CPUs"
    words = f"{plural(count, 'task has', 'tasks have')} waited {_time(seconds)} beside {free}"
    facts: dict[str, Fact] = {
        "tasks_waiting": count,
        "waited_seconds": round(seconds),
        "free_cpus": free_cpus,
    }
    return _Measure(words, _WAIT_ADVICE, facts, True)


def _time(seconds: float) -> str:
    return short_duration(round(seconds))


def _from_demand(cluster: ClusterView) -> _Measure | None:
    """With too many tasks to list, the scheduler's counts over several readings must do."""
    if cluster.snapshot is None:
        return None
    least_cpus = _LEAST_SHARE * sum(worker.cpus for worker in cluster.snapshot.workers)
    for demand in sorted(cluster.snapshot.demand, key=lambda one: -one.fits_now):
        free_cpus = demand.fits_now * demand.cpus
        if demand.waited_seconds >= _LONG_WAIT_SECONDS and free_cpus and free_cpus >= least_cpus:
            return _waiting_now(demand.fits_now, demand.waited_seconds, free_cpus)
    return None


@lru_cache(maxsize=4)
def _from_tasks(sample: TaskSample) -> _Measure | None:
    delayed = [task for task in sample.tasks if task.cpus and _wait(task) >= _LONG_WAIT_SECONDS]
    for cpus, _ in Counter(task.cpus for task in delayed).most_common(_MOST_SHAPES):
        alike = [task for task in delayed if task.cpus == cpus]
        stretch = _latest_stretch(sample, alike, cpus)
        if stretch is None:
            continue
        seconds = stretch.began_ago - stretch.ended_ago
        waits = [task.submitted_ago for task in alike if task.started_ago is None]
        if waits and not stretch.ended_ago:
            return _waiting_now(len(waits), min(seconds, median(waits)), stretch.last_free_cpus)
        count = plural(stretch.most_waiting, "task")
        words = f"For {_time(seconds)}, up to {count} waited to start beside free CPUs"
        facts: dict[str, Fact] = {
            "tasks_delayed": stretch.most_waiting,
            "spread_seconds": round(seconds),
        }
        return _Measure(words, _WAIT_ADVICE, facts, False)
    return _slow_wave(sample)


def _wait(task: Task) -> float:
    return task.submitted_ago - (task.started_ago or 0.0)


def _latest_stretch(sample: TaskSample, delayed: Sequence[Task], cpus: float) -> _Stretch | None:
    free = dict.fromkeys((node.node for node in sample.nodes), 0.0)
    room = capacity = waiting = 0
    latest = current = None
    for ago, changes in groupby(_changes(sample, delayed), key=lambda change: change.ago):
        for change in changes:
            waiting += change.more_waiting
            if change.node in free:
                room -= _fitting(free[change.node], cpus)
                free[change.node] += change.freed_cpus
                room += _fitting(free[change.node], cpus)
            if change.is_join:
                capacity += _fitting(change.freed_cpus, cpus)
        if current is not None and current.began_ago - ago >= _LONG_WAIT_SECONDS:
            latest = current._replace(ended_ago=ago)
        if min(waiting, room) <= 0 or room < _LEAST_SHARE * capacity:
            current = None
        elif current is None:
            current = _Stretch(ago, ago, waiting, room * cpus)
        else:
            most_waiting = max(waiting, current.most_waiting)
            current = _Stretch(current.began_ago, ago, most_waiting, room * cpus)
    return latest if latest is not None and latest.ended_ago <= _RECENT_SECONDS else None


def _changes(sample: TaskSample, delayed: Sequence[Task]) -> list[_Change]:
    """Oldest first, and ending with the present."""
    changes = [
        _Change(node.age_seconds, node.node, node.cpus, is_join=True) for node in sample.nodes
    ]
    for task in sample.tasks:
        if task.started_ago is not None:
            changes.append(_Change(task.started_ago, task.node, -task.cpus))
            if task.ended_ago is not None:
                changes.append(_Change(task.ended_ago, task.node, task.cpus))
    for task in delayed:
        changes.append(_Change(task.submitted_ago, more_waiting=1))
        if task.started_ago is not None:
            changes.append(_Change(task.started_ago, more_waiting=-1))
    return [*sorted(changes, reverse=True), _Change(0.0)]


def _fitting(free_cpus: float, cpus: float) -> int:
    return max(0, int(free_cpus / cpus + 1e-6))


def _slow_wave(sample: TaskSample) -> _Measure | None:
    """Tasks that all run now, on nodes that stood ready, and yet began far apart."""
    running = [task for task in sample.tasks if task.ended_ago is None]
    starts = sorted(task.started_ago for task in running if task.started_ago is not None)
    if len(starts) < _LEAST_IN_A_WAVE or starts[0] > _RECENT_SECONDS:
        return None
    quarter = len(starts) // 4  # the middle half, so that a few stragglers are not a spread
    if starts[-1 - quarter] - starts[quarter] < _WIDE_SPREAD_SECONDS / 2:
        return None
    spread = starts[-1] - starts[0]
    if spread < _WIDE_SPREAD_SECONDS or _had_to_wait_for_room(sample, running, starts[-1]):
        return None
    words = f"{plural(len(starts), 'task')} started over {_time(spread)}, with room for them all"
    facts: dict[str, Fact] = {"tasks_delayed": len(starts), "spread_seconds": round(spread)}
    return _Measure(words, _SPREAD_ADVICE, facts, False)


def _had_to_wait_for_room(sample: TaskSample, running: Sequence[Task], first_ago: float) -> bool:
    """Whether a task ended, or one of their nodes joined, after the first of them began."""
    if any(task.ended_ago is not None and task.ended_ago <= first_ago for task in sample.tasks):
        return True
    ready = {node.node for node in sample.nodes if node.age_seconds >= first_ago}
    return any(task.node and task.node not in ready for task in running)
