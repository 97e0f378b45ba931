"""What HTCondor writes in a job's log, or gives as the reason for a hold."""

from scalewatch.model.messages import LogMessages, LogPattern, saying, script_syntax_error

MESSAGES = LogMessages(
    patterns={
        "out-of-memory": (
            *saying("has gone over memory limit", "has gone over cgroup memory limit"),
            LogPattern("_PERIODIC_", "(?i)due to (?:high )?memory", weak=True),
            LogPattern("exceeded request_memory"),
        ),
        "walltime": (
            *saying("exceeded allowed execute duration", "exceeded allowed job duration"),
            LogPattern(
                "_PERIODIC_", "(?i)due to (?:wall ?(?:clock|time)|job running for more than)"
            ),
        ),
        "preempted": saying("Job was evicted"),
        "cancelled": saying("Job was aborted"),
        "bad-command": (
            LogPattern("Failed to execute '", "errno"),
            script_syntax_error(r"condor_exec\.exe"),
        ),
        "disk-or-permission": (
            LogPattern("_PERIODIC_", "(?i)due to disk usage", after_join=True, weak=True),
        ),
    }
)
