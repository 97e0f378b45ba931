"""Plain set-up: the commands that can be cut short, or never run, with nothing lost."""

import re
from collections.abc import Sequence

_SHELL_STATE = frozenset({
    "set", "sleep", "export", "unset", "module", "ml", "source", ".", "cd", "mkdir", "ulimit",
    "umask", "shift", "exit", "wait", "true", "false", ":", "[", "[[", "test", "activate",
    "deactivate", "workon", "break", "continue",
})  # fmt: skip
_MESSAGES = frozenset({"echo", "printf", "date", "hostname"})
_REPORTS = frozenset({
    "cat", "df", "free", "id", "ls", "lscpu", "nproc", "printenv", "pwd", "type", "uname", "uptime",
    "which", "whoami",
})  # fmt: skip
# With arguments, these can run a program or keep running.
_BARE_REPORTS = ("env", "nvidia-smi")
_ACTIVATORS = ("conda", "mamba", "micromamba", "pyenv", "spack")
_START_UP_FILE = re.compile(
    r"(?:^|/)(?:activate|\.?bashrc|\.bash_profile|\.?profile|profile\.d/[^/]+"
    r"|init/(?:ba|z|k)?sh|(?:conda|mamba|setup-env)\.sh)$"
)


def is_set_up(words: Sequence[str], *, writes_file: bool = False) -> bool:
    if words[0].rpartition("/")[2] in _ACTIVATORS:
        verbs = [word for word in words[1:3] if word != "env"]
        return bool(verbs) and verbs[0] in ("activate", "deactivate", "load")
    program = words[0].removeprefix("/usr").removeprefix("/bin/")
    if program in _SHELL_STATE or program in _MESSAGES:
        return True
    is_bare_report = program in _BARE_REPORTS and len(words) == 1
    asks_version = words[-1] == "--version" and len(words) == 2 and not program.endswith(".sh")
    return not writes_file and (program in _REPORTS or is_bare_report or asks_version)


def is_start_up_file(path: str) -> bool:
    """Whether sourcing it only prepares the shell or activates an environment."""
    return bool(_START_UP_FILE.search(path[-200:]))
