"""Actions, before and after."""

from typing import Literal, NamedTuple

from scalewatch.model.assessment import JobView

Action = Literal["clean", "cancel", "release"]
# Who agreed to a plan: the user who saw it, `clean --yes`, or `guard`.
Decider = Literal["user", "flag", "guard"]


class Step(NamedTuple):
    cluster: str
    view: JobView
    note: str  # why it goes, or what is lost with it
    needs_yes: bool = False  # never on a countdown


class Plan(NamedTuple):
    action: Action
    steps: tuple[Step, ...] = ()
    left_out: tuple[tuple[str, str], ...] = ()  # job id and why
    consequences: tuple[str, ...] = ()
    idle_seconds: float = 0.0  # a release spares jobs that have been idle for less
    decider: Decider = "user"

    @property
    def job_ids(self) -> tuple[str, ...]:
        return tuple(step.view.job.id for step in self.steps)

    def without_doubtful(self) -> "Plan":
        return self._replace(steps=tuple(step for step in self.steps if not step.needs_yes))


class Outcome(NamedTuple):
    action: Action
    planned: tuple[str, ...] = ()
    done: tuple[str, ...] = ()  # verified in the queue
    spared: tuple[tuple[str, str], ...] = ()  # job id and why
    failed: tuple[tuple[str, str], ...] = ()
    notes: tuple[str, ...] = ()
    queue_unread: bool = False  # a job failed because its queue could not be read


class TimeoutPlan(NamedTuple):
    """What setting a cluster's idle timeout would lead to."""

    cluster: str
    seconds: float | None  # None removes it
    live: bool  # the system's own setting changes; otherwise scalewatch enforces it
    consequences: tuple[str, ...]
    permanent: str  # the line that makes it permanent
    refusal: str = ""  # why it cannot be set, if it cannot
