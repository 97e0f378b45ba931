"""What a script does besides its workers, and so what cancelling its job could lose."""

import re
from collections.abc import Iterable

from scalewatch.engines.shell.commands import Command, Program
from scalewatch.model.launches import Launch
from scalewatch.model.looks import checksum

_STEP_RUNNERS = ("srun", "mpirun", "mpiexec", "mpiexec.hydra", "orterun")


def with_other_work(
    launch: Launch, program: Program, workers: Iterable[Command], doubt: str = ""
) -> Launch:
    """`workers` are among the program's commands. `doubt` is the engine's own objection."""
    own = {id(command) for command in workers}
    workers = [command for command in program.commands if id(command) in own]
    before, after = _before_and_after(program, own)
    if any(command.enclosed for command in workers):
        after.append("a loop, condition or function round its worker")
    if any(not command.background for command in workers[:-1]):
        after.append("another worker after the first")
    before += [_name(command) for command in workers if not _is_installed(command)]
    if not workers:
        after += [*before, "a command of its own"]
    sources_script = any(note.is_sourced for note in program.notes) or "eval" in before
    to_come = next(iter(after), doubt)
    return launch._replace(
        worker_only=not to_come,
        other_work=to_come,
        prologue=next(iter(before), ""),
        sources_script=sources_script,
        checksums=_checksums(workers[0]) if sources_script and workers else (),
        steps=tuple(name for command in workers for name in _step_names(command)),
    )


def _before_and_after(program: Program, own: set[int]) -> tuple[list[str], list[str]]:
    """What is not plain set-up, on each side of the first worker."""
    commands = program.commands
    first = next((at for at, command in enumerate(commands) if id(command) in own), len(commands))
    before = [_name(command) for command in commands[:first]]
    after = [_name(command) for command in commands[first:] if id(command) not in own]
    for note in program.notes:
        if note.lasting or note.position > first:
            after.append(note.text)
        elif not note.harmless_before:
            before.append(note.text)
    return before, after


def _checksums(command: Command) -> tuple[int, ...]:
    """Of the arguments that reach the process as they are written."""
    words = (word for word in command.as_module()[1:] if word not in command.guessed)
    return tuple(checksum(word) for word in words if re.fullmatch(r"[\w:/.=,+-]+", word))[:64]


def _is_installed(command: Command) -> bool:
    """A script of the user's own can have a worker's name, or wrap one and do more."""
    path = command.entry_point()
    folder = path.rpartition("/")[0]
    if folder.endswith("bin"):
        return folder != "${HOME}/bin"
    return "/site-packages/" in path or not (folder or path.endswith((".py", ".sh")))


def _name(command: Command) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w.+-]{0,23}", command.program, re.ASCII)
    return command.program if is_plain else "another program"


def _step_names(command: Command) -> list[str]:
    """A step is named after the program that its runner starts."""
    chain = (*command.runners, _name(command))
    return [chain[at + 1] for at, runner in enumerate(command.runners) if runner in _STEP_RUNNERS]
