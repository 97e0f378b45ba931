"""From a log, or a history that an earlier release wrote, to every output and stored file."""

import json
from pathlib import Path

import pytest

from scalewatch.cli import main
from scalewatch.host.private import state_folder
from scalewatch.monitor.history import History
from scalewatch.monitor.log_lines import log_lines
from tests import fakes
from tests.builders import NOW
from tests.unit.host.secret_forms import FORMS, SECRETS, filled

STORED = Path(__file__).parents[2] / "samples/stored"
# Only a line at a time is kept of a log, so a name on the line before is not seen.
ONE_LINE_FORMS = [form for form in FORMS.strip("\n").split("\n") if "<NL>" not in form]
WORDS = {word for form in ONE_LINE_FORMS for word in filled(form)[1]}


def leaks(text):
    return sorted(word for word in WORDS if word in text)


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr("scalewatch.cli.dispatch.end_on_signals", lambda: None)
    return fakes.install(monkeypatch)


def test_no_secret_in_a_log_is_shown_or_stored(site, tmp_path, private_home, capsys):
    for number, form in enumerate(ONE_LINE_FORMS):
        log, ended_log = tmp_path / f"{number}.out", tmp_path / f"e{number}.out"
        line = filled(form)[0]
        for path in (log, ended_log):
            path.write_text(f"{line}\n/bin/python: No module named distributed; {line}\n")
        site.add(f"e{number}", "ended", failed=True, exit_code=1, logs=(str(ended_log),))
        site.add_zombie(number, logs=(str(log),))
    monitor = site.monitor()
    views = [view for cluster in monitor.assessment.clusters for view in cluster.jobs]
    assert len(views) == 2 * len(ONE_LINE_FORMS)
    assert leaks(str([log_lines(monitor.adapters, view, "") for view in views])) == []
    main(["explain", str(tmp_path / "0.out")])
    for command in ("report", "status", "status --json", "explain e0", "clean --yes"):
        main(command.split())

    shown = capsys.readouterr().out
    assert "| /bin/python: No module named distributed; SECRET_KEY=[redacted]" in shown
    assert leaks(shown) == []
    stored = {path: path.read_text() for path in private_home.rglob("*") if path.is_file()}
    assert {path.name: leaks(text) for path, text in stored.items() if leaks(text)} == {}
    marked = [str(path) for path, text in stored.items() if "[redacted]" in text]
    for kind in ("/history/", "/actions.jsonl", "/run/scalewatch/logs-"):
        assert any(kind in path for path in marked), kind


def test_what_an_earlier_release_stored_is_redacted_when_read():
    ended, log, event = map(json.loads, (STORED / "history-1.jsonl").read_text().splitlines())
    said = f"DB_PASS={SECRETS['<S>']}"
    ended["job"] |= {"name": said, "reason": f"failed: {said}"}
    ended["launch"] |= {"title": said, "names": [said]}
    # That release hid only the first word of a password.
    log["log"] |= {"evidence": [said], "last_lines": ['password="[redacted] zebu stapler"']}
    event["move"] |= {"name": said, "reason": said}
    path = Path(state_folder(), "history/2027-01-15T08.jsonl")
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in (ended, log, event)))

    history = History()
    read = history.ended_jobs("slurm", NOW), history.logs(NOW)
    events = history.worker_events("Scheduler-1", NOW)
    assert leaks(str((read, events))) == []
    (job,) = read[0][0]
    assert (job.script_key, job.name) == ("12@1799999900", "DB_PASS=[redacted]")
    assert read[1]["/w/slurm-12.out"].last_lines == ('password="[redacted]"',)
    assert events[0].reason == "DB_PASS=[redacted]"
