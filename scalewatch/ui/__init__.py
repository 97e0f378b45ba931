"""The live screen.

Pages are plain objects that turn the assessment into lines of text and react to keys. Only
`app`, `canvas` and `terminal` know Textual.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scalewatch.monitor.monitor import Monitor


def run(monitor: "Monitor") -> int:
    """Shows a started monitor until the user leaves. Closing the monitor is the caller's job."""
    from scalewatch.ui.app import show

    return show(monitor)
