"""The choice between a batch system's commands and its Python bindings."""

import shutil
from collections.abc import Mapping

from scalewatch.model.assessment import Check
from scalewatch.settings import Settings


def uses_bindings(settings: Settings, command: str) -> bool:
    """As --reader says, or else only where the commands are absent."""
    if settings.reader:
        return settings.reader == "bindings"
    return not shutil.which(command)


def missing_commands(batch: str, purposes: Mapping[str, str]) -> list[Check]:
    """A line for `doctor` about each of these commands that is absent."""
    return [
        Check(batch, "problem", f"{name} is not on PATH", f"It is needed to {purpose}.")
        for name, purpose in purposes.items()
        if not shutil.which(name)
    ]
