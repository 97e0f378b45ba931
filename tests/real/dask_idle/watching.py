"""Looking at one cluster through the command line."""

import json

from tests.lab.status import QUICK, wait_for_status
from tests.lab.wait import until


def cluster_when(user, accept, what, *flags):
    """The one cluster with running jobs, once `accept` takes it."""

    def live(status):
        return [cluster for cluster in status["clusters"] if cluster["jobs_running"]]

    status = wait_for_status(user, what, lambda s: len(live(s)) == 1 and accept(*live(s)), *flags)
    return live(status)[0]


def guard(user, *flags):
    return user.spawn("scalewatch", "guard", *QUICK, *flags)


def wait_to_say(process, *texts):
    def says_all(said):
        return all(text in said for text in texts)

    return until(process.log.read_text, 120, f"guard to say {texts}", accept=says_all)


def actions(user):
    """The records in the action log."""
    logs = (user.home / ".local/state").rglob("actions.jsonl")
    return [json.loads(line) for log in logs for line in log.read_text().splitlines()]


def jobs_by_worker(notebook):
    return notebook.run("client.run(lambda: __import__('os').environ['SLURM_JOB_ID'])")
