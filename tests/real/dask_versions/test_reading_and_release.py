"""The engine against each version of the real scheduler."""

import signal

import pytest

from scalewatch.engines.dask import connections, retirement
from scalewatch.engines.dask.engine import Dask
from scalewatch.model.errors import SourceError
from scalewatch.model.launches import Target
from scalewatch.settings import Settings
from tests.lab.wait import until

OLDEST = "dask-2.30"


def test_workers_are_listed_and_polling_leaves_no_trace(cluster, version):
    plugins = "len(cluster.scheduler.plugins)"
    before = cluster.output(), cluster.run(plugins)
    assert "INFO" in before[0]
    for _ in range(3):
        engine = Dask(Settings())
        snapshot = engine.read(cluster.target, engine.read(cluster.target, None, None), None)
        engine.close()
    assert {
        worker.address: worker.name for worker in snapshot.workers
    } == cluster.notebook.workers()
    assert snapshot.id == cluster.run("cluster.scheduler.id")
    assert snapshot.address == cluster.target.address
    assert 0 < snapshot.cost_seconds < 0.05
    for worker in snapshot.workers:
        assert (worker.ip, worker.cpus, worker.paused) == ("192.0.2.1", 1, False)
        assert (worker.age_seconds is None) == (version == OLDEST)
    cluster.read()
    assert (cluster.output(), cluster.run(plugins)) == before


def test_a_first_reading_never_vouches_for_idleness(cluster):
    snapshot = cluster.engine.read(cluster.target, None, None)
    assert [(worker.busy, worker.worked) for worker in snapshot.workers] == [(False, None)] * 2


@pytest.mark.parametrize("task", ["time.sleep, 0.001", "fail"])
def test_a_short_task_between_readings_is_never_missed(cluster, version, task):
    used, unused = cluster.addresses()
    for _ in range(3):
        cluster.run(f"distributed.wait(client.submit({task}, pure=False, workers=[{used!r}]))\n0")
        worked = {worker.address: worker.worked for worker in cluster.read().workers}
        if version == OLDEST:
            assert worked == {used: None, unused: None}
        else:
            assert worked == {used: True, unused: False}
    assert bool(cluster.snapshot.notes) == (version == OLDEST)


def test_more_tasks_than_one_reply_holds_leave_idleness_unknown(cluster):
    used, unused = cluster.addresses()
    cluster.run(f"""
        client.submit(abs, -1, workers=[{unused!r}]).result()
        len(client.gather(client.map(abs, range(1100), workers=[{used!r}])))
    """)
    assert cluster.worker(unused).worked is None


@pytest.mark.parametrize("secede", [False, True])
def test_a_long_task_keeps_its_whole_job(cluster, secede):
    stale = cluster.snapshot
    busy, idle = cluster.addresses()
    gate = cluster.start_long_task(busy, secede=secede)
    assert cluster.worker(busy).busy
    assert cluster.release(stale, job=[busy, idle])["job"].then == "refused"
    assert cluster.addresses() == [busy, idle]
    gate.touch()
    assert cluster.run("kept['long'].result()") == "done"
    assert gate.with_suffix(".started").read_text() == "x"


def test_a_cancelled_task_that_runs_on_keeps_its_worker(cluster):
    busy, _ = cluster.addresses()
    gate = cluster.start_long_task(busy)
    cluster.run("kept.pop('long').cancel()")
    until(lambda: cluster.run("not cluster.scheduler.tasks"), 60, "the task to be forgotten")
    try:
        assert cluster.release(cluster.read(), job=[busy])["job"].then == "refused"
    finally:
        gate.touch()


def test_an_actor_keeps_its_whole_job(cluster):
    host, other = cluster.addresses()
    cluster.run(f"kept['actor'] = client.submit(Counter, actor=True, workers=[{host!r}])")
    add = "kept['actor'].result().add().result()"
    assert cluster.run(add) == 1
    outcome = cluster.release(cluster.idle_view(), job=[host, other])["job"]
    assert outcome == ("refused", "it hosts an actor, which cannot be moved")
    assert cluster.addresses() == [host, other]
    assert cluster.run(add) == 2


def test_releasing_every_job_at_once_keeps_the_only_copies(cluster):
    first, second = cluster.addresses()
    cluster.run(f"""
        kept["scattered"] = client.scatter("only here", workers=[{first!r}])
        kept["computed"] = client.submit(os.getpid, key=("pid", 0), workers=[{second!r}])
    """)
    pid = cluster.run("kept['computed'].result()")
    snapshot = cluster.idle_view()
    assert cluster.release(snapshot, job=[first, second])["job"].then == "refused"
    outcomes = cluster.release(snapshot, one=[first], two=[second])
    assert sorted(outcome.then for outcome in outcomes.values()) == ["refused", "wait-or-cancel"]
    assert cluster.addresses() == [first if outcomes["one"].then == "refused" else second]
    assert cluster.run("client.gather(kept)") == {"scattered": "only here", "computed": pid}


def test_released_workers_exit_and_are_remembered(cluster, version):
    snapshot, names = cluster.snapshot, cluster.notebook.workers()
    assert cluster.release(snapshot, job=list(names))["job"].then == "wait-or-cancel"
    for name in names.values():
        cluster.processes[name].wait(60)
    for after in (cluster.read(), cluster.engine.read(cluster.target, None, None)):
        assert after.workers == ()
        planned = {left.address for left in after.departures if left.planned}
        assert planned >= (set() if version == OLDEST else set(names))


def test_a_task_that_starts_after_the_last_check_is_not_interrupted(cluster, monkeypatch):
    address, _ = cluster.addresses()
    checks, gates = retirement.obstacles, []

    def checks_then_a_task(*arguments):
        reasons = checks(*arguments)
        gates.append(cluster.start_long_task(address))
        return reasons

    with monkeypatch.context() as patch:
        patch.setattr(retirement, "obstacles", checks_then_a_task)
        assert "last moment" in cluster.release(cluster.snapshot, job=[address])["job"].message
    gates[0].touch()
    assert cluster.run("kept['long'].result()") == "done"
    assert gates[0].with_suffix(".started").read_text() == "x"
    assert cluster.release(cluster.idle_view(), job=[address])["job"].then == "wait-or-cancel"


def test_replicated_data_does_not_upset_a_first_reading(cluster):
    cluster.run("kept['data'] = client.scatter(1); client.replicate([kept['data']])")
    before = cluster.output()
    assert len(cluster.engine.read(cluster.target, None, None).workers) == 2
    assert cluster.output() == before


def test_a_frozen_worker_falls_silent(cluster):
    address, name = min(cluster.notebook.workers().items())
    cluster.processes[name].send_signal(signal.SIGSTOP)
    try:
        until(lambda: cluster.worker(address).silent_seconds > 1.5, 60, "silence")
    finally:
        cluster.processes[name].send_signal(signal.SIGCONT)
    until(lambda: cluster.worker(address).silent_seconds < 1, 60, "a heartbeat")


def test_a_worker_is_not_taken_for_a_scheduler(cluster):
    with pytest.raises(SourceError, match="not a Dask scheduler") as caught:
        cluster.engine.read(Target("dask", cluster.addresses()[0]), None, None)
    assert caught.value.kind == "protocol"


def test_a_frozen_scheduler_times_out_and_is_read_again_when_it_thaws(cluster, monkeypatch):
    cluster.notebook.freeze()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(connections, "DEADLINE_SECONDS", 0.2)
            patch.setattr(connections, "_CONNECT_SECONDS", 0.2)
            for _ in ("the kept connection", "a new one"):
                with pytest.raises(SourceError) as caught:
                    cluster.read()
                assert caught.value.kind == "timeout"
    finally:
        cluster.notebook.thaw()
    assert len(cluster.read().workers) == 2


def test_a_kept_connection_lets_the_scheduler_close_and_then_shows_it_gone(shared_cluster):
    shared_cluster.read()
    start = len(shared_cluster.output())
    shared_cluster.run("client.close(); cluster.close()")
    assert "Traceback" not in shared_cluster.output()[start:]
    with pytest.raises(SourceError) as caught:
        shared_cluster.read()
    assert caught.value.kind == "no-listener"
