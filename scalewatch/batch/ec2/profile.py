"""What the rest of scalewatch knows of EC2."""

from scalewatch.model.systems import BatchProfile

PROFILE = BatchProfile(
    adapter="system.EC2",
    on_request=True,
    variables=("AWS_",),
    fixes={
        "out-of-memory": "Use an instance type with more memory, or make the tasks smaller.",
    },
)
