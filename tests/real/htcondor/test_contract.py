import pytest

from tests.contract import WORKER, Contract, Driver
from tests.lab import install
from tests.lab.htcondor import CPUS, FIRST, HOST, SECOND
from tests.lab.user import User
from tests.lab.wait import until


class HTCondorDriver(Driver):
    batch = "htcondor"

    def __init__(self, user, pool, schedd, module):
        super().__init__(user, reader="bindings" if module else "commands")
        self.pool, self.schedd = pool, schedd
        if module:
            self.python = install.require(f"bindings-{module}") / "bin/python"
            pool.give_token(user)
        else:
            pool.admit(user)

    def start_worker(self, name="worker"):
        named = "batch_name = " + name.replace("$", "$(DOLLAR)")
        return self.pool.submit_script(self.user, WORKER, named, schedd=self.schedd)

    def submit_waiting(self):
        return self.pool.submit_script(self.user, WORKER, "request_cpus = 999", schedd=self.schedd)

    def start_strangers_worker(self):
        with User("bob") as bob:
            return self.pool.submit_script(bob, WORKER, schedd=self.schedd)

    def is_live(self, job_id):
        return self.pool.jobs().get(job_id) in ("idle", "running", "held")

    def broken(self):
        return self.pool.switched_off(self.schedd)


class TestHTCondor(Contract):
    @pytest.fixture(
        scope="class",
        params=[(SECOND, None), (SECOND, "htcondor2"), (FIRST, "htcondor")],
        ids=["commands", "htcondor2", "htcondor"],
    )
    @classmethod
    def driver(cls, request, pool):
        with User() as alice:
            yield HTCondorDriver(alice, pool, *request.param)

    def test_the_machine_shows_what_is_left_of_it(self, adapter, worker):
        def free_cpus():
            return {node.name: node.free_cpus for node in adapter.list_nodes(worker[0])}

        until(free_cpus, accept=lambda free: list(free) == [HOST] and 0 < free[HOST] < CPUS)
