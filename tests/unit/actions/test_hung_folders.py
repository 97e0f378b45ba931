"""Folders that hang must not take scalewatch's own files with them."""

import contextlib
import os
import threading

import pytest

from scalewatch.actions.carry_out import carry_out
from scalewatch.actions.planning import plan_clean
from scalewatch.actions.saved_timeouts import SavedTimeout, SavedTimeouts
from scalewatch.host import deadline, files, private
from scalewatch.model.errors import SourceError


def waiting_threads():
    return [thread for thread in threading.enumerate() if thread.name == "deadline"]


@pytest.fixture
def hang():
    """Leaves a call on a path stuck until the test ends."""
    gate, before = threading.Event(), waiting_threads()

    def leave_stuck(path, group=None):
        with contextlib.suppress(SourceError):
            files.on_disk(str(path), gate.wait, 0, group=group)

    yield leave_stuck
    gate.set()
    for thread in set(waiting_threads()).difference(before):
        thread.join()


def test_hung_folders_block_neither_home_nor_log_nor_timeouts(site, hang, private_home):
    site.add_zombie(1)
    monitor = site.monitor()
    (cluster,) = monitor.assessment.clusters
    SavedTimeouts().save(SavedTimeout(cluster.id, cluster.snapshot.id, 300.0))
    (private_home / "settings").write_text("mine")
    before = len(waiting_threads())

    hang(private_home / "worker.log", "logs")
    for number in range(100):
        hang(private_home / f"run-{number}" / "worker.log", "logs")
        hang(f"/scratch/run-{number}/scheduler.json")

    assert len(waiting_threads()) - before <= 2 * deadline.MOST_STUCK
    with pytest.raises(SourceError, match="was not tried"):
        files.read_log("/elsewhere/worker.log")
    assert files.read_text(str(private_home / "settings")) == "mine"
    saved = SavedTimeouts()
    saved.reload()
    assert saved.of(cluster).seconds == 300
    outcome = carry_out(monitor, plan_clean(monitor.assessment))
    assert (outcome.done, outcome.notes) == (("1",), ())
    assert os.path.exists(os.path.join(private.state_folder(), "actions.jsonl"))


def test_a_log_in_the_home_folder_counts_as_a_log(hang, private_home):
    (private_home / "worker.log").write_text("started")
    hang(private_home / "other.log", "logs")
    with pytest.raises(SourceError, match="still not answering"):
        files.read_log(str(private_home / "worker.log"))


def test_saved_timeouts_stay_while_their_file_hangs(site, hang):
    site.add_idle(1)
    (cluster,) = site.monitor().assessment.clusters
    saved = SavedTimeouts()
    saved.save(SavedTimeout(cluster.id, cluster.snapshot.id, 300.0))

    hang(saved.path, "state")
    saved.reload()

    assert saved.of(cluster).seconds == 300
    assert "not answering" in saved.problem


def test_an_action_goes_ahead_while_its_log_hangs(site, hang):
    site.add_zombie(1)
    monitor = site.monitor()
    hang(os.path.join(private.state_folder(), "actions.jsonl"), "state")

    outcome = carry_out(monitor, plan_clean(monitor.assessment))

    spare = os.path.join(monitor.folder.path, "log", "actions.jsonl")
    assert outcome.done == ("1",)
    assert spare in outcome.notes[0]
    assert len(files.read_text(spare).splitlines()) == 2
