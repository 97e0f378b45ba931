"""The share of a real Dask scheduler's time that polling takes.

    python3 tests/run.py --inside dask_versions -- python -m tests.bench.dask_load [WORKERS]

One worker is real. The others are registrations over real connections that repeat its metrics and
run nothing. The scheduler's CPU time for a reading is set against the pause that the monitor takes
after a reading of that reported cost. The target is under 1%.
"""

import resource
import statistics
import sys

from scalewatch.engines.dask.engine import Dask
from scalewatch.model.launches import Target
from scalewatch.monitor.schedulers import _EVERY_SECONDS, _SHARE_OF_ITS_TIME
from scalewatch.settings import Settings
from tests.lab.notebook import PLAIN_SCHEDULER, Notebook
from tests.lab.user import User

ROUNDS = 15
TARGET_SHARE = 0.01
REGISTER = """
import time
from distributed.comm import connect

async def register(count):
    scheduler = cluster.scheduler
    (real,) = scheduler.workers.values()
    for number in range(count):
        comm = await connect(scheduler.address)
        await comm.write(dict(
            op="register-worker", reply=False, status="running", nthreads=1, now=time.time(),
            address=f"tcp://10.0.{number // 250}.{number % 250 + 1}:40001",
            nanny=f"tcp://10.0.{number // 250}.{number % 250 + 1}:40002",
            name=f"SLURMCluster-{number}", server_id=f"Worker-{number}", stimulus_id="bench",
            memory_limit=real.memory_limit, metrics=real.metrics, services=real.services,
            local_directory=real.local_directory, versions=real.versions, resources={}, extra={},
        ))
        await comm.read()
        comms.append(comm)
    return real.address

comms = []
"""
QUIET = {
    f"DASK_DISTRIBUTED__SCHEDULER__{name}": value
    for name, value in {
        "WORKER_TTL": "None",
        "WORK_STEALING": "False",
        "ACTIVE_MEMORY_MANAGER__START": "False",
    }.items()
}


def main(workers=2000):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with User() as user:
        notebook = Notebook(user, PLAIN_SCHEDULER, setup=REGISTER, env=QUIET, n_workers=1)
        notebook.run(f"real = client.sync(register, {workers - 1})", seconds=600)
        engine, target, view = Dask(Settings()), Target("dask", notebook.address), None
        burst = "len(client.gather(client.map(abs, range(1100), workers=[real], pure=False)))"
        scenes = {
            "first reading": (1, "0"),
            "idle": (ROUNDS, "0"),
            "1,100 tasks between readings": (ROUNDS // 3, f"{burst}; time.sleep(1)"),
        }
        shares = []
        for scene, (rounds, between) in scenes.items():
            used, pauses = [], []
            for _ in range(rounds):
                notebook.run(between)
                before = notebook.run("time.process_time()")
                view = engine.read(target, view, None)
                used.append(notebook.run("time.process_time()") - before)
                pauses.append(max(_EVERY_SECONDS, view.cost_seconds / _SHARE_OF_ITS_TIME))
                assert len(view.workers) == workers
            shares.append(sum(used) / (sum(pauses) + sum(used)))
            print(
                f"{workers} workers, {scene}: {statistics.mean(used) * 1000:.0f} ms of CPU"
                f" every {statistics.mean(pauses):.1f} s = {shares[-1]:.2%}"
            )
    return int(max(shares) >= TARGET_SHARE)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
