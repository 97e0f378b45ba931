"""Acting with nobody at the keyboard: idle timeouts, and for `guard --clean`, cleanups."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from scalewatch.actions.enforcer_lock import EnforcerLocks
from scalewatch.actions.respawns import Respawns
from scalewatch.actions.saved_timeouts import SavedTimeouts
from scalewatch.analysis.idle import overdue
from scalewatch.model.assessment import ClusterView, JobView
from scalewatch.model.errors import SourceError, describe_bug
from scalewatch.model.plans import Outcome, Plan
from scalewatch.model.words import listing, short_duration
from scalewatch.monitor.monitor import Monitor

_TURN_SECONDS = 2.0
_FIRST_RETRY_SECONDS = 30.0
_LAST_RETRY_SECONDS = 1800.0


class Policy(NamedTuple):
    saved: bool = True  # enforce the timeouts set with `t`
    idle_seconds: float | None = None  # beats a saved timeout
    keep: int = 0
    clean: bool = False
    cluster: str | None = None


class Enforcer:
    def __init__(
        self, monitor: Monitor, on_outcome: Callable[[Outcome], None], policy: Policy | None = None
    ) -> None:
        self._monitor, self._on_outcome, self._policy = monitor, on_outcome, policy or Policy()
        self._saved = SavedTimeouts(monitor.settings.sandbox_folder)
        self._locks, self._respawns = EnforcerLocks(monitor.folder), Respawns()
        self._states: dict[str, str] = {}
        self._stopped: dict[str, str] = {}  # by cluster
        self._retries: dict[str, tuple[float, float]] = {}  # by job: when, and the pause before
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_enforcing, name="enforce", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self, patience_seconds: float = 0.0) -> None:
        """`patience_seconds` lets an action that is under way finish."""
        self._closed.set()
        if patience_seconds and self._thread.is_alive():
            self._thread.join(patience_seconds)

    def describe(self, cluster: ClusterView) -> str:
        own = cluster.snapshot.idle_timeout_seconds if cluster.snapshot else None
        by_itself = "" if own is None else f"idle timeout {short_duration(own)}, its own"
        return self._states.get(cluster.id) or by_itself

    def _keep_enforcing(self) -> None:
        pause = 0.2
        while not self._closed.wait(pause):
            pause = _TURN_SECONDS
            try:
                self._take_a_turn()
            except Exception as error:
                self._states = dict.fromkeys(self._states, "idle timeout not enforced")
                self._on_outcome(Outcome("release", notes=(describe_bug(error),)))
                break
        self._locks.keep_only(set())

    def _take_a_turn(self) -> None:
        assessment = self._monitor.assessment
        clusters = [c for c in assessment.clusters if self._policy.cluster in (None, c.id)]
        if clusters and self._policy.saved:
            self._saved.reload()
        ids = {cluster.id for cluster in clusters}
        self._locks.keep_only(ids)
        self._respawns.keep_only(ids)
        now = time.time()
        self._retries = {
            job_id: retry
            for job_id, retry in self._retries.items()
            if now < retry[0] + _LAST_RETRY_SECONDS
        }
        for cluster in clusters:
            self._notice_respawns(cluster, assessment.taken_at)
        enforced = {cluster.id: self._take_lock(cluster) for cluster in clusters}
        self._states = {key: state for key, (_, state) in enforced.items() if state}
        for cluster in clusters:
            if (seconds := enforced[cluster.id][0]) is not None and not self._closed.is_set():
                resting = {view.job.id for view in cluster.live} - set(
                    self._ready_to_try(cluster.live)
                )
                due = overdue(cluster, seconds, assessment.taken_at, self._policy.keep, resting)
                self._release([view.job.id for view in due], seconds)
        if self._policy.clean and assessment.settled and not self._closed.is_set():
            self._clean(ids)

    def _timeout(self, cluster: ClusterView) -> tuple[float | None, str]:
        """The seconds, and why they are no longer enforced."""
        if self._policy.idle_seconds is not None:
            return self._policy.idle_seconds, self._stopped.get(cluster.id, "")
        saved = self._saved.of(cluster)
        return (saved.seconds, saved.stopped) if saved else (None, "")

    def _take_lock(self, cluster: ClusterView) -> tuple[float | None, str]:
        """The timeout if this process is the one to enforce it, and the state in words."""
        seconds, stopped = self._timeout(cluster)
        willing = not stopped and not self._monitor.settings.read_only
        if seconds is not None and willing and self._locks.take(cluster.id, seconds):
            return seconds, f"idle timeout {short_duration(seconds)}, enforced here"
        self._locks.drop(cluster.id)
        if (holder := self._locks.holder(cluster.id)) and holder.awake:
            by = f"enforced by pid {holder.pid}"
            return None, f"idle timeout {short_duration(holder.seconds)}, {by}"
        if seconds is None:
            return None, ""
        why = ": jobs come back" if stopped else f": pid {holder.pid} is stopped" if holder else ""
        return None, f"idle timeout {short_duration(seconds)}, not enforced{why}"

    def _notice_respawns(self, cluster: ClusterView, now: float) -> None:
        if (acted_at := self._monitor.acted_at.get(cluster.id)) is None:
            return
        seconds, _ = self._timeout(cluster)
        patience = float("inf") if seconds is None else seconds
        if not (back := self._respawns.find(cluster, acted_at, now, patience)):
            return
        del self._monitor.acted_at[cluster.id]
        who = self._monitor.adapters.engine(cluster.engine).replacer(back[0].launch)
        why = f"Jobs come straight back ({listing([view.job.id for view in back])}): {who}"
        note = f"{why.rstrip('.')}."
        if seconds is not None or self._policy.clean:
            note += " Stopped ending this cluster's jobs."
        self._stopped[cluster.id] = note
        if saved := self._saved.of(cluster):
            with contextlib.suppress(SourceError):
                self._saved.save(saved._replace(stopped=note))
        self._on_outcome(Outcome("release", notes=(note,)))

    def _ready_to_try(self, views: Sequence[JobView]) -> list[str]:
        """A job that was spared is left alone for a while: every try costs controller calls."""
        now = time.time()
        return [
            view.job.id
            for view in views
            if now >= self._retries.get(view.job.id, (0.0, 0.0))[0]
            and not view.job.cancelling.needs_yes
        ]

    def _release(self, job_ids: Sequence[str], seconds: float) -> None:
        if job_ids:
            from scalewatch.actions.planning import plan_release

            self._carry_out(plan_release(self._monitor, job_ids, seconds))

    def _clean(self, cluster_ids: set[str]) -> None:
        from scalewatch.actions.planning import plan_clean

        plan, presume = (
            plan_clean(self._monitor.assessment),
            self._monitor.settings.zombie_after_chosen,
        )
        ready = set(self._ready_to_try([step.view for step in plan.steps]))
        steps = tuple(
            step
            for step in plan.steps
            if step.cluster in cluster_ids and step.view.job.id in ready
            if step.view.verdict == "orphan" or step.cluster not in self._stopped
            if presume or not step.view.presumed
        )
        self._carry_out(plan._replace(steps=steps))

    def _carry_out(self, plan: Plan) -> None:
        if not plan.steps:
            return
        from scalewatch.actions.carry_out import carry_out

        outcome = carry_out(self._monitor, plan)
        for job_id in outcome.planned:
            pause = min(2 * self._retries.get(job_id, (0.0, 0.0))[1], _LAST_RETRY_SECONDS)
            pause = pause or _FIRST_RETRY_SECONDS
            self._retries[job_id] = (time.time() + pause, pause)
        self._on_outcome(outcome)
