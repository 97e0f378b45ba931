"""From the dashboard's answers to the sentence."""

import pytest

from scalewatch.engines.ray.engine import Ray
from scalewatch.model.launches import Target
from scalewatch.model.workers import Demand
from scalewatch.settings import Settings
from tests.builders import Replay
from tests.lab.ray_replay import staggered_run


def findings(dashboard, **changes):
    engine, target, replay = Ray(Settings()), Target("ray", dashboard.url), Replay()
    view = engine.read(target, None, None)._replace(**changes)._asdict()
    del view["address"]
    replay.named = (target,)
    replay.tasks = {target.key: engine.read_tasks(target, None, everything=False)}
    replay.scheduler(address=target.address, engine="ray", **view)
    found = replay.assess().findings
    return {one.kind: one.summary for one in found if one.kind in ("stagger", "imbalance")}


def fill(cluster, node, cpus, waves, seconds=30, since=100):
    """Keeps a node's CPUs in use, but for half a second between one task and the next."""
    for wave in range(waves):
        for cpu in range(cpus):
            started = since - wave * seconds - cpu * 0.1
            ended = started - seconds + 0.5
            cluster.add_task(node, since, started, ended if ended > 0 else None)


def test_three_thousand_tasks(dashboard):
    dashboard.cluster = staggered_run()
    assert len(dashboard.cluster.tasks) == 3000
    assert findings(dashboard) == {
        "stagger": "878 tasks have waited 45s beside 900 free CPUs; 3 instances have not joined.",
        "imbalance": "ip-198-51-100-27 took 57 tasks where other nodes took 35 for as many CPUs.",
    }


def test_a_full_cluster_is_not_stagger(dashboard):
    cluster = dashboard.cluster
    for number in range(3):
        fill(cluster, cluster.add_node(f"10.0.0.{number}", cpus=4), 4, waves=4)
    for _ in range(50):
        cluster.add_task(None, 100)
    assert findings(dashboard) == {}


def test_nodes_that_came_late_are_neither_stagger_nor_imbalance(dashboard):
    cluster = dashboard.cluster
    fill(cluster, cluster.add_node("10.0.0.1", cpus=8), 8, waves=10, since=290)
    for number in (2, 3):
        node = cluster.add_node(f"10.0.0.{number}", cpus=8, age=25)
        for _ in range(8):
            cluster.add_task(node, 290, 22)
    assert findings(dashboard) == {}


def test_a_larger_node_may_take_more(dashboard):
    cluster = dashboard.cluster
    for number, cpus in enumerate((4, 4, 4, 32)):
        fill(cluster, cluster.add_node(f"10.0.0.{number}", cpus=cpus), cpus, waves=4)
    assert findings(dashboard) == {}


@pytest.mark.parametrize(
    "task",
    [
        {"needs": {"CPU": 1, "GPU": 1}},
        {"needs": {"CPU": 6}},
        {"placement_group_id": "ab"},
        {"label_selector": {"zone": "b"}},
        {"state": "PENDING_ARGS_AVAIL"},
        {"type": "ACTOR_TASK"},
    ],
)
def test_waiting_for_something_else_is_not_stagger(dashboard, task):
    cluster = dashboard.cluster
    for number in range(2):
        cluster.add_task(cluster.add_node(f"10.0.0.{number}", cpus=4), 5, 4)
    cluster.add_task(None, 100, **task)
    assert findings(dashboard) == {}
    cluster.add_task(None, 100)
    assert findings(dashboard) == {"stagger": "1 task has waited 100s beside 6 free CPUs."}


@pytest.mark.parametrize("state", ["ALIVE", "DEAD"])
def test_cpus_that_an_actor_holds_or_held_are_not_free(dashboard, state):
    cluster = dashboard.cluster
    node = cluster.add_node("10.0.0.1", cpus=4)
    cluster.actors.append({"state": state, "node_id": node, "required_resources": {"CPU": 4}})
    cluster.add_task(None, 100)
    assert findings(dashboard) == {}


@pytest.mark.parametrize(
    ("submitted", "summary"),
    [
        (lambda _: 100, "For 56s, up to 12 tasks waited to start beside free CPUs."),
        (lambda started: started, "16 tasks started over 1m, with room for them all."),
    ],
)
def test_spread_starts_are_still_reported_once_all_have_started(dashboard, submitted, summary):
    node = dashboard.cluster.add_node("10.0.0.1", cpus=16)
    for started in range(100, 39, -4):
        dashboard.cluster.add_task(node, submitted(started), started)
    assert findings(dashboard)["stagger"] == summary


def test_too_many_tasks_are_not_listed_and_the_demand_stands_in(dashboard):
    dashboard.cluster.add_node("10.0.0.1", cpus=100, executed=50_000)
    assert findings(dashboard, demand=(Demand(500, 1, 2, 40),)) == {}
    assert findings(dashboard, demand=(Demand(500, 1, 60, 3),)) == {}
    assert findings(dashboard, demand=(Demand(500, 1, 60, 40),)) == {
        "stagger": "60 tasks have waited 40s beside 60 free CPUs."
    }
    assert not [path for path, _ in dashboard.requests if "tasks?" in path and "detail=1" in path]
