"""What the rest of scalewatch knows of LSF."""

from scalewatch.model.systems import BatchProfile

PROFILE = BatchProfile(job_variables=("LSB_JOBID",))
