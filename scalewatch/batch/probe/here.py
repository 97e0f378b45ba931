"""The same look, for jobs that are processes of this machine."""

from scalewatch.batch.probe import script
from scalewatch.batch.probe.messages import JobMarks, looks_in, question
from scalewatch.host.deadline import within
from scalewatch.model.errors import SourceError
from scalewatch.model.looks import Look, LookRequest

_DEADLINE_SECONDS = 15.0


def look_here(request: LookRequest) -> dict[str, Look]:
    """For jobs whose ids are the pids of their first processes."""
    marks = JobMarks(roots=tuple((job.handle, int(job.id)) for job in request.jobs))
    asked = question(request, marks)
    try:
        reply = within(_DEADLINE_SECONDS, "reading processes", lambda: script.look(asked))
    except (OSError, OverflowError) as error:
        kind = type(error).__name__
        raise SourceError(f"this machine's processes cannot be read ({kind})") from None
    roots = {int(job.id) for job in request.jobs}
    for report in reply["processes"]:
        if report["pid"] in roots and report["role"] == "shell":
            report["role"] = "script"  # its command line is the job's script
    return looks_in(reply, request)
