"""A way to a scheduler that only its batch system can reach."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from scalewatch.model.errors import SourceError

if TYPE_CHECKING:
    import socket


class Relay(Protocol):
    """Made by a batch adapter for one target, and used by that target's engine."""

    def connect(self, timeout_seconds: float) -> "socket.socket":
        """A byte stream to the scheduler's own port. Raises SourceError."""

    def get(self, path: str, headers: Mapping[str, str], timeout_seconds: float) -> bytes:
        """An HTTP answer from the port declared as its dashboard. Raises SourceError."""

    def explain(self, error: SourceError) -> SourceError:
        """The same failure, or an `ended` or `vacant` one when the batch system can show that."""
