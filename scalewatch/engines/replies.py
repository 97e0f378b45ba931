"""Takes replies apart without trusting their shape."""

import json
import math
from typing import Any

from scalewatch.host.text import sanitize
from scalewatch.model.addresses import split_address


def from_json(data: bytes | str) -> object:
    """None for anything but JSON."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def table(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def rows(value: object) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else ()


def number(value: object) -> float:
    """Zero for anything but a plausible number."""
    plausible = isinstance(value, int | float) and abs(value) < 1e30 and math.isfinite(value)
    return float(value) if plausible else 0.0  # type: ignore[arg-type]


def text(value: object) -> str:
    return sanitize(str(value), 300) if isinstance(value, str | int) else ""


def endpoint(address: str) -> tuple[str, int]:
    try:
        _, host, port = split_address(address)
    except ValueError:
        return "", 0
    return host, port or 0
