"""What a script does besides its workers, and so what cancelling its job could lose."""

import re
from collections.abc import Iterable

from scalewatch.engines.shell.commands import Command, Program
from scalewatch.model.launches import Launch

_STEP_RUNNERS = ("srun", "mpirun", "mpiexec", "mpiexec.hydra", "orterun")


def with_other_work(
    launch: Launch, program: Program, workers: Iterable[Command], doubt: str = ""
) -> Launch:
    """`workers` are among the program's commands. `doubt` is the engine's own objection."""
    own = {id(command) for command in workers}
    commands = program.commands
    first = next((at for at, command in enumerate(commands) if id(command) in own), len(commands))
    before = [_name(command) for command in commands[:first]]
    after = [_name(command) for command in commands[first:] if id(command) not in own]
    for note in program.notes:
        if note.lasting or note.position > first:
            after.append(note.text)
        elif not note.harmless_before:
            before.append(note.text)
    if any(command.enclosed for command in commands if id(command) in own):
        after.append("a loop, condition or function round its worker")
    if not own:
        after += [*before, "a command of its own"]
    to_come = next(iter(after), doubt)
    return launch._replace(
        worker_only=not to_come,
        other_work=to_come,
        prologue=next(iter(before), ""),
        steps=tuple(name for one in commands if id(one) in own for name in _step_names(one)),
    )


def _name(command: Command) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w.+-]{0,23}", command.program, re.ASCII)
    return command.program if is_plain else "another program"


def _step_names(command: Command) -> list[str]:
    """A step is named after the program that its runner starts."""
    chain = (*command.runners, _name(command))
    return [chain[at + 1] for at, runner in enumerate(command.runners) if runner in _STEP_RUNNERS]
