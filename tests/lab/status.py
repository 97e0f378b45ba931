"""Taking `status --json` apart, and waiting for what it says."""

import json

from tests.lab.wait import until

QUICK = ("--interval", "1s")


def jobs_in(status):
    return {job["id"]: job for cluster in status["clusters"] for job in cluster["jobs"]}


def verdicts_in(status):
    return {job_id: job["verdict"] for job_id, job in jobs_in(status).items()}


def cluster_in(status, cluster_id):
    return next((cluster for cluster in status["clusters"] if cluster["id"] == cluster_id), None)


def findings_in(status, kind):
    return [finding for finding in status["findings"] if finding["kind"] == kind]


def wait_for_status(user, what, accept, *flags, seconds=90, **options):
    """Returns the first status that is accepted."""
    __tracebackhide__ = True
    return until(
        lambda: user.status(*QUICK, *flags, **options), seconds, what, accept=accept, every_s=1
    )


def wait_for_verdicts(user, wanted, *flags, **options):
    """Returns the status in which each of these job ids has its verdict."""
    __tracebackhide__ = True

    def accept(status):
        return wanted.items() <= verdicts_in(status).items()

    return wait_for_status(user, f"the verdicts {wanted}", accept, *flags, **options)


def clean(user, *flags, **options):
    """The parsed output of `clean --json`, with its exit code under "exit"."""
    done = user.scalewatch("clean", "--json", *QUICK, *flags, **options)
    assert done.stdout, done.stderr
    print(done.stderr)  # its reasons, which pytest shows if the test fails
    return {**json.loads(done.stdout), "exit": done.returncode}
