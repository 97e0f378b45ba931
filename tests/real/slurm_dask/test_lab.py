"""The lab itself: if this fails, the other failures say nothing about the product."""

from tests.lab.seal import LOGIN_ADDRESS


def test_a_slurm_cluster_gets_a_worker_on_a_node(slurm, notebook):
    session = notebook(jobs=1, job_extra_directives=["--nodelist=n2", "--gres=gpu:1"])
    session.wait_for_workers(1)

    (job_id,) = session.job_ids()
    assert slurm.jobs() == {job_id: "RUNNING"}
    assert session.address.startswith(f"tcp://{LOGIN_ADDRESS}:")
    where = """
        import getpass, socket
        client.submit(lambda: [getpass.getuser(), socket.gethostname()]).result()
    """
    assert session.run(where) == ["alice", "n2"]
