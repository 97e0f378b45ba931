"""Recognises the jobs and pods that Gateway starts."""

import os
import re

from scalewatch.engines.dask.commands import spelled
from scalewatch.engines.shell import Command, is_literal, read_script, with_other_work
from scalewatch.model.jobs import Job, Script
from scalewatch.model.launches import Launch

TITLE = "GatewayCluster"
# Options of a target.
STAGING = "staging"
SCHEDULER = "scheduler"

_PRELOAD = "dask_gateway.scheduler_preload"
_NAME_VARIABLE = "DASK_GATEWAY_CLUSTER_NAME"
_LABEL = "gateway.dask.org/cluster"
_GENERATED = re.compile(r"[0-9a-f]{32}")
# A name becomes part of a URL and of a TLS server name.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")


def is_name(text: object) -> bool:
    return isinstance(text, str) and bool(_NAME.fullmatch(text))


def recognise(script: Script, job: Job) -> Launch | None:
    """Sites rename jobs and wrap commands, so it goes by the arguments that Gateway adds."""
    name, label = dict(script.env).get(_NAME_VARIABLE, ""), dict(script.labels).get(_LABEL, "")
    folder = os.path.basename(job.folder.rstrip("/"))
    is_stated = bool(name or label)
    if label and "." not in name:  # on Kubernetes the server calls it NAMESPACE.LABEL
        name = f"{job.id.partition('/')[0]}.{label}"
    elif not name and _GENERATED.fullmatch(folder):
        name = folder
    if not is_name(name):
        return None
    program = read_script(script)
    launch = Launch(
        "gateway",
        launcher="dask-gateway",
        title=TITLE,
        address=name,
        options=((STAGING, job.folder),) if folder == name else (),
        everywhere=True,
    )
    if any(_PRELOAD in command.words for command in program.commands):
        return launch._replace(workers=0, runs_scheduler=True, other_work="the scheduler")
    for command in reversed(program.commands):
        if found := _worker_arguments(command):
            address, worker = found
            if not (is_stated or _GENERATED.fullmatch(worker)):
                return None  # a folder's name alone is too little to go by
            reachable = ((SCHEDULER, address),) if address and not job.network else ()
            launch = launch._replace(
                options=launch.options + reachable,
                names=(worker,) if is_name(worker) else (),
                on_cancel="replaced",
            )
            return with_other_work(launch, program, [command])
    return None


def _worker_arguments(command: Command) -> tuple[str, str] | None:
    """The scheduler's address and the worker's name."""
    words = command.words
    for at, word in enumerate(words[:-4]):
        shape = (words[at + 1], words[at + 3])
        if word.startswith("tls://") and shape == ("--dashboard-address", "--name"):
            return spelled(word) if is_literal(word) else "", words[at + 4]
    return None
