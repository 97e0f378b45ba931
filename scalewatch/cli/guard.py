"""`scalewatch guard`: the monitor without a screen."""

import contextlib
import queue
import time
from collections.abc import Callable, Mapping
from typing import Any

from scalewatch.actions.enforcer import Enforcer, Policy
from scalewatch.actions.wording import describe_outcome
from scalewatch.cli import exits
from scalewatch.cli.session import read_once, watching
from scalewatch.host.text import sanitize
from scalewatch.model import sentences
from scalewatch.model.assessment import TROUBLE, Assessment
from scalewatch.model.errors import UsageError
from scalewatch.model.plans import Outcome
from scalewatch.model.words import listing
from scalewatch.settings import Settings
from scalewatch.settings.durations import parse_duration

_LOOK_SECONDS = 1.0
_FINISH_SECONDS = 90.0


def run(settings: Settings, flags: Mapping[str, Any]) -> int:
    policy = _policy(flags)
    acts = policy.saved or policy.clean or policy.idle_seconds is not None
    if acts and settings.read_only:
        raise UsageError(f"--idle and --clean cannot act: {settings.read_only_because}")
    ends_at = time.monotonic() + _duration(flags, "for") if flags["for"] is not None else None
    outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
    failed = False
    with watching(settings) as monitor:
        _check_cluster(policy.cluster, read_once(monitor))
        enforcer = Enforcer(monitor, outcomes.put, policy)
        reporter = _Reporter(policy.cluster, enforcer.describe)
        monitor.start()
        enforcer.start()
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                reporter.report(monitor.assessment)
                left = _LOOK_SECONDS if ends_at is None else ends_at - time.monotonic()
                if left <= 0:
                    break
                with contextlib.suppress(queue.Empty):
                    failed |= _tell(outcomes.get(timeout=min(left, _LOOK_SECONDS)))
        enforcer.close(_FINISH_SECONDS)
        while not outcomes.empty():
            failed |= _tell(outcomes.get())
        last = _only(policy.cluster, monitor.assessment)
    return exits.after_action(last, failed) if acts else exits.for_state(last)


def _duration(flags: Mapping[str, Any], name: str) -> float:
    try:
        return parse_duration(flags[name])
    except UsageError as error:
        raise UsageError(f"--{name}: {error}") from None


def _policy(flags: Mapping[str, Any]) -> Policy:
    idle, keep = flags["idle"], flags["keep"]
    if keep is not None and not (keep.isascii() and keep.isdecimal() and len(keep) < 10):
        raise UsageError(f"--keep: {sanitize(keep, 40)!r} is not a number of jobs, such as 2")
    if keep is not None and idle is None:
        raise UsageError("--keep limits what --idle releases; give --idle too")
    saved = idle is not None and idle.lower() == "saved"
    seconds = None if saved or idle is None else _duration(flags, "idle")
    return Policy(saved, seconds, int(keep or 0), flags["clean"], flags["cluster"])


def _check_cluster(wanted: str | None, assessment: Assessment) -> None:
    ids = [cluster.id for cluster in assessment.clusters]
    if wanted is not None and wanted not in ids and all(s.ok for s in assessment.sources):
        known = f"yours are {listing(ids, 10)}" if ids else "none was found"
        raise UsageError(f"--cluster: there is no cluster {sanitize(wanted, 80)}; {known}")


def _only(wanted: str | None, assessment: Assessment) -> Assessment:
    if wanted is None:
        return assessment
    others = {f"{c.engine} {c.id}" for c in assessment.clusters if c.id != wanted}
    return assessment._replace(
        clusters=tuple(cluster for cluster in assessment.clusters if cluster.id == wanted),
        findings=tuple(finding for finding in assessment.findings if finding.cluster == wanted),
        sources=tuple(source for source in assessment.sources if source.name not in others),
    )


def _say(line: str) -> None:
    print(time.strftime("%H:%M:%S"), line, flush=True)


def _tell(outcome: Outcome) -> bool:
    for line in describe_outcome(outcome):
        _say(line)
    return bool(outcome.failed)


class _Reporter:
    """Prints each state once, when it begins."""

    def __init__(self, wanted: str | None, timeout_state: Callable[..., str]) -> None:
        self._wanted, self._timeout_state = wanted, timeout_state
        self._told: set[object] = set()
        self._seen: Assessment | None = None

    def report(self, assessment: Assessment) -> None:
        if assessment is self._seen or not assessment.settled:
            return
        self._seen = assessment
        states = self._states(_only(self._wanted, assessment))
        for key, line in states.items():
            if key not in self._told:
                _say(line)
        self._told = set(states)

    def _states(self, assessment: Assessment) -> dict[object, str]:
        states: dict[object, str] = {
            (source.name, source.error): f"{source.name} cannot be read: {source.error}"
            for source in assessment.sources
            if not source.ok
        }
        if not assessment.clusters and not states:
            states["none"] = "No clusters yet; still looking."
        for cluster in assessment.clusters:
            jobs, workers = sentences.jobs_figure(cluster), sentences.workers_figure(cluster)
            line = f"{cluster.id}: jobs running {jobs}, workers registered {workers}"
            states[line] = line
            if timeout := self._timeout_state(cluster):
                states[cluster.id, timeout] = f"{cluster.id}: {timeout}"
            for view in cluster.live:
                if view.verdict in TROUBLE:
                    line = f"job {view.job.id} is {view.verdict}: {view.why}"
                    states[view.job.id, view.verdict] = line
        for finding in assessment.findings:
            states[finding.cluster, finding.kind, finding.jobs] = (
                f"{finding.summary} {finding.advice}"
            )
        return states | {note: note for note in assessment.notes}
