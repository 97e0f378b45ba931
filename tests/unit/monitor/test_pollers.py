"""A bug anywhere in the polling is shown as a failed source, and the polling carries on."""

import pytest

from scalewatch.actions.carry_out import carry_out
from scalewatch.actions.preview import preview_clean
from scalewatch.monitor import polling
from scalewatch.monitor.queues import QueueSource
from tests import fakes
from tests.lab.wait import until


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(polling, "_AFTER_A_BUG_SECONDS", 0.01)
    monkeypatch.setattr(polling, "_LEAST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(QueueSource, "longest_back_off_seconds", 0.05)
    return fakes.install(monkeypatch)


def broken(*_):
    raise ZeroDivisionError


@pytest.mark.parametrize("method", ["due_at", "is_outdated", "notice_changes", "brief", "fetch"])
def test_a_poller_outlives_a_bug(site, monkeypatch, method):
    site.add_zombie(1)
    monitor = site.monitor()
    monitor.start()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(QueueSource, method, broken)
            until(lambda: "ZeroDivisionError" in monitor.assessment.bug, 20, every_s=0.01)
            assessment = monitor.assessment
            assert not all(source.ok for source in assessment.sources)
            assert not any(view.cleanable for one in assessment.clusters for view in one.jobs)
        until(lambda: all(source.ok for source in monitor.assessment.sources), 20, every_s=0.01)
    finally:
        monitor.close()


def test_a_subscribers_bug_does_not_end_the_assessing(site):
    site.add_working(1)
    monitor, seen = site.monitor(), []
    monitor.subscribe(broken)
    monitor.subscribe(seen.append)
    monitor.start()
    try:
        until(lambda: len(seen) > 2, 20, every_s=0.01)
        assert "ZeroDivisionError" in seen[-1].bug
    finally:
        monitor.close()


def test_a_bug_at_the_recheck_lets_no_old_reading_pass(site, monkeypatch):
    site.add_zombie(1)
    monitor = site.monitor()
    plan = preview_clean(monitor)
    monkeypatch.setattr(QueueSource, "due_at", broken)
    assert [job_id for job_id, _ in carry_out(monitor, plan).failed] == ["1"]
    assert site.cancelled == []
