"""A new batch system or engine is its package and one registry line."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[3]
WITH_TOYS = """
import sys
from scalewatch.batch.registry import BATCH_SYSTEMS
from scalewatch.engines.registry import ENGINES

BATCH_SYSTEMS["toy"] = "tests.toys.batch"
ENGINES["clockwork"] = "tests.toys.engine"

from scalewatch.cli import main
sys.exit(main())
"""
SLACK = "clockwork: the spring is slack\nclockwork: goodbye\n"


@pytest.fixture
def queue(tmp_path):
    """Job 1 works, 2 is dead, and 3 has ended."""
    for job_id, state, log in [
        (1, "running", "clockwork: ticking\n"),
        (2, "running", SLACK),
        (3, "ended", "toybox: full\n"),
    ]:
        script = f"clockwork-worker toy://192.0.2.1:7 w{job_id}"
        (tmp_path / f"{job_id}.json").write_text(json.dumps({"state": state, "script": script}))
        (tmp_path / f"{job_id}.log").write_text(log)
    (tmp_path / "workers").write_text("w1\n")
    return tmp_path


@pytest.fixture
def scalewatch(queue):
    def run(*argv, stdin="", code=1):
        done = subprocess.run(
            [sys.executable, "-c", WITH_TOYS, *argv],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=CHECKOUT,
            env=os.environ | {"TOY_QUEUE": str(queue)},
            timeout=60,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in argv else done.stdout

    return run


def test_status_joins_its_jobs_with_its_workers(scalewatch):
    (cluster,) = scalewatch("status", "--json", "--batch", "toy")["clusters"]
    assert cluster["engine"] == "clockwork"
    assert {job["id"]: (job["verdict"], job["cause"]) for job in cluster["jobs"]} == {
        "1": ("working", None),
        "2": ("zombie", "unwound"),
        "3": ("ended", "out-of-memory"),
    }


def test_a_job_is_explained_in_its_systems_own_words(scalewatch):
    dead = scalewatch("explain", "2", "--json", "--batch", "toybox")
    assert (dead["cause"], dead["advice"]) == ("unwound", "Wind it up before it starts.")
    assert "its spring has run down" in dead["summary"]
    ended = scalewatch("explain", "3", "--json", "--batch", "toy")
    assert ended["advice"] == "Ask for a bigger toy box."


@pytest.mark.parametrize(
    ("log", "cause", "advice"),
    [
        ("toybox: lights out", "bedtime", "Submit it earlier."),
        ("clockwork: Address in use", "port-in-use", "Give each clockwork worker its own key."),
        ("sh: 1: clockwork-worker: not found", "bad-command", "Load the module"),
    ],
)
def test_so_is_a_log_without_its_job(scalewatch, log, cause, advice):
    answer = scalewatch("explain", "-", "--json", stdin=log)
    assert answer["cause"] == cause
    assert answer["advice"].startswith(advice)


def test_clean_cancels_only_the_dead_job(scalewatch, queue):
    # The toy offers no probe, so its zombie is only presumed, and needs a chosen limit.
    clean = ("clean", "--yes", "--json", "--batch", "toy")
    assert scalewatch(*clean, code=0)["cancelled"] == []
    assert scalewatch(*clean, "--zombie-after", "5m", code=0)["cancelled"] == ["2"]
    assert sorted(path.stem for path in queue.glob("*.json")) == ["1", "3"]


def test_help_and_reports_know_of_them(scalewatch):
    assert "toy" in scalewatch("--help", code=0).replace(",", " ").split()
    assert "pytest " in scalewatch("report", "--batch", "toy")
