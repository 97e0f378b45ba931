"""The Textual application: it passes keys to the session, and the session's lines to the canvas."""

import asyncio
import contextlib
import os
import traceback
from collections.abc import Callable

from textual import events
from textual.app import App, ComposeResult

from scalewatch.host.text import safe_lines
from scalewatch.monitor.monitor import Monitor
from scalewatch.ui.canvas import Canvas
from scalewatch.ui.look import lacks_colour, lacks_unicode
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.session import Session
from scalewatch.ui.terminal import Terminal

CRASHED = 70  # EX_SOFTWARE
_AGEING_SECONDS = 10.0


class ScalewatchApp(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, monitor: Monitor) -> None:
        ascii_only = monitor.settings.ascii or lacks_unicode()
        self.canvas = Canvas(self.write, ascii_only=ascii_only, colour=not lacks_colour())
        super().__init__(driver_class=Terminal, ansi_color=True)
        self.session = Session(monitor, self)
        self.session.open(Overview(self.session))
        self.crash_report = ""

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self._events = asyncio.get_running_loop()
        self.session.start()
        self.set_interval(_AGEING_SECONDS, self._paint)
        self._paint()

    def on_resize(self, event: events.Resize) -> None:
        self.canvas.show(self.session.draw(*event.size), *event.size)

    async def on_event(self, event: events.Event) -> None:
        # Input is taken here, in order, so that keys typed ahead reach the right page.
        if isinstance(event, events.Key):
            self._press(event.character if event.is_printable and event.character else event.key)
        elif isinstance(event, events.Paste):
            self.session.page.paste(event.text)
        elif isinstance(event, events.MouseScrollDown | events.MouseScrollUp):
            self.session.press("down" if isinstance(event, events.MouseScrollDown) else "up")
        elif isinstance(event, events.MouseDown):
            self.session.page.click(event.y)
        else:
            if not isinstance(event, events.InputEvent):
                await super().on_event(event)
            return
        self._paint()

    def _press(self, key: str) -> None:
        if key == "ctrl+c":
            self.exit()
        elif key == "ctrl+z":
            self.action_suspend_process()
        elif key == "ctrl+l":
            self.canvas.refresh()
        else:
            self.session.press(key)

    def action_suspend_process(self) -> None:
        self.session.page.interrupt()
        if isinstance(self._driver, Terminal):
            self._driver.suspend()
            self.canvas.refresh()

    def soon(self, work: Callable[[], None], after_seconds: float = 0.0) -> None:
        """From any thread: runs `work` on the screen's own, then shows what it changed."""
        with contextlib.suppress(RuntimeError):  # the screen has closed
            self._events.call_soon_threadsafe(
                self._events.call_later, after_seconds, self._run_and_paint, work
            )

    def _run_and_paint(self, work: Callable[[], None]) -> None:
        if not self.is_running or self.return_code is not None:
            return
        try:
            work()
            self._paint()
        except Exception as error:
            self._handle_exception(error)

    def write(self, data: str) -> None:
        if self._driver:
            self._driver.write(data)

    def _paint(self) -> None:
        self.canvas.show(self.session.draw(*self.size), *self.size)

    def _set_pointer_shape(self, shape: str) -> None:
        """Older terminals print the escape sequence for this."""

    def _fatal_error(self) -> None:
        # Textual's own report prints local variables, which may hold a token.
        self.crash_report = self.crash_report or "\n".join(safe_lines(traceback.format_exc()))
        self._close_messages_no_wait()


def show(monitor: Monitor) -> int:
    app = ScalewatchApp(monitor)
    try:
        app.run(mouse=monitor.settings.mouse)
    finally:
        last_words = app.session.close()
    if app.crash_report:
        last_words += [
            app.crash_report,
            "scalewatch stopped on a bug of its own; please report it.",
        ]
    with contextlib.suppress(OSError):  # the terminal may be gone
        os.write(2, "".join(f"{line}\n" for line in last_words).encode(errors="replace"))
    return CRASHED if app.crash_report else app.return_code or 0
