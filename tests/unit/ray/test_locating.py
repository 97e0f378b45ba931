import os

import pytest

from scalewatch.engines.ray.engine import Ray
from scalewatch.model.errors import REFUSALS, SourceError, UsageError
from scalewatch.model.launches import Target
from scalewatch.settings import Settings

TOKEN = "s3cr3t-t0ken"


def through_head(dashboard):
    options = (("dashboard-port", str(dashboard.server_port)),)
    return Target("ray", dashboard.cluster.address, options=options)


def failure(target):
    with pytest.raises(SourceError) as caught:
        Ray(Settings()).read(target, None, None)
    return caught.value


def discovered(*schedulers):
    return [target.address for target in Ray(Settings(schedulers=schedulers)).discover()]


def test_the_head_and_its_dashboard_are_one_cluster(dashboard):
    targets = (through_head(dashboard), Target("ray", dashboard.url))
    assert len({Ray(Settings()).read(target, None, None).id for target in targets}) == 1


def test_a_named_tunnel_serves_a_head_that_is_out_of_reach(dashboard):
    dashboard.cluster = type(dashboard.cluster)("198.51.100.1")
    target = Target("ray", "198.51.100.1:6379", "ec2")
    # This relay has no methods, so using it would fail the test.
    view = Ray(Settings(schedulers=(dashboard.url,))).read(target, None, object())
    assert view.address == target.address


def test_only_the_heads_own_port_can_refuse(dashboard, head):
    target = through_head(dashboard)
    dashboard.__exit__()
    assert "answers, but its dashboard does not" in str(failure(target))
    assert "is down" in str(failure(Target("ray", dashboard.url)))
    assert {failure(one).kind for one in (target, Target("ray", dashboard.url))} == {"other"}
    head.close()
    assert failure(target).kind in REFUSALS


def test_another_clusters_dashboard_is_not_believed(dashboard):
    target = through_head(dashboard)
    dashboard.cluster = type(dashboard.cluster)(head_port=1)
    assert "another cluster" in str(failure(target))


def test_another_program_gets_one_request_and_no_token(dashboard, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", TOKEN)
    dashboard.cluster.answer = lambda *_: {"version": "1"}
    assert "is not Ray's dashboard" in str(failure(Target("ray", dashboard.url)))
    assert len(dashboard.requests) == 1
    assert TOKEN not in repr(dashboard.requests)


def test_the_token_is_found_used_and_never_kept(dashboard, private_home, monkeypatch):
    dashboard.token, target = TOKEN, through_head(dashboard)
    assert "needs a token" in str(failure(target))
    (private_home / ".ray").mkdir()
    (private_home / ".ray/auth_token").write_text(f"{TOKEN}\n")
    assert TOKEN not in repr(Ray(Settings()).read(target, None, None))
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong-one")
    error = failure(target)
    assert (error.kind, "rejected the token in RAY_AUTH_TOKEN" in str(error)) == ("auth", True)
    assert "wrong-one" not in str(error)


def test_a_neighbours_dashboard_is_not_given_the_token(dashboard, monkeypatch):
    dashboard.token = TOKEN
    monkeypatch.setenv("RAY_AUTH_TOKEN", TOKEN)
    neighbour = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: neighbour)
    assert "may be someone else's" in str(failure(through_head(dashboard)))
    assert TOKEN not in repr(dashboard.requests)


def test_flags_and_variables_name_clusters(monkeypatch):
    assert discovered("tcp://dask:8786") == []
    assert discovered("HTTP://Head:8265/#/overview") == ["http://head:8265"]
    assert discovered("https://hub/user/Al/proxy/8265/") == ["https://hub/user/Al/proxy/8265"]
    for value, expected in (("auto", []), ("a b", []), ("Head:6379", ["head:6379"])):
        monkeypatch.setenv("RAY_ADDRESS", value)
        assert discovered() == expected
        assert bool(Ray(Settings()).checkup()) == (value == "a b")


@pytest.mark.parametrize("url", ["http://", "http://head:0", "http://al:hunter2@head:8265"])
def test_a_bad_url_is_wrong_usage(url):
    with pytest.raises(UsageError, match="http://HOST:8265") as caught:
        discovered(url)
    assert "hunter2" not in str(caught.value)


def test_the_address_file_counts_only_while_its_head_listens(head, tmp_path):
    address = f"127.0.0.1:{head.getsockname()[1]}"
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray/ray_current_cluster").write_text(address)
    assert discovered() == [address]
    head.close()
    assert discovered() == []
