"""Textual's command palette."""

from textual.await_complete import AwaitComplete
from textual.command import CommandPalette


class Palette(CommandPalette):
    def dismiss(self, result: None = None) -> AwaitComplete:
        """A double click or a second Escape closes it twice, which would close what is below."""
        return super().dismiss() if self.is_active else AwaitComplete()
