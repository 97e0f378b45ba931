"""What the rest of scalewatch knows of HTCondor."""

from scalewatch.model.systems import BatchProfile

PROFILE = BatchProfile(
    adapter="system.HTCondor",
    aliases=("condor",),
    variables=("CONDOR_", "_CONDOR_", "_condor_"),
    job_variables=("_CONDOR_JOB_AD", "_CONDOR_SLOT"),
    packages=("htcondor",),
    fixes={
        "name-collision": "Put $(ClusterId).$(ProcId) in each worker's --name, or give no name.",
        "out-of-memory": "Raise request_memory, or make the tasks smaller.",
        "input-transfer": "Correct transfer_input_files, then run condor_release.",
    },
)
