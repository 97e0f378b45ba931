"""What is asked of a Gateway and how its answers are worded, with its HTTP replies stood in for."""

import base64
import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scalewatch.engines.gateway import client_settings
from scalewatch.engines.gateway.engine import Gateway
from scalewatch.engines.gateway.server import Server
from scalewatch.host import http
from scalewatch.model.errors import REFUSALS, SourceError, UsageError
from scalewatch.model.launches import Target
from scalewatch.model.workers import BatchSide, SchedulerSnapshot
from scalewatch.settings import Settings

URL, SECRET = "http://gateway.test:8000", "s3cret-word"
RUNNING = http.Reply(200, b'{"a1": {"status": "RUNNING"}, "b2": {"status": "PENDING"}}')


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The user's Dask settings, with none from anywhere else."""
    for name in [name for name in os.environ if name.startswith(("DASK_", "JUPYTERHUB_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(client_settings, "_places", lambda: [str(tmp_path)])
    return tmp_path


@pytest.fixture
def answer(monkeypatch):
    """Sets the replies, of which the last repeats, and returns the requests as they are made."""

    def set_replies(*replies):
        requests = []

        def get(url, *, headers, **_):
            reply = replies[min(len(requests), len(replies) - 1)]
            requests.append((url, headers.get("Authorization")))
            if isinstance(reply, Exception):
                raise reply
            return reply

        monkeypatch.setattr(http, "get", get)
        return requests

    return set_replies


def asks_for(kind):
    return http.Reply(401, b"{}", kind)


def named(*urls):
    return Gateway(Settings(gateways=urls or (URL,)))


def failure_of(call, *arguments):
    with pytest.raises(SourceError) as caught:
        call(*arguments)
    assert SECRET not in str(caught.value)
    return caught.value


def test_nothing_is_asked_when_no_gateway_is_named(answer, folder):
    requests = answer(RUNNING)
    (folder / "gateway.yaml").write_text(f"# gateway:\n#   address: {URL}\n")
    engine, target = Gateway(Settings()), Target("gateway", "a1", options=(("gateway", URL),))
    assert engine.discover() == ()
    assert "--gateway URL" in str(failure_of(engine.read, target, None, None))
    answers = engine.release(target, SchedulerSnapshot("x"), {"7": ()}, BatchSide(), None)
    assert answers["7"].then == "refused"
    assert requests == []


def test_variables_beat_files_and_templates_are_filled(answer, folder, monkeypatch):
    requests = answer(asks_for("Basic"), RUNNING)
    kwargs = {"username": "ann", "password": "{WORD}"}
    section = {"address": "http://old.test", "auth": {"kwargs": kwargs}}
    (folder / "a.json").write_text(json.dumps({"gateway": section}))
    monkeypatch.setenv("DASK_GATEWAY__ADDRESS", URL)
    monkeypatch.setenv("WORD", SECRET)
    assert Gateway(Settings()).discover() == (Target("gateway", "a1"),)
    login = base64.b64encode(f"ann:{SECRET}".encode()).decode()
    assert requests == [(f"{URL}/api/v1/clusters/", sent) for sent in (None, f"Basic {login}")]


@pytest.mark.parametrize(("kind", "is_sent"), [("jupyterhub", True), ("Basic", False)])
def test_a_hub_token_goes_only_to_a_server_that_asks_for_one(answer, monkeypatch, kind, is_sent):
    monkeypatch.setenv("JUPYTERHUB_API_TOKEN", SECRET)
    requests = answer(asks_for(kind), RUNNING)
    named().discover()
    assert (SECRET in repr(requests)) == is_sent


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (asks_for("Negotiate"), "wants Kerberos"),
        (asks_for("Basic"), "wants a password"),
        (http.Reply(503, b""), "it has stopped"),
        (http.Reply(302, b""), "redirects"),
        (http.Reply(200, b"<html>"), "does not answer as a Dask Gateway"),
        (http.Reply(404, b""), "does not answer as a Dask Gateway"),
        (http.Reply(400, SECRET.encode()), "HTTP 400"),
    ],
)
def test_each_failure_is_named(answer, reply, words):
    answer(reply)
    assert words in str(failure_of(named().discover))


@pytest.mark.parametrize(
    ("reply", "has_ended"),
    [
        (http.Reply(200, b'{"status": "FAILED"}'), True),
        (http.Reply(200, b'{"status": "STOPPED"}'), True),
        (http.Reply(200, b'{"status": "STOPPING"}'), False),
        (http.Reply(200, b'{"status": "PENDING"}'), False),
        (http.Reply(404, b"{}"), False),
        (asks_for("Basic"), False),
        (SourceError("nothing listens", "no-listener"), False),
    ],
)
def test_only_gateways_own_word_ends_a_cluster(answer, reply, has_ended):
    answer(reply)
    kind = failure_of(named().read, Target("gateway", "a1"), None, None).kind
    assert (kind == "ended") == has_ended
    assert kind not in REFUSALS


def test_one_failing_gateway_hides_neither_itself_nor_another(answer):
    answer(RUNNING, asks_for("Negotiate"))
    engine = named(URL, "http://other.test")
    cluster, failing = engine.discover()
    assert cluster.address == "a1"
    assert "Kerberos" in str(failure_of(engine.read, failing, None, None))


@pytest.mark.parametrize(
    "url", ["gateway:8000", "http://", f"http://ann:{SECRET}", f"http://h/?token={SECRET}"]
)
def test_a_bad_flag_is_wrong_usage_and_is_not_quoted(url):
    with pytest.raises(UsageError, match="--gateway is not a Gateway's URL") as caught:
        named(url).discover()
    assert SECRET not in str(caught.value)


def test_broken_settings_are_placed_without_being_quoted(folder):
    (folder / "gateway.yaml").write_text(f"gateway:\n  password: [{SECRET}\n")
    assert "gateway.yaml is not valid YAML" in str(failure_of(Gateway(Settings()).discover))


@pytest.mark.parametrize(
    ("url", "setting", "expected"),
    [
        ("https://hub.test/services/dask-gateway", "", ("hub.test", 443)),
        (URL, "8786", ("gateway.test", 8786)),
        (URL, "gateway://traefik.team:80", ("traefik.team", 80)),
    ],
)
def test_the_proxy_is_where_gateways_client_would_look(url, setting, expected):
    assert Server(url, "", {"proxy-address": setting}).proxy() == expected


@settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.text("abc{}[]:&*'-\n 1", max_size=30), st.text(max_size=20))
def test_any_settings_give_clusters_or_a_message(answer, folder, text, address):
    answer(RUNNING)
    for content in (f"gateway: {text}", json.dumps({"gateway": {"address": f"http://{address}"}})):
        (folder / "gateway.yaml").write_text(content)
        try:
            outcome = Gateway(Settings()).discover()
        except SourceError as error:
            outcome = str(error)
        assert outcome in ((), (Target("gateway", "a1"),)) or "gateway." in outcome


def test_worker_logs_in_the_staging_folder_are_watched(folder):
    for name in ("dask-worker-w1.log", "dask-scheduler-a1.log", "dask.pem"):
        (folder / name).touch()
    engine = Gateway(Settings())
    watched = engine.short_lived_logs(Target("gateway", "a1", options=(("staging", str(folder)),)))
    assert watched == (str(folder / "dask-worker-w1.log"),)
    deleted = (("staging", str(folder / "deleted")),)
    assert engine.short_lived_logs(Target("gateway", "a1", options=deleted)) == ()


def test_a_new_staging_folder_calls_for_an_early_queue_reading(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    engine = Gateway(Settings())
    assert [engine.last_change_at(), engine.last_change_at()] == [0, 0]
    (folder / ".dask-gateway/a1").mkdir(parents=True)
    assert engine.last_change_at() == engine.last_change_at() > 0
