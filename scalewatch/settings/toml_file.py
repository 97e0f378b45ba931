"""A settings file, as people and their editors really save it."""

import re
import sys
from typing import Any

from scalewatch.host import files
from scalewatch.host.text import sanitize
from scalewatch.model.errors import UsageError

# Curly quotes and no-break spaces become plain ones, and invisible characters go.
_PLAIN_CHARACTERS = str.maketrans("\u201c\u201d\u2018\u2019\u00a0", "\"\"'' ", "\ufeff\u200b\x1a")
_ASSIGNMENT = re.compile(r"\s*([A-Za-z][\w-]*(?: [A-Za-z]+)*)\s*[=:]\s*(.*)")
_HEADINGS = ("scalewatch", "settings", "defaults")  # people put one above their settings


def read_pairs(path: str) -> list[tuple[str, Any]]:
    """Each key as typed, with its value. Raises SourceError, or UsageError for bad syntax."""
    text = files.read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    try:
        table = _parse(text)
    except (ValueError, RecursionError) as error:
        said = sanitize(str(error), 200)
        fix = 'write lines like grace = "5m"'
        raise UsageError(f"{sanitize(path)} is not valid TOML: {said}; {fix}") from None
    pairs: list[tuple[str, Any]] = []
    for key, value in table.items():
        if key.lower() in _HEADINGS and isinstance(value, dict):
            pairs += value.items()
        else:
            pairs.append((key, value))
    return pairs


def _parse(text: str) -> dict[str, Any]:
    """As TOML or, failing that, as what its writer meant for TOML."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        lines = text.translate(_PLAIN_CHARACTERS).split("\n")
        return tomllib.loads("\n".join(map(_as_toml, lines)))


def _as_toml(line: str) -> str:
    """Quotes a bare value such as 5m or Yes, which has only one meaning."""
    if line.lstrip().startswith(";"):
        return ""
    if len(line) > 4096 or not (found := _ASSIGNMENT.fullmatch(line)):
        return line
    key, value = found[1].replace(" ", "_"), found[2]
    if not value.startswith(('"', "'", "[", "{")):
        bare = re.split(r"(?:^|\s)#", value)[0].strip()
        value = f"'{bare}'" if bare else ""
    return f"{key} = {value}"
