"""What Kubernetes says of a pod that it stopped."""

from scalewatch.model.messages import LogMessages, saying

MESSAGES = LogMessages(
    patterns={
        "out-of-memory": saying("OOMKilled", "The node was low on resource: memory"),
        "walltime": saying("longer than the specified deadline"),
        "preempted": saying(
            "Preempted by", "imminent node shutdown", "Preempted in order to admit"
        ),
        "disk-or-permission": saying(
            "low on resource: ephemeral-storage", "ephemeral local storage usage exceeds"
        ),
    }
)
