"""Dask's workers, as processes."""

from scalewatch.model.looks import PYTHON, ProbePatterns

_MODULE = r"-m (?:distributed\.cli\.dask_worker|dask_cuda\.cli\S*|dask(?: cuda)? worker)"
_PROGRAM = (
    r"\S*bin/dask(?:[- ]cuda)?[- ]worker|\S*/distributed/cli/dask_worker\.py"
    r"|\S*/dask/__main__\.py worker"
)
_COMMAND = rf"{PYTHON} (?:{_MODULE}|{_PROGRAM})(?= |$)"
_MULTIPROCESSING = rf"{PYTHON} -c from multiprocessing\."

PROBE_PATTERNS = ProbePatterns(
    roles=(
        # With setproctitle installed, they are called `dask worker [nanny]` or `[ADDRESS]`.
        ("supervisor", r"dask[- ]worker \[nanny\]"),
        ("worker", rf"dask[- ]worker \[|{_COMMAND}.* --no-nanny(?: |$)"),
        ("supervisor", rf"{_COMMAND}|{_MULTIPROCESSING}forkserver "),
        ("helper", rf"{_MULTIPROCESSING}spawn import spawn_main"),
        ("aide", rf"{_MULTIPROCESSING}(?:resource|semaphore)_tracker "),
    ),
    tcp_schemes=("tcp", "tls"),
)
