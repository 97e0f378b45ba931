"""Kubernetes' side of the adapter contract."""

import contextlib

from tests.contract import ADDRESS, Driver
from tests.lab.kubernetes import READ, WRITE, rule
from tests.real.kubernetes.specs import classic_worker, unique


class Pods(Driver):
    batch = "kubernetes"

    def __init__(self, user, space, **settings):
        super().__init__(user, **settings)
        self.space = space

    def start_worker(self, name="worker", owner="alice"):
        # A pod's own name can hold no hostile character, but its folder can.
        pod = unique("worker")
        classic_worker(self.space, pod, ADDRESS, user=owner, workingDir=name)
        self.space.report(pod, "running")
        return f"{self.space.name}/{pod}"

    def submit_waiting(self):
        pod, huge = unique("huge"), {"requests": {"memory": "9Ti"}}
        classic_worker(self.space, pod, ADDRESS, node=None, resources=huge)
        return f"{self.space.name}/{pod}"

    def start_strangers_worker(self):
        return self.start_worker(owner="bob")

    def is_live(self, job_id):
        return job_id.partition("/")[2] in self.space.pods()

    @contextlib.contextmanager
    def broken(self):
        self.space.allow_only()
        try:
            yield
        finally:
            self.space.allow_only(rule(READ + WRITE, "*"))
