import os
import socket

import pytest

from tests.lab.ray_replay import Cluster, Dashboard


@pytest.fixture(autouse=True)
def no_ray_here(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))


@pytest.fixture
def head():
    """A port that accepts connections, as a head's does."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@pytest.fixture
def dashboard(head):
    with Dashboard(Cluster(head_port=head.getsockname()[1])) as server:
        yield server
