"""The sample logs, each with its label."""

import csv
from pathlib import Path
from typing import NamedTuple

from scalewatch.analysis import causes
from scalewatch.model.logs import LogText
from scalewatch.monitor.systems import read_facts, registered

FOLDER = Path(__file__).parents[2] / "samples" / "logs"
STARTED = """\
distributed.nanny - INFO -         Start Nanny at: 'tcp://192.0.2.7:4000'
distributed.worker - INFO -       Start worker at:   tcp://192.0.2.7:4001
distributed.worker - INFO - Waiting to connect to:   tcp://192.0.2.1:8786
"""
JOINED = STARTED + "distributed.worker - INFO -         Registered to:   tcp://192.0.2.1:8786\n"


class Sample(NamedTuple):
    name: str
    text: str
    cause: str | None
    fatal: bool | None = None  # None when either will do


def facts(text):
    return read_facts(LogText(text))


def decide(job, log):
    return causes.decide(job, log, registered())


def _from_threads():
    with (FOLDER / "cases.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            yield Sample(row["file"], (FOLDER / row["file"]).read_text("utf-8"), row["expected"])


def _further():
    for part in (FOLDER / "further.txt").read_text("utf-8").split("\n=== ")[1:]:
        heading, _, text = f"{part}\n".partition("\n")
        name, cause, *fate = heading.split()
        text = text.replace("@started\n", STARTED).replace("@joined\n", JOINED)
        yield Sample(
            name, text, None if cause == "unknown" else cause, (fate or None) and fate == ["fatal"]
        )


FROM_THREADS = list(_from_threads())
FURTHER = list(_further())
BY_NAME = {sample.name: sample.text for sample in FROM_THREADS + FURTHER}
