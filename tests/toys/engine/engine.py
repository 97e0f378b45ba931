import os
import re
from pathlib import Path

from scalewatch.engines.base import Engine
from scalewatch.model.launches import Launch
from scalewatch.model.workers import Release, SchedulerSnapshot, Worker


class Clockwork(Engine):
    def recognise(self, script, job):
        line = script.text or " ".join(script.argv)
        if not (found := re.fullmatch(r"clockwork-worker (toy://\S+) (\w+)", line)):
            return None
        return Launch("clockwork", address=found[1], names=(found[2],), worker_only=True)

    def read(self, target, previous, relay):
        names = Path(os.environ["TOY_QUEUE"], "workers").read_text().split()
        workers = (Worker(f"toy://{name}", name, "192.0.2.99", busy=True) for name in names)
        return SchedulerSnapshot("the-only-one", tuple(workers), target.address)

    def release(self, target, snapshot, jobs, *others, **options):
        return dict.fromkeys(jobs, Release("refused", "clockwork never rests"))

    def release_consequences(self, snapshot, launch):
        return ()

    def permanent_idle_timeout(self, launch, seconds):
        return ""
