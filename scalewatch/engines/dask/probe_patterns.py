"""Dask's workers, as processes."""

from scalewatch.model.looks import PYTHON, ProbePatterns

_MODULE = r"-m (?:distributed\.cli\.dask_worker|dask_cuda\.cli\S*|dask(?: cuda)? worker)"
_PROGRAM = r"(?:\S*/)?(?:dask(?:[- ]cuda)?[- ]worker|dask_worker\.py|dask/__main__\.py worker)"

PROBE_PATTERNS = ProbePatterns(
    # With setproctitle installed, both a nanny and its worker are called `dask worker [...]`.
    worker=rf"(?:{PYTHON} (?:{_MODULE}|{_PROGRAM})|dask[- ]worker)(?: |$)",
    helper=rf"{PYTHON} -c from multiprocessing\.\w+ import ",
    tcp_schemes=("tcp", "tls"),
)
