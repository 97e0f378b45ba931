"""HTCondor through the `htcondor` package, which holds `htcondor2`, `htcondor` or both."""

from collections.abc import Sequence
from typing import Any

from scalewatch.batch import bindings
from scalewatch.batch.htcondor.reader import BRIEF_SECONDS, QUEUE_SECONDS, Ad, AdKind, Schedd

_CHILD = "scalewatch.batch.htcondor.bindings_child"


def installed_module() -> str | None:
    return next(filter(bindings.is_installed, ("htcondor2", "htcondor")), None)


class BindingsReader:
    def version(self) -> str:
        return str(_call("version", BRIEF_SECONDS))

    def config(self, names: Sequence[str]) -> dict[str, str]:
        return dict(_call("config", BRIEF_SECONDS, names))

    def collector(self, kind: AdKind, constraint: str, attributes: Sequence[str]) -> list[Ad]:
        return list(_call("collector", BRIEF_SECONDS, kind, constraint, attributes))

    def queue(self, schedd: Schedd, constraint: str, attributes: Sequence[str]) -> list[Ad]:
        return list(_call("queue", QUEUE_SECONDS, schedd, constraint, attributes))

    def history(
        self, schedd: Schedd, constraint: str, attributes: Sequence[str], until: str, most: int
    ) -> list[Ad]:
        return list(_call("history", BRIEF_SECONDS, schedd, constraint, attributes, until, most))

    def remove(self, schedd: Schedd, constraint: str, reason: str) -> None:
        _call("remove", QUEUE_SECONDS, schedd, constraint, reason)


def _call(name: str, seconds: float, *arguments: object) -> Any:
    function = f"{_CHILD}:{name}"
    return bindings.call("the htcondor package", function, *arguments, deadline_seconds=seconds)
