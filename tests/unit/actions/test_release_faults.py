"""`r` from plan to verification, with a fault at each step."""

import pytest

from scalewatch.actions.carry_out import carry_out
from scalewatch.actions.planning import plan_release
from scalewatch.actions.run import Run
from scalewatch.model.errors import SourceError
from scalewatch.model.workers import Release


@pytest.fixture
def release(site):
    """Plans to release the idle job 1 beside the working job 2."""
    site.add_idle(1)
    site.add_working(2)
    monitor = site.monitor()
    plan = plan_release(monitor, ["1", "2"])
    assert plan.job_ids == ("1",)
    return lambda: carry_out(monitor, plan)


def test_a_job_that_ends_with_its_worker_is_never_cancelled(site, release):
    assert release().done == ("1",)
    assert (site.engine.released, site.cancelled) == (["1"], [])


def test_a_job_that_outstays_its_worker_is_cancelled(site, release):
    site.engine.jobs_end_with_workers = False
    assert release().done == ("1",)
    assert site.cancelled == ["1"]


@pytest.mark.parametrize(
    "change",
    [
        lambda site: site.add_working(1),
        lambda site: site.add_idle(1, seconds=2.0),
        lambda site: site.add_idle(1, run="2"),
        lambda site: site.add_idle(1, cancel_method="terminate"),
        lambda site: site.batch.faults.on("list_jobs", SourceError("down")),
        lambda site: site.engine.faults.on("read", SourceError("no answer", "timeout")),
    ],
    ids=["busy", "had a task", "requeued", "other method", "queue down", "scheduler down"],
)
def test_nothing_is_released_after_a_change(site, release, change):
    change(site)
    outcome = release()
    assert (site.engine.released, site.cancelled, outcome.done) == ([], [], ())
    assert len(outcome.spared + outcome.failed) == 1


def test_a_refused_release_is_never_followed_by_a_cancel(site, release):
    site.engine.answer = Release("refused", "it holds the only copy")
    assert release().spared == (("1", "it holds the only copy"),)
    assert site.cancelled == []


@pytest.mark.parametrize("error", [SourceError("no answer", "timeout"), KeyError()], ids=repr)
def test_a_failed_release_is_never_followed_by_a_cancel(site, release, error):
    site.engine.faults.on("release", error)
    assert list(dict(release().failed)) == ["1"]
    assert site.cancelled == []


def test_a_job_left_to_its_owner_is_never_cancelled(site, release):
    site.engine.answer, site.engine.jobs_end_with_workers = Release("wait"), False
    assert "still in the queue" in dict(release().failed)["1"]
    assert site.cancelled == []


@pytest.mark.parametrize(
    "change",
    [
        lambda site: site.add_working(1),
        lambda site: site.add(1, "queued", run="2"),
        lambda site: site.add(1, cancel_method="terminate"),
        lambda site: site.batch.faults.on("list_jobs", SourceError("down")),
        lambda site: site.engine.faults.on("read", SourceError("no answer", "timeout")),
    ],
    ids=["joins again", "requeued", "other method", "queue down", "scheduler down"],
)
def test_a_job_that_changes_after_its_worker_left_is_not_cancelled(
    site, release, monkeypatch, change
):
    def change_once_released(self, seconds):
        if site.engine.released:
            change(site)

    site.engine.jobs_end_with_workers = False
    monkeypatch.setattr(Run, "pause", change_once_released)

    outcome = release()

    assert (site.engine.released, site.cancelled, outcome.done) == (["1"], [], ())
    assert len(outcome.spared + outcome.failed) == 1
