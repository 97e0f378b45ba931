"""What the registered systems declare, gathered for the layers that may not import them."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from scalewatch.batch.registry import BATCH_SYSTEMS
from scalewatch.engines.registry import ENGINES
from scalewatch.model.logs import LogFacts, LogText
from scalewatch.model.systems import Systems

if TYPE_CHECKING:
    from scalewatch.analysis.causes.message_table import MessageTable


@cache
def registered() -> Systems:
    """Imports only the profiles: no adapter, and no messages."""
    return Systems(_profiles(BATCH_SYSTEMS), _profiles(ENGINES))


def _profiles(packages: dict[str, str]) -> dict[str, Any]:
    return {name: import_module(f"{path}.profile").PROFILE for name, path in packages.items()}


def adapter_class(name: str) -> Any:
    package = (BATCH_SYSTEMS | ENGINES)[name]
    module, _, class_name = registered().profiles[name].adapter.rpartition(".")
    return getattr(import_module(f"{package}.{module}"), class_name)


@cache
def message_table() -> "MessageTable":
    from importlib.util import find_spec

    from scalewatch.analysis.causes.message_table import MessageTable

    by_system = {
        name: import_module(f"{package}.messages").MESSAGES
        for name, package in (ENGINES | BATCH_SYSTEMS).items()
        if find_spec(f"{package}.messages")
    }
    return MessageTable(registered(), by_system)


def read_facts(log: LogText) -> LogFacts:
    """All that is worth keeping of a log, cleaned and redacted."""
    from scalewatch.analysis.causes.facts import facts_of

    return facts_of(log, message_table())
