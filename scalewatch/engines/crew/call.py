"""The R call that starts a worker. It holds a certificate, so only a few values leave here."""

import base64
import re
from typing import NamedTuple

from scalewatch.engines.crew import matching

_START = re.compile(r"(?<![\w.])(?:(?:crew::)?(crew_worker)|mirai::(daemon))\s{0,9}\(")
_STRING = r""""(?:[^"\\]|\\.){0,100000}"|'(?:[^'\\]|\\.){0,100000}'"""
_TOKEN = re.compile(rf"""{_STRING}|#[^\n]*|[\w.]+|\S""", re.DOTALL)
_CERTIFICATE = "-----BEGIN CERTIFICATE-----"
_MOST_CHARACTERS = 300_000
# crew's automatic certificates come from nanonext, which signs them with its own name.
_AUTOMATIC_ISSUER = b"Nanonext"


class Call(NamedTuple):
    is_crew: bool  # else a bare mirai daemon
    alone: bool  # the code is this one call and nothing else
    url: str = ""
    controller: str = ""
    has_dispatcher: bool = True  # for certain
    ends_with_host: bool = True  # for certain, and in mid-task too
    metrics_path: str = ""
    metrics_seconds: str = ""
    certificate_bytes: int = 0  # only of an automatic one, which is what the controller presents


def parse(code: str) -> Call | None:
    start = _START.search(code)
    if start is None:
        return None
    tokens, end = _tokens(code, start.end())
    values, is_crew = _literals(tokens), bool(start[1])
    daemon = matching.daemon_arguments(tokens[:-1] if end else tokens, is_crew=is_crew)
    around = code[: start.start()] + code[end:] if end else "unfinished"
    seconds = values.get("seconds_interval", "").removesuffix("L")
    return Call(
        is_crew=is_crew,
        alone=not around.strip("; \t\r\n"),
        url=_text(values.get("url") or values.get("", "")),
        controller=_text(values.get("controller") or values.get("launcher", "")),
        has_dispatcher=daemon.dispatcher == "TRUE",
        ends_with_host=daemon.autoexit == "TRUE" or (is_crew and _is_signal(daemon.autoexit)),
        metrics_path=_text(values.get("path", "")),
        metrics_seconds=seconds if re.fullmatch(r"[0-9]{1,5}(\.[0-9]{1,5})?", seconds) else "",
        certificate_bytes=_automatic_certificate_bytes(code[start.end() : end]),
    )


def _tokens(code: str, start: int) -> tuple[list[str], int]:
    """Up to and with the call's closing bracket, and where that ends, or 0 without one."""
    tokens = []
    depth = 1
    for found in _TOKEN.finditer(code, start, start + _MOST_CHARACTERS):
        token = found[0]
        if token in ("'", '"'):
            break  # never closed
        if not token.startswith("#"):
            tokens.append(token)
        depth += {"(": 1, ")": -1}.get(token, 0)
        if not depth:
            return tokens, found.end()
    return tokens, 0


def _literals(tokens: list[str]) -> dict[str, str]:
    """Each `name = literal` at any depth, and a first unnamed one under ""."""
    values: dict[str, str] = {}
    name, sign, value = "", "", "("  # the last three tokens
    for count, token in enumerate(tokens):
        if token in (",", ")") and (sign == "=" or count == 1):
            values.setdefault(name, value)
        name, sign, value = sign, value, token
    return values


def _is_signal(autoexit: str) -> bool:
    """crew passes the number of the signal that is to end the worker."""
    return bool(re.fullmatch(r"[1-9][0-9]?L?", autoexit))


def _text(token: str) -> str:
    return token[1:-1] if token.startswith(("'", '"')) else ""


def _automatic_certificate_bytes(code: str) -> int:
    if code.count(_CERTIFICATE) != 1:
        return 0
    body = code.partition(_CERTIFICATE)[2].partition("-")[0]
    try:
        certificate = base64.b64decode(re.sub(r"\\+[nr]|\s", "", body), validate=True)
    except ValueError:
        return 0
    return len(certificate) if _AUTOMATIC_ISSUER in certificate else 0
