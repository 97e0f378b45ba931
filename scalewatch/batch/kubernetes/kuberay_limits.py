"""Changes to a RayCluster that would have every one of its pods deleted, the head too.

Each function returns why the change is refused, or an empty string. `ray_cluster` is the object
as the API gives it, and is empty when it could not be read.
"""

from scalewatch.batch.kubernetes.pods import Pod
from scalewatch.batch.kubernetes.resources import Json

_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
# Kueue puts this on the pods that it admits, also where it manages jobs that name no queue.
_POD_SET_LABEL = "kueue.x-k8s.io/podset"
_ELASTIC = "kueue.x-k8s.io/elastic-job"  # both an annotation and a scheduling gate


def against_new_timeout(ray_cluster: Json, title: str) -> str:
    """Under Recreate, KubeRay compares a hash of the spec that includes `autoscalerOptions`."""
    strategy = ray_cluster.get("spec", {}).get("upgradeStrategy") or {}
    if strategy.get("type") != "Recreate":
        return ""
    return (
        f"with upgradeStrategy Recreate, a new idle timeout would make KubeRay delete every pod "
        f"of {title}; set it when you next create the cluster"
    )


def against_removing(ray_cluster: Json, pod: Pod, title: str) -> str:
    """Kueue suspends a job whose pod counts differ from those that it admitted."""
    labels = ray_cluster.get("metadata", {}).get("labels") or {}
    is_under_kueue = labels.get(_QUEUE_LABEL) or _POD_SET_LABEL in pod.labels
    if not is_under_kueue or _is_elastic(ray_cluster):
        return ""
    return f"Kueue would stop all of {title} if it lost a worker, as it is not an elastic job"


def _is_elastic(ray_cluster: Json) -> bool:
    annotations = ray_cluster.get("metadata", {}).get("annotations") or {}
    if annotations.get(_ELASTIC) != "true":
        return False
    # Kueue ignores the annotation while that feature is off. When it is on, it gates each template.
    groups = ray_cluster["spec"].get("workerGroupSpecs") or ()
    return all(_is_gated(group["template"]) for group in groups if "template" in group)


def _is_gated(template: Json) -> bool:
    gates = (template.get("spec") or {}).get("schedulingGates") or ()
    return any(gate.get("name") == _ELASTIC for gate in gates)
