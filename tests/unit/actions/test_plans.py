import pytest

from scalewatch.actions.enforcer_lock import EnforcerLocks
from scalewatch.actions.planning import plan_cancel, plan_clean
from scalewatch.actions.recheck import against_cancelling, against_cleaning, why_spared
from scalewatch.actions.release import against_releasing
from scalewatch.actions.respawns import Respawns
from scalewatch.analysis.idle import overdue
from scalewatch.model.assessment import JobView
from scalewatch.monitor.shared import SharedFolder
from tests.builders import NOW, Replay, changed, job, launch, worker

OLD = job(1, run_seconds=9000)
RESTING = worker(1, busy=False)


def test_presumed_zombies_and_instances_need_a_yes():
    jobs = [OLD, job(2, cause="crash-loop", cause_is_fatal=True, reason="crashes"), job(3)]
    jobs += [changed(jobs[1], id="4", script_key="4", cancel_needs_yes=True)]
    jobs += [(job(5, run_seconds=9000), launch(5, worker_only=False))]
    plan = plan_clean(Replay().queue(jobs).scheduler().assess())
    assert {s.view.job.id: s.needs_yes for s in plan.steps} == {"1": True, "2": False, "4": True}
    assert [job_id for job_id, _ in plan.left_out] == ["5"]


def test_cancelling_says_what_is_lost():
    assessment = Replay().queue([job(1)]).scheduler([worker(1, holds="3 results")]).assess()
    (step,) = plan_cancel(assessment, ["1"]).steps
    assert step.needs_yes
    assert step.note == "its running tasks are lost; it holds 3 results"


@pytest.mark.parametrize(
    ("later", "workers", "why"),
    [
        (OLD, [], ""),
        (OLD, [worker(1)], "its worker has joined"),
        (OLD._replace(run="2"), [], "it has been restarted since"),
        (OLD._replace(handle="other"), [], "another job has taken its name"),
        (OLD._replace(state="ended"), [], "it has ended already"),
    ],
)
def test_the_recheck_of_a_cleanup(later, workers, why):
    planned = Replay().queue([OLD]).scheduler().views()["1"]
    fresh = Replay().queue([later]).scheduler(workers).views()["1"]
    assert why_spared(planned, fresh, against_cleaning) == why


@pytest.mark.parametrize(
    ("between", "why"),
    [
        (RESTING, ""),
        (RESTING._replace(worked=True), "it has had a task since"),
        (RESTING._replace(worked=None), "it has had a task since"),
    ],
)
def test_the_recheck_of_a_release(between, why):
    replay = Replay().queue([OLD]).scheduler([RESTING]).wait(10).scheduler([RESTING])
    planned = replay.views()["1"]
    fresh = replay.wait(3).scheduler([between]).wait(9).scheduler([RESTING]).views()["1"]
    assert against_releasing(planned, fresh, replay.now, 5) == why


def test_a_proof_that_weakens_at_the_recheck_spares_the_job():
    proven = JobView(OLD, launch(1), "orphan", "", cleanable=True)
    presumed = proven._replace(presumed=True)
    assert against_cleaning(proven, presumed) == "it is now only presumed dead"
    assert against_cleaning(presumed, proven) == against_cleaning(presumed, presumed) == ""


def test_x_spares_a_job_whose_other_work_was_not_shown():
    plain = JobView(OLD, launch(1), "late", "")
    busy = plain._replace(other_work="rsync")
    assert against_cancelling(plain, busy).endswith("its other work would be lost: rsync")
    assert against_cancelling(busy, busy) == ""


@pytest.mark.parametrize(
    ("shown", "now", "why"),
    [
        (RESTING, RESTING, ""),
        (RESTING, worker(1), "it has started a task"),
        (RESTING, RESTING._replace(busy=None), "it has started a task"),
        (RESTING, RESTING._replace(holds="3 results"), "it holds 3 results"),
        (worker(1), RESTING._replace(holds="3 results"), ""),
    ],
)
def test_x_spares_work_that_began_while_it_asked(shown, now, why):
    planned, fresh = (Replay().queue([OLD]).scheduler([one]).views()["1"] for one in (shown, now))
    assert against_cancelling(planned, fresh).rpartition(": ")[2] == why


def test_x_spares_a_job_that_has_started_its_prologue_or_shown_life():
    queued = JobView(job(1, "queued"), launch(1, prologue="rsync"), "queued", "")
    assert against_cancelling(queued, queued) == ""
    assert against_cancelling(queued, queued._replace(job=OLD)).endswith("would be lost: rsync")
    orphan = JobView(OLD, launch(1), "orphan", "")
    assert against_cancelling(orphan, orphan._replace(verdict="unknown")).endswith("doing work")


def test_idleness_that_cannot_be_trusted_allows_a_release_only_by_hand():
    replay = Replay().queue([OLD]).scheduler([RESTING._replace(worked=None)])
    view = replay.views()["1"]
    assert against_releasing(view, view, NOW, 0) == ""
    assert "pass unseen" in against_releasing(view, view, NOW + 60, 5)


def test_a_timeout_takes_the_longest_idle_and_keeps_some():
    workers = [worker(n, busy=False, idle_seconds=n * 100) for n in (1, 2, 3)] + [worker(4)]
    (cluster,) = Replay().queue(map(job, range(1, 5))).scheduler(workers).assess().clusters

    def taken(seconds, keep):
        return [view.job.id for view in overdue(cluster, seconds, NOW, keep)]

    assert (taken(150, 0), taken(50, 3), taken(50, 9), taken(301, 0)) == (["3", "2"], ["3"], [], [])


@pytest.mark.parametrize(("has_tasks", "back"), [(False, ["1"]), (True, [])])
def test_a_replacement_that_gets_tasks_is_no_respawn(has_tasks, back):
    respawns, replay = Respawns(), Replay().wait(20).queue([job(1, run_seconds=4)])
    for its_worker in (RESTING._replace(busy=has_tasks), RESTING, RESTING):
        (cluster,) = replay.wait(15).scheduler([its_worker]).assess().clusters
        found = respawns.find(cluster, NOW, replay.now, 300)
    assert [view.job.id for view in found] == back


def test_one_process_at_a_time_holds_the_lock():
    first, second = EnforcerLocks(SharedFolder()), EnforcerLocks(SharedFolder())
    assert (first.take("c", 300), second.take("c", 60)) == (True, False)
    assert second.holder("c").seconds == 300
    first.drop("c")
    assert second.holder("c") is None
    assert second.take("c", 60)
    second.drop("c")
