"""One kind of line."""

from typing import Literal, NamedTuple


class LogPattern(NamedTuple):
    """A line that holds `text`, and also matches `pattern` if there is one.

    The text is looked for in the whole log, which is fast; the pattern only in lines that hold it.
    """

    text: str
    pattern: str = ""
    final: bool = False  # whatever prints it gives up
    retries: bool = False  # whatever prints it will try again
    after_join: bool = False  # it is the worker's own trouble even once registered, not a task's
    after_close: bool = False  # printed on the way out, but it is why the worker closed
    weak: bool = False  # it names a cause, but alone it never proves a job dead
    refusal: bool = False  # the scheduler's address refused the connection, or closed it
    missed_heartbeat: bool = False  # only a registered worker prints it, and it carries on
    # Whose failure it reports. "any" command can fail so, set-up included. The "shell" names a
    # program that it could not run but not the arguments, so it never shows that it was the worker.
    source: Literal["worker", "any", "shell"] = "worker"


LogPatterns = dict[str, tuple[LogPattern, ...]]


def saying(*texts: str, final: bool = False, retries: bool = False) -> tuple[LogPattern, ...]:
    return tuple(LogPattern(text, final=final, retries=retries) for text in texts)
