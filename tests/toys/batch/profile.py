from scalewatch.model.causes import Cause, Rank
from scalewatch.model.systems import BatchProfile

PROFILE = BatchProfile(
    adapter="system.ToyBatch",
    aliases=("toybox",),
    variables=("TOY_QUEUE",),
    job_variables=("TOY_JOB",),
    causes={
        "bedtime": Cause("stopped at bedtime", "Submit it earlier.", Rank.STATED_KILL, fatal=False)
    },
    fixes={"out-of-memory": "Ask for a bigger toy box."},
)
