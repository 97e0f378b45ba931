"""The engines, listed without importing them."""

from importlib import import_module
from typing import TYPE_CHECKING

from scalewatch.settings import Settings

if TYPE_CHECKING:
    from scalewatch.engines.base import Engine

# Name: the class, and the prefixes of the variables that change what it finds.
# The first to recognise a script has it, and a Gateway worker's script is also a Dask worker's.
ENGINES = {
    "gateway": ("gateway.engine.Gateway", ("DASK_", "JUPYTERHUB_")),
    "crew": ("crew.engine.Crew", ()),
    "ray": ("ray.engine.Ray", ("RAY_",)),
    "dask": ("dask.engine.Dask", ("DASK_",)),
}


def load(name: str, settings: Settings) -> "Engine":
    module, _, class_name = ENGINES[name][0].rpartition(".")
    engine: Engine = getattr(import_module(f"scalewatch.engines.{module}"), class_name)(settings)
    return engine
