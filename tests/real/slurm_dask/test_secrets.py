"""Secrets in a real job's name, environment, trace and log reach no output and no stored file."""

from tests.lab.status import wait_for_verdicts
from tests.real.slurm_dask.scenes import HASTY, SMALL, WORKER, hold_the_gil
from tests.unit.host.secret_forms import SECRETS, mixed

PASSWORD, PHRASE, TOKEN = SECRETS["<S>"], SECRETS["<PHRASE>"], "ghp_" + mixed(36)


def test_no_secret_is_shown_or_stored(slurm, user, notebook):
    user = user.on("login1")  # where the scheduler is, so that its end is proven
    # With a log folder, the name would be part of a path, and paths are stored whole.
    session = notebook(jobs=1, job_name=f"era5:{TOKEN}", log_directory=None)
    session.wait_for_workers(1)
    (orphan,) = session.job_ids()
    address = session.run("cluster.scheduler_address")
    script = f"""
        {WORKER} {address} {SMALL} --preload absent_module 2>/dev/null
        export DB_PASS='{PHRASE}'
        env | grep DB_PASS
        set -x
        : git clone https://{PASSWORD}@example.org/lab.git --token {TOKEN}
        exit 3
    """
    failed = slurm.sbatch(user, script, f"--job-name=dask SECRET_KEY={PASSWORD}")
    slurm.wait_for(failed, "FAILED")
    wait_for_verdicts(user, {failed: "ended"})
    hold_the_gil(session)
    session.kill()
    wait_for_verdicts(user, {orphan: "orphan"})

    commands = ["report", "status", "status --json", f"explain {failed}", "clean --yes"]
    runs = [user.scalewatch(*command.split(), *HASTY) for command in commands]
    texts = {" ".join(done.args): done.stdout + done.stderr for done in runs}
    assert "DB_PASS=[redacted]" in runs[0].stdout
    for folder in (user.home / ".local/state", user.runtime_folder):
        texts |= {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}
    assert '"era5:[redacted]"' in texts["actions.jsonl"]
    words = (PASSWORD, "zebu", TOKEN[4:14])
    assert [name for name, text in texts.items() if any(word in text for word in words)] == []
