"""Which of a call's arguments R gives to `mirai::daemon(url, dispatcher, ..., autoexit)`."""

from typing import NamedTuple

_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Daemon(NamedTuple):
    """R code without its blanks, or empty when it cannot be known."""

    dispatcher: str = ""
    autoexit: str = ""


class _Argument(NamedTuple):
    name: str
    value: list[str]


def daemon_arguments(tokens: list[str], *, is_crew: bool) -> Daemon:
    """`tokens` are those between the call's brackets."""
    if is_crew:  # crew_worker() calls daemon() with its list of settings
        settings = _match(tokens, ("settings",)).get("settings", [])
        if settings[:2] != ["list", "("] or settings[-1] != ")":
            return Daemon()
        tokens = settings[2:-1]
    # After `...` R wants the full name, but a shortened or unnamed autoexit shows the same intent.
    given = _match(tokens, ("url", "dispatcher", "autoexit"))
    dispatcher, autoexit = ("".join(given.get(name, [])) or "TRUE" for name in Daemon._fields)
    return Daemon(dispatcher, autoexit)


def _match(tokens: list[str], formals: tuple[str, ...]) -> dict[str, list[str]]:
    """By full name, then by the start of a name, then by position."""
    arguments = _split(tokens)
    given = {name: value for name, value in arguments if name in formals}
    for name, value in arguments:
        for formal in formals:
            if name and formal.startswith(name):
                given.setdefault(formal, value)
    unnamed = [value for name, value in arguments if not name]
    left = [formal for formal in formals if formal not in given]
    return given | dict(zip(left, unnamed, strict=False))


def _split(tokens: list[str]) -> list[_Argument]:
    parts: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += _DEPTH.get(token, 0)
        if token == "," and not depth:
            parts.append([])
        elif token != "`":
            parts[-1].append(token)
    return [_argument(part) for part in parts]


def _argument(tokens: list[str]) -> _Argument:
    is_named = tokens[1:2] == ["="] and tokens[2:3] != ["="]
    return _Argument(tokens[0].strip("'\""), tokens[2:]) if is_named else _Argument("", tokens)
