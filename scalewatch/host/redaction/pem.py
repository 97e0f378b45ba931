"""Keys and certificates in PEM blocks: whole, on one line, or cut off at either end."""

from collections.abc import Iterator

from scalewatch.host.redaction.spans import Span, compiled, line_end

_MARKER = r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{1,60}-{4,5}"
# Base64, perhaps in quotes, and perhaps after whatever a logger puts before each line.
_BODY_LINE = r"""(?:^|[\s"'])(?:[A-Za-z0-9+/=]|\\+[nr/]){40,}[\s"',\\]*$"""
_SHORT_LINE = r"""(?:^\W*|[:)\]|] )[A-Za-z0-9+/=]*(?:\\+n)?[\s"',\\]*$"""
_LONGEST_BLOCK = 8192  # within this, whatever lies between the markers goes too
_HEADER_LINE = r"(?:Proc-Type|DEK-Info|Version|Comment): "


def find(text: str) -> Iterator[Span]:
    position = 0
    while marker := compiled(_MARKER).search(text, position):
        if marker[1] == "BEGIN":
            span = Span(marker.start(), _block_end(text, marker.end()))
        else:
            span = Span(_block_start(text, position, marker.start()), marker.end())
        yield span
        position = span.end


def _is_body(line: str) -> bool:
    return len(line) <= 500 and compiled(_BODY_LINE).search(line) is not None


def _is_short_or_header(line: str) -> bool:
    return len(line) <= 200 and bool(compiled(f"{_SHORT_LINE}|{_HEADER_LINE}").search(line))


def _block_end(text: str, position: int) -> int:
    """At its END marker or, when that was lost, before the first line that is not part of it."""
    following = compiled(_MARKER).search(text, position, position + _LONGEST_BLOCK)
    if following and following[1] == "END":
        return following.end()
    pieces = compiled(rf"{_MARKER}|\n|\Z")
    end = None
    for piece in pieces.finditer(text, position):
        if piece[1]:
            return piece.end() if piece[1] == "END" else piece.start()
        line = text[position : piece.start()]
        if end is not None and not (_is_body(line) or _is_short_or_header(line)):
            return end
        end, position = piece.start(), piece.end()
    return line_end(text, position)


def _block_start(text: str, earliest: int, marker_start: int) -> int:
    """Where a block begins whose BEGIN marker was lost."""
    *lines, own_line = text[earliest:marker_start].split("\n")
    start = marker_start - len(own_line)
    for number, line in enumerate(reversed(lines)):
        is_last_of_body = number == 0 and _is_short_or_header(line)
        if not (is_last_of_body or _is_body(line)):
            break
        start -= len(line) + 1
    return start
