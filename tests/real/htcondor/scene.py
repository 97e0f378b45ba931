"""What the tests of the real commands share."""

from tests.lab import install
from tests.lab.htcondor import FIRST
from tests.lab.notebook import Notebook
from tests.lab.user import User

# Readings are otherwise shared for 15 seconds, which every wait would have to sit out.
BRISK = {"SCALEWATCH_INTERVAL": "1s"}
NEVER_JOINS = ["sleep 3600"]


def dask_cluster(user, schedd=FIRST, **options):
    return Notebook(
        user,
        "dask_jobqueue.HTCondorCluster",
        disk="10MB",
        submit_command_extra=["-name", schedd],
        cancel_command_extra=["-name", schedd],
        **options,
    )


def ids_of(notebook, schedd=FIRST):
    return sorted(f"{number}@{schedd}" for number in notebook.job_ids())


def user_with(pool, module):
    """Alice with only one module of the bindings, as in a notebook image, or only the commands."""
    user = User(env=BRISK)
    if module == "commands":
        return pool.admit(user)
    user.path = [install.require(f"bindings-{module}") / "bin", user.folder("bin")]
    for name in ("env", "tmux"):  # /usr/bin may hold condor_q
        (user.home / "bin" / name).symlink_to(f"/usr/bin/{name}")
    pool.give_token(user)
    return user
