"""The user's jobs that start no worker. They are shown, and never acted on."""

from textual.app import ComposeResult

from scalewatch.model.jobs import Job
from scalewatch.model.sentences import node_cell
from scalewatch.ui.keys import Key, bindings
from scalewatch.ui.session import Session
from scalewatch.ui.sheets.sheet import Sheet
from scalewatch.ui.text import keep_end, text
from scalewatch.ui.widgets.table import Column, Table


def _where_or_why(job: Job) -> str:
    return node_cell(job) if job.state == "running" else job.status.reason


COLUMNS: tuple[Column[Job], ...] = (
    Column("JOB", lambda job: text(job.id), most_share=0.33, fit=keep_end),
    Column("STATE", lambda job: text(job.state)),
    Column("NAME", lambda job: text(job.name), most_share=0.33),
    Column("WHERE OR WHY", lambda job: text(_where_or_why(job))),
)


class OtherJobTable(Table[Job]):
    def __init__(self, session: Session) -> None:
        super().__init__(COLUMNS, id="scroller")
        self.session = session

    def row_count(self) -> int:
        return len(self.session.assessment.other_jobs)

    def row(self, index: int) -> Job:
        return self.session.assessment.other_jobs[index]


class OtherJobs(Sheet):
    BINDINGS = bindings([Key("o", "back")])

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Other jobs: no worker command seen")

    def content(self) -> ComposeResult:
        yield OtherJobTable(self.session)
