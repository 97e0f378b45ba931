"""Outcomes in words."""

from collections.abc import Iterable

from scalewatch.model.plans import Outcome
from scalewatch.model.words import listing, plural


def grouped_by_reason(jobs: Iterable[tuple[str, str]], verb: str) -> list[str]:
    ids: dict[str, list[str]] = {}
    for job_id, why in jobs:
        ids.setdefault(why, []).append(job_id)
    return [f"{verb} {listing(same, 6)}: {why.rstrip('.')}." for why, same in ids.items()]


def describe_outcome(outcome: Outcome) -> list[str]:
    lines = []
    past, verb = ("Released", "release") if outcome.action == "release" else ("Cancelled", "cancel")
    if outcome.done:
        lines.append(f"{past} {plural(len(outcome.done), 'job')}: {listing(outcome.done, 6)}.")
    lines += grouped_by_reason(outcome.failed, f"Could not {verb}")
    lines += grouped_by_reason(outcome.spared, "Spared")
    return [*lines, *outcome.notes] or [f"Nothing to {verb}."]
