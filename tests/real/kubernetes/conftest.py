"""One control plane serves every test here, and each test has a namespace of its own."""

import pytest

from tests.contract import Adapter
from tests.lab.kubelet import Kubelet
from tests.lab.kubernetes import ControlPlane
from tests.lab.kubernetes_namespace import Namespace
from tests.real.kubernetes.driver import Pods
from tests.real.kubernetes.specs import unique


@pytest.fixture(scope="session")
def plane():
    with ControlPlane() as control_plane, Kubelet(control_plane):
        yield control_plane


@pytest.fixture
def space(plane, user):
    """The namespace of `user`'s kubeconfig."""
    namespace = Namespace(plane, unique("team"))
    namespace.admit(user)
    yield namespace
    for resource in ("deployments", "pods"):
        namespace.delete_now(resource)


@pytest.fixture
def adapter(space, user):
    return Adapter(Pods(user, space))
