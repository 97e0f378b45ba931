"""What LSF writes in a job's log."""

from scalewatch.model.messages import LogMessages, LogPattern, saying, script_syntax_error

MESSAGES = LogMessages(
    patterns={
        "out-of-memory": saying("TERM_MEMLIMIT", "TERM_SWAP", final=True),
        "walltime": saying("TERM_RUNLIMIT", "TERM_CPULIMIT", "TERM_DEADLINE"),
        "preempted": saying("TERM_PREEMPT"),
        "cancelled": (
            *saying("TERM_OWNER", "TERM_ADMIN", "TERM_FORCE_", "TERM_EXTERNAL_SIGNAL"),
            *saying("TERM_BUCKET_KILL", "TERM_REQUEUE_OWNER", "TERM_REQUEUE_ADMIN"),
        ),
        "os-limit": (LogPattern("TERM_", "TERM_(?:THREAD|PROCESS)LIMIT", weak=True),),
        "bad-command": (script_syntax_error(r"\.shell"),),
        "disk-or-permission": (LogPattern("TERM_CWD_NOTEXIST", weak=True),),
    }
)
