"""`scalewatch completion`: static scripts, so that pressing Tab starts no Python."""

import argparse
import shlex

import shtab

from scalewatch.cli import exits
from scalewatch.cli.arguments import COMMANDS, add_arguments
from scalewatch.monitor.systems import registered
from scalewatch.settings.options import all_options

_FILE_ARGUMENTS = ("subject", "scheduler")


def run(shell: str) -> int:
    script = shtab.complete(_all_commands(), shell)
    if shell == "zsh":
        script = f"eval {shlex.quote(script)}"  # otherwise it cannot be read with `source`
    print(script)
    return exits.WELL


def _all_commands() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="scalewatch")
    _describe(root, None)
    subparsers = root.add_subparsers()
    for name, command in COMMANDS.items():
        _describe(subparsers.add_parser(name, help=command.purpose), name)
    return root


def _describe(parser: argparse.ArgumentParser, command: str | None) -> None:
    actions = add_arguments(parser, command)
    # Only here: as a real parser's choices, they would refuse aliases such as k8s.
    for option in all_options(registered()):
        actions[option.name].choices = option.choices or None
    for name in actions.keys() & _FILE_ARGUMENTS:
        actions[name].complete = shtab.FILE  # type: ignore[attr-defined]
