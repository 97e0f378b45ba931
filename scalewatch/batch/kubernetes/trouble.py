"""What a pod's status and events say is wrong with it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from scalewatch.batch.kubernetes.pods import Pod, epoch
from scalewatch.batch.kubernetes.resources import Json

_CREATING = ("", "ContainerCreating", "PodInitializing")
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable")
_HOPELESS_PULLS = ("InvalidImageName", "ErrImageNeverPull")
_NO_SUCH_IMAGE = re.compile(r"not found|manifest unknown|does not exist")
_NETWORK_EVENTS = ("FailedCreatePodSandBox", "FailedPodSandBoxStatus", "NetworkNotReady")
_SET_UP_SECONDS = 600.0  # creating a container takes seconds unless an image is being pulled
_HOPELESS_RESTARTS = 5
_BRIEF_RUN_SECONDS = 30.0


class Trouble(NamedTuple):
    reason: str = ""
    cause: str | None = None
    fatal: bool = False
    staging: bool = False


def event_epoch(event: Json) -> float:
    """When it last happened. Which field says so depends on the component that reported it."""
    stamp = (event.get("series") or {}).get("lastObservedTime") or event.get("lastTimestamp")
    return epoch(stamp or event.get("eventTime") or event["metadata"]["creationTimestamp"]) or 0.0


def trouble_of(pod: Pod, events: Sequence[Json] | None, age_seconds: float) -> Trouble:
    """`events` are the pod's, oldest first, or None when they cannot be read."""
    if pod.has_ended:
        return _why_ended(pod)
    if not pod.node:
        return _why_unplaced(pod, events or ())
    if "running" in pod.container_status.get("state", {}):
        return Trouble()
    for status in (*_unfinished_set_up(pod), pod.container_status):
        if found := _container_trouble(status, events or ()):
            return found
    if pod.phase == "Running":  # but its status does not mention the container
        return Trouble()
    return _why_not_created(pod, events, age_seconds)


def _unfinished_set_up(pod: Pod) -> list[Json]:
    return [
        status
        for status in pod.status.get("initContainerStatuses") or ()
        if status.get("state", {}).get("terminated", {}).get("exitCode") != 0
        and not (status.get("ready") and "running" in status.get("state", {}))
    ]


def _why_ended(pod: Pod) -> Trouble:
    reason, said = pod.status.get("reason", ""), pod.status.get("message", "")
    disruption = pod.condition("DisruptionTarget")
    if reason == "DeadlineExceeded":
        return Trouble("it passed its activeDeadlineSeconds", "walltime", fatal=True)
    if reason in ("Evicted", "Preempting", "Terminated") or disruption.get("status") == "True":
        said = said or disruption.get("message", "")
        cause = "preempted"
        if "resource: memory" in said:
            cause = "out-of-memory"
        elif "ephemeral" in said.lower() or "EmptyDir" in said:
            cause = "disk-or-permission"
        return Trouble(f"evicted: {said}" if said else "evicted", cause, fatal=True)
    for status in (*_unfinished_set_up(pod), pod.container_status):
        if ending := status.get("state", {}).get("terminated"):
            return _exit_trouble(ending)._replace(fatal=pod.phase == "Failed")
    return Trouble(said or reason or pod.phase.lower())


def _exit_trouble(ending: Json) -> Trouble:
    if ending.get("reason") == "OOMKilled":
        return Trouble("killed for passing its memory limit (OOMKilled)", "out-of-memory")
    said = ending.get("message", "")
    if "executable file not found" in said or ending.get("exitCode") == 127:
        return Trouble(said or "its command was not found (exit code 127)", "bad-command")
    return Trouble(f"its container exited with code {ending.get('exitCode', 0)}")


def _why_unplaced(pod: Pod, events: Sequence[Json]) -> Trouble:
    if gates := pod.spec.get("schedulingGates"):
        return Trouble(f"held by the scheduling gate {gates[0].get('name')}")
    scheduled = pod.condition("PodScheduled")
    if scheduled.get("reason") != "Unschedulable":
        return Trouble("waiting to be given a node")
    # After the first sentence comes only what the scheduler tried next.
    said = scheduled.get("message", "").partition(". ")[0].rstrip(".")
    answer = _last(events, ("TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp", "Nominated"))
    if answer.get("reason") in ("TriggeredScaleUp", "Nominated"):
        return Trouble(f"a node is being added for it ({said})", "unschedulable", staging=True)
    no_help = ", and the autoscaler cannot add one" if answer else ""
    return Trouble(f"no node fits it{no_help}: {said}", "unschedulable")


def _container_trouble(status: Json, events: Sequence[Json]) -> Trouble | None:
    state = status.get("state", {})
    if "terminated" in state:
        return _exit_trouble(state["terminated"])
    waiting = state.get("waiting", {})
    reason, said = waiting.get("reason", ""), waiting.get("message", "")
    if reason in _CREATING:
        return None
    if reason in _PULL_FAILURES or reason in _HOPELESS_PULLS:
        # While it backs off, only an event keeps the registry's answer.
        pulls = [event for event in events if "Failed to pull" in event.get("message", "")]
        said = pulls[-1]["message"] if pulls else said
        hopeless = reason in _HOPELESS_PULLS or bool(_NO_SUCH_IMAGE.search(said))
        return Trouble(f"{reason}: {said or status.get('image', '')}", "image-pull", fatal=hopeless)
    if reason == "CrashLoopBackOff":
        return _crash_loop(status)
    cause = "bad-command" if "executable file not found" in said else None
    return Trouble(f"{reason}: {said}" if said else reason, cause, fatal=bool(cause))


def _crash_loop(status: Json) -> Trouble:
    ending, restarts = status.get("lastState", {}).get("terminated", {}), status["restartCount"]
    last = _exit_trouble(ending)
    started, finished = epoch(ending.get("startedAt")), epoch(ending.get("finishedAt"))
    # A container that ran for a while may have worked, or waited for a scheduler that is now up.
    was_brief = not (started and finished) or finished - started < _BRIEF_RUN_SECONDS
    hopeless = restarts >= _HOPELESS_RESTARTS and was_brief and bool(ending.get("exitCode"))
    reason = f"CrashLoopBackOff, restart {restarts}"
    if ending:
        reason += f": {last.reason}"
    return Trouble(reason, last.cause or "crash-loop", fatal=hopeless)


def _why_not_created(pod: Pod, events: Sequence[Json] | None, age_seconds: float) -> Trouble:
    if any("running" in status.get("state", {}) for status in _unfinished_set_up(pod)):
        return Trouble("running its init containers", staging=True)
    stages = ("Pulling", "Pulled", "FailedMount", "FailedAttachVolume", "Failed", *_NETWORK_EVENTS)
    latest = _last(events or (), stages)
    reason, said = latest.get("reason", ""), latest.get("message", "")
    if reason == "Pulling":
        return Trouble(said or "pulling its image", staging=True)
    if reason in _NETWORK_EVENTS:
        return Trouble(f"{reason}: {said}", "pod-network")
    if reason not in ("", "Pulled"):
        return Trouble(f"{reason}: {said}")
    if age_seconds < _SET_UP_SECONDS:
        return Trouble("its container is being created", staging=True)
    return _why_stuck(pod, events)


def _why_stuck(pod: Pod, events: Sequence[Json] | None) -> Trouble:
    """For a container that is overdue with no event to explain it. Events last only an hour."""
    # Volumes are mounted before the network is set up, so one that hangs also leaves no address.
    volumes = pod.spec.get("volumes") or ()
    mount_may_hang = any(not ("projected" in one or "emptyDir" in one) for one in volumes)
    if pod.status.get("startTime") and not pod.ips and not mount_may_hang:
        return Trouble("its node has never given it a network address", "pod-network")
    unseen = "; its events cannot be read" if events is None else ""
    return Trouble(f"its container has never been created{unseen}")


def _last(events: Sequence[Json], reasons: Sequence[str]) -> Json:
    return next((event for event in reversed(events) if event.get("reason") in reasons), {})
