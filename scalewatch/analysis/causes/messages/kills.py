"""How batch systems, the kernel and the engines' own monitors say that they stopped a worker."""

from scalewatch.analysis.causes.messages.pattern import LogPattern, LogPatterns, saying

_SHELL_REPORT = r"(?:^|\d |: ){}(?: +\(core dumped\)|$|  | \S*(?:python|dask|ray|R))"


def _by_signal(*names: str) -> tuple[LogPattern, ...]:
    """The shell's report is final only when it names the worker, and not some set-up command."""
    return tuple(
        matched
        for name in names
        for matched in (
            LogPattern(
                name,
                rf"\d {name} .*\b(?:dask|distributed|ray|R|Rscript)\b",
                final=True,
                source="any",
            ),
            LogPattern(name, _SHELL_REPORT.format(name)),
        )
    )


PATTERNS: LogPatterns = {
    "out-of-memory": (
        LogPattern("memory budget", "exceeded", retries=True),
        # Slurm
        LogPattern("oom_kill event"),
        LogPattern("oom-kill"),
        LogPattern("Exceeded ", r"Exceeded (?:job|step) memory limit"),
        LogPattern("exceeded ", r"exceeded (?:virtual )?memory limit"),
        LogPattern("Out Of Memory"),
        # LSF, PBS, Grid Engine, HTCondor, Kubernetes
        LogPattern("TERM_MEMLIMIT", final=True),
        LogPattern("TERM_SWAP", final=True),
        LogPattern("job killed: ", r"job killed: p?v?mem", final=True),
        LogPattern("exceeds job ", r"limit \"[hs]_(?:vmem|rss|data)"),
        *saying("has gone over memory limit", "has gone over cgroup memory limit", "OOMKilled"),
        LogPattern("Cgroup mem", r"limit exceeded: *\S"),
        LogPattern("_PERIODIC_", "(?i)due to (?:high )?memory", weak=True),
        *saying("exceeded request_memory", "The node was low on resource: memory"),
        # R and C++, under a limit on address space
        *saying("Error: cannot allocate vector of size", "instance of 'std::bad_alloc'"),
        # The kernel
        *saying("Out of memory: Kill", "Memory cgroup out of memory", "invoked oom-killer"),
        # Ray
        LogPattern("killed due to memory pressure", retries=True),
        LogPattern("killed due to the node running low on memory", retries=True),
    ),
    "walltime": (
        *saying("DUE TO TIME LIMIT", "TERM_RUNLIMIT", "TERM_CPULIMIT", "TERM_DEADLINE"),
        LogPattern("job killed: ", r"job killed: (?:walltime|cput)"),
        *saying("exceeded hard wallclock time", "exceeded soft wallclock time", "h_rt limit"),
        *saying("exceeded allowed execute duration", "exceeded allowed job duration"),
        LogPattern("exceeded its walltime limit"),
        LogPattern("_PERIODIC_", "(?i)due to (?:wall ?(?:clock|time)|job running for more than)"),
        *saying("CPU time limit exceeded", "longer than the specified deadline"),
    ),
    "preempted": (
        *saying("DUE TO PREEMPTION", "TERM_PREEMPT", "Job was evicted", "Preempted by"),
        *saying("DRAIN_NODE_REASON_PREEMPTION", "AUTOSCALER_DRAIN_PREEMPTED"),
        *saying("imminent node shutdown", "Server.SpotInstanceTermination"),
        *saying("Preempted in order to admit", "instance-terminated-no-capacity"),
        LogPattern("Host EC2 (instance ", r"\) terminated"),
    ),
    "native-crash": (
        *_by_signal("Segmentation fault", "Illegal instruction", "Bus error", "Aborted"),
        *_by_signal("Floating point exception"),
        LogPattern("Fatal Python error: ", "error: (?:Segm|Illegal|Bus|Abort|Floating)"),
        LogPattern("*** caught ", "caught (?:segfault|illegal operation|bus error)"),
        LogPattern("*** SIG", r"SIG(?:SEGV|ABRT|ILL|BUS|FPE) "),
        LogPattern("killed by signal ", r"signal (?:4|6|7|8|11)\b"),
        LogPattern("raylet [exit code=-", r"=-(?:4|7|11)\]"),
        LogPattern("Caught signal ", r"signal (?:4|7|11) \("),
        *saying("double free or corruption", "free(): invalid", "stack smashing detected"),
    ),
    "memory-paused": (LogPattern("Pausing worker"),),
    "cancelled": (
        LogPattern("CANCELLED AT", r"CANCELLED AT \S+ (?:\*\*\*|DUE (?i:to) SIGNAL)"),
        LogPattern("Received signal SIG", r"SIG(?:TERM|INT)"),
        LogPattern("Exiting on signal ", r"signal (?:2|15)\b"),
        LogPattern("Reason: signal-"),
        *saying("TERM_OWNER", "TERM_ADMIN", "TERM_FORCE_", "TERM_EXTERNAL_SIGNAL"),
        *saying("TERM_BUCKET_KILL", "TERM_REQUEUE_OWNER", "TERM_REQUEUE_ADMIN"),
        *saying(
            "Job deleted at request of",
            "Job was aborted",
            "*** SIGTERM received",
            "received SIGTERM",
        ),
        *_by_signal("Terminated"),
    ),
}
