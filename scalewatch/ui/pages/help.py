"""The keys, and what the words on the screen mean."""

from collections.abc import Sequence

from scalewatch.model.assessment import Verdict
from scalewatch.ui.lines import BLANK, Line, paragraph
from scalewatch.ui.look import VERDICT_STYLES
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Sheet

_ACTING = (
    ("c", "clean: cancel the jobs proven dead, after 5 seconds"),
    ("x", "cancel the selected jobs, whatever their verdict; needs y"),
    ("r", "release the selected idle jobs, moving their data first"),
    ("t", "set or remove this cluster's worker idle timeout"),
)
_LOOKING = (
    ("enter", "a job's evidence and advice"),
    ("l", "its log"),
    ("f", "all findings"),
    ("e", "timeline of workers joining and leaving"),
    ("T", "timeline of tasks by node, where the scheduler lists them"),
    ("o", "your other jobs"),
    ("s", "sources, with their ages and errors"),
    ("u", "update now"),
)
_MOVING = (
    ("up down", "move; also j k, page up, page down, home, end"),
    ("tab", "next cluster; also left and right"),
    ("/", "filter by id, name, verdict, node or reason"),
    ("space a", "mark one job, or all that are shown"),
    ("esc", "go back; clear the filter and marks"),
    ("q", "quit"),
)
_VERDICTS: dict[Verdict, str] = {
    "orphan": "its scheduler is proven gone",
    "zombie": "its scheduler answers, and it will not join",
    "stalled": "registered, but paused or silent",
    "partial": "some of its workers are missing",
    "late": "no worker yet, and may still join",
    "held": "the batch system is holding it back",
    "unknown": "cannot tell; its details say what is missing",
    "starting": "no worker yet, which is normal this early",
    "idle": "registered, with no task",
    "working": "registered, with tasks",
    "queued": "waiting for its turn",
    "ended": "left the queue in the last hour",
}


def show(overview: Overview) -> None:
    overview.session.open(Help(overview.session))


class Help(Sheet):
    title = "Help"
    fills_screen = True

    def body(self, width: int) -> Sequence[Line]:
        groups = (
            (_LOOKING, _MOVING) if self.session.settings.read_only else (_ACTING, _LOOKING, _MOVING)
        )
        lines: list[Line] = []
        for group in groups:
            for key, what in group:
                lines += paragraph(what, width, "", (f" {key:<10}", "bold cyan"))
            lines.append(BLANK)
        for verdict, meaning in _VERDICTS.items():
            lines += paragraph(meaning, width, "", (f" {verdict:<10}", VERDICT_STYLES[verdict]))
        gauges = "In the gauges, ░ is queued jobs and ▒ is workers missing from running jobs."
        return [*lines, BLANK, *paragraph(gauges, width)]

    def press(self, key: str) -> None:
        super().press("escape" if key == "?" else key)
