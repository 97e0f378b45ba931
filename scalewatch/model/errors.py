"""The two errors that reach a user, each with a message that names the cause and the fix."""

from typing import Literal, NamedTuple

FailureKind = Literal[
    # These five can help prove a scheduler gone.
    "refused",  # by another host, which a firewall also does
    "no-listener",  # the address is this machine's, and its socket table has no such port
    "no-private-listener",  # the same for a loopback or bridge address, which every host has
    "ended",  # whatever ran the scheduler has ended, nothing restarts it, and it does not answer
    "vacant",  # nothing visible holds the address, and it does not answer
    # These prove nothing.
    "timeout",
    "dns",
    "tls",
    "auth",
    "protocol",
    "limit",
    "other",
]
REFUSALS = ("refused", "no-listener", "no-private-listener")


class Failure(NamedTuple):
    kind: FailureKind
    message: str


class UsageError(Exception):
    """A wrong flag, variable or settings file."""


class SourceError(Exception):
    """An outside system could not be read or changed."""

    def __init__(self, message: str, kind: FailureKind = "other") -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
