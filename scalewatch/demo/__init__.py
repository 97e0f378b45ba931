"""`scalewatch demo`: the ordinary screen on a real local cluster with real faults."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator

from scalewatch import ui
from scalewatch.demo.sandbox import GRACE_SECONDS, marked_environment, sandboxed_monitor
from scalewatch.host.text import safe_line
from scalewatch.model.errors import SourceError, UsageError
from scalewatch.monitor.monitor import Monitor
from scalewatch.settings import Settings

_FAULTS = 2
_PROOF_SECONDS = 10.0
_KEEPER = os.path.join(os.path.dirname(__file__), "keeper.py")


def run(settings: Settings) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("the demo needs a terminal; run it without a pipe or a redirection")
    print("Starting a small Dask cluster on this machine. It ends when you quit.", flush=True)
    mark = secrets.token_hex(8)
    with _cluster(mark) as folder:
        monitor = sandboxed_monitor(settings, mark, folder)
        try:
            monitor.start()
            if monitor.settings.grace_seconds <= GRACE_SECONDS:
                print("  looking at what happened", flush=True)
                _wait_for_proof(monitor)
            return ui.run(monitor, label="demo", theme_folder=folder)
        finally:
            monitor.close()


def _wait_for_proof(monitor: Monitor) -> None:
    """So that the first frame already offers the whole cleanup."""
    ends_at = time.monotonic() + _PROOF_SECONDS
    while time.monotonic() < ends_at:
        clusters = monitor.assessment.clusters
        if sum(view.cleanable for cluster in clusters for view in cluster.jobs) >= _FAULTS:
            return
        time.sleep(0.1)


@contextlib.contextmanager
def _cluster(mark: str) -> Iterator[str]:
    """Yields the cluster's folder. The keeper tidies up when its input closes, however we end."""
    folder = ""
    with subprocess.Popen(
        [sys.executable, _KEEPER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=marked_environment(mark),
        start_new_session=True,
        text=True,
        errors="replace",
    ) as keeper:
        assert keeper.stdin is not None
        assert keeper.stdout is not None
        try:
            kind, text = "", ""
            for line in keeper.stdout:
                kind, _, text = line.rstrip("\n").partition(" ")
                if kind == "folder":
                    folder = text
                elif kind == "step":
                    print(f"  {text}", flush=True)
                elif kind in ("ready", "error"):
                    break
            if kind != "ready":
                cause = safe_line(text) if kind == "error" else "its process was ended"
                raise SourceError(f"the demo cluster did not start: {cause}")
            yield folder
        finally:
            keeper.stdin.close()
            keeper.stdout.read()
            # In case the keeper was killed. Until it is reaped, no other group can have its id.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(keeper.pid, signal.SIGKILL)
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
