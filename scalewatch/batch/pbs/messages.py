"""What PBS writes in a job's log."""

from scalewatch.model.messages import LogMessages, LogPattern, saying, script_syntax_error

MESSAGES = LogMessages(
    patterns={
        "out-of-memory": (
            LogPattern("job killed: ", r"job killed: p?v?mem", final=True),
            LogPattern("Cgroup mem", r"limit exceeded: *\S"),
        ),
        "walltime": (
            LogPattern("job killed: ", r"job killed: (?:walltime|cput)"),
            LogPattern("exceeded its walltime limit"),
        ),
        "cancelled": saying("Job deleted at request of"),
        "bad-command": (script_syntax_error(r"\.SC"),),
        # Written with no details whenever the limit was touched, by the page cache too.
        "touched-memory-limit": (LogPattern("Cgroup mem", "limit exceeded", weak=True),),
    }
)
