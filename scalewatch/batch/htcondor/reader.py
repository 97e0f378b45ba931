"""What the commands and the bindings both provide, in HTCondor's own terms."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

from scalewatch.model.errors import FailureKind, SourceError

# As `condor_q -json` prints it: undefined attributes are absent, and expressions are strings.
IDLE, RUNNING, REMOVED, COMPLETED, HELD, SENDING_OUTPUT, SUSPENDED = range(1, 8)  # JobStatus
Ad = dict[str, Any]
AdKind = Literal["submitters", "schedd", "slots"]

QUEUE_SECONDS = 25.0  # HTCondor gives up by itself, with a reason, after 20
BRIEF_SECONDS = 10.0  # for everything that we can do without

_HINTS: tuple[tuple[tuple[str, ...], FailureKind, str], ...] = (
    (("Failed to authenticate",), "auth", "could not authenticate you; run `scalewatch doctor`"),
    (("SECMAN:2007", "imed out", "imeout"), "timeout", "is not answering"),
    (
        ("Failed to connect", "find address", "no record of", "Unable to locate", "Failed comm"),
        "other",
        "is down or unreachable",
    ),
)


class Schedd(NamedTuple):
    name: str
    default: bool = False  # the one that plain condor_q reads, which needs no collector to find


class Reader(Protocol):
    """Every method raises SourceError when HTCondor cannot be reached."""

    def version(self) -> str:
        """Of the client."""

    def config(self, names: Sequence[str]) -> dict[str, str]:
        """Those of the settings that are defined."""

    def collector(self, kind: AdKind, constraint: str, attributes: Sequence[str]) -> list[Ad]: ...

    def queue(self, schedd: Schedd, constraint: str, attributes: Sequence[str]) -> list[Ad]: ...

    def history(
        self, schedd: Schedd, constraint: str, attributes: Sequence[str], until: str, most: int
    ) -> list[Ad]:
        """Newest first, stopping at the first job of anyone's for which `until` is true."""

    def remove(self, schedd: Schedd, constraint: str, reason: str) -> None:
        """Matching no job is not a failure."""


def quoted(text: str) -> str:
    """As a string in a constraint."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def number(ad: Ad, name: str) -> int:
    """Zero when it is absent or, since owners can edit most attributes, not a number."""
    value = ad.get(name)
    if type(value) is int:
        return value
    return int(value) if type(value) is float and abs(value) < 1e18 else 0


def string(ad: Ad, name: str) -> str:
    value = ad.get(name)
    return value if type(value) is str and not value.startswith("/Expr(") else ""


def explained(error: SourceError, daemon: str) -> SourceError:
    """The same failure, led by what it means."""
    for signs, kind, meaning in _HINTS:
        if any(sign in str(error) for sign in signs):
            return SourceError(f"{daemon} {meaning} ({error})", kind)
    return error
