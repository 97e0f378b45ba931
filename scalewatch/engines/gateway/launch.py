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
    folder = os.path.basename(job.folder.rstrip("/"))
    stated_name = _stated_name(script, job)
    name = stated_name
    if not name and _GENERATED.fullmatch(folder):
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
            if not (stated_name or _GENERATED.fullmatch(worker)):
                return None  # a folder's name alone is too little to go by
            reachable = ((SCHEDULER, address),) if address and not job.network else ()
            launch = launch._replace(
                options=launch.options + reachable,
                names=(worker,) if is_name(worker) else (),
                on_cancel="replaced",
            )
            return with_other_work(launch, program, [command])
    return None


def _stated_name(script: Script, job: Job) -> str:
    """The name of the cluster, as a variable or a label gives it."""
    name = dict(script.env).get(_NAME_VARIABLE, "")
    label = dict(script.labels).get(_LABEL, "")
    if label and "." not in name:  # on Kubernetes the server calls it NAMESPACE.LABEL
        namespace = job.id.partition("/")[0]
        return f"{namespace}.{label}"
    return name


def _worker_arguments(command: Command) -> tuple[str, str] | None:
    """The scheduler's address and the worker's name."""
    words = command.words
    for at, word in enumerate(words[:-4]):
        shape = (words[at + 1], words[at + 3])
        if word.startswith("tls://") and shape == ("--dashboard-address", "--name"):
            address = spelled(word) if is_literal(word) else ""
            return address, words[at + 4]
    return None
