"""Jobs that dask-jobqueue's clusters did not write."""

from tests.lab.notebook import PLAIN_SCHEDULER
from tests.lab.wait import until
from tests.real.dask_idle.watching import cluster_when, guard, wait_to_say

RUNNER_PROGRAM = """
import time
from dask_jobqueue.slurm import SLURMRunner

with SLURMRunner(scheduler_options={"dashboard_address": ":0"}):
    time.sleep(600)
"""


def all_registered(count):
    return lambda cluster: cluster["workers_registered"] == cluster["workers_expected"] == count


def test_scripts_written_by_hand_join_one_cluster(slurm, user, notebook):
    dask = notebook(PLAIN_SCHEDULER)
    dask.run(f"client.write_scheduler_file({str(user.home / 'scheduler.json')!r})")
    spread = slurm.sbatch(
        user,
        f"""#!/bin/bash
        set -e
        SCHEDULER={dask.address}
        srun python -m dask worker "$SCHEDULER" \\
            --nthreads 1 --no-nanny --memory-limit 0 --no-dashboard
        """,
        "--ntasks=2",
    )
    array = slurm.sbatch(
        user,
        """#!/bin/sh
        exec dask worker --scheduler-file ~/scheduler.json --name "task-$SLURM_ARRAY_TASK_ID" \\
            --nthreads 1 --no-nanny --memory-limit 0 --no-dashboard
        """,
        "--array=1-2",
    )
    mixed = slurm.sbatch(
        user,
        f"""#!/bin/sh
        dask worker {dask.address} --name mixed --no-nanny --memory-limit 0 &
        tail -f /dev/null
        """,
    )
    dask.wait_for_workers(5)
    cluster = cluster_when(
        user,
        lambda c: all_registered(5)(c) and {job["match"] for job in c["jobs"]} == {"exact"},
        "every worker to be joined exactly",
    )
    workers = {job["id"]: job["workers"] for job in cluster["jobs"]}
    assert cluster["id"] == dask.address
    assert len(workers.pop(spread)) == 2
    assert workers == {f"{array}_1": ["task-1"], f"{array}_2": ["task-2"], mixed: ["mixed"]}

    wait_to_say(guard(user, "--idle", "1s"), "Released")
    until(slurm.jobs, 120, "three jobs to leave", accept=lambda jobs: jobs == {mixed: "RUNNING"})
    assert list(dask.workers().values()) == ["mixed"]


def test_a_job_that_runs_its_own_scheduler_is_found(slurm, user):
    script = """#!/bin/sh
    dask scheduler --port 8790 --no-dashboard &
    dask worker $(hostname):8790 --name own --no-nanny --memory-limit 0
    """
    job = slurm.sbatch(user, script)
    cluster = cluster_when(user, all_registered(1), "its worker")
    assert [(one["id"], one["workers"]) for one in cluster["jobs"]] == [(job, ["own"])]


def test_slurm_runner_is_found_by_its_scheduler_file(slurm, user):
    user.write("analysis.py", RUNNER_PROGRAM)
    user.write("plain.py", "import time; time.sleep(600)")
    runner = slurm.sbatch(user, "#!/bin/sh\nsrun python analysis.py\n", "--ntasks=4", "--mem=4G")
    plain = slurm.sbatch(user, "#!/bin/sh\nsrun python plain.py\n", "--ntasks=4", "--mem=4G")
    cluster = cluster_when(user, all_registered(2), "both of its workers")
    (job,) = cluster["jobs"]
    assert (job["id"], job["verdict"]) == (runner, "idle")
    assert (sorted(job["workers"]), job["match"], job["cleanable"]) == (["2", "3"], "exact", False)
    assert plain in [other["id"] for other in user.status()["other_jobs"]]
