"""The user's jobs that start no worker. They are shown, and never acted on."""

from scalewatch.model.jobs import Job
from scalewatch.model.sentences import node_cell
from scalewatch.ui.lines import BLANK, Line, hint_line, pad, pad_end, rule
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Page, clamp, movement, shown_range


def show(overview: Overview) -> None:
    overview.session.open(OtherJobs(overview.session))


class OtherJobs(Page):
    _top = 0
    _rows = 1

    def draw(self, width: int, height: int) -> list[Line]:
        jobs = self.session.assessment.other_jobs
        self._rows = max(1, height - 3)
        self._top = clamp(self._top, len(jobs) - self._rows)
        shown = jobs[self._top : self._top + self._rows]
        id_width = min(width // 3, max([5, *(len(job.id) for job in shown)]))
        name_width = min(width // 3, max([4, *(len(job.name) for job in shown)]))

        def row(job_id: str, state: str, name: str, rest: str) -> str:
            return f" {pad_end(job_id, id_width)}  {pad(state, 9)}{pad(name, name_width)}  {rest}"

        rows: list[Line] = [[(row(job.id, job.state, job.name, _where(job)), "")] for job in shown]
        rows = rows or [[(" None.", "")]]
        place = shown_range(self._top, len(shown), len(jobs)) if jobs else ""
        return [
            rule("Other jobs: no worker command seen", width, place),
            [(row("JOB", "STATE", "NAME", "WHERE OR WHY"), "dim")],
            *rows,
            *[BLANK] * (self._rows - len(rows)),
            hint_line([("esc", "back")], width),
        ]

    def press(self, key: str) -> None:
        if key in ("escape", "q", "o"):
            self.close()
        self._top = max(0, self._top + movement(key, self._rows))


def _where(job: Job) -> str:
    return node_cell(job) if job.state == "running" else job.status.reason
