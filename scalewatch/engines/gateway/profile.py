"""What the rest of scalewatch knows of Dask Gateway."""

from scalewatch.model.systems import EngineProfile, Launcher

PROFILE = EngineProfile(
    adapter="engine.Gateway",
    job_names="gateway",
    variables=("DASK_", "JUPYTERHUB_"),
    packages=("dask-gateway",),
    fixes={
        "out-of-memory": "Raise the cluster's worker_memory option, or make the tasks smaller.",
    },
    launchers={
        "dask-gateway": Launcher(
            after_failed_starts="By default, Gateway stops a cluster after 3 such starts in a row.",
            set_by_administrator=True,
        ),
    },
)
