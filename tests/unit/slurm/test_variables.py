from scalewatch.batch.slurm.jobs import to_jobs
from scalewatch.batch.slurm.reader import Row
from scalewatch.model.systems import OWN_ADDRESS


def test_a_running_job_has_its_first_node_as_its_own_address():
    blank = Row._make("" for _ in Row._fields)
    row = blank._replace(id="12", number="12", state="RUNNING", hosts="n[3-4]")
    (job,) = to_jobs([row], now=1000.0)
    assert dict(job.variables)[OWN_ADDRESS] == "n3"
