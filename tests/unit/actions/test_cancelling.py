"""`c` and `x` from plan to verification, with a fault at each step."""

import json
import os
import threading

import pytest

from scalewatch.actions.carry_out import carry_out
from scalewatch.actions.planning import plan_cancel, plan_clean
from scalewatch.actions.run import Run
from scalewatch.host import deadline, private
from scalewatch.model.errors import SourceError
from tests.builders import launch, worker

SECRET = "hunter2"


@pytest.fixture(params=["clean", "cancel"])
def act(request, site):
    """Plans to end the zombie 1 beside the working job 2. Calling the result carries that out."""
    site.add_zombie(1)
    site.add_working(2)
    monitor = site.monitor()
    if request.param == "clean":
        plan = plan_clean(monitor.assessment)
    else:
        plan = plan_cancel(monitor.assessment, ["1"])
    assert plan.job_ids == ("1",)

    def carry_it_out():
        return carry_out(monitor, plan)

    carry_it_out.monitor = monitor
    return carry_it_out


def logged():
    with open(os.path.join(private.state_folder(), "actions.jsonl")) as file:
        return [json.loads(line) for line in file]


def hang():
    """As an adapter's call does when it overruns its deadline."""
    gate = threading.Event()
    try:
        deadline.within(0.01, f"squeue {id(gate)}", gate.wait)
    finally:
        gate.set()


QUEUE_FAULTS = pytest.mark.parametrize(
    "fault",
    [SourceError("the controller is down"), KeyError(SECRET), hang],
    ids=["error", "bug", "hang"],
)


def test_the_job_is_logged_then_cancelled_then_verified(site, act):
    at_the_cancel = []
    site.batch.faults.on("cancel", lambda: at_the_cancel.extend(logged()))

    outcome = act()

    assert (outcome.done, outcome.spared, outcome.failed) == (("1",), (), ())
    assert site.cancelled == ["1"]
    (started,) = at_the_cancel
    assert (started["event"], started["jobs"][0]["verdict"]) == ("started", "zombie")
    assert logged()[1]["done"] == ["1"]


CHANGES = {
    "has joined": lambda site: site.add_working(1),
    "restarted": lambda site: site.add_zombie(1, run="2", restarts=1),
    "restarted since": lambda site: site.add(1, "queued"),
    "taken its name": lambda site: site.add_zombie(1, handle="new", script_key="new"),
    "ended already": lambda site: site.batch.jobs.pop("1"),
    "has changed since it was shown: its DAG fails": lambda site: site.add_zombie(
        1, cancel_note="its DAG fails"
    ),
    "has changed": lambda site: site.add_zombie(1, cancel_method="terminate"),
    "cancelling it does": lambda site: site.add_zombie(1, cancel_needs_yes=True),
    "Kueue": lambda site: site.add_zombie(1, forbidden="Kueue would stop the cluster"),
}


@pytest.mark.parametrize("why", CHANGES)
def test_a_job_that_changes_after_the_plan_is_spared(site, act, why):
    CHANGES[why](site)

    outcome = act()

    assert site.cancelled == []
    assert why in dict(outcome.spared)["1"]
    assert why in logged()[-1]["spared"]["1"]


@pytest.mark.parametrize(
    "really", [{"runs_scheduler": True}, {"worker_only": False}, {"on_cancel": "replaced"}], ids=str
)
@pytest.mark.parametrize("make_plan", [plan_clean, lambda seen: plan_cancel(seen, ["1"])])
def test_a_job_whose_script_does_more_than_was_shown_is_spared(site, make_plan, really):
    site.add_zombie(1, its_launch=launch(1, **really))
    monitor = site.monitor()
    (cluster,) = monitor.assessment.clusters
    view = cluster.jobs[0]._replace(launch=launch(1), verdict="zombie", cleanable=True)
    as_sampled = cluster._replace(jobs=(view,), counts={"zombie": 1})

    outcome = carry_out(monitor, make_plan(monitor.assessment._replace(clusters=(as_sampled,))))

    assert (site.cancelled, list(dict(outcome.spared))) == ([], ["1"])


def test_a_worker_that_joins_during_the_recheck_saves_its_job(site, act):
    site.batch.faults.on("list_jobs", lambda: site.engine.workers.update({"1": worker(1)}))
    assert "joined" in dict(act().spared)["1"]
    assert site.cancelled == []


@QUEUE_FAULTS
def test_nothing_is_sent_when_the_queue_fails_at_the_recheck(site, act, fault):
    site.batch.faults.on("list_jobs", fault)

    outcome = act()

    assert site.cancelled == []
    assert "nothing was done" in dict(outcome.failed)["1"]
    assert outcome.queue_unread
    assert SECRET not in repr([outcome, logged()])


@pytest.mark.parametrize(
    "fault", [SourceError("no answer", "timeout"), KeyError(), hang], ids=["error", "bug", "hang"]
)
def test_a_zombie_is_spared_when_its_scheduler_fails_at_the_recheck(site, fault):
    site.add_zombie(1)
    monitor = site.monitor()
    plan = plan_clean(monitor.assessment)
    site.engine.faults.on("read", fault)

    assert "it is now unknown" in dict(carry_out(monitor, plan).spared)["1"]
    assert site.cancelled == []


def test_orphans_are_spared_when_their_scheduler_is_back(site):
    site.add(1)
    site.add(2, "queued")
    site.end_scheduler()
    monitor = site.monitor()
    plan = plan_clean(monitor.assessment)
    site.engine.failure = None

    assert sorted(dict(carry_out(monitor, plan).spared)) == ["1", "2"]
    assert site.cancelled == []


def test_nothing_is_sent_to_a_queue_that_vanished_before_the_recheck(site, act):
    site.batch.is_present = False
    act.monitor.once("action")
    outcome = act()
    assert (site.cancelled, outcome.done, len(outcome.spared + outcome.failed)) == ([], (), 1)


def test_a_bug_in_the_recheck_fails_the_job_and_is_logged(site, act, monkeypatch):
    monkeypatch.setattr(act.monitor, "recheck", lambda *_, **__: {}[SECRET])

    outcome = act()

    assert site.cancelled == []
    assert "scalewatch itself failed (KeyError" in logged()[-1]["failed"]["1"]
    assert SECRET not in repr(outcome)


@QUEUE_FAULTS
def test_a_cancel_that_raises_is_a_failure(site, act, fault):
    site.batch.faults.on("cancel", fault)
    outcome = act()
    assert (outcome.done, list(dict(outcome.failed)), outcome.queue_unread) == ((), ["1"], False)
    assert SECRET not in repr(outcome)


@pytest.mark.parametrize(
    "error", [SourceError("no answer", "timeout"), KeyError()], ids=["error", "bug"]
)
def test_a_cancel_that_raises_but_worked_is_done(site, act, error):
    def work_and_raise():
        del site.batch.jobs["1"]
        raise error

    site.batch.faults.on("cancel", work_and_raise)
    outcome = act()
    assert (outcome.done, outcome.failed) == (("1",), ())


def test_one_refusal_does_not_hide_the_others(site):
    for number in (1, 2, 3):
        site.add_zombie(number)
    site.batch.refusals["2"] = "access denied"
    site.batch.stubborn.add("3")
    monitor = site.monitor()

    outcome = carry_out(monitor, plan_clean(monitor.assessment))

    assert outcome.done == ("1",)
    assert dict(outcome.failed) == {
        "2": "access denied",
        "3": "it is still in the queue after 30 s",
    }
    assert site.batch.faults.calls["cancel"] == 1


@QUEUE_FAULTS
def test_a_cancel_is_not_verified_by_a_failed_reading(site, act, fault):
    site.batch.faults.on("cancel", lambda: site.batch.faults.on("list_jobs", fault))

    outcome = act()

    assert (site.cancelled, outcome.done) == (["1"], ())
    assert "cannot be verified" in dict(outcome.failed)["1"]
    assert outcome.queue_unread


def test_a_cancel_is_verified_once_the_queue_answers_again(site, act):
    down = SourceError("the controller is down")
    site.batch.faults.on("cancel", lambda: site.batch.faults.on("list_jobs", down, times=2))
    outcome = act()
    assert (outcome.done, outcome.queue_unread) == (("1",), False)


def test_a_cancel_is_not_verified_by_its_queue_vanishing(site, act):
    def vanish():
        site.batch.is_present = False
        assert act.monitor.once("action").clusters == ()

    site.batch.stubborn.add("1")
    site.batch.faults.on("cancel", vanish)

    outcome = act()

    assert outcome.done == ()
    assert "cannot be verified" in dict(outcome.failed)["1"]


@pytest.mark.parametrize(
    ("afterwards", "is_done"),
    [
        ({"state": "queued", "run": "2", "handle": "requeued"}, False),
        ({"handle": "new", "script_key": "new"}, True),
        ({"leaving": True}, True),
    ],
    ids=["requeued", "id reused", "completing"],
)
def test_what_counts_as_having_left(site, act, monkeypatch, afterwards, is_done):
    monkeypatch.setattr(Run, "pause", lambda self, seconds: site.add(1, **afterwards))
    assert bool(act().done) == is_done
    assert site.cancelled == ["1"]


def test_a_job_that_is_no_worker_is_verified_after_the_monitor_forgot_it(site, monkeypatch):
    site.add(1)
    del site.engine.launches["1"]
    monitor = site.monitor()
    monkeypatch.setattr(Run, "pause", lambda self, seconds: monitor.once("action"))
    assert carry_out(monitor, plan_cancel(monitor.assessment, ["1"])).done == ("1",)


@pytest.mark.parametrize(
    ("spare_works", "said"), [(True, "the action log is"), (False, "not logged")]
)
def test_an_unwritable_log_is_reported_and_stops_nothing(site, act, spare_works, said):
    os.makedirs(os.path.join(private.state_folder(), "actions.jsonl"))
    if not spare_works:
        os.makedirs(os.path.join(act.monitor.folder.path, "log", "actions.jsonl"))

    outcome = act()

    assert outcome.done == ("1",)
    assert said in outcome.notes[0]


def test_read_only_sends_nothing(site):
    site.add_zombie(1)
    monitor = site.monitor(read_only=True, read_only_because="the site forbids it")
    outcome = carry_out(monitor, plan_clean(monitor.assessment))
    assert (site.cancelled, outcome.failed) == ([], (("1", "the site forbids it"),))


def test_the_note_and_the_log_say_what_was_seen_and_what_is_unproven(site, monkeypatch):
    site.add_presumed_zombie(1)
    monitor = site.monitor()
    (cluster,) = monitor.assessment.clusters
    view = cluster.jobs[0]._replace(seen_inside="only its worker runs", unproven="no last words")
    looked = monitor.assessment._replace(clusters=(cluster._replace(jobs=(view,)),))
    monkeypatch.setattr(monitor, "recheck", lambda *_, **__: looked)

    plan = plan_clean(looked)
    carry_out(monitor, plan)

    assert plan.steps[0].note.endswith("; only its worker runs; unproven: no last words")
    assert "only its worker runs" in plan_cancel(looked, ["1"]).steps[0].note
    (entry,) = logged()[0]["jobs"]
    assert (entry["seen_inside"], entry["unproven"]) == ("only its worker runs", "no last words")
