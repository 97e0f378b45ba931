"""When jobs are looked at, and that no action rests on an old look."""

import time

import pytest

from scalewatch.actions.carry_out import carry_out
from scalewatch.actions.planning import plan_cancel
from scalewatch.actions.preview import preview_clean
from scalewatch.model.errors import SourceError
from scalewatch.model.looks import Dial, Look, ProbePatterns
from scalewatch.monitor.looks import LookSource
from tests import fakes
from tests.builders import launch, process


class Probe:
    def __init__(self):
        self.hosts, self.processes, self.dial = [], (process("script", 1),), "refused"

    def __call__(self, request):
        self.hosts.append(request.host)
        dials = tuple(
            Dial(request.host, one.host, one.port, (one.host,), self.dial)
            for one in request.endpoints
            if one.dial
        )
        return {
            job.id: Look(job.run, time.time(), "", self.processes, dials) for job in request.jobs
        }


@pytest.fixture
def site(monkeypatch):
    site = fakes.install(monkeypatch)
    site.batch.look_inside = site.probe = Probe()
    site.engine.probe_patterns = ProbePatterns(tcp_schemes=("tcp",))
    return site


@pytest.fixture
def clock(monkeypatch):
    """A list whose one item is added to the time."""
    ahead, real = [0.0], time.time
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])
    return ahead


def watch(monitor, clock, minutes):
    for _ in range(minutes * 4):
        clock[0] += 15
        monitor.once("pane")


def test_a_healthy_cluster_is_never_looked_at(site, clock):
    site.add_working(1)
    site.add_idle(2, its_launch=launch(2, prologue="nvidia-smi"))
    site.add(3, run_seconds=600)
    watch(site.monitor(), clock, 10)
    assert site.probe.hosts == []


def test_a_hidden_cluster_costs_one_node_less_and_less_often(site, clock):
    for id in range(20):
        site.add(id, hosts=(f"192.0.2.{100 + id}",))
    site.engine.failure, site.probe.dial = SourceError("slow", "timeout"), "opens"
    watch(site.monitor(), clock, 20)
    assert 3 <= len(site.probe.hosts) <= 5


def test_time_out_of_reach_adds_up_over_looks(site, clock):
    site.add(1)
    site.engine.failure, site.probe.dial = SourceError("slow", "timeout"), "unreachable"
    monitor = site.monitor(zombie_after_seconds=170)
    watch(monitor, clock, 2)
    assert monitor.assessment.clusters[0].counts == {"unknown": 1}
    watch(monitor, clock, 3)
    (view,) = monitor.assessment.clusters[0].jobs
    assert (view.verdict, view.presumed) == ("orphan", True)


def test_work_that_starts_after_the_preview_is_seen_at_the_recheck(site):
    site.add_zombie(1)
    monitor = site.monitor()
    plan = preview_clean(monitor)
    site.probe.processes += (process("other", 2, 1, program="train"),)
    assert carry_out(monitor, plan).spared == (
        ("1", "it does other work too: it is running train"),
    )


@pytest.mark.parametrize("where", ["adapter", "source"])
def test_a_failed_look_at_the_recheck_undoes_a_proof_that_needed_one(site, monkeypatch, where):
    site.add(1)
    site.engine.failure = SourceError("slow", "timeout")
    monitor = site.monitor()
    plan = preview_clean(monitor)
    assert plan.job_ids == ("1",)
    target, name = (LookSource, "fetch") if where == "source" else (site.batch, "look_inside")
    monkeypatch.setattr(target, name, lambda *_: 1 / 0)
    assert carry_out(monitor, plan).done == ()
    assert site.cancelled == []


def test_x_starts_no_probe_and_the_job_then_says_who_ended_it(site):
    site.add_working(1)
    site.add_working(2)
    monitor = site.monitor()
    assert carry_out(monitor, plan_cancel(monitor.assessment, ["1"])).done == ("1",)
    del site.batch.jobs["2"]
    assert site.probe.hosts == []
    ended = {view.job.id: view for view in monitor.once("action").clusters[0].ended}
    assert (ended["1"].why, ended["1"].ended_by_us) == ("cancelled by scalewatch", True)
    assert not ended["2"].ended_by_us
