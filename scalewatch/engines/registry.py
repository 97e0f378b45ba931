"""The engines. Each package has a `profile.py`, and may have a `messages.py`."""

# The first to recognise a script has it, and a Gateway worker's script is also a Dask worker's.
ENGINES = {
    "gateway": "scalewatch.engines.gateway",
    "crew": "scalewatch.engines.crew",
    "ray": "scalewatch.engines.ray",
    "dask": "scalewatch.engines.dask",
}
