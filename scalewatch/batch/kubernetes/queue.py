"""The pods that one user is shown, with what that user may do to each."""

from scalewatch.batch.kubernetes import kuberay, people
from scalewatch.batch.kubernetes.cluster import Cluster
from scalewatch.batch.kubernetes.jobs import ended_epoch, to_job
from scalewatch.batch.kubernetes.owners import cancel_note, owner_of, why_forbidden
from scalewatch.batch.kubernetes.pods import Pod
from scalewatch.batch.kubernetes.resources import Json
from scalewatch.host.text import sanitize
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job, Queue
from scalewatch.model.readings import REMEMBER_SECONDS
from scalewatch.model.words import plural
from scalewatch.settings import Settings


def read_queue(cluster: Cluster, settings: Settings, *, fresh: bool) -> tuple[Queue, list[Pod]]:
    pods, now, me = cluster.read_pods(fresh=fresh), cluster.client.now(), people.own_name()
    pods = [pod for pod in pods if not pod.has_ended or now - ended_epoch(pod) < REMEMBER_SECONDS]
    whose = settings.user or me
    shown = [pod for pod in pods if settings.everyone or people.belongs_to(pod, whose)]
    notes = [cluster.pods.note]
    if hidden := len(pods) - len(shown):
        notes.append(
            f"{plural(hidden, 'pod')} labelled with a user other than {sanitize(whose)} "
            f"{'is' if hidden == 1 else 'are'} hidden; --everyone shows them"
        )
    events: dict[str, list[Json]] | None = {}
    # Only for a pod that has not started do events add anything to its status.
    if any(pod.phase == "Pending" and pod.is_likely_worker for pod in shown):
        try:
            events = cluster.events_by_pod(fresh=fresh)
        except SourceError as error:
            events = None
            notes.append(f"why pods do not start may be unknown: {error}")
    autoscaling = {
        pod.controller["uid"]
        for pod in pods
        if pod.controller and pod.controller["kind"] == "RayCluster" and kuberay.autoscales(pod)
    }
    networks = {name: cluster.client.access.network(name) for name in {p.namespace for p in pods}}

    def job_of(pod: Pod) -> Job:
        own_events = None if events is None else events.get(pod.uid, [])
        owner = owner_of(pod)
        # Across all namespaces, rights are asked for only where there are workers.
        may_ask = not pod.has_ended and (pod.is_likely_worker or bool(cluster.namespace))
        has_timeout = pod.controller is not None and pod.controller["uid"] in autoscaling
        job = to_job(pod, own_events, now, networks[pod.namespace])
        forbidden = why_forbidden(pod, owner, cluster.rights) if may_ask else ""
        idle_setting = f"{kuberay.IDLE_FIELD} of {owner.title}" if has_timeout else ""
        return job._replace(
            own=people.belongs_to(pod, me),
            cancelling=job.cancelling._replace(
                note=sanitize(cancel_note(owner)), forbidden=sanitize(forbidden)
            ),
            autoscaling=job.autoscaling._replace(idle_setting=sanitize(idle_setting)),
        )

    return Queue(tuple(map(job_of, shown)), notes=tuple(filter(None, notes))), shown
