"""One job: its verdict, the evidence, what to do, and the end of its log."""

from collections.abc import Iterator, Sequence

from scalewatch.model.assessment import JobView
from scalewatch.model.words import listing, plural, short_duration
from scalewatch.model.workers import Worker
from scalewatch.ui.lines import BLANK, Hint, Line, coarse_age, hint_line, paragraph
from scalewatch.ui.look import VERDICT_STYLES
from scalewatch.ui.overview.job_list import why_now
from scalewatch.ui.overview.page import Overview
from scalewatch.ui.page import Sheet

_TAIL_LINES = 5
_MOST_WORKERS = 12
_MATCHES = {"host": "matched by host only", "count": "matched by count only"}


def show(overview: Overview) -> None:
    if overview.jobs.current:
        overview.session.open(Details(overview, overview.jobs.current))


class Details(Sheet):
    def __init__(self, overview: Overview, view: JobView) -> None:
        super().__init__(overview.session)
        self.title = f"Job {view.job.id}"
        self._overview = overview
        self._view = view
        self._tail: Sequence[str] = view.log.last_lines if view.log else ()
        self._log_note = "" if self._tail else "reading…"
        overview.jobs.move(0)  # from now on the cursor stays on this job
        self.session.in_background(
            lambda: self.session.monitor.read_log(view), self._got_log, self._no_log
        )

    def _got_log(self, lines: list[str]) -> None:
        self._tail = [line for line in lines[-4 * _TAIL_LINES :] if line.strip()]
        self._log_note = "" if self._tail else "empty so far"

    def _no_log(self, message: str) -> None:
        self._log_note = message

    def _is_current(self) -> bool:
        self._overview.follow_assessment()
        current = self._overview.jobs.current
        if current is None or current.job.id != self._view.job.id:
            return False
        self._view = current
        return True

    def body(self, width: int) -> Sequence[Line]:
        lines = [] if self._is_current() else paragraph("No longer listed.", width, "yellow")
        view = self._view
        verdict = f"{view.verdict}{' (presumed)' * view.presumed}"
        lead = (f" {verdict:<9} ", VERDICT_STYLES[view.verdict])
        lines += paragraph(why_now(view, self.session.now()), width, "bold", lead) or [[lead]]
        for label, texts, style in self._sections(view):
            for number, text in enumerate(filter(None, texts)):
                lines += paragraph(text, width, style, (f" {'' if number else label:<10}", "dim"))
        lines.append(BLANK)
        about_log = self._log_note or next(iter(view.job.logs), "its last lines")
        lines += paragraph(about_log, width, "dim", (f" {'Log':<10}", "dim"))
        for text in self._tail[-_TAIL_LINES:]:
            lines += paragraph(text, width, "", (" │ ", "dim"))[:3]
        return lines

    def _sections(self, view: JobView) -> Iterator[tuple[str, Sequence[str], str]]:
        job = view.job
        yield "Evidence", view.evidence, ""
        yield "Advice", [view.advice], "cyan"
        yield "Kept", [view.kept_because], "yellow"
        yield "Cancel", [job.cancelling.forbidden or job.cancelling.note], "yellow"
        size = [plural(job.resources.cpus, "CPU")] * bool(job.resources.cpus)
        size += [f"{job.resources.memory_bytes / 2**30:.3g} GiB"] * bool(job.resources.memory_bytes)
        size += [plural(job.resources.gpus, "GPU")] * bool(job.resources.gpus)
        age = coarse_age(view.age_seconds(self.session.now()))
        state = f"ended {age} ago" if job.state == "ended" else f"{job.state} for {age}"
        where = f" on {listing(job.hosts)}" if job.hosts else ""
        about = [job.name, job.batch, job.resources.partition, *size, state + where]
        yield "Job", [", ".join(filter(None, about))], ""
        workers = [_describe(worker) for worker in view.workers[:_MOST_WORKERS]]
        if len(view.workers) > _MOST_WORKERS:
            workers.append(f"and {len(view.workers) - _MOST_WORKERS:,} more")
        yield "Workers", [*workers, _MATCHES.get(view.match or "", "")], ""

    def _keys(self) -> list[Hint]:
        acts = not (self.session.settings.read_only or self._view.job.cancelling.forbidden)
        offers = (
            ("l", "whole log", True),
            ("r", "release", acts and self._view.releasable),
            ("x", "cancel", acts and self._view.verdict != "ended"),
        )
        return [(key, what) for key, what, offered in offers if offered]

    def footer(self, width: int) -> Line:
        return hint_line([*self._keys(), ("esc", "back")], width)

    def press(self, key: str) -> None:
        if key == "enter":
            self.close()
        elif key in dict(self._keys()) and self._is_current():
            if key != "l":
                self.close()
                self._overview.jobs.marked = set()  # the key means this job alone
            self._overview.press(key)
        else:
            super().press(key)


def _describe(worker: Worker) -> str:
    state = "paused" if worker.paused else {True: "busy", False: "no task", None: ""}[worker.busy]
    silent = f"silent for {short_duration(worker.silent_seconds)}" * (worker.silent_seconds >= 60)
    holds = worker.holds and f"holds {worker.holds}"
    return ", ".join(filter(None, (worker.name, worker.address, state, silent, holds, worker.note)))
