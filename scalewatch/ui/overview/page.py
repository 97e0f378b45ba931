"""The main screen's layout and keys."""

from importlib import import_module

from scalewatch.model.assessment import WORST_FIRST, ClusterView, Finding
from scalewatch.ui.lines import BLANK, Hint, Line, at_most, hint_line, paragraph
from scalewatch.ui.overview.clusters import cluster_list, opened_cluster
from scalewatch.ui.overview.empty import nothing_found
from scalewatch.ui.overview.header import header, problems
from scalewatch.ui.overview.job_list import JobList
from scalewatch.ui.overview.ranks import Ranked, best
from scalewatch.ui.page import Page, edited, entry_line, extended, movement
from scalewatch.ui.session import Session

# Each key's module in `pages`, and the function there that opens it.
_VIEWS = {
    "enter": ("details", "show"),
    "l": ("log", "show"),
    "f": ("findings", "show"),
    "e": ("moves", "show"),
    "T": ("tasks", "show"),
    "o": ("other_jobs", "show"),
    "s": ("sources", "show"),
    "?": ("help", "show"),
}
_ACTIONS = {
    "c": ("confirm", "clean"),
    "x": ("confirm", "cancel"),
    "r": ("confirm", "release"),
    "t": ("timeout", "show"),
}
_CLUSTER_STEPS = {"tab": 1, "right": 1, "shift+tab": -1, "left": -1}


class Overview(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.jobs = JobList()
        self.cluster: ClusterView | None = None
        self._chosen = ""  # until the user picks a cluster, the worst one is open
        self._typing = False
        self._openers = _VIEWS if session.settings.read_only else _VIEWS | _ACTIONS
        self._above: list[Ranked] = []
        self._list_rows = 0

    def follow_assessment(self) -> None:
        clusters = self.session.assessment.clusters
        cluster = self.session.cluster(self._chosen)
        if cluster is None and clusters:
            # A tie goes to the one that is already open, then to the largest.
            still_open = self.session.cluster(self.cluster.id) if self.cluster else None
            by_size = sorted(clusters, key=lambda one: -one.jobs_running)
            cluster = min(filter(None, [still_open, *by_size]), key=self._calmness)
        if cluster and self.cluster and cluster.id != self.cluster.id:
            text, self.jobs = self.jobs.filter, JobList()
            self.jobs.filter = text
        self.cluster = cluster
        self.jobs.update(cluster.jobs if cluster else ())

    def _calmness(self, cluster: ClusterView) -> tuple[bool, bool, bool]:
        worst = WORST_FIRST.index(next(iter(cluster.counts), "ended"))
        troubled = any(one.cluster == cluster.id for one in self.session.assessment.findings)
        empty = not (cluster.jobs_running or cluster.jobs_queued or cluster.workers_registered)
        return empty, not troubled, worst > WORST_FIRST.index("held")

    def show_jobs_of(self, finding: Finding) -> None:
        self._chosen = finding.cluster
        self.follow_assessment()
        self.jobs = JobList()
        self.jobs.only = frozenset(finding.jobs) or None

    def draw(self, width: int, height: int) -> list[Line]:
        self.follow_assessment()
        session, cluster = self.session, self.cluster
        parts = [*header(session, width), *problems(session.assessment, width)]
        if cluster:
            parts += cluster_list(session.assessment, cluster.id, width, height)
            parts += opened_cluster(session, cluster, width)
        else:
            parts += nothing_found(session.assessment, width)
        below = [*self._message(width, height), self._footer(width)]
        room = max(0, height - len(below))
        self._above = best(parts, room, len(self.jobs.rows) if cluster else None)
        lines = [part.line for part in self._above]
        self._list_rows = room - len(lines) - 1
        if cluster and self._list_rows > 0:
            lines += self.jobs.draw(width, room - len(lines), session.now())
        return [*lines, *[BLANK] * (room - len(lines)), *below]

    def _message(self, width: int, height: int) -> list[Line]:
        if not self.session.message:
            return []
        text, style = self.session.message
        return at_most(max(2, height // 6), paragraph(text, width, style))

    def _footer(self, width: int) -> Line:
        if self._typing:
            return entry_line("/", self.jobs.filter, [("enter", "keep"), ("esc", "clear")], width)
        return hint_line([*self._hints(), ("?", "help"), ("q", "quit")], width, keep_last=2)

    def _hints(self) -> list[Hint]:
        assessment, cluster, current = self.session.assessment, self.cluster, self.jobs.current
        if cluster is None:
            return [("o", "other jobs")] * bool(assessment.other_jobs) + [("s", "sources")]
        acts = not self.session.settings.read_only
        on_job = acts and current is not None and not current.job.cancelling.forbidden
        narrowed = bool(self.jobs.filter or self.jobs.marked) or self.jobs.only is not None
        offers = (
            ("c", f"clean {self.session.cleanable:,}", acts),
            ("r", "release", on_job and current is not None and current.releasable),
            ("x", f"cancel {len(self.jobs.marked):,}", acts and bool(self.jobs.marked)),
            ("esc", "clear", narrowed),
            ("tab", "cluster", len(assessment.clusters) > 1),
            ("T", "tasks", cluster.snapshot is not None and cluster.snapshot.has_tasks),
            ("t", "idle timeout", acts and cluster.scheduler == "up"),
            ("enter", "details", current is not None),
            ("f", "findings", bool(assessment.findings)),
            ("/", "filter", True),
            ("x", "cancel", on_job and not self.jobs.marked),
            ("l", "log", current is not None),
            ("e", "timeline", True),
        )
        return [(key, what) for key, what, offered in offers if offered]

    def press(self, key: str) -> None:
        if self.cluster and key != "c":
            self._chosen = self.cluster.id
        if self._typing:
            self._type(key)
        elif key in self._openers:
            module, function = self._openers[key]
            getattr(import_module(f"scalewatch.ui.pages.{module}"), function)(self)
        elif rows := movement(key, max(1, self._list_rows)):
            self.jobs.move(rows)
        elif key in _CLUSTER_STEPS and self.cluster:
            ids = [cluster.id for cluster in self.session.assessment.clusters]
            self._chosen = ids[(ids.index(self.cluster.id) + _CLUSTER_STEPS[key]) % len(ids)]
        elif key == " ":
            self.jobs.toggle_mark()
        elif key == "a":
            self.jobs.toggle_all()
        elif key == "/":
            self._typing = True
        elif key == "escape":
            self.jobs.filter, self.jobs.only, self.jobs.marked = "", None, set()
        elif key == "u":
            self.session.monitor.refresh()
        elif key == "q":
            self.session.display.exit()
        elif key in _ACTIONS:
            because = self.session.settings.read_only_because
            self.session.say(f"This screen is read-only{f' ({because})' if because else ''}.")

    def _type(self, key: str) -> None:
        self._typing = key not in ("enter", "escape")
        if key in ("up", "down"):
            self.jobs.move(movement(key, 1))
        elif key == "escape":
            self.jobs.filter = ""
        elif key != "enter":
            self.jobs.filter = edited(self.jobs.filter, key)
            self.jobs.rewind()

    def paste(self, text: str) -> None:
        if self._typing:
            self.jobs.filter = extended(self.jobs.filter, text)

    def click(self, y: int) -> None:
        row = y - len(self._above) - 1
        if y < len(self._above):
            self._chosen = self._above[y].cluster or self._chosen
        elif self.cluster and 0 <= row < min(self._list_rows, len(self.jobs.rows)):
            self._chosen = self.cluster.id
            self.jobs.move(self.jobs.top + row - self.jobs.cursor)
