"""Telling a key that answers a question from one that is part of typing, or is held down."""

import math

QUIET_SECONDS = 0.5
REPEAT_SECONDS = 0.9  # a held key first repeats after 0.5 to 0.66 s on most desktops


class Keystrokes:
    """The key that is being handled, and the one before it."""

    def __init__(self) -> None:
        self._key = ""
        self._at = -math.inf
        self._pause = math.inf
        self.is_repeat = False

    def note(self, key: str, at: float) -> None:
        self._pause, self.is_repeat = at - self._at, key == self._key
        self._key, self._at = key, at

    def answers(self, shown_at: float, *, ends_typing: bool = False) -> bool:
        """`ends_typing` is for the Enter after a typed answer, which follows it with no pause."""
        if self._at - shown_at <= QUIET_SECONDS:
            return False
        if self.is_repeat:
            return self._pause >= REPEAT_SECONDS
        return ends_typing or self._pause >= QUIET_SECONDS
