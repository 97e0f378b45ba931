"""A notebook's scheduler on login1, worker jobs written by hand, and scalewatch on login2."""

import json

from tests.lab.notebook import PLAIN_SCHEDULER, Notebook
from tests.lab.status import QUICK, jobs_in, wait_for_status
from tests.lab.tmux import Pane
from tests.lab.wait import until

SETUP = """
import os, sqlite3, time, distributed

def wait_for_file(path):
    open(path + ".runs", "a").write("x")
    while not os.path.exists(path):
        time.sleep(0.05)
    return "done"

class SlowToMove:
    def __init__(self, path):
        self.path = path
    def __reduce__(self):
        wait_for_file(self.path)
        return str, ("moved",)
"""


class Scene:
    """Each job has one worker, which the notebook's cells call by the name `w-JOB`."""

    def __init__(self, slurm, user, flags):
        self.slurm, self.user, self.flags = slurm, user, (*QUICK, *flags)
        self.notebook = None

    def start_scheduler(self):
        self.notebook = Notebook(self.user, PLAIN_SCHEDULER, setup=SETUP)
        self.address = self.notebook.address

    def connect(self, address):
        """For a scheduler that runs elsewhere."""
        self.notebook, self.address = Notebook(self.user, None, setup=SETUP), address
        self.run(f"client = distributed.Client({address!r}, timeout=100)")

    def run(self, code):
        return self.notebook.run(code)

    def submit(self, worker_flags="", *sbatch_flags, before=""):
        worker = f"dask worker {self.address} --name w-$SLURM_JOB_ID --nthreads 1 --no-dashboard"
        script = f"{before}\n{worker} {worker_flags}\n"
        return self.slurm.sbatch(self.user, script, "--mem=2G", *sbatch_flags)

    def workers(self):
        """Each registered worker's address, by job."""
        infos = self.run("""[
            (info["name"], address)
            for address, info in client.sync(client.scheduler.identity)["workers"].items()
        ]""")
        return {name.removeprefix("w-"): address for name, address in infos}

    def wait_for_workers(self, *jobs):
        def are_those(seen):
            return seen.keys() == set(jobs)

        return until(self.workers, 120, f"the workers of {jobs} alone", accept=are_those)

    def occupy(self, job):
        """Starts `long_task` there, and returns the file whose creation ends it."""
        gate = self.notebook.folder / f"gate-{job}"
        self.run(f"long_task = client.submit(wait_for_file, {str(gate)!r}, workers=['w-{job}'])")
        until(gate.with_suffix(".runs").exists, 60, "the task to start")
        return gate

    def takes_tasks(self, job):
        cell = f"client.submit(abs, -1, pure=False, workers=['w-{job}']).result(timeout=60)"
        return self.run(cell) == 1

    def guard(self, *flags):
        return self.user.spawn("scalewatch", "guard", "--idle", "2s", *self.flags, *flags)

    def pane(self):
        return Pane(self.user, "scalewatch", *self.flags)

    def wait_until_idle_for(self, job, seconds):
        def is_overdue(status):
            return (jobs_in(status).get(job, {}).get("idle_seconds") or 0) > seconds

        return wait_for_status(self.user, f"job {job} to stay idle", is_overdue, *self.flags)

    def tried(self, step):
        """The jobs that the action log says scalewatch began to "release" or "cancel"."""
        logs = (self.user.home / ".local/state").rglob("actions.jsonl")
        records = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
        return {job["id"] for one in records if one.get("step") == step for job in one["jobs"]}


def wait_to_say(process, *texts, seconds=120):
    def says_all(said):
        return all(text in said for text in texts)

    return until(process.log.read_text, seconds, f"guard to say {texts}", accept=says_all)
