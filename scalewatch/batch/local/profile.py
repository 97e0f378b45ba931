"""What the rest of scalewatch knows of local processes."""

from scalewatch.model.systems import BatchProfile

PROFILE = BatchProfile(adapter="system.Local", local=True)
