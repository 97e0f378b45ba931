import pytest

from scalewatch.analysis.assess import Assessor
from tests.builders import Replay, job, launch


@pytest.mark.parametrize(
    ("names", "address", "expected"),
    [
        (["era5", "era5"], "tcp://192.0.2.1:1", "era5 on login1"),
        (["era5"], "tcp://192.0.2.9:1", "era5 on 192.0.2.9"),
        (["era5"], "tcp://head.example.org:1", "era5 on head"),
        (["era5"], "tcp://127.0.0.1:1", "era5"),
        (["w-1", "w-2"], "tcp://192.0.2.1:1", "SLURMCluster on login1"),
    ],
)
def test_a_cluster_is_named_after_its_jobs_and_its_schedulers_host(names, address, expected):
    jobs = [(job(id, name=name), launch(id, address=address)) for id, name in enumerate(names)]
    replay = Replay().queue(jobs)
    readings = replay.readings()._replace(host_names={"192.0.2.1": "login1.example.org"})
    assert Assessor(replay.rules).assess(readings, replay.now).clusters[0].name == expected
