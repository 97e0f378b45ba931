"""Failures of the command, its environment and its node."""

from scalewatch.analysis.causes.messages.sign import Sign, Signs, saying

# Only the worker's own command proves anything: set-up lines go missing harmlessly every day.
_WORKER = r"(?:dask(?:-[a-z-]+)?|ray|Rscript)"
_RUNNER = r"(?:python[\d.]*|R|srun|mpirun|mpiexec|singularity|apptainer|shifter|uv|pixi)"
# The batch system's copy of the script. A syntax error in a profile stops only the profile.
_JOB_SCRIPT = r"(?:slurm_script|job_scripts/\d+|\.SC|\.shell|condor_exec\.exe)"
_REFUSED = (
    r"(?:[Cc]ommand not found|not found|No such file or directory|Permission denied|cannot execute)"
)


def _shell_errors(program: str, *, final: bool) -> tuple[Sign, ...]:
    named = rf"(?:^|[ /'‘]){program}['’]?: {_REFUSED}|command not found: {program}$"
    texts = ("not found", "No such file or directory", "Permission denied", "cannot execute")
    return tuple(Sign(text, named, final=final) for text in texts)


SIGNS: Signs = {
    "os-limit": (
        *saying("pthread_create", "can't start new thread", "Too many open files"),
        Sign("fork: retry:", retries=True),
        Sign("Resource temporarily unavailable", r"fork|[Tt]hread|what\(\)|^BlockingIOError"),
        *saying("Thread creation failed", "Cannot fork", "unable to fork"),
        Sign("TERM_", "TERM_(?:THREAD|PROCESS)LIMIT", weak=True),
    ),
    "bad-command": (
        *_shell_errors(_WORKER, final=True),
        *_shell_errors(_RUNNER, final=False),
        Sign("execve()", "error", final=True),
        *saying("bad interpreter", "Exec format error", "exec format error"),
        Sign("executable file not found", final=True),
        Sign("Failed to execute '", "errno"),  # HTCondor
        Sign("FATAL: ", "container creation failed|could not open image", weak=True),  # Apptainer
        Sign("Error: ", r"Error: (?:[Nn]o such (?:option|command)|Got unexpected extra arg)"),
        Sign("Failed to launch worker.", final=True),
        Sign("Could not interpret ", "as a (?:byte unit|number)"),
        Sign("Error: ", r"Error: (?:Invalid value for|Option '.*' requires|Missing (?:arg|opt))"),
        Sign("error: unrecognized arguments"),
        Sign("can't open file", "python"),
        Sign("Fatal error: cannot open file"),
        Sign("Need to provide scheduler address"),
        Sign("exec: ", rf"exec: (?:\S*/)?{_WORKER} .*: not found", weak=True),
        Sign(
            " unexpected ", rf"{_JOB_SCRIPT}: line \d+: (?:syntax error|unexpected EOF)", weak=True
        ),
        Sign("Error: unexpected ", "^Error: unexpected (?:end of input|INCOMPLETE_STR)", weak=True),
    ),
    "missing-module": (
        Sign(
            "No module named", r"python[\d.]*: .*No module named '?(?:distributed|dask|ray)", True
        ),
        Sign("No module named", r"Error: No module named|python[\d.]*: ", after_join=True),
        Sign("ImportError: "),
        *saying("there is no package called", "package or namespace load failed"),
        *saying("unable to load shared object", "error while loading shared libraries"),
        Sign("' not found (required by"),
        *saying("symbol lookup error", "may indicate binary incompatibility. Expected"),
        Sign("cannot open shared object file", "^OSError"),
        *saying("PackageNotFoundError: ", "DistributionNotFound: "),
        Sign(", but >= ", "namespace .* is required"),
        Sign("was installed before R "),
        Sign("es gibt kein Paket namens", weak=True),
        Sign("aucun package nommé", weak=True),
    ),
    "disk-or-permission": (
        Sign("No space left on device", after_join=True),
        Sign("Disk quota exceeded", after_join=True),
        Sign("Read-only file system", "Error|error"),
        Sign("Permission denied", r"Error|error"),
        Sign("cannot create 'R_TempDir'", final=True),
        Sign("cannot create directory", "Permission denied|Read-only"),
        *saying("low on resource: ephemeral-storage", "ephemeral local storage usage exceeds"),
        Sign("No usable temporary directory found"),
        Sign("TERM_CWD_NOTEXIST", weak=True),
        Sign("_PERIODIC_", "(?i)due to disk usage", after_join=True, weak=True),  # HTCondor
    ),
}

# A failure only if the job is then seen to end with the shell's code for it.
DOUBTFUL: Signs = {"missing-command": (Sign("ommand not found"), Sign(": not found"))}
