"""What to do about each cause, in the terms of the user's own launcher, engine or batch system."""

from scalewatch.model.jobs import Job
from scalewatch.model.launches import Launch
from scalewatch.model.logs import LogText

_JOBQUEUE = "dask-jobqueue"
_ANY = ""

# For each cause, by launcher, engine or batch system; the first of those that has an entry wins.
_FIXES: dict[str, dict[str, str]] = {
    "scheduler-unreachable": {
        _ANY: "Check that the scheduler is running, and that nodes can reach its address and port.",
        _JOBQUEUE: "Check that the scheduler is running; give it an address that nodes can reach, "
        'as in scheduler_options={"interface": "ib0"}, or ask for its port to be opened.',
        "ray": "Check that the head is running, and that nodes can reach its --address and ports.",
        "crew": "Check that the controller is running; give it a host = address that nodes can "
        "reach, or ask for its port to be opened.",
    },
    "slow-start": {
        _ANY: "Put its work folder and environment on a faster disk, or allow it longer to start.",
        _JOBQUEUE: 'Pass local_directory="$TMPDIR" and a longer death_timeout=300.',
        "dask": "Add --local-directory on a node's own disk, and a longer --death-timeout.",
        "ray": "Put --temp-dir on a node's own disk, or raise RAY_raylet_start_wait_time_s.",
    },
    "scheduler-lost": {
        _ANY: "Cancel the job if it is still running; the scheduler's log may say what happened.",
    },
    "memory-paused": {
        _ANY: "Restart the worker, then give it more memory or find what leaks.",
        _JOBQUEUE: "Restart it with client.restart_workers(), then raise memory= or find the leak.",
    },
    "heartbeat-lost": {
        _ANY: "Reduce the load on the node, or have the scheduler wait longer for a heartbeat.",
        "dask": "Break up calls that block the worker, or raise distributed.scheduler.worker-ttl.",
        "ray": "Reduce the load on the node, and check that the head can reach its ports.",
    },
    "native-crash": {
        _ANY: "Rebuild or replace the library that crashed; check that it suits this node's CPU.",
    },
    "bad-command": {
        _ANY: "Load the module or environment before the worker command, and check its options.",
        _JOBQUEUE: 'Load the environment with job_script_prologue=["module load ..."] or set '
        "python=, and check worker_extra_args.",
        "crew": 'Load R in the job, as in script_lines = "module load R".',
        "kubernetes": "Check the container's command and options against what its image holds.",
    },
    "missing-module": {
        _ANY: "Install it where the worker runs, or start the worker in the right environment.",
        _JOBQUEUE: "Install it in the workers' environment, or point python= at one that has it.",
        "crew": "Install it for the workers' R, or export R_LIBS in script_lines.",
        "kubernetes": "Add it to the workers' image.",
    },
    "disk-or-permission": {
        _ANY: "Give the worker a folder that you can write to and that has space.",
        _JOBQUEUE: "Set local_directory= to a folder that you can write to and that has space.",
        "dask": "Set --local-directory to a folder that you can write to and that has space.",
        "ray": "Set --temp-dir to a folder that you can write to and that has space.",
    },
    "wrong-interface": {
        _ANY: "Use an interface that the node has, and a scheduler address other than loopback.",
        _JOBQUEUE: "Set interface= to one that the nodes have, or remove it; the scheduler's goes "
        'in scheduler_options={"interface": ...}.',
        "dask": "Set --interface to one that the node has, or remove it; do not dial loopback.",
        "ray": "Give --address and --node-ip-address that other nodes can reach, not loopback.",
        "crew": "Give the controller a host = address that nodes can reach, not loopback.",
    },
    "port-in-use": {
        _ANY: "Let each worker pick its own ports, or give it a wider range.",
        "dask": "Remove --worker-port and --nanny-port, or give ranges such as 9000:9100.",
        "ray": "Keep Ray's ports outside --min-worker-port to --max-worker-port, and run one "
        "Ray node per machine.",
    },
    "dns-failure": {
        _ANY: "Give the scheduler's IP address or full name, or have DNS on the node repaired.",
        "kubernetes": "Check the scheduler's Service name and namespace, and the cluster's DNS.",
    },
    "tls-mismatch": {
        _ANY: "Give both ends the same authority, and a certificate for the address dialled.",
        _JOBQUEUE: "Pass one security= to the cluster, with files that the nodes can read.",
        "dask": "Give the worker the scheduler's --tls-ca-file, with a --tls-cert that it signed.",
        "crew": "Check tls = crew_tls(...): its certificate must cover the controller's host.",
    },
    "name-collision": {
        _ANY: "Give each worker its own --name, or none.",
        "slurm": "Put $SLURM_JOB_ID in each worker's --name, or give no name.",
        "htcondor": "Put $(ClusterId).$(ProcId) in each worker's --name, or give no name.",
    },
    "version-mismatch": {
        _ANY: "Run the same versions of the language and its packages on scheduler and workers.",
        _JOBQUEUE: "Point python= at the environment that the scheduler runs in.",
        "ray": "Run exactly the head's Ray and Python versions on every node.",
        "kubernetes": "Use one image for the scheduler and its workers.",
    },
    "tls-clock-skew": {
        _ANY: "Ask for the node's clock to be synchronised, or renew an expired certificate.",
    },
    "os-limit": {
        _ANY: "Raise ulimit -u and -n in the job script, or export OMP_NUM_THREADS=1.",
        _JOBQUEUE: 'Raise the limit, as in job_script_prologue=["ulimit -n hard -u hard"], or '
        "use fewer threads.",
    },
    "out-of-memory": {
        _ANY: "Ask for more memory, or make the tasks smaller.",
        _JOBQUEUE: "Raise memory=, lower processes=, or make the tasks smaller.",
        "gateway": "Raise the cluster's worker_memory option, or make the tasks smaller.",
        "crew": "Ask for more memory in options_cluster, or make the tasks smaller.",
        "slurm": "Raise #SBATCH --mem and the worker's own limit, or make the tasks smaller.",
        "htcondor": "Raise request_memory, or make the tasks smaller.",
        "kubernetes": "Raise resources.limits.memory, or make the tasks smaller.",
        "ec2": "Use an instance type with more memory, or make the tasks smaller.",
    },
    "walltime": {
        _ANY: "Ask for a longer time limit, or have workers retire before it.",
        _JOBQUEUE: 'Raise walltime=, or use adapt() with worker_extra_args=["--lifetime", "55m"] '
        "set below it.",
        "crew": "Ask for more time in options_cluster, or set seconds_wall below the limit.",
        "slurm": "Raise #SBATCH --time, or have workers retire before it.",
        "kubernetes": "Raise activeDeadlineSeconds, or have workers retire before it.",
    },
    "preempted": {
        _ANY: "Submit it again; keep the scheduler on capacity that cannot be taken back.",
        _JOBQUEUE: "Use adapt() so that lost jobs are replaced, or a queue= with no preemption.",
    },
    "cancelled": {
        _ANY: "Scaling down looks like this. If that was not it, find out who cancelled it.",
        _JOBQUEUE: "Scaling down looks like this. If it comes too soon, raise wait_count in "
        "adapt(), or use scale().",
    },
    "unschedulable": {
        _ANY: "Ask for less, or loosen the job's requirements.",
        "kubernetes": "Lower the pod's requests, or check its node selector and tolerations.",
    },
    "image-pull": {_ANY: "Check the image's name and tag, and the credentials to pull it."},
    "pod-network": {_ANY: "Ask the cluster's administrators to check networking on its node."},
    "input-transfer": {
        _ANY: "Check that every input file exists and can be read.",
        "htcondor": "Correct transfer_input_files, then run condor_release.",
    },
    "crash-loop": {_ANY: "Read the log of its last run to see why it exits."},
}


def fix(cause: str, launch: Launch | None, job: Job | None) -> str:
    """One sentence or two; empty for a cause that needs nothing done."""
    by_system = _FIXES.get(cause, {})
    systems = (launch and launch.launcher, launch and launch.engine, job and job.batch)
    fitting = (by_system[name] for name in systems if name and name in by_system)
    return next(fitting, by_system.get(_ANY, ""))


def likely_launch(log: LogText) -> Launch:
    """Who probably wrote a log that comes without its job. It is good only for wording a fix."""
    text = log.text
    if any(f"{system}Cluster-" in text for system in ("SLURM", "PBS", "LSF", "SGE", "HTCondor")):
        return Launch("dask", _JOBQUEUE)
    marks = (
        ("dask", ("distributed.", "/distributed/")),
        ("ray", ("raylet", "GCS", "Local node IP", "/ray/")),
        ("crew", ("crew", "mirai")),
    )
    return Launch(next((engine for engine, words in marks if any(w in text for w in words)), ""))
