"""A line to type in."""

import dataclasses
from collections.abc import Callable

from textual.binding import Binding
from textual.widgets import Input

from scalewatch.host.text import sanitize

_LONGEST = 100


class Entry(Input, inherit_bindings=False):
    """Textual's Input, but each edit is made at once, so that fast typing keeps its order."""

    BINDINGS = [  # noqa: RUF012
        dataclasses.replace(binding, priority=True)
        for binding in Input.BINDINGS
        if isinstance(binding, Binding)
    ]

    def __init__(self, value: str, on_change: Callable[[str], None], placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True, select_on_focus=False)
        self.cursor_blink = False
        self._on_change = on_change

    def take(self, typed: str) -> None:
        """The app calls this with whatever is typed or pasted."""
        self.replace(sanitize(typed)[: max(0, _LONGEST - len(self.value))], *self.selection)

    def watch_value(self, value: str) -> None:
        if self.is_mounted:
            self._on_change(value)
