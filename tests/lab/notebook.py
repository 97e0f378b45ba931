"""A user's Python session that holds a Dask cluster, as a notebook does."""

import json
import signal
import socket
import tempfile
import textwrap
from pathlib import Path

from tests.lab.seal import LOGIN_ADDRESS
from tests.lab.user import MAIN_BIN, end
from tests.lab.wait import until

SLURM_CLUSTER = "dask_jobqueue.SLURMCluster"
PLAIN_SCHEDULER = "distributed.LocalCluster"


class Code(str):
    """An argument that the notebook evaluates, such as `Code("Security.temporary()")`."""

    def __repr__(self):
        return str(self)


class Notebook:
    """Starts `cluster` (a class's dotted name, or None for no cluster) and scales it to `jobs`.

    `setup` is a cell that runs first. Later cells see `cluster` and, unless declined, `client`.
    """

    def __init__(
        self,
        user,
        cluster=SLURM_CLUSTER,
        *,
        jobs=0,
        python=MAIN_BIN / "python",
        env=None,
        setup="",
        client=True,
        **arguments,
    ):
        self.user = user
        name = Path(tempfile.mktemp(prefix="notebook-")).name
        self.folder = user.folder(name)
        self.log_folder = self.folder / "logs"
        self.address = None
        self._start(python, env)
        self.run(setup)
        if cluster is None:
            return
        module = cluster.rpartition(".")[0]
        self.run(f"import {module}; cluster = {cluster}(**{self._complete(cluster, arguments)!r})")
        self.address = self.run("cluster.scheduler_address")
        if client:
            self.run("import distributed; client = distributed.Client(cluster)")
        if jobs:
            self.scale(jobs)

    def run(self, code, seconds=120):
        """Run a cell and return its last expression, through JSON."""
        self._channel.settimeout(seconds)
        try:
            self._channel.sendall(json.dumps(textwrap.dedent(code)).encode() + b"\n")
            reply = json.loads(self._replies.readline())
        except (OSError, ValueError) as error:
            raise RuntimeError(f"No answer to {code!r} ({error}):\n{self.output()}") from None
        if "error" in reply:
            raise RuntimeError(f"The cell {code!r} failed:\n{reply['error']}")
        return reply["value"]

    def scale(self, jobs):
        self.run(f"cluster.scale(jobs={jobs})")

    def workers(self):
        """The names of the registered workers by address, from the scheduler's own memory."""
        return self.run("{w.address: w.name for w in list(cluster.scheduler.workers.values())}")

    def wait_for_workers(self, count, seconds=120):
        """Wait for exactly this many workers, and return them."""
        what = f"{count} workers at {self.address}"
        try:
            return until(self.workers, seconds, what, accept=lambda seen: len(seen) == count)
        except AssertionError as error:
            logs = [log.read_text(errors="replace")[-2000:] for log in self.log_folder.glob("*")]
            raise AssertionError("\n".join([str(error), self.output(), *logs])) from None

    def job_ids(self, seconds=60):
        """The ids of a dask-jobqueue cluster's jobs, once all those asked for are submitted."""
        cell = """[
            getattr(cluster.workers.get(name), "job_id", None) for name in list(cluster.worker_spec)
        ]"""
        return until(lambda: self.run(cell), seconds, "the jobs to be submitted", accept=all)

    def output(self):
        """All that the notebook has printed, on stdout and stderr."""
        return self.process.log.read_text(errors="replace")

    def kill(self):
        """Die as a crashed kernel does, leaving the jobs behind."""
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        end(self.process)
        self._replies.close()
        self._channel.close()

    def _start(self, python, env):
        source = Path(__file__).with_name("kernel.py").read_text()
        script = self.user.write(f"{self.folder.name}/kernel.py", source)
        self._channel, theirs = socket.socketpair()
        self._replies = self._channel.makefile()
        with theirs:
            command = (python, "-u", script, theirs.fileno())
            self.process = self.user.spawn(
                *command, env=env, cwd=self.folder, pass_fds=[theirs.fileno()]
            )
        self.pid = self.process.pid
        self.user.on_close(self.close)

    def _complete(self, cluster, arguments):
        listening = {"host": LOGIN_ADDRESS, "dashboard_address": ":0"}
        if cluster == PLAIN_SCHEDULER:
            return {**listening, "n_workers": 0, "scheduler_port": 0, **arguments}
        if not cluster.startswith("dask_jobqueue."):
            return arguments
        return {
            "cores": 1,
            "processes": 1,
            "memory": "2GB",
            "log_directory": str(self.log_folder),
            **arguments,
            "scheduler_options": {**listening, **arguments.get("scheduler_options", {})},
        }
