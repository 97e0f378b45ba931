import pytest

from tests.real.releases.scene import Scene


@pytest.fixture(params=[(), ("--no-probe",)], ids=["probe", "no-probe"])
def scene(request, slurm, user):
    yield Scene(slurm, user, request.param)
    slurm.reset()
