"""An ordinary user inside the seal."""

import contextlib
import copy
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.lab import hosts, seal

MAIN_BIN = Path(sys.prefix, "bin")
USUAL_HOST = "login2"


class User:
    """Each instance has a new, empty home. Instances of one name share a uid, and so their jobs.

    Commands run on login2 while the lab of several hosts is up, and otherwise on the seal's host.
    """

    def __init__(self, name="alice", *, path=(), env=None):
        seal.insist()
        self.name = name
        self.uid = seal.USER_IDS[name]
        self.home = Path(tempfile.mkdtemp(prefix=f"{name}-", dir="/tmp/home"))
        os.chown(self.home, self.uid, self.uid)
        self.path = [*path, MAIN_BIN, "/usr/bin", "/bin"]
        self.env = {
            **seal.NO_CALLS_HOME,
            "HOME": self.home,
            "LANG": "C.UTF-8",
            "LOGNAME": name,
            "SHELL": "/bin/bash",
            "TMPDIR": self.folder("tmp"),
            "USER": name,
            "XDG_CACHE_HOME": self.home / ".cache",
            "XDG_CONFIG_HOME": self.home / ".config",
            "XDG_DATA_HOME": self.home / ".local/share",
            "XDG_STATE_HOME": self.home / ".local/state",
            **(env or {}),
        }
        self.folder("run")
        self.chosen_host = None
        self._tidy_up = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def on(self, host):
        """The same user on another host, with the same home, `env`, `path` and lifetime."""
        hosts.find(host)  # A wrong name fails here, and not at the first command.
        elsewhere = copy.copy(self)
        elsewhere.chosen_host = host
        return elsewhere

    @property
    def host(self):
        """The name of the host where commands run, or None for the seal's own."""
        if self.chosen_host is None and hosts.running():
            return USUAL_HOST
        return self.chosen_host

    @property
    def runtime_folder(self):
        """XDG_RUNTIME_DIR, which no two hosts share."""
        if self.host in (None, USUAL_HOST):
            return self.home / "run"
        return self.folder(f"run-{self.host}")

    def close(self):
        """End everything that this instance spawned."""
        self._tidy_up.close()

    def on_close(self, callback):
        self._tidy_up.callback(callback)

    def folder(self, relative):
        """Make a private folder in the home."""
        path = self.home
        for part in Path(relative).parts:
            path /= part
            path.mkdir(mode=0o700, exist_ok=True)
            os.chown(path, self.uid, self.uid)
        return path

    def write(self, relative, text, mode=0o600):
        """Write a file in the home."""
        path = self.folder(Path(relative).parent) / Path(relative).name
        path.write_text(text)
        path.chmod(mode)
        os.chown(path, self.uid, self.uid)
        return path

    def run(self, *command, check=True, timeout=120, input="", env=None, cwd=None):
        """Run a command to its end, with its output captured as text."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self._start(command, env, cwd, errors="replace", **pipes) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            except BaseException:
                end(process)
                raise
        done = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        if check and done.returncode:
            raise AssertionError(f"{done.args} exited {done.returncode}:\n{stdout}{stderr}")
        return done

    def spawn(self, *command, env=None, cwd=None, **popen_options):
        """Start a command. Output not sent elsewhere goes to the file `process.log`."""
        with tempfile.NamedTemporaryFile(dir=self.folder("spawned"), delete=False) as log:
            os.chown(log.name, self.uid, self.uid)
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = self._start(command, env, cwd, **{**streams, **popen_options})
        process.log = Path(log.name)
        self.on_close(lambda: end(process))
        return process

    def scalewatch(self, *arguments, **options):
        """Run the product. The exit code is the test's to check."""
        return self.run("scalewatch", *arguments, **{"check": False, **options})

    def status(self, *arguments, **options):
        """The parsed output of `scalewatch status --json`."""
        done = self.scalewatch("status", "--json", *arguments, **options)
        try:
            return json.loads(done.stdout)
        except ValueError:
            raise RuntimeError(
                f"status exited {done.returncode} without JSON:\n{done.stdout}{done.stderr}"
            ) from None

    def environment(self, extra=None):
        """The variables that a command gets. A value of None removes one."""
        usual = {"PATH": ":".join(map(str, self.path)), "XDG_RUNTIME_DIR": self.runtime_folder}
        merged = {**usual, **self.env, **(extra or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def _start(self, command, env, cwd, **popen_options):
        return hosts.find(self.host).popen(
            [str(word) for word in command],
            env=self.environment(env),
            cwd=cwd or self.home,
            user=self.uid,
            group=self.uid,
            extra_groups=[],
            start_new_session=True,
            **popen_options,
        )


def end(process):
    """Kill a process that we started, with its descendants and its process group."""
    if process.poll() is None:
        kill_tree(process.pid)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def kill_tree(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        top = psutil.Process(pid)
        for member in [top, *top.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
