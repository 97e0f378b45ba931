"""Idle timeouts and unattended cleanups, a turn at a time."""

import os

import pytest

from scalewatch.actions import enforcer as enforcer_module
from scalewatch.actions.enforcer import Enforcer, Policy
from scalewatch.actions.retries import Retries
from scalewatch.actions.saved_timeouts import SavedTimeouts
from scalewatch.actions.timeouts import plan_timeout, set_timeout
from scalewatch.model.errors import SourceError
from scalewatch.model.workers import Release
from tests.builders import ADDRESS
from tests.lab.wait import until

IDLE = Policy(saved=False, idle_seconds=300)
CLEAN = Policy(saved=False, clean=True)


def cluster_of(monitor):
    (cluster,) = monitor.assessment.clusters
    return cluster


def state(enforcer, monitor):
    cluster = cluster_of(monitor)
    return enforcer.describe(cluster), enforcer.is_enforcing(cluster)


def test_only_overdue_jobs_that_need_no_yes_are_released(site):
    site.add_idle(1)
    site.add_idle(2, seconds=60.0)
    site.add_idle(3, cancel_needs_yes=True)
    site.add_working(4)
    monitor, outcomes = site.monitor(), []
    enforcer = Enforcer(monitor, outcomes.append, IDLE)
    assert state(enforcer, monitor) == ("", False)

    enforcer.take_turn()

    assert [outcome.done for outcome in outcomes] == [("1",)]
    assert state(enforcer, monitor) == ("idle timeout 5m, enforced here", True)


def test_a_spared_job_is_not_tried_again_at_once(site):
    site.add_idle(1)
    site.engine.answer = Release("refused", "it holds the only copy")
    enforcer = Enforcer(site.monitor(), lambda outcome: None, IDLE)
    for _ in range(3):
        enforcer.take_turn()
    assert site.engine.faults.calls["release"] == 1


def test_the_pause_between_attempts_doubles():
    retries = Retries()
    retries.record(["1"], 0)
    assert (retries.resting(29), retries.resting(30)) == ({"1"}, set())
    retries.record(["1"], 30)
    assert (retries.resting(89), retries.resting(90)) == ({"1"}, set())


def test_a_presumed_job_that_is_not_taken_costs_no_reading(site):
    site.add_presumed_zombie(1)
    monitor, outcomes = site.monitor(), []
    assert cluster_of(monitor).jobs[0].presumed
    readings = site.batch.faults.calls["list_jobs"]
    enforcer = Enforcer(monitor, outcomes.append, CLEAN)

    enforcer.take_turn()

    assert (outcomes, enforcer.failure) == ([], "")
    assert site.batch.faults.calls["list_jobs"] == readings


def test_a_presumed_job_is_taken_once_the_user_has_set_the_time(site):
    site.add_presumed_zombie(1)
    Enforcer(site.monitor(zombie_after_chosen=True), lambda outcome: None, CLEAN).take_turn()
    assert site.cancelled == ["1"]


def test_a_dead_job_that_needs_a_yes_is_left(site):
    site.add_zombie(1, cancel_needs_yes=True)
    site.add_zombie(2)
    Enforcer(site.monitor(), lambda outcome: None, CLEAN).take_turn()
    assert site.cancelled == ["2"]


def test_cleaning_stops_when_zombies_come_straight_back(site):
    site.add_zombie(1)
    monitor, outcomes = site.monitor(grace_seconds=0.0), []
    enforcer = Enforcer(monitor, outcomes.append, CLEAN)
    enforcer.take_turn()
    site.add_zombie(2, run_seconds=0.1)
    monitor.once("action")

    enforcer.take_turn()

    assert site.cancelled == ["1"]
    assert "Jobs come straight back (2)" in outcomes[-1].notes[0]


def test_a_failed_enforcer_says_so_and_lets_another_take_over(site, monkeypatch):
    site.add_working(1)
    monitor = site.monitor()
    first, second = (Enforcer(monitor, lambda outcome: None, IDLE) for _ in range(2))
    first.take_turn()
    second.take_turn()
    assert state(second, monitor) == (f"idle timeout 5m, enforced by pid {os.getpid()}", True)

    with monkeypatch.context() as patch:
        patch.setattr(enforcer_module, "overdue", lambda *_, **__: 1 / 0)
        first.take_turn()
    second.take_turn()

    assert "ZeroDivisionError" in first.failure
    assert state(first, monitor) == ("idle timeout 5m, not enforced: scalewatch failed", False)
    assert state(second, monitor) == ("idle timeout 5m, enforced here", True)


def test_the_thread_outlives_failures_and_backs_off(site, monkeypatch):
    site.add_idle(1)
    failures, real = iter(range(7)), enforcer_module.overdue

    def fails_at_first(*args):
        return real(*args) if next(failures, None) is None else 1 / 0

    monkeypatch.setattr(enforcer_module, "overdue", fails_at_first)
    enforcer, pauses = Enforcer(site.monitor(), lambda outcome: None, IDLE), []
    monkeypatch.setattr(enforcer._closed, "wait", lambda pause: pauses.append(pause) or pauses[8:])

    enforcer.start()
    until(lambda: not enforcer.is_running)

    assert pauses[1:] == [2, 4, 8, 16, 32, 60, 60, 2]
    assert (site.engine.released, enforcer.failure) == (["1"], "")
    assert "ZeroDivisionError" in enforcer.first_failure


def test_a_listener_that_raises_does_not_cause_a_second_attempt(site):
    site.add_zombie(1)
    site.batch.refusals["1"] = "access denied"
    enforcer = Enforcer(site.monitor(), lambda outcome: 1 / 0, CLEAN)
    enforcer.take_turn()
    enforcer.take_turn()
    assert site.cancelled == ["1"]
    assert "ZeroDivisionError" in enforcer.first_failure


def test_a_saved_timeout_waits_while_its_file_cannot_be_read(site):
    site.add_working(1)
    monitor = site.monitor()
    assert set_timeout(monitor, plan_timeout(monitor, ADDRESS, 300.0)).endswith("set to 5 minutes.")
    enforcer = Enforcer(monitor, lambda outcome: None)
    enforcer.take_turn()
    path = SavedTimeouts().path
    os.rename(path, f"{path}.aside")
    os.mkdir(path)
    site.add_idle(1)
    monitor.once("action")

    enforcer.take_turn()
    assert site.engine.released == []
    unread = "idle timeout 5m, not enforced: its file cannot be read"
    assert state(enforcer, monitor) == (unread, False)

    os.rmdir(path)
    os.rename(f"{path}.aside", path)
    enforcer.take_turn()
    assert site.engine.released == ["1"]


def test_enforcing_stops_when_jobs_come_straight_back(site):
    site.add_idle(1)
    monitor, outcomes = site.monitor(), []
    enforcer = Enforcer(monitor, outcomes.append, IDLE)
    enforcer.take_turn()
    site.add_idle(2, run_seconds=0.0)
    monitor.once("action")
    (cluster,) = monitor.assessment.clusters
    monitor.assessment = monitor.assessment._replace(taken_at=monitor.assessment.taken_at + 400)

    enforcer.take_turn()

    assert site.engine.released == ["1"]
    assert "Jobs come straight back (2)" in outcomes[-1].notes[0]
    assert not enforcer.is_enforcing(cluster)


def test_a_forbidden_live_timeout_is_refused_in_the_plan_and_when_set(site):
    site.add_idle(1, idle_setting="the field")
    monitor = site.monitor()
    shown_before = plan_timeout(monitor, ADDRESS, 300.0)
    site.add_idle(1, idle_setting="the field", idle_setting_forbidden="it would delete every pod")
    monitor.once("action")

    plan = plan_timeout(monitor, ADDRESS, 300.0)

    assert plan.consequences == ("It would delete every pod.",)
    for refused in (plan, shown_before):
        with pytest.raises(SourceError, match="delete every pod"):
            set_timeout(monitor, refused)
    assert site.batch.idle_timeouts == []


def test_a_timeout_shown_as_saved_never_changes_the_system(site):
    site.add_idle(1)
    monitor = site.monitor()
    shown = plan_timeout(monitor, ADDRESS, 300.0)
    site.add_idle(1, idle_setting="the field")
    monitor.once("action")

    with pytest.raises(SourceError, match="no longer what was shown"):
        set_timeout(monitor, shown)
    set_timeout(monitor, plan_timeout(monitor, ADDRESS, 90.0))

    assert site.batch.idle_timeouts == [90.0]
