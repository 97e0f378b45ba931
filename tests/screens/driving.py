"""Driving the screen with Textual's Pilot."""

import asyncio
import contextlib
import functools
import time

from textual import events

from scalewatch.ui.app import ScalewatchApp


def piloted(test):
    """Lets pytest run an `async def` test."""

    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


class Screen:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        return [strip.text for strip in self.app.canvas.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def words(self):
        """The text with its wrapping undone."""
        return " ".join(self.text.split())

    @property
    def cursor_row(self):
        strips = self.app.canvas.strips
        return next(s.text for s in strips if any(g.style and g.style.reverse for g in s))

    async def press(self, *keys):
        # Pilot.press waits for the CPU to go idle after each key, which a busy machine never does.
        for key in keys:
            await self.app.on_event(events.Key(key, key if len(key) == 1 else None))

    async def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.005)

    async def shows(self, text):
        await self.until(lambda: text in self.words)

    async def publish(self, assessment=None):
        monitor = self.app.session.monitor
        monitor.publish(assessment)
        await self.until(lambda: self.app.session.assessment is monitor.assessment)


@contextlib.asynccontextmanager
async def showing(monitor, size=(80, 24)):
    app = ScalewatchApp(monitor)
    try:
        async with app.run_test(size=size) as pilot:
            yield Screen(pilot)
    finally:
        app.session.close()
