"""Driving the screen with no terminal, through Textual's own message queue."""

import asyncio
import contextlib
import functools
import time

import textual.screen
from textual import events
from textual.keys import _character_to_key

from scalewatch.ui.app import ScalewatchApp
from scalewatch.ui.saved_theme import SavedTheme

textual.screen.UPDATE_PERIOD = 0.001  # paint at once, and not at the next of 60 frames a second


def piloted(test):
    """Lets pytest run an `async def` test."""

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


class Screen:
    """Pilot's own methods wait for the CPU to go idle, which a busy machine never does."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.session = self.app.session

    @property
    def strips(self):
        """What the terminal would show."""
        with self.app._context():
            update = self.app.screen._compositor.render_update(
                full=True, screen_stack=self.app._background_screens
            )
        return [type(line[0]).join(line) for line in map(list, update.strips)]

    @property
    def lines(self):
        return [strip.text for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def words(self):
        """The text without its frames, and with its wrapping undone."""
        return " ".join(self.text.replace("│", " ").split())

    @property
    def ansi(self):
        return "\n".join(strip.render(self.app.console) for strip in self.strips)

    @property
    def cursor_row(self):
        for strip in self.strips:
            if bar := "".join(g.text for g in strip if g.style and g.style.reverse).strip():
                return bar
        return ""

    @property
    def sheet(self):
        """The class name of what is open over the dashboard, if anything is."""
        return type(self.app.screen).__name__ if len(self.app.screen_stack) > 1 else None

    def place_of(self, text):
        y = next(y for y, line in enumerate(self.lines) if text in line)
        return self.lines[y].index(text), y

    def type_ahead(self, *keys):
        """All at once, as when a slow link catches up."""
        for key in keys:
            is_character = len(key) == 1
            name = _character_to_key(key) if is_character else key
            self.app.post_message(events.Key(name, key if is_character else None))

    async def press(self, *keys):
        """One at a time, looking at the screen after each."""
        for key in keys:
            self.type_ahead(key)
            await self.settle()

    async def type(self, *keys):
        self.type_ahead(*keys)
        await self.settle()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def mouse(self, place, *kinds):
        x, y = self.place_of(place) if isinstance(place, str) else place
        for kind in kinds:
            self.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False, x, y))
        await self.settle()

    async def click(self, place, times=1):
        await self.mouse(place, *[events.MouseDown, events.MouseUp] * times)

    async def resize(self, width, height):
        size = type(self.app.size)(width, height)
        self.app._driver._size = size
        self.app.post_message(events.Resize(size, size))
        await self.until(lambda: self.app.screen.outer_size == size)
        await self.settle()

    async def settle(self):
        """Until no message waits and nothing is left to paint."""
        calm = 0

        def is_calm():
            nonlocal calm
            screen = self.app.screen
            nodes = [self.app, *screen.walk_children(with_self=True)]
            painting = screen._layout_required or screen._dirty_widgets or screen._callbacks
            waiting = any(node.message_queue_size for node in nodes)
            calm = 0 if painting or waiting or not screen.outer_size else calm + 1
            return calm > 3

        handled = asyncio.Event()
        self.app.call_later(handled.set)
        await self.until(handled.is_set, every=0)
        await self.until(is_calm, every=0)

    async def until(self, condition, every=0.005):
        deadline = time.monotonic() + 20
        while not condition():
            assert not self.app.crash_report, self.app.crash_report
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(every)

    async def shows(self, text):
        await self.until(lambda: text in self.words)
        await self.settle()

    async def publish(self, assessment=None):
        self.session.monitor.publish(assessment)
        await self.settle()


@contextlib.asynccontextmanager
async def showing(monitor, size=(80, 24), **options):
    saved_theme = SavedTheme()
    saved_theme.wait(30)
    app = ScalewatchApp(monitor, saved_theme, **options)
    try:
        async with app.run_test(size=size) as pilot:
            screen = Screen(pilot)
            await screen.settle()
            yield screen
    finally:
        app.session.close()
