"""A real scheduler in a notebook that prints all it logs, its workers, and the engine on it."""

import itertools
import math

from scalewatch.engines.dask.engine import Dask
from scalewatch.model.launches import Target
from scalewatch.model.workers import Allowance, BatchSide
from scalewatch.settings import Settings
from tests.lab.notebook import PLAIN_SCHEDULER, Notebook
from tests.lab.user import end
from tests.lab.wait import until

SETUP = """
import gc, os, threading, time, logging, distributed
kept = {}

class Counter:
    count = 0
    def add(self):
        self.count += 1
        return self.count

def wait_for_file(path, secede=False):
    if secede:
        distributed.secede()
    open(path + ".started", "a").write("x")
    while not os.path.exists(path):
        time.sleep(0.05)
    return "done"

class Opaque:
    def __init__(self, size):
        self.inside = os.urandom(size)

def fail():
    raise ValueError("on purpose")
"""
_numbers = itertools.count()


class Cluster:
    def __init__(self, user, python):
        self.user, self.python = user, python
        # Its remarks on garbage collection and a slow event loop are the machine's doing.
        self.env = {"DASK_DISTRIBUTED__ADMIN__TICK__LIMIT": "1h"}
        # So that it gets in the way of a release whenever it can.
        self.env["DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__INTERVAL"] = "20ms"
        self.notebook = Notebook(
            user, PLAIN_SCHEDULER, python=python, setup=SETUP, env=self.env, silence_logs=False
        )
        self.run, self.output = self.notebook.run, self.notebook.output
        self.run("""
            for name in ("distributed.utils_perf", "distributed.gc"):
                logging.getLogger(name).setLevel(logging.CRITICAL)
        """)
        self.engine, self.target = Dask(Settings()), Target("dask", self.notebook.address)
        self.snapshot = None
        self.processes = {}
        self.seconds_left = {}  # by address, for workers with a time limit

    def close(self):
        self.engine.close()
        for process in self.processes.values():
            end(process)
        self.notebook.close()

    def reset(self, workers):
        """Leaves exactly this many workers, and no task."""
        self.run("client.cancel(list(kept.values())); kept.clear(); _ = gc.collect()")
        until(lambda: self.run("not cluster.scheduler.tasks"), 60, "every task to be forgotten")
        self.seconds_left.clear()
        # Those that joined last go, since a test may have given them flags.
        address_of = {name: address for address, name in self.notebook.workers().items()}
        if extra := [address_of[name] for name in self.processes if name in address_of][workers:]:
            self.run(f"client.retire_workers({extra!r}) and None")
        self.add_workers(workers - len(self.notebook.workers()))
        self.idle_view()

    def add_workers(self, count, *flags):
        """Returns their addresses."""
        names = [f"worker-{next(_numbers)}" for _ in range(count)]
        for name in names:
            self.processes[name] = self.user.spawn(
                *(self.python, "-m", "distributed.cli.dask_worker", self.target.address),
                *("--name", name, "--nthreads", 1, "--memory-limit", "2GB"),
                *("--no-nanny", "--no-dashboard", *flags),
            )
        until(lambda: set(names) <= set(self.notebook.workers().values()), 120, f"{names} to join")
        return [address for address, name in self.notebook.workers().items() if name in names]

    def read(self):
        self.snapshot = self.engine.read(self.target, self.snapshot, None)
        return self.snapshot

    def worker(self, address):
        return next(worker for worker in self.read().workers if worker.address == address)

    def idle_view(self):
        def is_idle(snapshot):
            return all(worker.busy is False and not worker.worked for worker in snapshot.workers)

        self.read()
        return until(self.read, 60, "every worker to be idle", accept=is_idle)

    def addresses(self):
        return sorted(self.notebook.workers())

    def release(self, snapshot, **jobs):
        """Each keyword is a job, with the addresses of its workers."""
        by_address = {worker.address: worker for worker in snapshot.workers}
        workers = {job: tuple(by_address[a] for a in listed) for job, listed in jobs.items()}
        allowances = {a: Allowance(self.seconds_left.get(a, math.inf)) for a in by_address}
        return self.engine.release(self.target, snapshot, workers, BatchSide(allowances), None)

    def takes_tasks(self, address):
        cell = f"client.submit(abs, -1, pure=False, workers=[{address!r}]).result(timeout=60)"
        return self.run(cell) == 1

    def start_long_task(self, address, *, secede=False):
        """Returns once it runs, with the file whose creation ends it."""
        gate = self.notebook.folder / f"gate-{next(_numbers)}"
        self.run(f"""
            kept["long"] = client.submit(
                wait_for_file, {str(gate)!r}, {secede}, workers=[{address!r}],
                allow_other_workers=True,
            )
        """)
        until(gate.with_suffix(".started").exists, 60, "the task to start", every_s=0.02)
        return gate
