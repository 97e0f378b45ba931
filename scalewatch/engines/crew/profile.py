"""What the rest of scalewatch knows of crew."""

from scalewatch.model.systems import EngineProfile, WorkerProcess

PROFILE = EngineProfile(
    adapter="engine.Crew",
    title="crew",
    process=WorkerProcess(command=r"crew_worker\(", programs="R|Rscript", mention="crew"),
    job_names="crew|mirai",
    fixes={
        "scheduler-unreachable": (
            "Check that the controller is running; give it a host = address that nodes can reach, "
            "or ask for its port to be opened."
        ),
        "bad-command": 'Load R in the job, as in script_lines = "module load R".',
        "missing-module": "Install it for the workers' R, or export R_LIBS in script_lines.",
        "wrong-interface": (
            "Give the controller a host = address that nodes can reach, not loopback."
        ),
        "tls-mismatch": (
            "Check tls = crew_tls(...): its certificate must cover the controller's host."
        ),
        "out-of-memory": "Ask for more memory in options_cluster, or make the tasks smaller.",
        "walltime": "Ask for more time in options_cluster, or set seconds_wall below the limit.",
    },
)
