"""Where a secret's value ends, and which values are no secret. In doubt, more is hidden."""

import re

from scalewatch.host.redaction import tokens
from scalewatch.host.redaction.spans import REDACTED, Span, compiled, line_end

_OPENING_QUOTE = r"""(?:[bruf$@]|br|rb)?(\\{0,8})(\"\"\"|'''|["'`]|&quot;|%22)"""
_NEXT_FIELD = r"(?:[&;,]|%26|\\n)[A-Za-z_][\w.-]{0,40}(?:=|%3D)"
_LONGEST_MULTILINE_VALUE = 4096
_NO_VALUE = (
    *("", "none", "null", "nil", "na", "true", "false", "yes", "no", "on", "off", "unset", "str"),
    *("anon", "anonymous", "cloud", "google_default", "browser", "cache"),  # gcsfs' ways to log in
    *("basic", "kerberos", "jupyterhub", "token", "disabled", "required", "missing", "expired"),
)
_STANDS_FOR_A_VALUE = (
    r"\$[A-Z_][A-Z_0-9]*|\$\{\w+\}?|\$\(.*|\{\w*\}?|%s|<[A-Za-z_ .-]*>?|\*+|\.\.\.|[xX]{3,}|\d{1,3}"
)
_PATH = r"(?:~|\.{1,2}|\$\w+)?/(?:[a-z]*|[\w.@-]+/[\w./@-]*|[\w-]+\.\w{2,5})|[a-z]+://.*"
# Source lines in a traceback, which name where the secret comes from.
_CODE = (
    r"(?:os\.environ|os\.getenv|Sys\.getenv|(?:self|args|config|settings)\.[a-z_]+\b|await )"
    r"(?!.*, ?[\"'])"  # unless a default follows
    r"|[a-z_.]+\([^\"'()]*(?:\)|$)"
)


def is_quoted(text: str) -> bool:
    return compiled(_OPENING_QUOTE).match(text) is not None


def first_word(text: str) -> str:
    """Without the quotes and punctuation around it."""
    if opening := compiled(_OPENING_QUOTE).match(text):
        text = text[opening.end() :].lstrip()
    word: str = compiled(r"""[\s"'\\]|&\w+[=;]""").split(text, 1)[0]
    return word.rstrip(",;:)]}")


def is_harmless(text: str, name: str) -> bool:
    """Whether the value at the start of `text` is empty, a placeholder, a path or code."""
    if opening := compiled(_OPENING_QUOTE).match(text):
        inside, closed, _ = text[opening.end() :].partition(opening[1] + opening[2])
        if not closed and len(inside) < 3:  # the name was itself at the end of a quotation
            return True
        return inside == REDACTED or _is_no_secret(inside)
    if compiled(_CODE).match(text):
        return True
    word = first_word(text)
    return word == name or (_is_no_secret(word) and not compiled(r"[(\[{]\\*[\"']").match(text))


def _is_no_secret(value: str) -> bool:
    if value.lower().rstrip(".") in _NO_VALUE or compiled(_STANDS_FOR_A_VALUE).fullmatch(value):
        return True
    return compiled(_PATH).fullmatch(value) is not None and not tokens.looks_random(value)


def quoted(text: str, start: int) -> Span:
    """What is inside the quotes, which may themselves be escaped, as in JSON inside JSON."""
    opening = compiled(_OPENING_QUOTE).match(text, start)
    assert opening is not None
    escapes, quote = opening.groups()
    inside = opening.end()
    closing = rf"(?<!\\){re.escape(escapes + quote)}"
    # Shells join quoted parts, as in 'it'\''s' or "a"-"b", and SQL doubles a quote.
    embedded = rf"""'\\''|'"'"'|{closing}[-_.]?{re.escape(quote)}"""
    for found in compiled(rf"{embedded}|(?P<end>{closing}|\n)").finditer(text, inside):
        if found["end"] == "\n":
            return Span(inside, _end_on_a_later_line(text, found.start(), quote))
        if found["end"]:
            return Span(inside, found.start())
    return Span(inside, len(text))


def _end_on_a_later_line(text: str, first_line_end: int, quote: str) -> int:
    """The value goes on only if the next quote ends a line. Otherwise its line was cut short."""
    end = text.find(quote, first_line_end, first_line_end + _LONGEST_MULTILINE_VALUE)
    if end >= 0 and compiled(r"(?m)[,;)]?$").match(text, end + len(quote)):
        return end
    return first_line_end


def bracketed(text: str, start: int) -> Span:
    """A tuple, list, table or call, up to its closing bracket or else the end of the line."""
    depth = 0
    pieces = r"""(?P<string>"[^"\n]{0,200}"|'[^'\n]{0,200}')|[][(){}\n]"""
    for found in compiled(pieces).finditer(text, start):
        if found[0] == "\n":
            return Span(start, found.start())
        if not found["string"]:
            depth += 1 if found[0] in "([{" else -1
            if depth == 0:
                return Span(start, bare(text, found.end()).end)
    return Span(start, len(text))


def indented_block(text: str, start: int, indent: int) -> Span:
    """A YAML block: the following lines that are indented further than its name."""
    end = line_end(text, start)
    while text.startswith(" " * (indent + 1), end + 1):
        end = line_end(text, end + 1)
    return Span(start, end)


def rest_of_line(text: str, start: int) -> Span:
    return Span(start, line_end(text, start))


def up_to(text: str, start: int, closer: str) -> Span:
    found = compiled(rf"(?m){closer}(?![\w\\])|{_NEXT_FIELD}|;[A-Za-z ]{{1,40}}=|$").search(
        text, start
    )
    return Span(start, found.start() if found else len(text))


def bare(text: str, start: int) -> Span:
    """Up to a space or the next field, less the punctuation that closes what is around it."""
    rest = start + len(REDACTED) if text.startswith(REDACTED, start) else start
    found = compiled(rf"(?<!\\)\s|{_NEXT_FIELD}").search(text, rest)
    end = found.start() if found else len(text)
    return Span(start, rest + len(text[rest:end].rstrip("\"',;)]}\\")))


def phrase(text: str, start: int) -> Span:
    """A password may have spaces, so the plain words that follow it go too."""
    more_words = compiled(r"(?: \w[\w!?.]{0,40}(?![^\s,;])){1,12}")
    end = bare(text, start).end
    more = more_words.match(text, end)
    return Span(start, more.end() if more else end)
