"""What `guard` prints: each state once, when it begins."""

import time

from scalewatch.actions.enforcer import Enforcer
from scalewatch.model import sentences
from scalewatch.model.assessment import TROUBLE, Assessment, ClusterView

# By a key that stays equal while a state lasts, the line that announces it.
States = dict[object, str]


def say(line: str) -> None:
    print(time.strftime("%H:%M:%S"), line, flush=True)


class Reporter:
    def __init__(self, enforcer: Enforcer) -> None:
        self._enforcer = enforcer
        self._told: set[object] = set()
        self._assessed_at: float | None = None
        self._assessed: States = {}

    def report(self, assessment: Assessment) -> None:
        if assessment.settled and assessment.taken_at != self._assessed_at:
            self._assessed_at = assessment.taken_at
            self._assessed = _states_of(assessment)
        states = self._assessed | self._enforcer_states(assessment)
        for key, line in states.items():
            if key not in self._told:
                say(line)
        self._told = set(states)

    def _enforcer_states(self, assessment: Assessment) -> States:
        lines = []
        if failure := self._enforcer.failure:
            lines.append(f"Nothing is enforced until a retry succeeds: {failure}")
        if problem := self._enforcer.saved_timeouts_problem:
            lines.append(f"Saved timeouts cannot be read: {problem}")
        for cluster in assessment.clusters:
            if timeout := self._enforcer.describe(cluster):
                lines.append(f"{cluster.id}: {timeout}")
        return {line: line for line in lines}


def _states_of(assessment: Assessment) -> States:
    states: States = {}
    for source in assessment.sources:
        if not source.ok:
            states[source.name, source.error] = f"{source.name} cannot be read: {source.error}"
    if not assessment.clusters and not states:
        states["no clusters"] = "No clusters yet; still looking."
    for cluster in assessment.clusters:
        states |= _cluster_states(cluster)
    for finding in assessment.findings:
        states[finding.cluster, finding.kind, finding.jobs] = f"{finding.summary} {finding.advice}"
    for note in assessment.notes:
        states[note] = note
    return states


def _cluster_states(cluster: ClusterView) -> States:
    jobs, workers = sentences.jobs_figure(cluster), sentences.workers_figure(cluster)
    counts = f"{cluster.id}: jobs running {jobs}, workers registered {workers}"
    states: States = {counts: counts}
    for view in cluster.live:
        if view.verdict in TROUBLE:
            states[view.job.id, view.verdict] = f"job {view.job.id} is {view.verdict}: {view.why}"
    return states
