"""What EC2 says of an instance that it took back."""

from scalewatch.model.messages import LogMessages, LogPattern, saying

MESSAGES = LogMessages(
    patterns={
        "preempted": (
            *saying("Server.SpotInstanceTermination", "instance-terminated-no-capacity"),
            LogPattern("Host EC2 (instance ", r"\) terminated"),
        ),
    }
)
