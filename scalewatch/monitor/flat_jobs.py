"""A job as the history stores it: one level of fields, under the names of format 1."""

from typing import Any

from scalewatch.model.jobs import Autoscaling, Cancelling, Job, Resources, Status, Times, Wants
from scalewatch.monitor.codec import from_named, to_named

_PARTS: dict[str, Any] = {
    "resources": Resources,
    "times": Times,
    "status": Status,
    "wants": Wants,
    "cancelling": Cancelling,
    "autoscaling": Autoscaling,
}
_STORED_NAMES = {
    ("wants", "hosts"): "wanted_hosts",
    ("cancelling", "note"): "cancel_note",
    ("cancelling", "needs_yes"): "cancel_needs_yes",
    ("cancelling", "method"): "cancel_method",
    ("cancelling", "auto_restarts"): "respawns",
}


def _stored_name(part: str, field: str) -> str:
    return _STORED_NAMES.get((part, field), field)


def to_flat(job: Job) -> dict[str, Any]:
    flat = {name: value for name, value in to_named(job).items() if name not in _PARTS}
    for part in _PARTS:
        for field, value in to_named(getattr(job, part)).items():
            flat[_stored_name(part, field)] = value
    return flat


def from_flat(flat: dict[str, Any]) -> Job:
    """Unknown fields are passed over. Raises TypeError for a missing or mistyped one."""
    core, parts = split(flat)
    job: Job = from_named(Job, core)
    return job._replace(**{part: from_named(_PARTS[part], parts[part]) for part in parts})


def split(flat: dict[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The fields that belong to no part, and those of each part under their names there."""
    core = {name: value for name, value in flat.items() if name not in _PARTS}
    parts: dict[str, dict[str, Any]] = {}
    for part, kind in _PARTS.items():
        for field in kind._fields:
            if (name := _stored_name(part, field)) in core:
                parts.setdefault(part, {})[field] = core.pop(name)
    return core, parts
