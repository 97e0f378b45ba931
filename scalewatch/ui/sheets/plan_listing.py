"""A plan as lines of text, and which of those lines are its jobs."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from scalewatch.model.plans import Plan, Step
from scalewatch.ui.text import BLANK, INDENT, fitted, paragraph, text
from scalewatch.ui.theme import STATE_STYLES, WARNING

MOST_LISTED = 500
_VERDICT_WIDTH = 9


class Listing(NamedTuple):
    lines: list[Content]
    first_job: int
    doubtful: range  # the jobs under "Only if you press y"


def list_plan(plan: Plan, width: int) -> Listing:
    lines: list[Content] = []

    def add_section(rows: list[Content], heading: Content | None = None) -> range:
        if rows and lines:
            lines.append(BLANK)
        if rows and heading:
            lines.append(heading)
        lines.extend(rows)
        return range(len(lines) - len(rows), len(lines))

    main, apart = plan.steps, []
    if plan.action != "cancel":  # there, every job needs y
        main = plan.without_doubtful().steps
        apart = [step for step in plan.steps if step.needs_yes]
    warnings = [line for said in plan.consequences for line in paragraph(said, width, WARNING)]
    left_alone = [
        line
        for job, why in plan.left_out[:MOST_LISTED]
        for line in paragraph(f"{job}: {why}", width, "dim", INDENT)
    ]
    add_section(warnings)
    jobs = add_section(_steps(main, width))
    doubtful = add_section(_steps(apart, width), text("Only if you press y:", f"bold {WARNING}"))
    add_section(left_alone, text("Left alone:", "bold"))
    return Listing(lines, (jobs or doubtful).start, doubtful)


def _without(part: str, note: str) -> str:
    pieces = note.split(part) if part else [note]
    return "; ".join(filter(None, (piece.strip("; ") for piece in pieces)))


def _steps(steps: Sequence[Step], width: int) -> list[Content]:
    listed = steps[:MOST_LISTED]
    id_width = max((text(step.view.job.id).cell_length for step in listed), default=0)
    lines: list[Content] = []
    for step in listed:
        view = step.view
        note = _without(view.seen_inside, step.note)  # that gets a line of its own
        lead = fitted(text(view.job.id, "bold"), id_width + 2)
        lead += text(view.verdict.ljust(_VERDICT_WIDTH), STATE_STYLES[view.verdict])
        if lead.cell_length > width // 2:
            indent = INDENT
            lines += [lead.rstrip(), *paragraph(note, width, lead=indent)]
        else:
            indent = text(" " * lead.cell_length)
            lines += paragraph(note, width, lead=lead) or [lead]
        lines += paragraph(view.seen_inside, width, "dim", indent)
    if len(steps) > len(listed):
        lines.append(text(f"and {len(steps) - len(listed):,} more", "bold"))
    return lines
