"""A live cluster with slow joiners on one schedd, and a dead notebook's jobs on the other.

The tests share that scene and run in order: the last one cleans it up.
"""

import contextlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.lab.htcondor import FIRST, SECOND
from tests.lab.status import jobs_in, wait_for_verdicts
from tests.lab.tmux import Pane
from tests.lab.wait import until
from tests.real.htcondor.scene import (
    NEVER_JOINS,
    dask_cluster,
    ids_of,
    user_with,
)

READERS = ("commands", "htcondor2", "htcondor")
GRACE = ("--grace", "3s")
# A job goes on to start its worker once a file has its number.
GATE = (
    "n=$(sed -n 's/^ClusterId = //p' $_CONDOR_JOB_AD)",
    "until [ -e GATES/$n ]; do sleep 1; done",
)


@pytest.fixture(scope="module")
def scene(pool):
    with user_with(pool, "commands") as user:
        gates = user.folder("gates")
        dead = dask_cluster(user, SECOND, jobs=3, job_script_prologue=NEVER_JOINS)
        prologue = [line.replace("GATES", str(gates)).replace("$(", "$(DOLLAR)(") for line in GATE]
        live = dask_cluster(user, jobs=6, job_script_prologue=prologue)
        slow, orphans = ids_of(live), ids_of(dead, SECOND)
        pool.wait_for([*slow, *orphans], "running")
        dead.kill()
        wait_for_verdicts(user, dict.fromkeys(slow, "late"), *GRACE)
        for number in (1, 2):
            (gates / str(number)).touch()
            live.wait_for_workers(number)
        yield SimpleNamespace(
            user=user, live=live, joined=slow[:2], late=slow[2:], orphans=orphans, dead=dead
        )


def settled(scene):
    return {
        **dict.fromkeys(scene.joined, "idle"),
        **dict.fromkeys(scene.late, "late"),
        **dict.fromkeys(scene.orphans, "orphan"),
    }


def test_slow_joiners_are_late_and_only_the_dead_notebooks_jobs_are_cleanable(scene):
    status = wait_for_verdicts(scene.user, settled(scene), *GRACE)

    clusters = {cluster["id"]: cluster for cluster in status["clusters"]}
    live, dead = clusters[scene.live.address], clusters[scene.dead.address]
    figures = ("scheduler", "jobs_running", "jobs_queued", "workers_expected", "workers_registered")
    assert [live[name] for name in figures] == ["up", 6, 0, 6, 2]
    assert (dead["scheduler"], dead["jobs_running"]) == ("gone", 3)
    jobs = jobs_in(status)
    assert [jobs[job_id]["match"] for job_id in scene.joined] == ["exact", "exact"]
    assert sorted(job_id for job_id, job in jobs.items() if job["cleanable"]) == scene.orphans
    (finding,) = status["findings"]
    assert (finding["kind"], sorted(finding["jobs"])) == ("slow-join", scene.late)
    assert scene.user.scalewatch("status", *GRACE).returncode == 1


@pytest.mark.parametrize("module", READERS[1:])
def test_the_bindings_give_the_same_assessment_as_the_commands(pool, scene, module):
    def lasting(status):
        for job in jobs_in(status).values():
            job["evidence"] = [re.sub(r"\d+ (second|minute)s?", "", e) for e in job["evidence"]]
        clusters = [
            {
                name: value
                for name, value in cluster.items()
                if name.startswith(("id", "engine", "scheduler", "jobs_", "workers_"))
            }
            for cluster in status["clusters"]
        ]
        fields = ("verdict", "cause", "match", "workers", "cleanable", "presumed", "evidence")
        jobs = {key: [job[name] for name in fields] for key, job in jobs_in(status).items()}
        findings = [(finding["kind"], finding["jobs"]) for finding in status["findings"]]
        sources = [(source["name"], source["ok"]) for source in status["sources"]]
        return clusters, jobs, findings, sources, status["other_jobs"]

    with user_with(pool, module) as bindings, user_with(pool, "commands") as commands:
        theirs, ours = (wait_for_verdicts(u, settled(scene), *GRACE) for u in (bindings, commands))
    assert lasting(theirs) == lasting(ours)


def test_support_staff_see_the_same_jobs_and_can_remove_none(pool, scene, other_user):
    pool.admit(other_user)
    assert jobs_in(other_user.status()) == {}

    jobs = jobs_in(other_user.status("--user", "alice"))
    assert sorted(jobs) == sorted(settled(scene))
    assert not any(job["cleanable"] for job in jobs.values())


def test_doctor_explains_bindings_that_cannot_authenticate(pool, scene):
    with user_with(pool, "htcondor2") as user:
        del user.env["_condor_SEC_TOKEN_DIRECTORY"]
        assert user.scalewatch("status").returncode == 3
        said = " ".join(user.scalewatch("doctor").stdout.split())
    for part in ("version mismatch", "25.14.1", "23.9.6", "htcondor==23.*", "condor_token_fetch"):
        assert part in said


def test_a_frozen_schedd_holds_up_nothing_else_and_is_not_touched(pool, scene):
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(6) as threads:
        users = [stack.enter_context(user_with(pool, module)) for module in READERS[:2]]
        panes = [Pane(user, "scalewatch", *GRACE, "--interval", "2s") for user in users]
        for pane in panes:
            pane.wait_for("orphan", "2 of 6")
        stack.callback(pool.thaw, SECOND)
        pool.freeze(SECOND)
        # In homes of their own, so that each has to ask the frozen schedd.
        callers = [stack.enter_context(user_with(pool, module)) for module in READERS[:2]]
        statuses = [threads.submit(user.scalewatch, "status", "--json") for user in callers]
        cleans = [threads.submit(user.scalewatch, "clean", "--yes", "--json") for user in users]

        pool.act("condor_hold", scene.late[-1])
        for pane in panes:
            pane.wait_for("held", "2 of 5")
            pane.press("?")
            pane.wait_until_gone("2 of 5")
            pane.press("Escape")
            pane.wait_for("2 of 5")

        for done in (status.result() for status in statuses):
            assert done.returncode == 3
            status = json.loads(done.stdout)
            failed = [source for source in status["sources"] if not source["ok"]]
            assert [source["name"] for source in failed] == [f"htcondor {SECOND}"]
            assert "answer" in failed[0]["error"]
            assert set(jobs_in(status)) == {*scene.joined, *scene.late}
        for done in (clean.result() for clean in cleans):
            assert (done.returncode, json.loads(done.stdout)["cancelled"]) == (3, [])
    assert pool.jobs([SECOND]) == dict.fromkeys(scene.orphans, "running")


def test_clean_exits_3_when_the_schedd_stops_answering_at_the_recheck(pool, scene):
    with contextlib.ExitStack() as stack:
        user = stack.enter_context(user_with(pool, "commands"))
        prompt = Pane(user, "sh", "-c", 'scalewatch clean --grace 3s; echo "exit $?"; sleep 600')
        prompt.wait_for(*scene.orphans, "[y/N]")
        stack.callback(pool.thaw, SECOND)
        pool.freeze(SECOND)

        prompt.press("y", "Enter")

        prompt.wait_for("Could not cancel", "exit 3")
    assert pool.jobs([SECOND]) == dict.fromkeys(scene.orphans, "running")


def test_c_removes_exactly_the_orphans_although_job_numbers_repeat(pool, scene):
    before = pool.jobs([FIRST])
    assert {job_id.partition("@")[0] for job_id in scene.orphans} < {
        job_id.partition("@")[0] for job_id in before
    }
    pane = Pane(scene.user, "scalewatch", *GRACE)
    pane.wait_for("c clean 3")

    pane.press("c")

    pool.wait_for(scene.orphans, None)
    assert pool.jobs() == before
    ended = until(
        lambda: pool.ads("RemoveReason", schedds=[SECOND], command="condor_history"),
        accept=lambda ads: sorted(ads) == scene.orphans,
    )
    assert all(ad["RemoveReason"].startswith("scalewatch") for ad in ended.values())
