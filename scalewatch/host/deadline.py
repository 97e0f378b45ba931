"""A deadline for calls that cannot be interrupted: a hung mount, a name look-up."""

import threading
from collections.abc import Callable
from typing import TypeVar

from scalewatch.model.errors import SourceError

T = TypeVar("T")
_MOST_STUCK = 16
_stuck: dict[threading.Thread, str] = {}
_stuck_lock = threading.Lock()


def within(seconds: float, what: str, work: Callable[[], T]) -> T:
    """`work()`, or a timeout that names `what`.

    A call that overruns is left behind in its thread. The same `what` is not tried again until
    that call returns, so a hung mount cannot use up the user's threads.
    """
    with _stuck_lock:
        for finished in [thread for thread in _stuck if not thread.is_alive()]:
            del _stuck[finished]
        same_kind = [other for other in _stuck.values() if other.split()[0] == what.split()[0]]
        if what in same_kind or len(same_kind) >= _MOST_STUCK:
            raise SourceError(f"{what} is still not answering", "timeout")
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run, name="deadline", daemon=True)
    thread.start()
    thread.join(seconds)
    if errors:
        raise errors[0]
    if results:
        return results[0]
    with _stuck_lock:
        _stuck[thread] = what
    raise SourceError(f"{what} took over {seconds:g} s", "timeout")
