"""Finding secrets in other people's text. docs/secrets.md says what is covered.

Each finder yields the spans to hide. A finder runs, and compiles its patterns, only when the text
holds one of its hints, so ordinary lines are cheap. Every finder takes linear time.
"""

from collections.abc import Iterator

from scalewatch.host.redaction import forms, names, tokens
from scalewatch.host.redaction.spans import Span, compiled, has_any, hide, lower_case

_MOST_REPEATED_SECRETS = 32


def without_secrets(text: str) -> str:
    spans = list(_secrets(text))
    if not spans:
        return text
    return hide(text, [*spans, *_repeats(text, spans)])


def _secrets(text: str) -> Iterator[Span]:
    lowered = lower_case(text)
    yield from tokens.find(text)
    yield from forms.find(lowered)
    if has_any(lowered, names.HINTS):
        from scalewatch.host.redaction import assignments

        yield from assignments.find(text, lowered)
    if has_any(text, ("BEGIN ", "END ")):
        from scalewatch.host.redaction import pem

        yield from pem.find(text)


def _repeats(text: str, spans: list[Span]) -> Iterator[Span]:
    """A secret that was named once may recur without its name, as in a `set -x` trace."""
    found = dict.fromkeys(text[span.start : span.end] for span in spans if span.length <= 200)
    distinctive = [secret for secret in found if tokens.is_unlike_a_word(secret, 8)]
    word_character = compiled(r"[\w/-]")
    for secret in distinctive[:_MOST_REPEATED_SECRETS]:
        start = text.find(secret)
        while start >= 0:
            end = start + len(secret)
            neighbours = text[max(0, start - 1) : start] + text[end : end + 1]
            if not word_character.search(neighbours):
                yield Span(start, end)
            start = text.find(secret, end)
