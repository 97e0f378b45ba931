"""`scalewatch status` against `kubectl get pods -o json`, with 1,000 worker pods.

    python3 tests/run.py --inside kubernetes -- python -m tests.bench.kubernetes [PODS]

Every `status` starts in a new home, with no shared reading to reuse, and also reads a real
scheduler through a port-forward. The target is 2 times. Then the live screen is left open on the
quiet namespace, where it should list the pods only once.
"""

import statistics
import sys
import time

import psutil

from tests.lab.kubelet import Kubelet
from tests.lab.kubernetes import ControlPlane
from tests.lab.kubernetes_namespace import Namespace
from tests.lab.notebook import Notebook
from tests.lab.tmux import Pane
from tests.lab.user import User
from tests.real.kubernetes.specs import classic_worker, running_scheduler

ROUNDS = 7
TARGET_RATIO = 2.0
QUIET_SECONDS = 120
# A thousand worker processes would not fit, so the scheduler is only told that it has them.
REGISTER = """
def register(ips, dask_scheduler):
    import time
    from distributed.scheduler import Status, WorkerState
    from tornado.ioloop import PeriodicCallback

    for ip in ips:
        address = f"tcp://{ip}:40000"
        dask_scheduler.workers[address] = WorkerState(
            address=address, status=Status.running, pid=1, name=address, nthreads=1,
            memory_limit=2**31, local_directory="/tmp", nanny=None, server_id=address,
            scheduler=dask_scheduler,
        )

    def beat():
        for worker in dask_scheduler.workers.values():
            worker.last_seen = time.time()

    for callback in dask_scheduler.periodic_callbacks.values():
        callback.stop()
    PeriodicCallback(beat, 5000).start()
"""


def add_workers(space, user, address, count):
    ips = [f"10.1.{number // 250}.{number % 250 + 1}" for number in range(count)]
    for number, ip in enumerate(ips):
        classic_worker(space, f"worker-{number}", address)
        space.report(f"worker-{number}", "running", age_seconds=600, ip=ip)
    notebook = Notebook(user, None, setup=REGISTER)
    notebook.run(f"import distributed; client = distributed.Client({address!r})")
    notebook.run(f"client.run_on_scheduler(register, {ips!r})")
    notebook.close()


def seconds_for(space, command):
    with User() as user:
        space.admit(user)
        started = time.perf_counter()
        user.run("sh", "-c", '"$@" >/dev/null', "sh", *command)
        return time.perf_counter() - started


def watch_quietly(space, user):
    def lists():
        entries = space.requests("list", "pods")
        return sum("continue=" not in entry["requestURI"] for entry in entries)

    before, pane = lists(), Pane(user, "scalewatch")
    pane.wait_for("idle")
    process = psutil.Process(pane.pid)
    cpu_before = sum(process.cpu_times()[:2])
    time.sleep(QUIET_SECONDS)
    share = (sum(process.cpu_times()[:2]) - cpu_before) / QUIET_SECONDS
    megabytes = process.memory_info().rss / 1e6
    print(f"live for {QUIET_SECONDS} s: {lists() - before} list of pods (target 1),", end=" ")
    print(f"{share:.1%} of a core, {megabytes:.0f} MB")


def main(count=1000):
    with ControlPlane() as plane, Kubelet(plane) as kubelet, User() as user:
        space = Namespace(plane, "team")
        address = running_scheduler(space)
        kubelet.stop_keeping_pods()
        add_workers(space, user, address, count)
        space.admit(user)
        (cluster,) = user.status()["clusters"]
        assert cluster["jobs_running"] == cluster["workers_registered"] == count
        contestants = {
            "kubectl": (plane.bin / "kubectl", "get", "pods", "-o", "json"),
            "status": ("scalewatch", "status"),
            "status --json": ("scalewatch", "status", "--json"),
        }
        rounds = [
            {name: seconds_for(space, command) for name, command in contestants.items()}
            for _ in range(ROUNDS)
        ]
        print(
            f"{count:,} pods; medians of {ROUNDS} interleaved rounds; target {TARGET_RATIO:g} times"
        )
        for name in contestants:
            seconds = statistics.median(one[name] for one in rounds)
            ratio = statistics.median(one[name] / one["kubectl"] for one in rounds)
            print(f"{name:14} {seconds:6.2f} s {ratio:6.2f} times kubectl")
        watch_quietly(space, user)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
