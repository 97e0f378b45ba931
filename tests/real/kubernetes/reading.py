"""`status --json` by pod name, since each test has a namespace of its own."""

from tests.lab import status as by_id


def pods_in(status):
    return {job_id.partition("/")[2]: job for job_id, job in by_id.jobs_in(status).items()}


def error_in(status):
    return next(source["error"] for source in status["sources"] if source["name"] == "kubernetes")


def wait_for_verdicts(user, space, wanted, **options):
    ids = {f"{space.name}/{name}": verdict for name, verdict in wanted.items()}
    return by_id.wait_for_verdicts(user, ids, **options)
