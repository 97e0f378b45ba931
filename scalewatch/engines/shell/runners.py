"""Programs whose only job is to run the rest of their command line."""

import re
from typing import NamedTuple

from scalewatch.engines.shell.commands import Command, Per
from scalewatch.engines.shell.options import read_options

ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(\+?)=")


class _Runner(NamedTuple):
    # An option missing here leaves its value to be taken for the program, and so for other work.
    valued: str = ""
    verbs: tuple[str, ...] = ()  # one of these must come first
    operands: int = 0  # such as an image, before the command


_SRUN = _Runner(
    "-A -B -C -D -G -J -L -M -N -S -T -W -c -d -e -i -m -n -o -p -q -r -t -w -x --account --chdir "
    "--constraint --container --container-image --container-mounts --container-name "
    "--container-workdir --cores-per-socket --cpu-bind --cpu_bind --cpus-per-gpu --cpus-per-task "
    "--distribution --error --exclude --export --gpu-bind --gpus --gpus-per-node --gpus-per-task "
    "--gres --hint --input --job-name --jobid --mem --mem-bind --mem-per-cpu --mem-per-gpu --mpi "
    "--network --nodelist --nodes --ntasks --ntasks-per-core --ntasks-per-gpu --ntasks-per-node "
    "--ntasks-per-socket --open-mode --output --partition --qos --relative --reservation --signal "
    "--threads-per-core --time --wait --het-group --epilog --task-epilog"
)
_MPI = _Runner(
    "-n -np --np --n -c -N -ppn --ppn -npernode --npernode -H -host --host -hosts -hostfile "
    "--hostfile -machinefile --machinefile -f -x --map-by -map-by --bind-to -bind-to --rank-by "
    "-wdir --wdir --prefix -d --depth --cpu-bind"
)
_MPI_PAIRS = ("--mca", "-mca", "-genv", "-env")
_CONDA = _Runner("-n --name -p --prefix -r --root-prefix", ("run",))
_APPTAINER = _Runner(
    "-B --bind -H --home -W --workdir -o --overlay -S --scratch --env --env-file --mount --pwd",
    ("exec", "run"),
    1,
)
_DOCKER = _Runner(
    "-e --env --env-file -v --volume --mount -w --workdir -u --user -p --publish --name --network "
    "--net --gpus --cpus -m --memory --shm-size --ipc --ulimit --device -h --hostname",
    ("run",),
    1,
)
_RUNNERS = {
    "srun": _SRUN,
    **dict.fromkeys(("mpirun", "mpiexec", "mpiexec.hydra", "orterun"), _MPI),
    **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
    **dict.fromkeys(("apptainer", "singularity"), _APPTAINER),
    **dict.fromkeys(("docker", "podman", "podman-hpc", "sarus"), _DOCKER),
    **dict.fromkeys(("nohup", "tini", "dumb-init"), _Runner()),
    **dict.fromkeys(("poetry", "pipenv", "pdm"), _Runner("", ("run",))),
    "uv": _Runner("--with --project --python -p --extra --group --env-file", ("run",)),
    "pixi": _Runner("-e --environment --manifest-path", ("run",)),
    "shifter": _Runner("-i --image -V --volume -m --module -e --env"),
    "ch-run": _Runner("-b --bind", operands=1),
    "enroot": _Runner("-m --mount -e --env -c --conf", ("start",), 1),
    "exec": _Runner("-a"),
    "env": _Runner("-u --unset"),
    "time": _Runner("-f --format -o --output"),
    "timeout": _Runner("-s --signal -k --kill-after", operands=1),
    "nice": _Runner("-n --adjustment"),
    "stdbuf": _Runner("-i -o -e"),
    "taskset": _Runner(operands=1),
    "numactl": _Runner("-N -m -C -i -p --cpunodebind --membind --physcpubind --interleave"),
}
_WHOLE_JOB: dict[str, Per] = {
    "${SLURM_NTASKS}": "task",
    "${SLURM_NPROCS}": "task",
    "${SLURM_NNODES}": "node",
    "${SLURM_JOB_NUM_NODES}": "node",
}


def unwrap(command: Command) -> tuple[Command, str] | None:
    """The command inside a runner and what else the runner starts, or None if it is no runner."""
    name = command.program
    runner = _RUNNERS.get(name)
    if runner is None:
        return None
    options, words = _split(runner, list(command.words[1:]))
    settings = [value for option, value in options if option in ("--env", "-e", "-x")]
    if name == "env":
        count = next((at for at, word in enumerate(words) if not ASSIGNMENT.match(word)), 0)
        settings, words = words[:count], words[count:]
    if not words:
        return None
    variables = dict(setting.split("=", 1) for setting in settings if "=" in setting)
    inner = command._replace(
        words=tuple(words),
        env={**command.env, **variables} if variables else command.env,
        runners=(*command.runners, name),
    )
    if runner is _SRUN or runner is _MPI:
        return _in_parallel(inner, dict(options))
    return inner, ""


def _split(runner: _Runner, words: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """The runner's own options, and the command that it runs, if any."""
    if runner.verbs:
        words = read_options(words, lambda _: False, stop_early=True)[1]
        if not words or words.pop(0) not in runner.verbs:
            return [], []
    if runner is _MPI:
        words = _without_pairs(words)
    options, words = read_options(words, runner.valued.split().__contains__, stop_early=True)
    words = words[runner.operands :]
    return options, words[1:] if words[:1] == ["--"] else words


def _in_parallel(inner: Command, given: dict[str, str]) -> tuple[Command, str]:
    name = inner.runners[-1]
    copies, per = _srun_copies(given) if name == "srun" else _mpi_copies(given)
    has_several_programs = ":" in inner.words or "--multi-prog" in given
    if has_several_programs or (inner.copies, inner.per) != (1, "job"):
        copies = None
    inner = inner._replace(copies=copies, per=per)
    if name == "srun":
        log, folder = _first(given, "-e --error -o --output"), _first(given, "-D --chdir")
        inner = inner._replace(
            stderr=log or inner.stderr, folder=inner.path(folder) or inner.folder
        )
    if has_several_programs:
        return inner, f"several programs under {name}"
    return inner, "an epilog" if given.keys() & {"--epilog", "--task-epilog"} else ""


def _without_pairs(words: list[str]) -> list[str]:
    dropped = {at + i for at, word in enumerate(words) if word in _MPI_PAIRS for i in range(3)}
    return [word for at, word in enumerate(words) if at not in dropped]


def _first(given: dict[str, str], names: str) -> str:
    return next((given[name] for name in names.split() if name in given), "")


def _count(text: str) -> tuple[int | None, Per]:
    if text in _WHOLE_JOB:
        return 1, _WHOLE_JOB[text]
    return (int(text) if re.fullmatch(r"[1-9][0-9]{0,5}", text) else None), "job"


def _srun_copies(given: dict[str, str]) -> tuple[int | None, Per]:
    if tasks := _first(given, "-n --ntasks"):
        return _count(tasks)
    nodes = _first(given, "-N --nodes")
    if each := given.get("--ntasks-per-node"):
        (per_node, unit), (count, per) = _count(each), _count(nodes) if nodes else (1, "node")
        return (per_node * count if per_node and count and unit == "job" else None), per
    # These change the number of tasks only if the job did not set one.
    reshaped = nodes or any(name.startswith("--ntasks-per") for name in given)
    return (None if reshaped or _first(given, "-w --nodelist --het-group") else 1), "task"


def _mpi_copies(given: dict[str, str]) -> tuple[int | None, Per]:
    if tasks := _first(given, "-n -np --np --n -c"):
        return _count(tasks)
    return None, "task"  # each MPI has its own default
