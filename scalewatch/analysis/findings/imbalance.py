"""Nodes that take far more tasks for each CPU than the rest."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from math import sqrt
from statistics import median, median_low
from typing import NamedTuple

from scalewatch.analysis.finding_context import FindingContext
from scalewatch.model.assessment import Fact, Finding
from scalewatch.model.words import listing, plural
from scalewatch.model.workers import Capacity, TaskSample

_RECENT_SECONDS = 900.0
_LEAST_RATIO = 1.5
_LEAST_EXTRA_TASKS = 8
_ADVICE = (
    "See the task timeline. If the tasks are alike, check that num_cpus says what each needs, "
    'and try scheduling_strategy="SPREAD".'
)


class _Load(NamedTuple):
    node: Capacity
    tasks: int
    typical: float  # what a node of its size took


def find(context: FindingContext) -> Iterator[Finding]:
    for cluster in context.clusters:
        loads = _overloaded(cluster.tasks) if cluster.tasks and cluster.scheduler == "up" else ()
        if not loads:
            continue
        worst, nodes = loads[0], {load.node.node for load in loads}
        summary = (
            f"{worst.node.name} took {plural(worst.tasks, 'task')} where other nodes took "
            f"{worst.typical:,.0f} for as many CPUs"
        )
        names = [load.node.name for load in loads]
        if len(loads) > 1:
            summary += f"; {listing(names[1:], 3)} also took far more"
        jobs = tuple(v.job.id for v in cluster.live if any(w.address in nodes for w in v.workers))
        facts: dict[str, Fact] = {
            "nodes": names,
            "tasks": worst.tasks,
            "typical_tasks": round(worst.typical),
        }
        yield Finding("imbalance", cluster.id, jobs, f"{summary}.", _ADVICE, facts, urgent=False)


@lru_cache(maxsize=4)
def _overloaded(sample: TaskSample) -> tuple[_Load, ...]:
    """Worst first. Only nodes that were up for the same time are compared."""
    if len(sample.nodes) < 2:
        return ()
    window = min(_RECENT_SECONDS, median_low(node.age_seconds for node in sample.nodes))
    starts = [t for t in sample.tasks if t.started_ago is not None and t.started_ago <= window]
    first_ago = max((task.started_ago or 0.0 for task in starts), default=0.0)
    nodes = [node for node in sample.nodes if node.age_seconds >= first_ago]
    counts = Counter(task.node for task in starts)
    rates = sorted(counts[node.node] / node.cpus for node in nodes)
    usual_rate = median(rates[:-1]) if len(rates) > 1 else 0.0
    loads = (_Load(node, counts[node.node], usual_rate * node.cpus) for node in nodes)
    return tuple(sorted(filter(_is_far_more, loads), key=lambda load: -load.tasks / load.typical))


def _is_far_more(load: _Load) -> bool:
    # Half filling a node before using the next is no fault, and small counts differ by chance.
    if load.typical < 1 or load.tasks <= load.node.cpus / 2:
        return False
    beyond_chance = load.tasks - load.typical >= max(_LEAST_EXTRA_TASKS, 3 * sqrt(load.typical))
    return beyond_chance and load.tasks >= _LEAST_RATIO * load.typical
