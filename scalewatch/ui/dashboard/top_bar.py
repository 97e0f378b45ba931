"""The top of the screen: each source's age, and what could not be read."""

from textual.content import Content

from scalewatch.host.private import host_name
from scalewatch.model.assessment import SourceStatus
from scalewatch.model.words import coarse_duration, plural
from scalewatch.ui.dashboard.selection import Selection, is_finished
from scalewatch.ui.text import INDENT, at_most, joined, paragraph, spread, text
from scalewatch.ui.theme import ALARM, BAD, GOOD, KEY, WARNING
from scalewatch.ui.widgets.panel import Panel

_MOST_FAILURES = 2
_MOST_NOTES = 2
_ROOMY_HEIGHT = 22  # a lower pane gives each problem a single line


def has_failed(source: SourceStatus) -> bool:
    return not (source.ok or source.pending)


def source_state(source: SourceStatus, now: float) -> Content:
    if source.good_at is None:
        return text("failed", ALARM) if has_failed(source) else text("reading", "dim")
    age = now - source.good_at
    if not source.ok:
        return text(f"stale {coarse_duration(age)}", ALARM)
    if age < 30:
        return text("now", "dim")
    return text("30s ago" if age < 75 else f"{coarse_duration(age)} ago", "dim")


def source_light(source: SourceStatus) -> Content:
    if source.pending:
        return text("● ", "dim")
    return text("● ", GOOD if source.ok else BAD)


def _sources_in_use(selection: Selection) -> list[SourceStatus]:
    """A finished cluster's scheduler is not expected to answer."""
    assessment = selection.session.assessment
    finished = {one.id for one in assessment.clusters if is_finished(one)}
    return [source for source in assessment.sources if source.ok or source.cluster not in finished]


class TopBar(Panel):
    def __init__(self, selection: Selection) -> None:
        super().__init__()
        self.selection = selection

    def draw(self, width: int) -> list[Content]:
        session = self.selection.session
        left = text("scalewatch", KEY)
        if session.action_under_way:
            left = joined(left, text(f"{session.action_under_way}…", f"bold {WARNING}"))
        right = self._source_ages(width - left.cell_length - 2)
        for words, style in (
            (session.label, WARNING),
            ("read-only" if session.settings.read_only else "", WARNING),
            (session.settings.user or "", "bold"),
            (host_name(), ""),
        ):
            longer = joined(left, text(words, style))
            if longer.cell_length + right.cell_length + 2 <= width:
                left = longer
        return [spread(left, right, width)]

    def _source_ages(self, room: int) -> Content:
        """The worst of each kind. When they do not all fit, healthy ones are left out first."""
        worst: dict[str, SourceStatus] = {}
        for source in _sources_in_use(self.selection):
            rival = worst.setdefault(source.label, source)
            if (source.ok, source.good_at or 0) < (rival.ok, rival.good_at or 0):
                worst[source.label] = source
        now = self.selection.session.now()
        shown = list(worst.values())
        while True:
            parts = [source_light(s) + text(f"{s.label} ") + source_state(s, now) for s in shown]
            line = joined(*parts)
            if line.cell_length <= room or len(shown) <= 1:
                return line
            shown.remove(max(reversed(shown), key=lambda source: source.ok))


class Problems(Panel):
    """Failed sources and other troubles, unless the open cluster's own sentence tells of them."""

    def __init__(self, selection: Selection) -> None:
        super().__init__()
        self.selection = selection

    def draw(self, width: int) -> list[Content]:
        session, cluster = self.selection.session, self.selection.cluster
        failed = [
            f"{source.label}: {source.error}"
            for source in _sources_in_use(self.selection)
            if has_failed(source) and not (cluster and source.cluster == cluster.id)
        ]
        if session.enforcer.failure:
            failed.insert(0, session.enforcer.failure)
        rows_each = 2 if self.app.size.height >= _ROOMY_HEIGHT else 1
        lines = []
        for message in failed[:_MOST_FAILURES]:
            lines += at_most(rows_each, paragraph(message, width, BAD, text("! ", ALARM)))
        if len(failed) > _MOST_FAILURES:
            more = plural(len(failed) - _MOST_FAILURES, "more source")
            lines.append(INDENT + text(f"and {more}; s lists them", BAD))
        for note in session.assessment.notes[:_MOST_NOTES]:
            lines += at_most(rows_each, paragraph(note, width, lead=text("• ", WARNING)))
        return lines
