"""What the rest of scalewatch knows of PBS."""

from scalewatch.model.systems import BatchProfile

PROFILE = BatchProfile(job_variables=("PBS_JOBID",))
