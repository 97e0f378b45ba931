import pytest


@pytest.fixture(autouse=True)
def empty_queue(slurm):
    yield
    slurm.reset()
