"""What a job runs, from its executable and arguments."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from hashlib import blake2b

from scalewatch.batch.htcondor.reader import HELD, IDLE, RUNNING, Ad, number, string
from scalewatch.host import files
from scalewatch.host.text import decode
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Pairs, Script
from scalewatch.model.systems import WorkerProcess

_SHELL = re.compile(r"(?:ba|da|k|z)?sh")
_SHELL_FIRST_LINE = re.compile(rb"#![^\n]*[/ ](?:ba|da|k|z)?sh\b")
# Programs that are known by name, even where a shell script wraps them.
_PROGRAM = re.compile(r"(?:python|pypy)[\d.]*|env|apptainer|singularity")
_WORD = re.compile(r"(?:[^\s']+|'[^']*')+")
_QUOTED = re.compile(r"'((?:[^']|'')*)'")
_NAME_NUMBER = re.compile(r"(--name' '[^' ]*-)[0-9]+(?=' ')")

# A path to its text (None if it is not a shell script) and when it was modified.
ReadFile = Callable[[str], tuple[str | None, float] | SourceError]


def split_arguments(text: str) -> list[str]:
    """HTCondor's own quoting: single quotes group, '' inside them is a quote, and nothing else."""
    if "''" not in text:
        return [word.replace("'", "") for word in _WORD.findall(text)]
    return [_QUOTED.sub(lambda inner: inner[1].replace("''", "'"), w) for w in _WORD.findall(text)]


def script_key(ad: Ad, handle: str, starts: int) -> str:
    """One for each job, since those of one submission may differ in their environment."""
    command = (
        f"{ad.get('Cmd')} {ad.get('Arguments')} {ad.get('Args')}"  # condor_qedit may change it
    )
    if "DaskWorkerName" not in ad:
        return f"{handle}#{_digest(command)}#{starts}"  # a script file is read at every start
    if starts or ad.get("JobStatus") == RUNNING or not command.startswith("/bin/sh -c "):
        return f"{handle}#{_digest(command)}"
    # A Dask cluster's jobs differ only in their workers' names, which matter once they start.
    rest = [ad.get(name) for name in ("Iwd", "PreCmd", "PostCmd", "MaxHosts", "RequestGPUs")]
    unnamed = _NAME_NUMBER.sub(lambda found: found[1], command)
    return _digest(f"{unnamed} {rest}")


@lru_cache(maxsize=64)
def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=10).hexdigest()


def file_reader() -> ReadFile:
    """Reads each file once, however many jobs run it."""

    @cache
    def read(path: str) -> tuple[str | None, float] | SourceError:
        try:
            data, modified = files.read_bytes(path)
        except SourceError as error:
            return (None, 0.0) if error.kind == "limit" else error
        is_shell = _SHELL_FIRST_LINE.match(data) if data[:2] == b"#!" else b"\0" not in data
        return decode(data) if is_shell else None, modified

    return read


def to_script(ad: Ad, read_file: ReadFile, engines: Sequence[WorkerProcess]) -> Script | str:
    """The script, or why it cannot be had."""
    program = string(ad, "Cmd")
    arguments = split_arguments(string(ad, "Arguments")) or string(ad, "Args").split()
    whole = "PreCmd" not in ad and "PostCmd" not in ad
    labels: Pairs = ()
    if "DaskWorkerName" in ad:
        labels = (("DaskWorkerName", string(ad, "DaskWorkerName")),)
    as_given = Script(argv=(program, *arguments), labels=labels, whole=whole)
    name = os.path.basename(program)
    if _SHELL.fullmatch(name):
        if len(arguments) == 2 and arguments[0] == "-c":
            return Script(arguments[1], labels=labels, whole=whole)
        if not arguments or arguments[0].startswith("-"):
            return as_given
        program, *arguments = arguments
    elif _PROGRAM.fullmatch(name) or any(re.fullmatch(one.programs, name) for one in engines):
        return as_given
    elif ad.get("TransferExecutable") is False and string(ad, "ShouldTransferFiles") == "YES":
        whole = False  # its machine has its own copy, which may differ
    found = read_file(os.path.join(string(ad, "Iwd"), program))
    if isinstance(found, SourceError) or found[0] is None:
        return as_given._replace(whole=False)
    if _has_started_before(ad, modified=found[1]):
        # HTCondor keeps no copy, so an edited file says nothing of what is already running.
        return "its script has been edited since it started"
    return Script(_with_arguments(found[0], arguments), labels=labels, whole=whole)


def _has_started_before(ad: Ad, *, modified: float) -> bool:
    if number(ad, "JobStatus") in (IDLE, HELD):
        return False
    return 0 < number(ad, "JobCurrentStartDate") < int(modified)


def _with_arguments(text: str, arguments: Sequence[str]) -> str:
    if not arguments:
        return text
    at = text.find("\n") + 1 if text.startswith("#!") else 0
    return f"{text[:at]}set -- {shlex.join(arguments)}\n{text[at:]}"


def is_by_hand(script: Script, engines: Sequence[WorkerProcess]) -> bool:
    """Such a worker job may have its scheduler's address in its environment."""
    if script.labels:
        return False
    text = script.text or " ".join(script.argv)
    return any(re.search(engine.mention or engine.command, text) for engine in engines)


def environment(ad: Ad) -> Pairs:
    settings = split_arguments(string(ad, "Environment")) or string(ad, "Env").split(";")
    return tuple((name, value) for name, _, value in (s.partition("=") for s in settings) if name)
