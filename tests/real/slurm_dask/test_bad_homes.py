"""Whatever is wrong with the user's folders, monitoring and cleaning carry on."""

import contextlib
import ctypes
import os
import subprocess

import pytest

from tests.lab.notebook import PLAIN_SCHEDULER
from tests.lab.status import clean, wait_for_verdicts
from tests.lab.wait import until
from tests.real.slurm_dask.scenes import HASTY, WORKER


@contextlib.contextmanager
def mounted(folder, options):
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"mode=777,{options}", "none", folder], check=True
    )
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def full(folder):
    with mounted(folder, "size=4k"):
        (folder / "filler").write_bytes(b"x" * 4096)
        yield


def read_only(folder):
    return mounted(folder, "ro")


@contextlib.contextmanager
def hung(folder):
    """A FUSE mount whose server never answers, which blocks as a dead file server does."""
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this kernel has no FUSE to make a hung mount with")
    server = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={server},rootmode=40000,user_id=0,group_id=0,allow_other"
    libc = ctypes.CDLL(None, use_errno=True)
    assert libc.mount(b"hung", bytes(folder), b"fuse", 0, options.encode()) == 0
    try:
        yield
    finally:
        os.close(server)
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def scheduler(slurm, shared_notebook):
    return shared_notebook(PLAIN_SCHEDULER).address


@pytest.fixture
def zombie(slurm, user, scheduler):
    slurm.reset()
    folder = user.folder("logs")
    return slurm.sbatch(user, f"sleep 900\n{WORKER} {scheduler} --name w", f"--output={folder}/%j")


def move_home(user):
    home = user.folder("bad")
    user.env |= {"HOME": home, "XDG_CONFIG_HOME": None, "XDG_STATE_HOME": None}
    return home


@pytest.mark.parametrize("fault", [full, read_only])
def test_a_home_that_cannot_be_written(user, zombie, fault):
    with fault(move_home(user)):
        wait_for_verdicts(user, {zombie: "zombie"}, *HASTY)
        assert clean(user, "--yes", *HASTY)["cancelled"] == [zombie]
        doctor = user.scalewatch("doctor")
    assert (doctor.returncode, "cannot be written" in doctor.stdout) == (1, True)
    assert f'"done": ["{zombie}"]' in (user.home / "run/scalewatch/log/actions.jsonl").read_text()


def test_a_hung_home_with_the_logs_in_it(slurm, user, zombie, pane):
    slurm.wait_for(zombie, "RUNNING")
    # Python's own start-up would look for packages in the home folder.
    user.env["PYTHONNOUSERSITE"] = "1"
    home = move_home(user)
    # Nothing here waits for an exit: the kernel may hold a process until its mount answers.
    with hung(home), hung(user.home / "logs"):
        screen = pane("env", f"HOME={home}", "scalewatch", *HASTY, env={"HOME": user.home})
        screen.wait_for("0 of 1", "zombie")
        screen.press("s")
        screen.wait_for("Sources")
        status = user.spawn("scalewatch", "status", *HASTY)
        until(lambda: "1 zombie" in status.log.read_text(), what="the status")
        refused = user.spawn("scalewatch", "clean", "--yes", *HASTY)
        until(lambda: "settings cannot be read" in refused.log.read_text(), what="the refusal")
    assert (status.wait(60), refused.wait(60)) == (1, 2)


def test_a_shared_folder_that_someone_else_owns(user, other_user, zombie):
    public = user.folder("public")
    for folder in (public, user.home):
        folder.chmod(0o1777)
    user.env |= {"XDG_RUNTIME_DIR": None, "TMPDIR": public}
    trap = public / f"scalewatch-{user.uid}-{user.host}"
    other_user.run("mkdir", "-m", "777", trap)

    status = wait_for_verdicts(user, {zombie: "zombie"}, *HASTY)

    assert "is not a folder of your own" in status["notes"][0]
    assert clean(user, "--yes", *HASTY)["cancelled"] == [zombie]
    assert list(trap.iterdir()) == []
