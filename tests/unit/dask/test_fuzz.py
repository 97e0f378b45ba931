import subprocess
import sys
from pathlib import Path


def test_hostile_input_raises_nothing_unexpected_and_fits_in_memory():
    done = subprocess.run(
        [sys.executable, "-m", "tests.unit.dask.fuzz", "1000"],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    launches, views = map(int, done.stdout.split())
    assert 100 < launches < 1000
    assert 100 < views < 1000
