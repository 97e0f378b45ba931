"""One kind of line."""

from typing import NamedTuple


class LogPattern(NamedTuple):
    """A line that holds `text`, and also matches `pattern` if there is one.

    The text is looked for in the whole log, which is fast; the pattern only in lines that hold it.
    """

    text: str
    pattern: str = ""
    final: bool = False  # whatever prints it gives up
    retries: bool = False  # whatever prints it will try again
    after_join: bool = False  # it is the worker's own trouble even once registered, not a task's
    weak: bool = False  # it names a cause, but alone it never proves a job dead


LogPatterns = dict[str, tuple[LogPattern, ...]]


def saying(*texts: str, final: bool = False, retries: bool = False) -> tuple[LogPattern, ...]:
    return tuple(LogPattern(text, final=final, retries=retries) for text in texts)
