from scalewatch.model.causes import Cause
from scalewatch.model.systems import EngineProfile, WorkerProcess

PROFILE = EngineProfile(
    adapter="engine.Clockwork",
    title="Clockwork",
    process=WorkerProcess(command="clockwork-worker toy://", programs="clockwork-worker"),
    packages=("pytest",),  # any that is installed
    causes={"unwound": Cause("its spring has run down", "Wind it up before it starts.")},
    fixes={"port-in-use": "Give each clockwork worker its own key."},
)
