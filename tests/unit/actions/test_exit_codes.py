"""`clean` and `guard`, as commands."""

import json
import os
import signal
import threading

import pytest

from scalewatch.actions import enforcer
from scalewatch.actions.saved_timeouts import SavedTimeouts
from scalewatch.analysis.assess import Assessor
from scalewatch.cli import guard as guard_module
from scalewatch.cli import main
from scalewatch.cli.guard_report import Reporter
from scalewatch.model.errors import SourceError


@pytest.fixture(autouse=True)
def keep_signal_handlers(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)


@pytest.fixture
def clean(capsys):
    def run(*flags):
        code = main(["clean", "--json", *flags])
        return code, json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def guard(monkeypatch, capsys):
    """Runs `guard` until `condition(its output)` holds, and then presses Ctrl+C."""
    monkeypatch.setattr(enforcer, "FIRST_TURN_SECONDS", 0.0)
    monkeypatch.setattr(enforcer, "TURN_SECONDS", 0.01)
    monkeypatch.setattr(guard_module, "_LOOK_SECONDS", 0.01)
    report = Reporter.report

    def run(*flags, condition):
        printed, interrupted = [], []

        def report_and_interrupt(self, assessment):
            report(self, assessment)
            printed.append(capsys.readouterr().out)
            if not interrupted and condition("".join(printed)):
                interrupted.append(True)
                raise KeyboardInterrupt

        monkeypatch.setattr(Reporter, "report", report_and_interrupt)
        code = main(["guard", "--for", "60s", *flags])
        assert interrupted, "".join(printed)
        return code, "".join(printed) + capsys.readouterr().out

    return run


def says(words):
    return lambda printed: words in printed


def test_clean_takes_the_proven_and_leaves_the_presumed(site, clean):
    site.add_zombie(1)
    site.add_presumed_zombie(2)
    code, result = clean("--yes")
    assert (code, result["cancelled"], result["spared"]) == (0, ["1"], ["2"])
    assert clean("--yes", "--zombie-after", "1h")[1]["cancelled"] == ["2"]


def test_a_dry_run_sends_nothing(site, clean):
    site.add_zombie(1)
    code, result = clean("--dry-run")
    assert (code, result["planned"], site.cancelled) == (0, ["1"], [])


def test_clean_exits_1_when_a_cancel_is_refused(site, clean):
    site.add_zombie(1)
    site.batch.refusals["1"] = "access denied"
    code, result = clean("--yes")
    assert (code, result["failed"]) == (1, ["1"])


@pytest.mark.parametrize("side", ["queue", "scheduler"])
def test_clean_exits_3_when_a_source_stops_answering_at_the_recheck(site, clean, side):
    site.add_zombie(1)
    faults, method = (site.batch.faults, "list_jobs")
    if side == "scheduler":
        faults, method = (site.engine.faults, "read")
    faults.on(method, SourceError("no answer", "timeout"), skip=1)

    code, result = clean("--yes")

    assert (code, result["planned"], site.cancelled) == (3, ["1"], [])


def test_clean_exits_3_when_a_cancel_cannot_be_verified(site, clean):
    site.add_zombie(1)
    site.batch.faults.on("cancel", lambda: site.batch.faults.on("list_jobs", SourceError("down")))
    code, result = clean("--yes")
    assert (code, result["failed"]) == (3, ["1"])


def test_guard_exits_0_after_cleaning(site, guard):
    site.add_zombie(1)
    assert guard("--clean", condition=says("Cancelled 1 job: 1."))[0] == 0


def test_guard_exits_1_after_a_refused_cancel(site, guard):
    site.add_zombie(1)
    site.batch.refusals["1"] = "access denied"
    assert guard("--clean", condition=says("Could not cancel 1: access denied"))[0] == 1


def test_guard_exits_1_although_its_enforcer_recovered(site, guard, monkeypatch):
    site.add_idle(1)
    real = enforcer.overdue
    monkeypatch.setattr(enforcer, "overdue", lambda *_: 1 / 0)

    def mend_once_shown(printed):
        if "Nothing is enforced" in printed:
            monkeypatch.setattr(enforcer, "overdue", real)
        return "Released 1 job" in printed

    code, printed = guard("--idle", "5m", condition=mend_once_shown)

    assert code == 1
    assert "Enforcing failed during this run: scalewatch itself failed (ZeroDivision" in printed


def test_guard_exits_3_although_its_analysis_recovered(site, guard, monkeypatch):
    site.add_working(1)
    real = Assessor.assess

    def break_then_mend(printed):
        if "ZeroDivisionError" not in printed:
            monkeypatch.setattr(Assessor, "assess", lambda *_: 1 / 0)
            return False
        monkeypatch.setattr(Assessor, "assess", real)
        return printed.count("jobs running") > 1

    code, printed = guard("--clean", condition=break_then_mend)

    assert code == 3
    assert "Watching failed during this run" in printed


def test_guard_exits_3_although_a_poller_recovered(site, guard):
    site.add_working(1)
    site.batch.faults.on("list_jobs", KeyError(), skip=1)

    def mend_once_shown(printed):
        if "KeyError" in printed:
            site.batch.faults.clear()
            site.add_working(2)
        return "jobs running 2" in printed

    code, printed = guard("--clean", condition=mend_once_shown)

    assert code == 3
    assert "Watching failed during this run: scalewatch itself failed (KeyError" in printed


def test_guard_exits_3_when_its_queue_stops_answering(site, guard):
    site.add_working(1)
    site.batch.faults.on("list_jobs", SourceError("down"), skip=1)
    assert guard("--clean", condition=says("slurm cannot be read: down"))[0] == 3


def test_guard_exits_3_when_the_saved_timeouts_cannot_be_read(site, guard):
    site.add_idle(1)
    os.makedirs(SavedTimeouts().path)
    assert guard("--idle", "saved", condition=says("Saved timeouts cannot be read"))[0] == 3


def test_guard_exits_1_when_it_leaves_an_action_hanging(site, guard, monkeypatch):
    site.add_zombie(1)
    gate = threading.Event()
    site.batch.faults.on("cancel", gate.wait)
    monkeypatch.setattr(guard_module, "_FINISH_SECONDS", 0.01)

    code, printed = guard("--clean", condition=lambda _: site.batch.faults.calls["cancel"])

    gate.set()
    for thread in threading.enumerate():
        if thread.name == "enforce":
            thread.join(10)
    assert code == 1
    assert "still under way" in printed
