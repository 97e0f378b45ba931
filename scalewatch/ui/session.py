"""What every page shares: the latest assessment, the open pages, and background work."""

import threading
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Protocol, TypeVar

from scalewatch.actions.enforcer import Enforcer
from scalewatch.host.text import safe_lines
from scalewatch.model.assessment import Assessment, ClusterView, JobView
from scalewatch.model.errors import SourceError, UsageError
from scalewatch.model.plans import Outcome
from scalewatch.monitor.monitor import Monitor
from scalewatch.ui.lines import Line, Span

if TYPE_CHECKING:
    from scalewatch.ui.page import Page

T = TypeVar("T")
_FINISH_SECONDS = 2.0


class Display(Protocol):
    def soon(self, work: Callable[[], None], after_seconds: float = 0.0) -> None: ...
    def bell(self) -> None: ...
    def exit(self) -> None: ...


class Session:
    def __init__(self, monitor: Monitor, display: Display) -> None:
        self.monitor = monitor
        self.settings = monitor.settings
        self.display = display
        self.assessment: Assessment = monitor.assessment
        self.enforcer = Enforcer(monitor, self._enforced)
        self.pages: list[Page] = []
        self.message: Span | None = None  # shown until the next key
        self.cleanable = 0
        self._action: threading.Thread | None = None
        self._received_at = time.time()
        self._alarms: set[tuple[str, str]] | None = None

    def start(self) -> None:
        self.monitor.subscribe(lambda _: self.display.soon(self._take_latest))
        self._take_latest()
        self.enforcer.start()

    def close(self) -> list[str]:
        """Returns what the user must still be told."""
        self.enforcer.close()
        if self._action:
            self._action.join(_FINISH_SECONDS)
        if self.acting:
            return ["scalewatch closed during an action; the action log shows how far it got."]
        return []

    @property
    def page(self) -> "Page":
        return self.pages[-1]

    @property
    def acting(self) -> bool:
        return self._action is not None and self._action.is_alive()

    def now(self) -> float:
        return self.assessment.taken_at + max(0.0, time.time() - self._received_at)

    def cluster(self, cluster_id: str) -> ClusterView | None:
        return next((one for one in self.assessment.clusters if one.id == cluster_id), None)

    def open(self, page: "Page") -> None:
        self.pages.append(page)

    def draw(self, width: int, height: int) -> list[Line]:
        return self.page.draw(width, height)

    def press(self, key: str) -> None:
        self.message = None
        self.page.press(key)

    def say(self, text: str, style: str = "yellow") -> None:
        self.message = (text, style)

    def report(self, outcome: Outcome) -> None:
        from scalewatch.actions.wording import describe_outcome

        style = "bold red" if outcome.failed else "yellow" if outcome.spared else "green"
        self.say(" ".join(line.strip() for line in describe_outcome(outcome)), style)

    def in_background(
        self,
        work: Callable[[], T],
        done: Callable[[T], None],
        failed: Callable[[str], None],
        *,
        is_action: bool = False,
    ) -> None:
        """Runs `work` on its own thread, then `done` or `failed` on the screen's."""

        def attempt() -> None:
            try:
                result = work()
            except Exception as error:
                expected = isinstance(error, SourceError | UsageError)
                said = str(error) if expected else f"a bug in scalewatch: {error!r}"
                message = "\n".join(safe_lines(said))
                self.display.soon(lambda: failed(message))
            else:
                self.display.soon(lambda: done(result))

        thread = threading.Thread(target=attempt, daemon=True)
        if is_action:
            self._action = thread
        thread.start()

    def _enforced(self, outcome: Outcome) -> None:
        self.display.soon(lambda: self.report(outcome))

    def _take_latest(self) -> None:
        self.assessment, self._received_at = self.monitor.assessment, time.time()
        self.cleanable = sum(view.cleanable for view in self._dead())
        if self.settings.bell and self.assessment.settled:
            alarms = {("job", view.job.id) for view in self._dead()}
            alarms |= {(finding.kind, finding.cluster) for finding in self.assessment.findings}
            if self._alarms is not None and alarms - self._alarms:
                self.display.bell()
            self._alarms = alarms

    def _dead(self) -> Iterator[JobView]:
        """Orphans and zombies come first in a cluster, so the rest are never looked at."""
        for cluster in self.assessment.clusters:
            count = cluster.counts.get("orphan", 0) + cluster.counts.get("zombie", 0)
            yield from islice(cluster.jobs, count)
