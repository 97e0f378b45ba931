"""Which dead jobs go when nobody confirms them."""

import pytest

from scalewatch.actions import unattended
from scalewatch.actions.carry_out import carry_out
from scalewatch.actions.planning import plan_clean
from scalewatch.model.assessment import JobView
from scalewatch.settings import Settings
from tests.builders import job, launch

DEFAULTS = Settings(grace_seconds=120, zombie_after_seconds=600)
CHOSEN = DEFAULTS._replace(zombie_after_chosen=True)


def orphan(state="running", launcher="dask-jobqueue", needs_yes=False, **fields):
    its_job = job(1, state, cancel_needs_yes=needs_yes)
    return JobView(its_job, launch(1, launcher=launcher), "orphan", "", cleanable=True, **fields)


@pytest.mark.parametrize(
    ("view", "settings", "takers"),
    [
        (orphan(), DEFAULTS, "user flag guard"),
        (orphan("queued"), DEFAULTS, "user flag guard"),
        (orphan(needs_yes=True), CHOSEN, "user flag"),
        (orphan(presumed=True, without_worker_seconds=9000), DEFAULTS, "user"),
        (orphan(presumed=True, without_worker_seconds=599), CHOSEN, "user"),
        (orphan(presumed=True, without_worker_seconds=600), CHOSEN, "user flag guard"),
        (orphan("queued", presumed=True, without_worker_seconds=9000), CHOSEN, "user"),
        (orphan("held", presumed=True, without_worker_seconds=9000), CHOSEN, "user"),
        (orphan(presumed=True, without_worker_seconds=600, needs_a_person=True), CHOSEN, "user"),
        (orphan(launcher="", gone_seconds=119), DEFAULTS, "user flag"),
        (orphan(launcher="", gone_seconds=120), DEFAULTS, "user flag guard"),
        (orphan("queued", launcher="", gone_seconds=119), CHOSEN, "user flag"),
        (orphan("held", launcher="", gone_seconds=119), CHOSEN, "user flag"),
        (orphan("queued", launcher="", gone_seconds=120), DEFAULTS, "user flag guard"),
    ],
)
def test_who_may_take_what(view, settings, takers):
    deciders = ("user", "flag", "guard")
    allowed = [one for one in deciders if not unattended.objection(view, one, settings)]
    assert allowed == takers.split()


def test_the_rule_is_applied_again_at_the_recheck(site, monkeypatch):
    site.add_presumed_zombie(1)
    monitor = site.monitor(zombie_after_chosen=True)
    plan, untaken = unattended.narrow(plan_clean(monitor.assessment), "flag", monitor.settings)
    (cluster,) = monitor.assessment.clusters
    view = cluster.jobs[0]._replace(without_worker_seconds=5.0)
    later = monitor.assessment._replace(clusters=(cluster._replace(jobs=(view,)),))
    monkeypatch.setattr(monitor, "recheck", lambda *_, **__: later)

    outcome = carry_out(monitor, plan)

    assert (untaken, site.cancelled) == ({}, [])
    assert "only presumed dead" in dict(outcome.spared)["1"]
