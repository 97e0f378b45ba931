"""`scalewatch status` against a bare condor_q for the same attributes, with 10,000 held workers.

    python3 tests/run.py --inside htcondor -- python -m tests.bench.htcondor [JOBS]

Every `status` starts in a new home, with no shared reading to reuse. The target is 2 times.
"""

import statistics
import sys
import time

from scalewatch.batch.htcondor.jobs import ATTRIBUTES
from tests.lab import install
from tests.lab.htcondor import Pool
from tests.lab.notebook import PLAIN_SCHEDULER, Notebook
from tests.lab.user import User

ROUNDS = 7
TARGET_RATIO = 2.0
BARE = ("condor_q", "-json", "-attributes", ",".join(ATTRIBUTES))


def submit_workers(pool, user, address, count):
    """As dask-jobqueue writes them, each with a name and logs of its own."""
    command = (
        f"python -m distributed.cli.dask_worker {address} --name HTCondorCluster-$(ProcId)"
        " --nthreads 1 --memory-limit 1.86GiB --nanny --death-timeout 60"
    )
    description = (
        "executable = /bin/sh",
        f"arguments = \"-c '{command}'\"",
        'MY.DaskWorkerName = "htcondor--$(ClusterId).$(ProcId)--"',
        "MY.DaskWorkerCores = 1",
        "MY.DaskWorkerMemory = 2000000000",
        "request_cpus = MY.DaskWorkerCores",
        "request_memory = floor(MY.DaskWorkerMemory / 1048576)",
        "batch_name = HTCondorCluster",
        "error = worker-$(ProcId).err",
        "output = worker-$(ProcId).out",
        "stream_error = true",
        "stream_output = true",
        "hold = true",
    )
    pool.submit(user, *description, count=count)


def seconds_for(pool, command, codes):
    with User() as user:
        pool.admit(user)
        pool.give_token(user)
        started = time.perf_counter()
        done = user.run("sh", "-c", '"$@" >/dev/null', "sh", *command, check=False)
        seconds = time.perf_counter() - started
    assert done.returncode in codes, done
    return seconds


def main(count=10_000):
    with_bindings = install.folder("bindings-htcondor2") / "bin/scalewatch"
    contestants = {
        "condor_q": (BARE, [0]),
        "status": (("scalewatch", "status"), [1]),
        "status --json": (("scalewatch", "status", "--json"), [1]),
        "status --reader bindings": ((with_bindings, "status", "--reader", "bindings"), [1]),
    }
    with Pool() as pool, User() as user:
        address = Notebook(user, PLAIN_SCHEDULER, client=False).address
        submit_workers(pool, user, address, count)
        (cluster,) = pool.admit(user).status()["clusters"]
        assert cluster["jobs_queued"] == count
        rounds = [
            {name: seconds_for(pool, *how) for name, how in contestants.items()}
            for _ in range(ROUNDS)
        ]
    print(f"{count:,} jobs; medians of {ROUNDS} interleaved rounds; target {TARGET_RATIO:g} times")
    for name in contestants:
        seconds = statistics.median(one[name] for one in rounds)
        ratio = statistics.median(one[name] / one["condor_q"] for one in rounds)
        print(f"{name:26} {seconds:6.2f} s {ratio:6.2f} times condor_q")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
