"""What a job script runs, as far as can be told without running it.

Pure, and linear in the script's size. Whatever it does not understand counts as other work.
"""

from scalewatch.engines.shell.commands import UNKNOWABLE, Command, Program, is_literal
from scalewatch.engines.shell.options import read_options
from scalewatch.engines.shell.other_work import with_other_work
from scalewatch.engines.shell.reader import mentions, read_script

__all__ = [
    "UNKNOWABLE",
    "Command",
    "Program",
    "is_literal",
    "mentions",
    "read_options",
    "read_script",
    "with_other_work",
]
