"""A user's Python session that holds a Dask cluster, as a notebook does."""

import contextlib
import json
import select
import shlex
import signal
import socket
import struct
import tempfile
import textwrap
from pathlib import Path

import psutil

from tests.lab import hosts
from tests.lab.user import MAIN_BIN, end, kill_tree
from tests.lab.wait import until

SLURM_CLUSTER = "dask_jobqueue.SLURMCluster"
PLAIN_SCHEDULER = "distributed.LocalCluster"
USUAL_HOST = "login1"


class Code(str):
    """An argument that the notebook evaluates, such as `Code("Security.temporary()")`."""

    def __repr__(self):
        return str(self)


class Notebook:
    """Starts `cluster` (a class's dotted name, or None for no cluster) and scales it to `jobs`.

    `setup` is a cell that runs first. Later cells see `cluster` and, unless declined, `client`.
    On the lab of several hosts it runs on `host`, or where `user.on` chose, or else on login1.
    With `in_job` it runs in a Slurm job, submitted with `job_flags`, on `host` or on any node.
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
        host=None,
        in_job=False,
        job_flags=(),
        **arguments,
    ):
        self.user = user
        name = Path(tempfile.mktemp(prefix="notebook-")).name
        self.folder = user.folder(name)
        self.log_folder = self.folder / "logs"
        self.address = None
        self.host = host
        if host is None and hosts.running() and not in_job:
            self.host = user.chosen_host or USUAL_HOST
        self.job_id = self.process = None
        self._start(python, env, in_job, job_flags)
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

    def wait_for_nannies(self):
        """A worker registers before its nanny has started, which fails if the scheduler dies."""
        cell = "list(client.run(lambda dask_worker: dask_worker.status.name, nanny=True).values())"
        until(
            lambda: self.run(cell), 120, "the nannies", accept=lambda now: set(now) == {"running"}
        )

    def worker_pids(self):
        """The workers' pids as pytest sees them."""
        cell = """
            import os, socket
            list(client.run(lambda: (socket.gethostname(), os.getpid())).values())
        """
        if not hosts.running():
            return sorted(pid for _, pid in self.run(cell))
        return sorted(hosts.find(host).outer_pid(pid) for host, pid in self.run(cell))

    def job_ids(self, seconds=60):
        """The ids of a dask-jobqueue cluster's jobs, once all those asked for are submitted."""
        cell = """[
            getattr(cluster.workers.get(name), "job_id", None) for name in list(cluster.worker_spec)
        ]"""
        return until(lambda: self.run(cell), seconds, "the jobs to be submitted", accept=all)

    def output(self):
        """All that the notebook has printed, on stdout and stderr."""
        return self._log.read_text(errors="replace")

    def kill(self):
        """Die as a crashed kernel does, leaving the jobs behind. A job that it ran in then ends."""
        with contextlib.suppress(psutil.NoSuchProcess):
            self._kernel.kill()
        if self.process:
            self.process.wait()
        else:
            until(lambda: not self._kernel.is_running(), what="the kernel to die", every_s=0.05)

    def freeze(self):
        self._kernel.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._kernel.send_signal(signal.SIGCONT)

    def close(self):
        if self.process:
            end(self.process)
        elif self._kernel.is_running():
            kill_tree(self.pid)
        self._replies.close()
        self._channel.close()

    def _start(self, python, env, in_job, job_flags):
        source = Path(__file__).with_name("kernel.py").read_text()
        script = self.user.write(f"{self.folder.name}/kernel.py", source)
        # A socket in the home reaches every host, through any firewall.
        path = self.folder / "channel"
        command = [str(word) for word in (python, "-u", script, path)]
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            path.chmod(0o666)
            listener.listen()
            if in_job:
                self._submit(command, env, job_flags)
            else:
                self.process = self.user.on(self.host).spawn(*command, env=env, cwd=self.folder)
                self._log = self.process.log
            self._channel = self._accept(listener)
        path.unlink()
        self._replies = self._channel.makefile()
        peer = self._channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.pid, _uid, _gid = struct.unpack("3i", peer)
        self._kernel = psutil.Process(self.pid)
        self.user.on_close(self.close)
        if in_job:
            self.host = self.run("__import__('socket').gethostname()")

    def _submit(self, command, env, flags):
        self._log = self.user.write(f"{self.folder.name}/kernel.log", "")
        sbatch = ["sbatch", "--parsable", "--job-name=jupyter", f"--output={self._log}", *flags]
        if self.host:
            sbatch.append(f"--nodelist={self.host}")
        script = f"#!/bin/bash\n{shlex.join(command)}\n"
        self.job_id = self.user.run(*sbatch, input=script, env=env, cwd=self.folder).stdout.strip()

    def _accept(self, listener):
        def has_called():
            if self.process and self.process.poll() is not None:
                raise RuntimeError(f"The kernel did not start:\n{self.output()}")
            assert select.select([listener], [], [], 0.2)[0], self.output()
            return True

        until(has_called, 120, "the kernel to start", every_s=0)
        return listener.accept()[0]

    def _complete(self, cluster, arguments):
        listening = {"dashboard_address": ":0"}
        # Dask takes a host or an interface, but not both.
        if "interface" not in {**arguments, **arguments.get("scheduler_options", {})}:
            listening["host"] = hosts.find(self.host).address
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
