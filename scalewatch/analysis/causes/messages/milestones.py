"""The course of a worker's life, which decides what the failures around it mean."""

from scalewatch.analysis.causes.messages.pattern import LogPattern, LogPatterns, saying
from scalewatch.host.files import CUT_MARK

_ADDRESS = r"\s+'?(?P<address>[^\s']+)"
_PLANNED_REASON = (
    r"Reason: (?:scheduler-(?:close|restart)|worker-lifetime|worker-close-gracefully|"
    r"client-restart|retire|nanny-restart)"
)

# These are looked for before any failure, because they share words with one.
FIRST: LogPatterns = {
    "cut": saying(CUT_MARK),
    "planned": (
        LogPattern("Reason: ", _PLANNED_REASON),
        *saying("Closing worker gracefully", "Received 'close-stream'", "Stopped all "),
        LogPattern("Raylet received SIGTERM", "drain|idle"),
        *saying("Terminated due to idle", "Raylet graceful shutdown triggered, reason = EXPECTED"),
        *saying("shutting down worker"),  # clustermq
        LogPattern(" limit reached", r"Daemon (?:idletime|walltime|task|maxtasks)"),  # mirai
    ),
    # Ray drains its node as "preempted" on any SIGTERM, and gives this as the reason.
    "own-drain": saying("Node received SIGTERM; draining"),
    # What Dask says both at a routine scale-down and after a worker was given up for dead.
    "dropped": saying(
        "Scheduler was unaware of this worker",
        "Reason: worker-heartbeat-missing",
        "Reason: scheduler-remove-worker",
    ),
}

LAST: LogPatterns = {
    "launch": (
        LogPattern("Start Nanny at:", f"at:{_ADDRESS}"),
        *saying("Local node IP", "Connecting to existing Ray cluster", "Master: tcp://"),
        LogPattern("connecting to: tcp://"),
    ),
    "start": (LogPattern("Start worker at:", f"at:{_ADDRESS}"),),
    "dial": (LogPattern("Waiting to connect to:", f"to:{_ADDRESS}"),),
    "join": (
        LogPattern("Registered to:", f"to:{_ADDRESS}"),
        LogPattern("Starting established connection", r"distributed\.core"),
        *saying("Ray runtime started", "Connected to Ray cluster"),
        LogPattern("Raylet of id", " started"),
        # crew is silent, but its metrics name the task that it was handed.
        LogPattern("__AUTOMETRIC__|", r"\|(?!__DEFAULT__)[^|]+\|__AUTOMETRIC__$"),
        LogPattern("> ", r"\| > (?:DO_SETUP|DO_CALL|DO_CHUNK|call \d)"),
    ),
    # PBS writes this, with no details, whenever the limit was touched: by the page cache too.
    "touched-memory-limit": (LogPattern("Cgroup mem", "limit exceeded", weak=True),),
    "allocation-refused": (
        LogPattern("MemoryError", r"^(?:\d+: )?MemoryError\b", weak=True),
        LogPattern("[Errno 12] Cannot allocate memory", r"^(?:\d+: )?OSError", weak=True),
        LogPattern("OpenBLAS error: Memory allocation still failed", weak=True),
    ),
    "resume": saying("Resuming worker"),
    "stall": (
        LogPattern("Event loop was unresponsive in Worker", r" for (?:[6-9]\d|\d{3,})\.\d+s"),
    ),
    "deadline": (
        LogPattern("failed to start in ", r"(?:Nanny|Worker) failed to start in"),
        LogPattern(" start timed out after", r"(?:Nanny|Worker) start timed out"),
        LogPattern("Reason: failure-to-start-", r"TimeoutError'>"),
        *saying("Timed out starting worker", "Timed out connecting Nanny"),
    ),
    "restart": (LogPattern("Restarting worker"), *saying("Retrying", "retrying")),
    "death": (
        LogPattern("Worker process ", r"Worker process \d+ (?:was killed|exited with status [^0])"),
        *saying("The raylet exited immediately", "Raylet is terminated", "Check failed: "),
        LogPattern("CANCELLED AT"),  # for a reason that is no cause here, such as a failed node
        LogPattern("Killed", r"(?:^|\d |: )Killed(?:$|  | \S*(?:python|dask|ray|R))"),
        *saying("Worker failed to start", "Failed to start worker", "Traceback (most recent"),
    ),
    "close": saying("Stopping worker", "Closing Nanny", "Nanny asking worker to close"),
    "exit": (
        *saying("End worker", "Nanny failed to start"),
        LogPattern("Execution halted", source="any"),
        *saying("Some Ray subprocesses exited unexpectedly"),
        LogPattern("Usage: ", r"Usage: (?:python\S* -m distributed|dask|ray)\b", source="any"),
        LogPattern(" 127", r"(?i)\b(?:code|status):? 127\b", source="any"),
        LogPattern("Exited with exit code", r"code [1-9]", source="any"),
        LogPattern("remote process exited with exit status", r"status [1-9]", source="any"),
    ),
}

# How the lines of a failure name the worker's own command.
WORKER_COMMAND = r"dask[-_ ](?:cuda[-_ ])?worker|\bray start\b|crew_worker|mirai::daemon"

# Lines that quote a failure without being one: a task's own error, a notice, other downloads.
BYSTANDER = (
    r"^(?:Exception|Traceback|args|kwargs|Key|Task|Function): +['\"(<{\[]"
    r"|^\s*(?:raise |except |File \"|#|\++ |> |\"|f\"|logger\.)"
    r"|(?i:\boptional\b|falling back|fall back|\bignor(?:ed|ing)\b|jupyter.server)"
    r"|(?i:(?<![-/])(?<!Ray component )(?:dashboard|bokeh))"
    r"|(?:Import|User|Future|Deprecation|VersionMismatch)Warning|RuntimeWarning: numpy|\bulimit: "
    r"|HTTPS?ConnectionPool|urllib3|urlopen|Retrying \(Retry|^(?:curl|wget|fatal|sudo|ssh):"
    r"|usage.stats|dso_loader|[Cc]ould not load dynamic library|^Warning in |stale lock"
)

# What a process prints on its way out. Anything else after a failure means that the job went on.
WINDING_DOWN = (
    r"^(?:\d+: )?(?:\s|$|[\w.]*(?:Error|Exception|Interrupt)\b|Traceback |The above exception"
    r"|During handling|Calls: |In addition: |Execution halted|Try '|Usage: |\*\*\* |[-=^~]+$"
    r"|srun: (?:error|Job step aborted|Terminating)|slurmstepd|This process on node"
    r"|Port information|If you allocate ports|Remaining processes will be killed)"
    r"|distributed\.[\w.]+ - \w+ - (?:Closing|Stopping|End worker|Worker closed|Removing|Nanny at"
    r"|Nanny asking|Failed|Worker process|Connection to|Timed out|Unregistering|Closed worker)"
    r"|ended with CancelledError|resource_tracker|reaping stray process|^_queue\.Empty$"
    r"|\(core dumped\)"
)
