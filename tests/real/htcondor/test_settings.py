"""Clients on a machine whose pool is absent, stopped or misconfigured."""

import pytest

from tests.lab.htcondor import CONFIG, FIRST
from tests.real.htcondor.scene import user_with


@pytest.fixture(params=["commands", "htcondor2", "htcondor"])
def user(request, pool):
    with user_with(pool, request.param) as alice:
        yield alice


def failures(user, settings=None):
    env = {"CONDOR_CONFIG": user.write("condor_config", settings)} if settings else {}
    return {s["name"]: s["error"] for s in user.status(env=env)["sources"] if not s["ok"]}


def test_no_settings_at_all_is_not_a_failure(user):
    aside = CONFIG.rename(CONFIG.with_name("aside"))
    try:
        assert failures(user) == {}
    finally:
        aside.rename(CONFIG)


def test_a_pool_that_was_never_started_is_absent_but_a_stopped_one_has_failed(user):
    settings = f"""
        DAEMON_LIST = MASTER COLLECTOR SCHEDD
        COLLECTOR_HOST = {FIRST}:9
        DEFAULT_DOMAIN_NAME = test
        LOCAL_DIR = {user.home}
    """
    assert failures(user, settings) == {}

    user.write("spool/job_queue.log", "")
    user.env["XDG_RUNTIME_DIR"] = user.folder("later")
    assert set(failures(user, settings)) == {f"htcondor {FIRST}", "htcondor collector"}


def test_a_malformed_settings_file_is_named(user):
    (error,) = failures(user, "this is not a setting\n").values()
    assert "condor_config" in error
