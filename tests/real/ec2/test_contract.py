import contextlib

import pytest

from tests.contract import Contract, Driver
from tests.lab.ec2 import HEAD_IP


class Instances(Driver):
    batch = "ec2"
    mark = HEAD_IP

    def __init__(self, user, ec2):
        super().__init__(user)
        user.env.update(ec2.env)
        self.ec2 = ec2
        ec2.launch(kind="head", PrivateIpAddress=HEAD_IP)

    def start_worker(self, name="worker"):
        # EC2 answers in XML, which cannot carry an escape character.
        return next(iter(self.ec2.launch(name=name.replace("\x1b", ""))))

    def start_strangers_worker(self):
        return next(iter(self.ec2.launch(cluster=None)))

    def is_live(self, job_id):
        return self.ec2.states(job_id)[job_id] == "running"

    @contextlib.contextmanager
    def broken(self):
        self.ec2.gate.errors = ["UnauthorizedOperation"]
        yield


class TestEC2(Contract):
    test_a_waiting_job_says_why_and_can_be_cancelled = None  # EC2 has no queue
    test_a_reused_id_is_spared = None  # nor does it reuse an id

    @pytest.fixture(scope="class")
    @classmethod
    def driver(cls, shared_user, ec2):
        return Instances(shared_user, ec2)
