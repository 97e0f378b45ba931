"""The command line."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from scalewatch import __version__
from scalewatch.host.text import safe_line
from scalewatch.model.errors import UsageError
from scalewatch.settings.options import OPTIONS, suggestion

_JSON = ("--json", "", "print JSON")
SHELLS = ("bash", "zsh", "fish")
# Each command's purpose, and its own flags as name, value and meaning.
COMMANDS: dict[str, tuple[str, tuple[tuple[str, str, str], ...]]] = {
    "demo": ("the live screen, on a real local cluster with real faults", ()),
    "status": ("the same, once, as text", (_JSON, ("--line", "", "one line, for a status bar"))),
    "clean": (
        "cancel zombies and orphans, after asking",
        (("--dry-run", "", "only list them"), ("--yes", "", "do not ask"), _JSON),
    ),
    "guard": (
        "report changes without a screen, and act on them if told to",
        (
            ("--idle", "DURATION", "release jobs idle this long; `saved` for timeouts set with t"),
            ("--keep", "N", "but leave each cluster this many jobs (0)"),
            ("--clean", "", "cancel zombies and orphans"),
            ("--cluster", "ID", "only this cluster"),
            ("--for", "DURATION", "then stop"),
        ),
    ),
    "explain": ("the cause and the fix, from a log file or a job id", (_JSON,)),
    "report": ("redacted Markdown for a support ticket", ()),
    "doctor": ("what was found, what is missing, and how to fix it", ()),
    "completion": ("print the completion script for bash, zsh or fish", ()),
}
_EXCLUSIVE = {"status": ("--json", "--line"), "clean": ("--dry-run", "--yes")}
_ABOUT = """\
Shows your running batch jobs beside the workers that Dask, Ray or crew has
registered, and says which jobs differ and why. With no command, it opens the
live screen. It needs no set-up."""
_EXAMPLES = """\
examples:
  scalewatch                        find my clusters and watch them
  scalewatch demo                   try it without a batch system
  scalewatch clean --dry-run        list the jobs that are proven dead
  scalewatch guard --idle 5m        release workers that idle for 5 minutes
  scalewatch explain slurm-4412.out say why that worker died
  scalewatch --scheduler tcp://login1:8786

in ~/.tmux.conf:
  set -g status-right '#(scalewatch status --line)'

exit codes: 0 all is well, 1 trouble or a failed action, 2 wrong usage,
3 a source could not be read"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{safe_line(message, 300)}; see `{self.prog} --help`")


def _split_off_command(argv: Sequence[str]) -> tuple[str | None, list[str]]:
    """Flags may come before the command, and a flag's value may be spelt like one."""
    valued = {option.flag for option in OPTIONS if option.value_name}
    valued.update(flag for _, flags in COMMANDS.values() for flag, value, _ in flags if value)
    for index, word in enumerate(argv):
        if word.startswith("-") or (index and argv[index - 1] in valued):
            continue
        if word == "help":
            return _split_off_command([*argv[index + 1 :], "--help"])
        if word in COMMANDS:
            return word, [*argv[:index], *argv[index + 1 :]]
        if not (index and argv[index - 1].startswith("-")):
            hint = suggestion(word, COMMANDS) or f"; the commands are {', '.join(COMMANDS)}"
            raise UsageError(f"{safe_line(word, 40)!r} is not a command{hint}")
    return None, list(argv)


def _parser(command: str | None) -> _Parser:
    listed = "\n".join(f"  {name:<12}{purpose}" for name, (purpose, _) in COMMANDS.items())
    purpose, flags = COMMANDS[command] if command else (f"{_ABOUT}\n\ncommands:\n{listed}", ())
    parser = _Parser(
        prog=f"scalewatch {command or ''}".strip(),
        usage=None if command else "scalewatch [COMMAND] [options]",
        description=purpose,
        epilog=_EXAMPLES,
        allow_abbrev=False,
        # A fixed width also saves importing shutil to ask the terminal.
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=79),
    )
    parser.add_argument("--version", action="version", version=f"scalewatch {__version__}")
    exclusive = parser.add_mutually_exclusive_group() if command in _EXCLUSIVE else parser
    for flag, value_name, meaning in flags:
        group = exclusive if flag in _EXCLUSIVE.get(command or "", ()) else parser
        if value_name:
            group.add_argument(flag, metavar=value_name, help=meaning)
        else:
            group.add_argument(flag, action="store_true", help=meaning)
    if command == "explain":
        subject = "a log file, - for standard input, or a job's id"
        parser.add_argument("subject", nargs="?", default="-", metavar="LOG|JOB", help=subject)
    if command == "completion":
        parser.add_argument("shell", choices=SHELLS)
    shared = parser.add_argument_group("settings (also SCALEWATCH_* variables, or config.toml)")
    for option in OPTIONS:
        if option.value_name:
            action = "append" if option.repeatable else "store"
            shared.add_argument(
                option.flag, action=action, metavar=option.value_name, help=option.help
            )
        else:
            shared.add_argument(option.flag, action="store_true", help=option.help)
    return parser


def parse(argv: Sequence[str]) -> tuple[str | None, argparse.Namespace]:
    command, rest = _split_off_command(argv)
    parser = _parser(command)
    arguments, unknown = parser.parse_known_args(rest)
    if not unknown:
        return command, arguments
    flag = safe_line(unknown[0].partition("=")[0], 40)
    owners = [name for name, (_, flags) in COMMANDS.items() if flag in (f for f, _, _ in flags)]
    own = [name for name, _, _ in COMMANDS[command][1]] if command else []
    hint = suggestion(flag, [*own, *(option.flag for option in OPTIONS)])
    if owners:
        hint = f"; it belongs to `scalewatch {owners[0]}`"
    kind = "option" if flag.startswith("-") else "argument"
    raise UsageError(f"unknown {kind} {flag}{hint or f'; see `{parser.prog} --help`'}")
