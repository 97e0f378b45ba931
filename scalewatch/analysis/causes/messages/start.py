"""Failures of the command, its environment and its node."""

from scalewatch.analysis.causes.messages.pattern import LogPattern, LogPatterns, saying

# Other programs are no cause at all: set-up lines go missing harmlessly every day.
_WORKER = r"(?:dask(?:-[a-z-]+)?|ray|Rscript)"
_RUNNER = r"(?:python[\d.]*|R|srun|mpirun|mpiexec|singularity|apptainer|shifter|uv|pixi)"
# The batch system's copy of the script. A syntax error in a profile stops only the profile.
_JOB_SCRIPT = r"(?:slurm_script|job_scripts/\d+|\.SC|\.shell|condor_exec\.exe)"
_REFUSED = (
    r"(?:[Cc]ommand not found|not found|No such file or directory|Permission denied|cannot execute)"
)


def _shell_errors(program: str, *, final: bool) -> tuple[LogPattern, ...]:
    named = rf"(?:^|[ /'‘]){program}['’]?: {_REFUSED}|command not found: {program}$"
    texts = ("not found", "No such file or directory", "Permission denied", "cannot execute")
    return tuple(LogPattern(text, named, final=final, source="shell") for text in texts)


PATTERNS: LogPatterns = {
    "os-limit": (
        *saying("pthread_create", "can't start new thread", "Too many open files"),
        LogPattern("fork: retry:", retries=True),
        LogPattern("Resource temporarily unavailable", r"fork|[Tt]hread|what\(\)|^BlockingIOError"),
        *saying("Thread creation failed", "Cannot fork", "unable to fork"),
        LogPattern("TERM_", "TERM_(?:THREAD|PROCESS)LIMIT", weak=True),
    ),
    "bad-command": (
        *_shell_errors(_WORKER, final=True),
        *_shell_errors(_RUNNER, final=False),
        LogPattern("execve()", "error", final=True, source="shell"),
        *saying("bad interpreter", "Exec format error", "exec format error"),
        LogPattern("executable file not found", final=True, source="shell"),
        LogPattern("Failed to execute '", "errno"),  # HTCondor
        LogPattern(
            "FATAL: ", "container creation failed|could not open image", weak=True
        ),  # Apptainer
        LogPattern("Error: ", r"Error: (?:[Nn]o such (?:option|command)|Got unexpected extra arg)"),
        LogPattern("Failed to launch worker.", final=True),
        LogPattern("Could not interpret ", "as a (?:byte unit|number)"),
        LogPattern(
            "Error: ", r"Error: (?:Invalid value for|Option '.*' requires|Missing (?:arg|opt))"
        ),
        LogPattern("error: unrecognized arguments"),
        LogPattern("can't open file", "python"),
        LogPattern("Fatal error: cannot open file"),
        LogPattern("Need to provide scheduler address"),
        LogPattern("exec: ", rf"exec: (?:\S*/)?{_WORKER} .*: not found", weak=True),
        LogPattern(
            " unexpected ", rf"{_JOB_SCRIPT}: line \d+: (?:syntax error|unexpected EOF)", weak=True
        ),
        LogPattern(
            "Error: unexpected ", "^Error: unexpected (?:end of input|INCOMPLETE_STR)", weak=True
        ),
    ),
    "missing-module": (
        LogPattern(
            "No module named",
            r"python[\d.]*: .*No module named '?(?:distributed|dask|ray)",
            final=True,
            source="any",
        ),
        LogPattern("No module named", r"Error: No module named|python[\d.]*: ", after_join=True),
        LogPattern("ImportError: "),
        *saying("there is no package called", "package or namespace load failed"),
        *saying("unable to load shared object", "error while loading shared libraries"),
        LogPattern("' not found (required by"),
        *saying("symbol lookup error", "may indicate binary incompatibility. Expected"),
        LogPattern("cannot open shared object file", "^OSError"),
        *saying("PackageNotFoundError: ", "DistributionNotFound: "),
        LogPattern(", but >= ", "namespace .* is required"),
        LogPattern("was installed before R "),
        LogPattern("es gibt kein Paket namens", weak=True),
        LogPattern("aucun package nommé", weak=True),
    ),
    "disk-or-permission": (
        LogPattern("No space left on device", after_join=True),
        LogPattern("Disk quota exceeded", after_join=True),
        LogPattern("Read-only file system", "Error|error"),
        LogPattern("Permission denied", r"Error|error"),
        LogPattern("cannot create 'R_TempDir'", final=True, source="any"),
        LogPattern("cannot create directory", "Permission denied|Read-only"),
        *saying("low on resource: ephemeral-storage", "ephemeral local storage usage exceeds"),
        LogPattern("No usable temporary directory found"),
        LogPattern("TERM_CWD_NOTEXIST", weak=True),
        LogPattern("_PERIODIC_", "(?i)due to disk usage", after_join=True, weak=True),  # HTCondor
    ),
}

# A failure only if the job is then seen to end with the shell's code for it.
DOUBTFUL: LogPatterns = {
    "missing-command": (LogPattern("ommand not found"), LogPattern(": not found"))
}
