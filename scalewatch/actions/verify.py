"""Whether jobs have left their queue."""

from collections.abc import Sequence
from typing import NamedTuple

from scalewatch.model.jobs import Job
from scalewatch.monitor.queues import QueueSource


class QueueCheck(NamedTuple):
    left: tuple[str, ...] = ()  # job ids
    failure: str = ""  # why the queue shows nothing either way


def check_queue(queue: QueueSource, jobs: Sequence[Job], since: float) -> QueueCheck:
    """Only a good reading of the jobs' own queue, begun after `since`, shows that they left."""
    reading = queue.reading()
    if reading is None or reading.stamp.taken_at < since:
        # The monitor has not read it: it lists none of these jobs, or is no longer polled.
        queue.update("action")
        reading = queue.reading()
    if reading and reading.stamp.failure:
        return QueueCheck(failure=reading.stamp.failure.message)
    if reading is None or reading.state is None or reading.stamp.taken_at < since:
        return QueueCheck(failure=f"{queue.ref.name} was not read again")
    listed = {job.id: job for job in reading.state.jobs}
    return QueueCheck(left=tuple(job.id for job in jobs if _has_left(job, listed.get(job.id))))


def _has_left(job: Job, listed: Job | None) -> bool:
    if listed is None or listed.state == "ended" or listed.status.leaving:
        return True
    # Either can change when a job starts. When both have, another job has taken its id.
    return listed.handle != job.handle and listed.script_key != job.script_key
