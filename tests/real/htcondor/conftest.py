import pytest

from tests.lab.htcondor import Pool


@pytest.fixture(scope="module")
def pool():
    """A new pool for each module, which thus never sees another's jobs, even ended ones."""
    with Pool() as lab:
        yield lab
