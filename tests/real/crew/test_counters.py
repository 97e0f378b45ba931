"""The kernel's counters against mirai's own counts, on real controllers and workers."""

import random
import time
from collections import Counter

import pytest

from scalewatch.engines.crew.engine import Crew
from scalewatch.model.jobs import Job, Script
from scalewatch.model.launches import Target
from scalewatch.settings import Settings
from tests.lab.crew import Session
from tests.lab.wait import until

SAMPLES = 500
# Controller: its TLS mode and workers. A lone worker's error cannot hide behind another's.
CONTROLLERS = {
    "plain": ('"none"', 2),
    "automatic": ('"automatic"', 2),
    # Its whole greeting and first task together are smaller than the automatic greeting.
    "custom": ('"custom", key = "key.pem", certificates = "certificate.pem"', 1),
}
TASKS = (
    "1",
    "Sys.sleep(0.02)",
    "Sys.sleep(0.3)",
    "Sys.sleep(1.5)",
    "raw(2e7)",
    "{Sys.sleep(1); length(big)}, data = list(big = raw(2e7))",
    'stop("on purpose")',
)


@pytest.fixture(scope="module")
def r(shared_user):
    session = Session(shared_user)
    shared_user.run(
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-keyout", "key.pem", "-out", "certificate.pem", "-subj", "/CN=192.0.2.1",
    )  # fmt: skip
    for name, (tls, workers) in CONTROLLERS.items():
        settings = f'{workers}, host = "192.0.2.1", seconds_idle = Inf, tls = crew::crew_tls({tls})'
        session.start(name, f"crew::crew_controller_local(workers = {settings})")
        session.run(f"connect_local({name}, {workers})", seconds=240)
    return session


@pytest.fixture(scope="module")
def workers_of(r):
    engine, targets = Crew(Settings(user="alice")), {}
    for name in CONTROLLERS:
        script = Script(argv=("Rscript", "-e", " ".join(r.run(f"{name}$launcher$call()"))))
        launch = engine.recognise(script, Job("1", "local", "R", "running"))
        targets[name] = Target("crew", launch.address, options=launch.options)
    return lambda name: engine.read(targets[name], None, None).workers


def test_a_worker_that_never_had_a_task_is_idle_unless_its_greeting_is_of_unknown_size(workers_of):
    for name in ("plain", "automatic"):
        until(lambda name=name: [w.busy for w in workers_of(name)] == [False, False], what=name)

    def settled():
        states = [worker.busy for worker in workers_of("custom")]
        if False in states:
            raise RuntimeError("a greeting of unknown size was taken for idleness")
        return states == [None]  # it counts as busy while the greeting is in transit

    until(settled, what="custom")


def test_local_workers_are_found_with_no_set_up_and_joined_exactly(r, shared_user):
    clusters = {cluster["id"]: cluster for cluster in shared_user.status()["clusters"]}
    for name, (_, workers) in CONTROLLERS.items():
        cluster = clusters[r.run(f"{name}$client$url")[0]]
        assert (cluster["engine"], cluster["scheduler"]) == ("crew", "up")
        assert cluster["jobs_running"] == cluster["workers_registered"] == workers
        assert {(job["batch"], job["match"]) for job in cluster["jobs"]} == {("local", "exact")}
    files = [path for path in shared_user.home.glob("[.r]*/**/*") if path.is_file()]
    assert files, "readings are shared through files"
    assert not [path for path in files if b"BEGIN CERTIFICATE" in path.read_bytes()]


def test_no_false_idle(r, workers_of, capsys):
    chance, tallies = random.Random(4), {name: Counter() for name in CONTROLLERS}
    for name in CONTROLLERS:
        r.push(name, "Sys.sleep(2)")  # a first task is the hardest to tell from a greeting
    while any(tally["samples"] < SAMPLES for tally in tallies.values()):
        for name, tally in tallies.items():
            _stir(r, name, chance)
            before, workers, after = r.counts(name), workers_of(name), r.counts(name)
            if before != after:
                continue
            idle = before["connections"] - before["executing"]
            seen = sum(worker.busy is False for worker in workers)
            assert len(workers) == before["connections"]
            assert seen <= idle, f"false idle on {name}: {before} {workers}"
            settling = sum("a moment ago" in worker.note for worker in workers)
            tally.update(samples=1, busy=before["executing"], idle=idle, seen=seen)
            unsure = sum(worker.busy is None for worker in workers)
            tally.update(settling=min(settling, idle - seen), unsure=min(unsure, idle - seen))
        time.sleep(0.04)

    for name, tally in tallies.items():
        missed = 1 - tally["seen"] / tally["idle"]
        with capsys.disabled():
            print(f"\n{name}: {dict(tally)}, {missed:.0%} of idle workers missed")
        assert tally["busy"] > 30
        assert tally["seen"] > 30
        assert r.counts(name)["cumulative"] == CONTROLLERS[name][1], "something else connected"


def _stir(r, name, chance):
    roll = chance.random()
    if roll < 0.02:
        for _ in range(chance.choice((1, 1, 3))):
            r.push(name, chance.choice(TASKS))
    elif roll < 0.025:
        r.push(name, "Sys.sleep(1)")
        r.run(f"{name}$cancel(all = TRUE); NULL")
        r.push(name, "Sys.sleep(1)")
    elif roll < 0.05:
        r.run(f"{name}$collect(scale = FALSE); NULL")
