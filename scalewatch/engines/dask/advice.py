"""What a release leads to, and the lasting fix, in the terms of the user's own launcher."""

import math

from scalewatch.engines.dask.launch import CLASSIC, HELM, JOBQUEUE, OPERATOR
from scalewatch.model.launches import Launch

HOW_IT_RELEASES = (
    "Results are first copied to workers with room and time left. A job stays if that fails, "
    "if it has an actor, or if waiting tasks need it.",
    "A client.run() that is only waiting cannot be seen, and ends with its worker.",
)
_OWNED_BY_PYTHON = (
    "cluster.adapt() brings jobs back for new work or its minimum; "
    "after cluster.scale(), they stay away until you scale again."
)
_WHAT_RESPAWNS = {
    JOBQUEUE: _OWNED_BY_PYTHON,
    CLASSIC: _OWNED_BY_PYTHON,
    OPERATOR: "The Dask operator keeps as many workers as its worker group's replicas.",
    HELM: "The worker Deployment keeps as many pods as its replicas.",
}
_ADAPT = "cluster.adapt() replaces them; lower its minimum, as in cluster.adapt(minimum=0)"
_REPLACERS = {
    JOBQUEUE: _ADAPT,
    CLASSIC: _ADAPT,
    OPERATOR: "the Dask operator replaces them; lower the DaskWorkerGroup's replicas",
    HELM: "the worker Deployment replaces them; lower worker.replicas in the Helm release",
}


def consequences(launch: Launch) -> tuple[str, ...]:
    by_hand = "Nothing brings these workers back until you start them again."
    return *HOW_IT_RELEASES, _WHAT_RESPAWNS.get(launch.launcher, by_hand)


def replacer(launch: Launch) -> str:
    return _REPLACERS.get(launch.launcher, "whatever starts these workers replaces them; stop it")


def permanent_idle_timeout(launch: Launch, seconds: float) -> str:
    if launch.launcher in (JOBQUEUE, CLASSIC):
        # Adaptive lets a worker go once it has been needless for `wait_count` checks in a row.
        return f'cluster.adapt(minimum=0, interval="1s", wait_count={max(1, math.ceil(seconds))})'
    if launch.launcher == OPERATOR:
        return "cluster.adapt(minimum=0, maximum=N)  # or a DaskAutoscaler with spec.minimum: 0"
    return f"scalewatch guard --idle {seconds:g}s  # a Dask worker has no idle timeout of its own"
