"""The adapters of one monitor, each imported when it is first needed."""

import os
import threading
from typing import TYPE_CHECKING

from scalewatch.batch import registry as batch_registry
from scalewatch.engines import registry as engine_registry
from scalewatch.model.launches import Target
from scalewatch.settings import Settings

if TYPE_CHECKING:
    from scalewatch.batch.base import BatchSystem
    from scalewatch.engines.base import Engine
    from scalewatch.model.relay import Relay


class Adapters:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        known = batch_registry.BATCH_SYSTEMS
        self.batch_names = settings.batch or tuple(name for name in known if name != "ec2")
        self.engine_names = tuple(engine_registry.ENGINES)
        self._batch: dict[str, BatchSystem] = {}
        self._engines: dict[str, Engine] = {}
        # One import at a time: threads that import one package together can deadlock.
        self._lock = threading.RLock()

    def batch(self, name: str) -> "BatchSystem":
        if name not in self._batch:
            with self._lock:
                self._batch[name] = self._batch.get(name) or batch_registry.load(
                    name, self.settings
                )
        return self._batch[name]

    def engine(self, name: str) -> "Engine":
        if name not in self._engines:
            with self._lock:
                engine = self._engines.get(name) or engine_registry.load(name, self.settings)
                self._engines[name] = engine
        return self._engines[name]

    def relay(self, target: Target) -> "Relay | None":
        if not target.network:
            return None
        relays = (self.batch(name).relay(target) for name in self.batch_names)
        return next(filter(None, relays), None)

    def last_change_at(self) -> float:
        return max(self.engine(name).last_change_at() for name in self.engine_names)

    def environment_key(self, name: str) -> str:
        """The variables that change what this adapter finds, as part of a shared reading's key."""
        _, prefixes = batch_registry.BATCH_SYSTEMS.get(name) or engine_registry.ENGINES[name]
        names = sorted(name for name in os.environ if name.startswith((*prefixes, "HOME")))
        return repr([(name, os.environ[name]) for name in names])

    def close(self) -> None:
        for system in list(self._batch.values()):
            system.close()
        for engine in list(self._engines.values()):
            engine.close()
