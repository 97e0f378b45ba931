import json
import os
from pathlib import Path

from scalewatch.batch.base import BatchSystem
from scalewatch.model.jobs import Job, Presence, Queue, QueueRef, Script, Times


def _file(job_id):
    return Path(os.environ["TOY_QUEUE"], f"{job_id}.json")


def _job(path):
    fields = json.loads(path.read_text())
    return Job(
        path.stem,
        "toy",
        "play",
        fields["state"],
        own=True,
        handle=path.stem,
        script_key=path.stem,
        run="1",
        hosts=("192.0.2.99",),
        logs=(str(path.with_suffix(".log")),),
        times=Times(run_seconds=600.0),
    )


class ToyBatch(BatchSystem):
    def find(self):
        if "TOY_QUEUE" not in os.environ:
            return Presence(absence="TOY_QUEUE is not set")
        return Presence((QueueRef("toy", "toy", os.environ["TOY_QUEUE"]),))

    def list_jobs(self, ref, *, fresh):
        return Queue(tuple(map(_job, sorted(Path(ref.query).glob("*.json")))))

    def read_scripts(self, ref, jobs):
        return {j.script_key: Script(json.loads(_file(j.id).read_text())["script"]) for j in jobs}

    def cancel(self, ref, jobs, reason):
        for job in jobs:
            _file(job.handle).unlink()
        return {}
