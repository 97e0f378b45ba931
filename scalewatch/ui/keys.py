"""Keys. A screen's one table of them feeds its bindings, its footer, the help and the palette."""

from collections.abc import Iterable
from typing import NamedTuple

from textual.binding import Binding, BindingType
from textual.keys import key_to_character

_SPELLINGS = {"escape": "esc", "space": "space", "slash": "/", "minus": "-"}


class Key(NamedTuple):
    names: str  # as Textual spells them, with commas between; the first is the one shown
    action: str
    label: str = ""  # in the footer and the palette; without one, it is in neither
    help: str = ""

    @property
    def name(self) -> str:
        return self.names.partition(",")[0]

    @property
    def spelling(self) -> str:
        return spelled(self.name)


def spelled(name: str) -> str:
    """A key as people write it: `?` for question_mark."""
    if name in _SPELLINGS:
        return _SPELLINGS[name]
    character = key_to_character(name)
    return character if character and character.isprintable() else name


def bindings(keys: Iterable[Key]) -> list[BindingType]:
    """All have priority, so that Textual finishes with each key before it looks at the next.

    Other bindings are looked up only after the key has bubbled through the widgets. By then an
    earlier key may have opened another screen, where this one means something else.
    """
    return [Binding(key.names, key.action, key.label, priority=True) for key in keys]


MOVING = (
    Key("down,j", "move(1)", help="move down"),
    Key("up,k", "move(-1)", help="move up"),
    Key("pagedown", "page(1)", help="down a page"),
    Key("pageup", "page(-1)", help="up a page"),
    Key("home,g", "move(-1000000000)", help="to the top"),
    Key("end,G", "move(1000000000)", help="to the bottom"),
)
