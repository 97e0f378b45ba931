import pytest

from tests.contract import Contract
from tests.lab.kubernetes_namespace import Namespace
from tests.real.kubernetes.driver import Pods


class TestPods(Contract):
    @pytest.fixture(scope="class")
    @classmethod
    def driver(cls, plane, shared_user):
        space = Namespace(plane, "contract")
        space.admit(shared_user)
        return Pods(shared_user, space)
