"""What the rest of scalewatch knows of Ray."""

from scalewatch.model.systems import EngineProfile, WorkerProcess

PROFILE = EngineProfile(
    adapter="engine.Ray",
    title="Ray",
    process=WorkerProcess(
        command=r"\bray +start\b.*--block",
        programs="ray",
        python_entry="(?:^|/)ray$",
        mention=r"\bray\b",
    ),
    job_names="(?<![a-z])ray",
    variables=("RAY_",),
    worker_variables=("RAY_ADDRESS",),
    packages=("ray",),
    fixes={
        "scheduler-unreachable": (
            "Check that the head is running, and that nodes can reach its --address and ports."
        ),
        "slow-start": "Put --temp-dir on a node's own disk, or raise RAY_raylet_start_wait_time_s.",
        "heartbeat-lost": (
            "Reduce the load on the node, and check that the head can reach its ports."
        ),
        "disk-or-permission": (
            "Set --temp-dir to a folder that you can write to and that has space."
        ),
        "wrong-interface": (
            "Give --address and --node-ip-address that other nodes can reach, not loopback."
        ),
        "port-in-use": (
            "Keep Ray's ports outside --min-worker-port to --max-worker-port, and run one Ray "
            "node per machine."
        ),
        "version-mismatch": "Run exactly the head's Ray and Python versions on every node.",
    },
)
