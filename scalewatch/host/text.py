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
# A secret that straddles the limit of a line is known only by its end, such as a URL's @.
_READ_PAST_LIMIT = 2500


@cache
def _controls() -> re.Pattern[str]:
    """All but tabs and line ends."""
    return re.compile(
        r"(?:\x1b\[|\x9b)[0-?]{0,64}[ -/]{0,8}[@-~]"  # colours and cursor moves
        r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]{0,512}(?:\x07|\x1b\\|\x9c)"
        r"|\x1b[()][0-9A-Z]"  # a choice of character set, which `tput sgr0` sends
        r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
        r"|[\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]"
    )


@cache
def _room_for_a_secret() -> re.Pattern[str]:
    """Most names, ids and addresses have none of these, and so never load the rules."""
    return re.compile(r"[\s=@%<\"']|:(?!//|\d{1,5}\b)|[\w+/~-]{20}")


def _without_secrets(text: str) -> str:
    if not _room_for_a_secret().search(text):
        return text
    from scalewatch.host.redaction import without_secrets

    return without_secrets(text)


def _one_line(text: str) -> str:
    if text.isprintable():
        return text
    return re.sub(r"[\t\r\n]", " ", _controls().sub("", text))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def redact(text: str) -> str:
    """Any number of lines, without secrets, or the control codes that could split one."""
    if not text.replace("\n", "").isprintable():
        text = _controls().sub("", text)
    return _without_secrets(text)


def safe_line(text: str, most: int = 2000) -> str:
    """One line of at most `most` characters, with no secret, control code or direction override."""
    if len(text) > most + _READ_PAST_LIMIT:
        text = text[: most + _READ_PAST_LIMIT]
        whole_words = text.rpartition(" ")[0]
        text = (whole_words or text) + "..."
    if "\n" in text:
        text = redact(text)
    return _shortened(_without_secrets(_one_line(text)), most)


def safe_lines(text: str) -> list[str]:
    """The same for a whole log, in which a secret may span lines."""
    lines = redact(text.replace("\r\n", "\n").replace("\r", "\n")).rstrip("\n").split("\n")
    return [_shortened(_one_line(line), 2000) for line in lines]


def sanitize(text: str, most: int = 2000) -> str:
    """For a name or other field. Like `safe_line`, but a path is kept, since it must still open."""
    if text.startswith("/") and ": " not in text:
        return _one_line(_shortened(text, most))
    return safe_line(text, most)


@lru_cache(maxsize=1024)
def sanitize_shared(text: str) -> str:
    """Cached so that 10,000 jobs share one string."""
    return sanitize(text, 1024)


def encoding_of(data: bytes) -> str:
    """UTF-8, unless a byte-order mark says otherwise."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    return "utf-8"


def decode(data: bytes) -> str:
    """Never fails: bytes that are not text become U+FFFD."""
    return data.decode(encoding_of(data), errors="replace")
