"""The slow-join situation at full size."""

from tests.builders import Replay, job, worker
from tests.unit.causes.samples import facts

JOBS = 100


def joins_after_seconds(number):
    """49 have joined at 15 minutes, and all at 60."""
    return 20 + 880 * number / 49 if number <= 49 else 900 + 2700 * (number - 49) / 51


def slow_join():
    """Yields each minute from 1 to 60, with the replay as it then stands."""
    replay, numbers = Replay(), range(1, JOBS + 1)
    replay.logs = dict.fromkeys((f"{number}.log" for number in numbers), facts(""))
    for minute in range(1, 61):
        seconds = minute * 60.0
        jobs = [job(number, hosts=(f"n{number}",), run_seconds=seconds) for number in numbers]
        ages = {number: seconds - joins_after_seconds(number) for number in numbers}
        workers = [worker(number, age_seconds=age) for number, age in ages.items() if age >= 0]
        yield minute, replay.wait(60).queue(jobs).scheduler(workers)
