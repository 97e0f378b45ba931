"""Answers that a healthy pool does not give, from stand-in commands; and event logs."""

import contextlib
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from scalewatch.batch.htcondor import events, logs
from scalewatch.batch.htcondor.system import HTCondor
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job
from scalewatch.settings import Settings

STOPPED = Path(__file__).parents[2] / "samples/htcondor/condor_q_schedd_stopped.stderr"


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o700)

    undefined = ("SCHEDD_NAME", "SCHEDD_DAEMON_AD_FILE", "DAEMON_LIST", "JOB_QUEUE_LOG")
    complaints = "".join(f"echo Not defined: {name} >&2\n" for name in undefined)
    write("condor_config_val", f"{complaints}echo AP1; echo here; echo cm; exit 1")
    write("condor_status", """echo '[{"ScheddName": "ap1.example"}, {"ScheddName": "ap2"}]'""")
    write("condor_q", "")
    write("condor_history", "")
    return write


def list_jobs(index=0):
    system = HTCondor(Settings())
    return system.list_jobs(system.find().queues[index], fresh=False)


def test_the_default_schedd_is_listed_once_under_its_full_name(command):
    names = [ref.name for ref in HTCondor(Settings()).find().queues]
    assert names == ["htcondor ap1.example", "htcondor ap2"]


def test_silence_with_success_is_an_empty_queue_to_read_again_in_a_minute(command):
    assert list_jobs() == ((), 60, ())


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("exit 1", "other"),
        ("echo '[]'; exit 1", "other"),
        (f"/bin/cat {STOPPED} >&2; exit 1", "timeout"),
        (f"/bin/cat {STOPPED} >&2", "timeout"),
        ("echo AUTHENTICATE:1003:Failed to authenticate with any method >&2; exit 1", "auth"),
        ("""echo '[{"ClusterId": 1'""", "protocol"),
        ("""echo '[{"ClusterId": 1}]'""", "protocol"),
        ("echo '[1]'", "protocol"),
    ],
)
def test_a_failed_query_is_never_an_empty_queue(command, body, kind):
    command("condor_q", body)
    with pytest.raises(SourceError) as raised:
        list_jobs()
    assert raised.value.kind == kind


def test_a_silent_collector_is_a_failed_source_beside_the_default_schedd(command):
    command("condor_status", "echo Failed to connect >&2; exit 1")
    assert list_jobs(0).jobs == ()
    with pytest.raises(SourceError, match="other schedds cannot be found"):
        list_jobs(1)


def test_a_schedd_that_the_collector_forgets_is_still_polled(command):
    system = HTCondor(Settings())
    before = system.find()
    command("condor_status", """echo '[{"ScheddName": "ap1.example"}]'""")
    assert system.find() == before


def test_unreadable_history_is_only_a_note(command):
    command("condor_history", "echo no history file >&2; exit 1")
    assert "no history file" in list_jobs().notes[0]


def test_event_logs_stir_for_changes_and_not_for_memory_updates(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "_PAUSE_SECONDS", 0)
    log, followed = tmp_path / "worker-1.log", events.EventLogs()

    def append(event):
        with log.open("a") as file:
            file.write(f"{event} (001.000.000) 2026-01-01 00:00:00 text\n...\n")

    append("000")
    for path in (log, tmp_path):
        os.utime(path, (0, 0))
    assert not followed.follow({str(log), ""}, time.time())
    assert not followed.follow({str(tmp_path / "elsewhere.log")}, time.time())
    assert followed.follow({str(log)}, time.time())
    assert not followed.has_changed()
    append("006")
    assert not followed.has_changed()
    append("012")
    assert followed.has_changed()

    followed.follow({str(log)}, time.time())
    assert not followed.has_changed()
    (tmp_path / "worker-2.log").touch()
    assert followed.has_changed()


def test_sandbox_logs_are_rationed_and_each_gets_its_turn(command, monkeypatch):
    command("condor_tail", "")
    clock, fetched, sandboxes = SimpleNamespace(), [], logs.Sandboxes()
    monkeypatch.setattr(logs, "time", clock)
    monkeypatch.setattr(logs, "tail", lambda _, number, __: fetched.append(number) or "text")
    for seconds in range(0, 180, 5):
        clock.monotonic = lambda now=seconds: now
        for number in range(30):
            job = Job(f"{number}.0@ap", "htcondor", "worker", "running")
            with contextlib.suppress(SourceError):
                sandboxes.read(job, f"sandbox:{job.id}/0/stderr", "")
        assert len(fetched) == 10 * (seconds // 60 + 1)
    assert len(set(fetched)) == 30
