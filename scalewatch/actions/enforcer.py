"""Acting with nobody at the keyboard: idle timeouts, and for `guard --clean`, cleanups."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from scalewatch.actions.enforcer_lock import EnforcerLocks
from scalewatch.actions.respawns import Respawns
from scalewatch.actions.retries import Retries
from scalewatch.actions.saved_timeouts import SavedTimeouts
from scalewatch.analysis.idle import overdue
from scalewatch.model.assessment import Assessment, ClusterView
from scalewatch.model.errors import SourceError, describe_bug
from scalewatch.model.plans import Outcome, Plan
from scalewatch.model.words import listing, short_duration
from scalewatch.monitor.monitor import Monitor

FIRST_TURN_SECONDS = 0.2
TURN_SECONDS = 2.0
_LONGEST_BACK_OFF_SECONDS = 60.0


class Policy(NamedTuple):
    saved: bool = True  # enforce the timeouts set with `t`
    idle_seconds: float | None = None  # beats a saved timeout
    keep: int = 0
    clean: bool = False
    cluster: str | None = None

    @property
    def acts(self) -> bool:
        return self.saved or self.clean or self.idle_seconds is not None


class _Timeout(NamedTuple):
    """A cluster's idle timeout, and who enforces it."""

    seconds: float
    here: bool = False
    other_pid: int | None = None
    why_not: str = ""  # when nobody does, if there is more to say

    def describe(self) -> str:
        timeout = f"idle timeout {short_duration(self.seconds)}"
        if self.here:
            return f"{timeout}, enforced here"
        if self.other_pid is not None:
            return f"{timeout}, enforced by pid {self.other_pid}"
        if self.why_not:
            return f"{timeout}, not enforced: {self.why_not}"
        return f"{timeout}, not enforced"


class Enforcer:
    """Takes a turn every few seconds, in its own thread. After a failure it tries again."""

    def __init__(
        self, monitor: Monitor, on_outcome: Callable[[Outcome], None], policy: Policy | None = None
    ) -> None:
        self.failure = ""  # why the last turn failed; empty again once one succeeds
        self.first_failure = ""  # this one stays
        self._monitor = monitor
        self._on_outcome = on_outcome
        self._policy = policy or Policy()
        self._saved = SavedTimeouts()
        self._locks = EnforcerLocks(monitor.folder)
        self._respawns = Respawns()
        self._retries = Retries()
        self._timeouts: dict[str, _Timeout] = {}  # by cluster
        self._stopped: set[str] = set()  # clusters whose jobs came straight back
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_enforcing, name="enforce", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self, patience_seconds: float = 0.0) -> None:
        """`patience_seconds` lets an action that is under way finish."""
        self._closed.set()
        if patience_seconds and self._thread.is_alive():
            self._thread.join(patience_seconds)

    @property
    def is_running(self) -> bool:
        """After `close`, this means that an action has not finished."""
        return self._thread.is_alive()

    @property
    def saved_timeouts_problem(self) -> str:
        """Why the saved timeouts cannot be read; empty when they can."""
        return self._saved.problem

    def describe(self, cluster: ClusterView) -> str:
        """The cluster's idle timeout and who enforces it; empty when it has none."""
        if timeout := self._timeouts.get(cluster.id):
            return timeout.describe()
        if (own := _own_timeout(cluster)) is not None:
            return f"idle timeout {short_duration(own)}, its own"
        return ""

    def is_enforcing(self, cluster: ClusterView) -> bool:
        """Whether the timeout in `describe` is in force: here, in another process or by itself."""
        if timeout := self._timeouts.get(cluster.id):
            return timeout.here or timeout.other_pid is not None
        return _own_timeout(cluster) is not None

    def _keep_enforcing(self) -> None:
        pause = FIRST_TURN_SECONDS
        while not self._closed.wait(pause):
            self.take_turn()
            if self.failure:
                pause = min(max(2 * pause, TURN_SECONDS), _LONGEST_BACK_OFF_SECONDS)
            else:
                pause = TURN_SECONDS
        self._locks.keep_only(set())

    def take_turn(self) -> None:
        """Acts on the monitor's current assessment. An error ends up in `failure`."""
        try:
            self._enforce(self._monitor.assessment)
        except Exception as error:
            self._timeouts = {
                cluster_id: _Timeout(timeout.seconds, why_not="scalewatch failed")
                for cluster_id, timeout in self._timeouts.items()
            }
            self._locks.keep_only(set())  # so that another process can take over
            self.failure = describe_bug(error)
            self.first_failure = self.first_failure or self.failure
        else:
            self.failure = ""

    def _enforce(self, assessment: Assessment) -> None:
        clusters = [c for c in assessment.clusters if self._policy.cluster in (None, c.id)]
        cluster_ids = {cluster.id for cluster in clusters}
        if clusters and self._policy.saved:
            self._saved.reload()
        self._locks.keep_only(cluster_ids)
        self._respawns.keep_only(cluster_ids)

        timeouts = {}
        for cluster in clusters:
            self._notice_respawns(cluster, assessment.taken_at)
            if timeout := self._claim_timeout(cluster):
                timeouts[cluster.id] = timeout
        self._timeouts = timeouts

        for cluster in clusters:
            timeout = timeouts.get(cluster.id)
            if timeout and timeout.here:
                self._release_overdue(cluster, timeout.seconds, assessment.taken_at)
        if self._policy.clean and assessment.settled:
            self._clean(cluster_ids)

    def _wanted_seconds(self, cluster: ClusterView) -> float | None:
        if self._policy.idle_seconds is not None:
            return self._policy.idle_seconds
        saved = self._saved.of(cluster)
        return saved.seconds if saved else None

    def _why_not_here(self, cluster: ClusterView) -> str:
        if self._policy.idle_seconds is not None:
            return "jobs come back" if cluster.id in self._stopped else ""
        saved = self._saved.of(cluster)
        if saved and saved.stopped:
            return "jobs come back"
        # Another pane may have removed the timeout since we last read it.
        return "its file cannot be read" if self._saved.problem else ""

    def _claim_timeout(self, cluster: ClusterView) -> _Timeout | None:
        """Takes or gives up the cluster's lock. None when the cluster has no timeout."""
        seconds = self._wanted_seconds(cluster)
        why_not = self._why_not_here(cluster)
        willing = not why_not and not self._monitor.settings.read_only
        if seconds is not None and willing and self._locks.take(cluster.id, seconds):
            return _Timeout(seconds, here=True)

        self._locks.drop(cluster.id)
        holder = self._locks.holder(cluster.id)
        if holder and holder.awake:
            return _Timeout(holder.seconds, other_pid=holder.pid)
        if seconds is None:
            return None
        if holder and not why_not:
            why_not = f"pid {holder.pid} is stopped"
        return _Timeout(seconds, why_not=why_not)

    def _notice_respawns(self, cluster: ClusterView, now: float) -> None:
        acted_at = self._monitor.acted_at.get(cluster.id)
        if acted_at is None:
            return
        seconds = self._wanted_seconds(cluster)
        patience = float("inf") if seconds is None else seconds
        back = self._respawns.find(cluster, acted_at, now, patience)
        if not back:
            return

        self._stopped.add(cluster.id)
        who = self._monitor.adapters.engine(cluster.engine).replacer(back[0].launch)
        job_ids = listing([view.job.id for view in back])
        note = f"Jobs come straight back ({job_ids}): {who.rstrip('.')}."
        if seconds is not None or self._policy.clean:
            note += " Stopped ending this cluster's jobs."
        if saved := self._saved.of(cluster):
            with contextlib.suppress(SourceError):
                self._saved.save(saved._replace(stopped=note))
        del self._monitor.acted_at[cluster.id]
        self._on_outcome(Outcome("release", notes=(note,)))

    def _release_overdue(self, cluster: ClusterView, seconds: float, now: float) -> None:
        spared = self._retries.resting(time.time())
        spared.update(view.job.id for view in cluster.live if view.job.cancelling.needs_yes)
        due = overdue(cluster, seconds, now, self._policy.keep, spared)
        if due:
            from scalewatch.actions.planning import plan_release

            self._carry_out(plan_release(self._monitor, [view.job.id for view in due], seconds))

    def _clean(self, cluster_ids: set[str]) -> None:
        from scalewatch.actions import unattended
        from scalewatch.actions.planning import plan_clean

        offered = plan_clean(self._monitor.assessment)
        plan, _ = unattended.narrow(offered, "guard", self._monitor.settings)
        resting = self._retries.resting(time.time())
        steps = []
        for step in plan.steps:
            comes_back = step.cluster in self._stopped and step.view.verdict != "orphan"
            if step.cluster in cluster_ids and step.view.job.id not in resting and not comes_back:
                steps.append(step)
        self._carry_out(plan._replace(steps=tuple(steps)))

    def _carry_out(self, plan: Plan) -> None:
        if not plan.steps or self._closed.is_set():
            return
        from scalewatch.actions.carry_out import carry_out

        try:
            outcome = carry_out(self._monitor, plan)
        finally:
            self._retries.record(plan.job_ids, time.time())
        self._on_outcome(outcome)


def _own_timeout(cluster: ClusterView) -> float | None:
    return cluster.snapshot.idle_timeout_seconds if cluster.snapshot else None
