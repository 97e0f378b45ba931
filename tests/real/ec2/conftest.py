import pytest

from tests.lab.ec2 import EC2


@pytest.fixture(scope="module")
def ec2():
    with EC2() as lab:
        yield lab
