"""Which jobs the list shows and in what order, with the cursor and the marks. Nothing is drawn."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from scalewatch.model.assessment import ClusterView, JobView


class Order(NamedTuple):
    column: str
    key: Callable[[JobView], Any] | None  # None for the assessment's own order, worst first
    reverse: bool = False


WORST_FIRST = Order("VERDICT", None)


class _Choices(NamedTuple):
    filter: str
    only: frozenset[str] | None
    order: Order
    unfolded: bool
    never_folded: frozenset[str]


def is_ordinary_end(view: JobView) -> bool:
    """It was scaled down or finished, and there is nothing to learn from it."""
    went_wrong = view.job.status.failed or view.failed_start
    return not went_wrong and not view.ended_by_us and view.cause in (None, "cancelled")


def leaving_jobs(cluster: ClusterView) -> list[JobView]:
    """Those that are `unknown` only until the queue confirms their scale-down."""
    if "unknown" not in cluster.counts:
        return []
    return [view for view in cluster.live if view.awaiting_queue]


class JobRows:
    def __init__(self, filter: str = "", order: Order = WORST_FIRST) -> None:
        self.filter = filter
        self.order = order
        self.only: frozenset[str] | None = None  # the jobs of one finding
        self.unfolded = False
        self.marked: set[str] = set()
        self.views: Sequence[JobView] = ()
        self.folded = 0  # how many ordinary ends the last row stands for
        self.cursor = 0
        self._cursor_id: str | None = None  # until the user moves, the cursor stays on the worst
        self._jobs: Sequence[JobView] = ()
        self._applied: _Choices | None = None

    @property
    def count(self) -> int:
        return len(self.views) + 1 if self.folded else len(self.views)

    @property
    def total(self) -> int:
        return len(self._jobs)

    @property
    def current(self) -> JobView | None:
        return self.views[self.cursor] if self.cursor < len(self.views) else None

    @property
    def is_on_fold(self) -> bool:
        return self.folded > 0 and self.cursor == len(self.views)

    @property
    def is_filtered(self) -> bool:
        return bool(self.filter) or self.only is not None

    def update(self, cluster: ClusterView, never_folded: frozenset[str]) -> None:
        choices = _Choices(self.filter, self.only, self.order, self.unfolded, never_folded)
        if cluster.jobs is self._jobs and choices == self._applied:
            return
        was_on_fold = self.is_on_fold and self.cursor > 0 and choices == self._applied
        if cluster.jobs is self._jobs and self._only_narrows(choices):
            self.views = self._matching(self.views)
        else:
            self.views = self._sorted(self._matching(self._arranged(cluster, never_folded)))
        self._jobs, self._applied = cluster.jobs, choices
        self.cursor = max(0, min(self.cursor, self.count - 1))
        if was_on_fold and self.folded:
            self.cursor = len(self.views)
        elif self._cursor_id and (self.current is None or self.current.job.id != self._cursor_id):
            found = (i for i, view in enumerate(self.views) if view.job.id == self._cursor_id)
            self.move_to(next(found, self.cursor))

    def _only_narrows(self, choices: _Choices) -> bool:
        """Whether more of the filter was typed, so that only the rows shown need searching."""
        before = self._applied
        if before is None or not before.filter or not choices.filter.startswith(before.filter):
            return False
        return choices == before._replace(filter=choices.filter)

    def _arranged(self, cluster: ClusterView, never_folded: frozenset[str]) -> Sequence[JobView]:
        """Leaving jobs sink to just above the ended ones, and ordinary ends fold into one row."""
        first_ended = len(cluster.jobs) - len(cluster.ended)
        present, ended = cluster.jobs[:first_ended], cluster.jobs[first_ended:]
        if leaving := leaving_jobs(cluster):
            present = (*(view for view in present if not view.awaiting_queue), *leaving)
        notable = tuple(
            view for view in ended if view.job.id in never_folded or not is_ordinary_end(view)
        )
        self.folded = len(ended) - len(notable)
        if self.folded < 2 or self.unfolded or self.is_filtered:
            self.folded = 0
            return present + ended
        return present + notable

    def _matching(self, views: Sequence[JobView]) -> Sequence[JobView]:
        if self.only is not None:
            views = [view for view in views if view.job.id in self.only]
        for word in self.filter.lower().split():
            views = [view for view in views if word in _searchable(view)]
        return views

    def _sorted(self, views: Sequence[JobView]) -> Sequence[JobView]:
        if self.order.key:
            return sorted(views, key=self.order.key, reverse=self.order.reverse)
        return views[::-1] if self.order.reverse else views

    def move_to(self, index: int) -> None:
        """From now on, the cursor follows that job."""
        self.cursor = max(0, min(index, self.count - 1))
        self._cursor_id = self.current.job.id if self.current else None

    def rewind(self) -> None:
        self.cursor, self._cursor_id = 0, None

    def toggle_mark(self) -> None:
        if self.current:
            self.marked ^= {self.current.job.id}
            self.move_to(self.cursor + 1)

    def toggle_all(self) -> None:
        shown = {view.job.id for view in self.views if view.verdict != "ended"}
        self.marked = set() if shown <= self.marked else self.marked | shown

    def clear(self) -> None:
        self.filter, self.only, self.marked, self.unfolded = "", None, set(), False

    def selection(self) -> list[JobView]:
        """The marked jobs, or with no marks the one under the cursor."""
        if self.marked:
            return [view for view in self._jobs if view.job.id in self.marked]
        return [self.current] if self.current else []


def state_word(view: JobView) -> str:
    return "leaving" if view.awaiting_queue else view.verdict


def _searchable(view: JobView) -> str:
    job = view.job
    words = (job.id, job.name, state_word(view), view.why, view.cause or "", *job.hosts)
    return " ".join(words).lower()
