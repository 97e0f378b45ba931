"""What pages are made of."""

from collections.abc import Sequence

from scalewatch.host.text import sanitize
from scalewatch.ui.lines import BLANK, Hint, Line, hint_line, rule
from scalewatch.ui.session import Session

_FAR = 10**9
_LONGEST_ENTRY = 100
_LEAST_BEHIND = 7


def movement(key: str, page_rows: int) -> int:
    """How many rows a key moves by; 0 for any other key."""
    return {
        "down": 1, "j": 1, "pagedown": page_rows, "end": _FAR, "G": _FAR,
        "up": -1, "k": -1, "pageup": -page_rows, "home": -_FAR, "g": -_FAR,
    }.get(key, 0)  # fmt: skip


def clamp(value: int, highest: int) -> int:
    return max(0, min(value, highest))


def shown_range(top: int, shown: int, total: int) -> str:
    return f"{top + 1:,}-{top + shown:,} of {total:,}"


def edited(text: str, key: str) -> str:
    """A one-line entry after a key."""
    if key in ("backspace", "ctrl+h"):
        return text[:-1]
    if key in ("ctrl+u", "ctrl+w"):
        return ""
    return extended(text, key) if len(key) == 1 else text


def extended(text: str, more: str) -> str:
    return (text + sanitize(more))[:_LONGEST_ENTRY]


def entry_line(label: str, text: str, hints: Sequence[Hint], width: int) -> Line:
    shown = text[-max(1, width - len(label) - 3) :]
    room = width - len(label) - len(shown) - 4
    after = hint_line(hints, room) if room >= 24 else BLANK
    return ((f" {label}", "bold cyan"), (shown, "bold"), ("▏  ", "bold"), *after)


class Page:
    """Only the page on top gets keys."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def is_open(self) -> bool:
        return self in self.session.pages

    def close(self) -> None:
        if self.is_open:
            self.session.pages.remove(self)

    def draw(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def press(self, key: str) -> None:
        raise NotImplementedError

    def paste(self, text: str) -> None:
        """Ignored unless the page has an entry."""

    def click(self, y: int) -> None:
        """Ignored unless the page has rows to choose from."""

    def interrupt(self) -> None:
        """The user is about to lose sight of the page."""


class Sheet(Page):
    """Scrolling text between a title and a line of keys. It covers only as much as it needs."""

    title = ""
    fills_screen = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.top = 0
        self.rows = 1
        self._overflows = False

    def body(self, width: int) -> Sequence[Line]:
        raise NotImplementedError

    def footer(self, width: int) -> Line:
        return hint_line([("up down", "scroll")] * self._overflows + [("esc", "back")], width)

    def draw(self, width: int, height: int) -> list[Line]:
        body = self.body(width)
        room = max(1, height - 2)
        self.rows = room if self.fills_screen else min(room, len(body) + 1)
        self.top = clamp(self.top, len(body) - self.rows)
        shown = list(body[self.top : self.top + self.rows])
        hidden = self._overflows = len(body) > self.rows
        place = shown_range(self.top, len(shown), len(body)) if hidden else ""
        shown += [BLANK] * (self.rows - len(shown))
        sheet = [rule(self.title, width, place), *shown, self.footer(width)]
        above = height - len(sheet)
        if above < _LEAST_BEHIND:
            return [*sheet[:-1], *[BLANK] * above, sheet[-1]]
        # The main screen lays itself out in what is left, and a gap takes its footer's place.
        return [*self.session.pages[0].draw(width, above)[:-1], BLANK, *sheet]

    def press(self, key: str) -> None:
        if key in ("escape", "q"):
            self.close()
        else:
            self.top = max(0, self.top + movement(key, self.rows))
