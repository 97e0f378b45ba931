"""Other people's text, made safe to show and to keep."""

import codecs
import re
from functools import cache, lru_cache

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SECRET_NAME = r"[\w.-]{0,40}(?:token|secret|passw(?:or)?d|(?:api|access|account)[_-]?key)"


@cache
def _unsafe() -> re.Pattern[str]:
    return re.compile(
        r"(?:\x1b\[|\x9b)[0-?]{0,64}[ -/]{0,8}[@-~]"  # colours and cursor moves
        r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]{0,512}(?:\x07|\x1b\\|\x9c)"
        r"|[\x00-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]"
    )


@cache
def _secrets() -> tuple[tuple[re.Pattern[str], str], ...]:
    rules = (
        (r"(?s)-----BEGIN [A-Z ]{1,40}-----.*?(?:-----END [A-Z ]{1,40}-----|\Z)", "[redacted]"),
        (r"(?i)(authorization[\"']?[:=] ?[\"']?\w{1,20} )[^\s\"']+", r"\1[redacted]"),
        (r"\b(Bearer )[\w.~+/=-]{12,}", r"\1[redacted]"),
        (rf"(?i)\b({_SECRET_NAME}[\"']? ?(?:=|: ) ?[\"']?)[^\s\"',&]{{3,}}", r"\1[redacted]"),
        (rf"(?i)((?<!\S)--{_SECRET_NAME} +)[^\s-]\S*", r"\1[redacted]"),
        (r"(?i)([?&](?:[\w-]{0,20}signature|sig)=)[^\s\"'&]+", r"\1[redacted]"),
        (r"(://[^/\s:@]{0,100}:)[^/\s@]{1,500}@", r"\1[redacted]@"),
    )
    return tuple((re.compile(pattern), replacement) for pattern, replacement in rules)


def sanitize(text: str, most: int = 2000) -> str:
    """One line with no escape sequences, control characters or direction overrides."""
    if len(text) > most:
        text = text[: most - 3] + "..."
    if text.isprintable():
        return text
    return _unsafe().sub(lambda found: " " if found[0] in "\t\n\r" else "", text)


@lru_cache(maxsize=1024)
def sanitize_shared(text: str) -> str:
    """Cached so that 10,000 jobs share one string."""
    return sanitize(text, 1024)


def redact(text: str) -> str:
    """Without keys, certificates, tokens or passwords."""
    for pattern, replacement in _secrets():
        text = pattern.sub(replacement, text)
    return text


def safe_line(text: str, most: int = 2000) -> str:
    """For a message or log line from outside, which may quote a secret."""
    return sanitize(redact(sanitize(text, 4 * most)), most)


def safe_lines(text: str) -> list[str]:
    """The same for a whole log; a key spans lines, so it is redacted first."""
    return [sanitize(line) for line in re.split(r"\r\n|[\r\n]", redact(text).rstrip("\r\n"))]


def encoding_of(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    sample = data[:400]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if abs(even - odd) > max(1, len(sample) // 3):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def decode(data: bytes) -> str:
    """Text from bytes as any editor or program may have written them. Never fails."""
    return data.decode(encoding_of(data), errors="replace")
