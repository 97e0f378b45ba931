"""What every sheet has: a frame with a title, something that scrolls, and a footer."""

import math
import time
from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.filter import LineFilter
from textual.screen import ModalScreen
from textual.widget import Widget

from scalewatch.ui.filters import Faded
from scalewatch.ui.keys import MOVING, Key, bindings
from scalewatch.ui.layouts import layout_classes
from scalewatch.ui.session import Session
from scalewatch.ui.text import BLANK, text
from scalewatch.ui.theme import ALARM
from scalewatch.ui.widgets.footer import Footer, Hint
from scalewatch.ui.widgets.panel import Panel, TextPanel, set_titles
from scalewatch.ui.widgets.table import Table

BACK = Key("escape,q", "back", "back")
_TITLE_MARGIN = 6  # the frame's corners, and the gaps beside its title


class Scroller(VerticalScroll, can_focus=False, inherit_bindings=False):
    pass


class Sheet(ModalScreen[None], inherit_bindings=False):
    """A subclass gives `lines`, or its own `content`. It fills the screen unless it is a dialog."""

    BINDINGS = bindings([BACK, *MOVING])

    def __init__(self, session: Session, heading: str) -> None:
        super().__init__(classes=layout_classes(self.app.size))
        self.session = session
        self.heading = heading
        self.footer = Footer(self.hints)
        self.refusal = ""  # why the last key was not taken as consent
        self._seen_at = math.inf

    def lines(self, width: int) -> Sequence[Content]:
        raise NotImplementedError

    def content(self) -> ComposeResult:
        """The widget with the id `scroller` is the one that the moving keys scroll."""
        yield Scroller(TextPanel(self.lines), id="scroller")

    def hints(self) -> list[Hint]:
        return [Hint(BACK, BACK.label, essential=True)]

    def corner(self) -> Content:
        """A few words for the frame's lower right."""
        return BLANK

    def interrupt(self) -> None:
        """The user is about to lose sight of the sheet."""

    def compose(self) -> ComposeResult:
        yield Widget(*self.content(), self.footer, id="frame")

    def on_mount(self) -> None:
        self.show_latest()

    def show_latest(self) -> None:
        if not self.is_open:
            return
        set_titles(self.get_child_by_id("frame"), self._title(), self.corner())
        for widget in self.walk_children():
            if isinstance(widget, Panel | Table):
                widget.redraw()

    def _title(self) -> Content:
        """A refusal goes here, where even the lowest pane shows it and it covers no row."""
        if not self.refusal:
            return text(self.heading)
        refusal = text(self.refusal, ALARM)
        both = text(f"{self.heading}. ") + refusal
        return both if both.cell_length + _TITLE_MARGIN <= self.app.size.width else refusal

    @property
    def is_open(self) -> bool:
        return self in self.app.screen_stack

    def close(self) -> None:
        if self.is_active:
            self.app.pop_screen()

    def on_show(self) -> None:
        self.call_after_refresh(self._note_first_sight)

    def _note_first_sight(self) -> None:
        if not self.was_seen:
            self._seen_at = time.monotonic()
            self.first_seen()

    def first_seen(self) -> None:
        """The sheet has now been drawn on the terminal."""

    @property
    def was_seen(self) -> bool:
        return self._seen_at < math.inf

    def accepts(self, key: Key, *, ends_typing: bool = False) -> bool:
        """Whether the key being handled can be consent. If it came too soon, the user is told."""
        is_answer = self.session.keystrokes.answers(self._seen_at, ends_typing=ends_typing)
        self.refusal = "" if is_answer else f"Too soon: wait, press {key.spelling} again"
        return is_answer

    @property
    def scroller(self) -> Widget:
        return self.get_widget_by_id("scroller")

    def action_back(self) -> None:
        self.close()

    def action_move(self, by: int) -> None:
        self.scroller.scroll_to(y=self.scroller.scroll_y + by, animate=False, immediate=True)

    def action_page(self, by: int) -> None:
        self.action_move(by * max(1, self.scroller.size.height - 1))


class Dialog(Sheet):
    """A sheet that covers only as much of the dashboard as it needs."""

    _FADED = Faded()

    def get_line_filters(self) -> Sequence[LineFilter]:
        """These apply to what shows through the dialog, and not to the widgets on it."""
        return [self._FADED] if self.app.native_ansi_color else super().get_line_filters()


class Question(Dialog):
    """A dialog on the way to ending jobs."""

    def stray_key(self) -> None:
        """A key that means nothing here: whoever pressed it may be typing into the wrong pane."""
        if self.session.keystrokes.is_repeat:
            self.interrupt()  # the key that opened it, held down or double-clicked
        else:
            self.action_back()
