"""The bottom line: the keys that are of use now, and a search when one is being typed.

Textual's Footer can neither count ("clean 2") nor drop the lesser keys from a narrow pane.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from scalewatch.ui.keys import Key, bindings
from scalewatch.ui.text import joined, text
from scalewatch.ui.theme import KEY
from scalewatch.ui.widgets.entry import Entry
from scalewatch.ui.widgets.panel import Panel, TextPanel

_KEEP = Key("enter", "finish(True)", "keep")
_CLEAR = Key("escape", "finish(False)", "clear")


class Hint(NamedTuple):
    key: Key
    label: str
    essential: bool = False  # it stays, however narrow the pane
    clickable: bool = True


class KeyBar(Panel):
    def __init__(self, hints: Callable[[], Sequence[Hint]]) -> None:
        super().__init__()
        self._hints = hints

    def draw(self, width: int) -> list[Content]:
        shown = list(self._hints())
        optional = [hint for hint in shown if not hint.essential]
        while optional and _width_of(shown, gap=2) > width:
            shown.remove(optional.pop())
        gap = 3 if _width_of(shown, gap=3) <= width else 2
        return [joined(*map(_drawn, shown), gap=" " * gap)]

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)


def _width_of(hints: Sequence[Hint], gap: int) -> int:
    return sum(len(hint.key.spelling) + 1 + len(hint.label) + gap for hint in hints) - gap


def _drawn(hint: Hint) -> Content:
    drawn = text(hint.key.spelling, KEY) + text(f" {hint.label}")
    return drawn.stylize(Style.from_meta({"key": hint.key.name})) if hint.clickable else drawn


class _Search(Entry):
    BINDINGS = bindings([_KEEP, _CLEAR])

    def action_finish(self, keep: bool) -> None:
        if not keep:
            self.value = ""
        self.query_ancestor(Footer).end_search()


class Footer(Widget):
    def __init__(self, hints: Callable[[], Sequence[Hint]]) -> None:
        super().__init__()
        self._hints = hints
        self._search: list[Widget] = []

    @property
    def is_searching(self) -> bool:
        return bool(self._search)

    def compose(self) -> ComposeResult:
        yield KeyBar(self._current_hints)

    async def search(self, value: str, on_change: Callable[[str], None]) -> None:
        entry = _Search(value, on_change)
        self._search = [TextPanel(lambda _: [text("/", KEY)]).add_class("prompt"), entry]
        self.add_class("-searching")
        await self.mount(*self._search, before=0)
        self.screen.set_focus(entry)

    def end_search(self) -> None:
        self.screen.set_focus(None)
        self.remove_children(self._search)
        self.remove_class("-searching")
        self._search = []

    def _current_hints(self) -> Sequence[Hint]:
        if self.is_searching:
            return [Hint(key, key.label) for key in (_KEEP, _CLEAR)]
        return self._hints()
