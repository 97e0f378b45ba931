"""Secrets known by the name before them, in any language: `DB_PASS=x`, `"token": "x"`."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from scalewatch.host.redaction import names, tokens, values
from scalewatch.host.redaction.names import Kind
from scalewatch.host.redaction.spans import REDACTED, Span, compiled

_NEARBY_CHARACTERS = 120  # looking no further than this keeps the time linear
_QUOTE = r"""(?:\\{0,8}["'`]|&quot;|%22)"""


class _Link(Enum):
    """What stands between a name and its value. The first that fits is taken."""

    # Kubernetes' {"name": "DB_PASS", "value": "x"}, in JSON, YAML or XML.
    FIELD = rf"{_QUOTE}?,?\s{{1,80}}{_QUOTE}?[Vv]alue{_QUOTE}? ?[:=] ?|{_QUOTE},{_QUOTE}value\W+?:"
    PRINTED = (
        rf"\n\[1\] | {{0,40}}: chr |{_QUOTE}? ?[:=]\n[ \t]{{1,40}}(?=[\"'])"  # R, or wrapped JSON
    )
    NESTED = r":(?=\n {1,40}[\w.-]{1,60}: \S)"  # a YAML table of secrets
    EQUALS = rf"{_QUOTE}?\]?(?:[ \t]{{1,40}}(?:=>|[:?=]?=|<<?-)[ \t]{{0,40}}|=>|:?=|<-|%3[Dd])"
    CELL = r" {1,40}[|│] {1,40}(?=[^|│\n]{1,200}[|│])"
    COLON = rf"{_QUOTE}?[ \t]{{0,40}}(?::(?!:)|%3[Aa])[ \t]{{0,40}}"
    TAG = r">(?=[^<\n]{1,200}</)"
    COMMA = rf"{_QUOTE},\s{{0,80}}(?=b?{_QUOTE})"  # a list of arguments, or a pair
    SPACE = r"[ \t]{1,40}(?:\\\n[ \t]{0,40}|(?:is|was|set to|provided|given|used|->):? )?"


class _Assignment(NamedTuple):
    before: str  # the end of what precedes the name on its line
    name: str
    kind: Kind
    link: _Link
    after: str  # the start of the value, and what follows on its line

    @property
    def starts_line(self) -> bool:
        """Apart from indentation, a YAML dash, curl's arrow, or the task number that srun adds."""
        return compiled(r"\s*(?:\d+: +)?(?:[-<>] )?").fullmatch(self.before) is not None

    @property
    def is_in_sentence(self) -> bool:
        return self.before.endswith(" ") and self.before[-2:-1].islower()


def find(text: str, lowered: str) -> Iterator[Span]:
    name_endings = compiled(rf"(?:{'|'.join(names.HINTS)})[\w.-]{{0,60}}")
    position = 0
    while ending := name_endings.search(lowered, position):
        position = ending.end()
        found = _assignment_at(text, ending.end())
        if found is None:
            continue
        assignment, value_start = found
        if _holds_secret(assignment):
            span = _value(text, value_start, assignment)
            if span.length > 0:
                position = span.end
                yield span


def _assignment_at(text: str, name_end: int) -> tuple[_Assignment, int] | None:
    """The assignment whose name ends there, and where its value starts."""
    nearby = text[max(0, name_end - _NEARBY_CHARACTERS) : name_end].rpartition("\n")[2]
    before = nearby.rstrip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")
    name = nearby[len(before) :]
    word_before = before.removesuffix(" ").rpartition(" ")[2]
    is_two_words = name.lower() == "key" and before.endswith(" ") and word_before.isalpha()
    kind = names.kind_of(name)
    if is_two_words and names.kind_of(f"{word_before} key") is Kind.TOKEN:  # as in "API key"
        kind = Kind.TOKEN
    if kind is None:
        return None
    for link in _Link:
        if linked := compiled(link.value).match(text, name_end):
            after = text[linked.end() : linked.end() + _NEARBY_CHARACTERS].partition("\n")[0]
            return _Assignment(before, name, kind, link, after), linked.end()
    return None


def _holds_secret(assignment: _Assignment) -> bool:
    before, name, kind, link, after = assignment
    word = values.first_word(after)
    if link is _Link.NESTED:
        return assignment.starts_line and kind in (Kind.PASSWORD, Kind.TOKEN)
    if values.is_harmless(after, name) or before.lower().endswith("unexpected "):
        return False
    if kind is Kind.PLAIN_KEY:
        is_climate_data_store_key = compiled(r"\d+:[0-9a-f-]{36}").fullmatch(word)
        return bool(is_climate_data_store_key) or (len(word) >= 16 and tokens.looks_random(word))
    if kind is Kind.DOUBTFUL:
        return _looks_like_token(word) and (link is not _Link.SPACE or name.startswith("-"))
    if link is _Link.SPACE:
        return _follows_as_argument(assignment, word)
    if link in (_Link.COLON, _Link.CELL):
        return _follows_colon(assignment, word)
    if link is _Link.COMMA:
        return _follows_comma(assignment, word)
    return True


def _looks_like_token(word: str) -> bool:
    is_name = tokens.is_dask_key(word) or compiled(r"[./(\[]").search(word)
    return tokens.is_unlike_a_word(word, 12) and not is_name


def _follows_as_argument(assignment: _Assignment, word: str) -> bool:
    """`--token x` and `setenv TOKEN x` give a secret; "the token has expired" does not."""
    if word.startswith("-"):
        return False
    is_flag = assignment.name.startswith("--") and not assignment.before.endswith("`")
    if is_flag or assignment.before.endswith(("setenv ", "ENV ", " set ", "set -x ", "set -gx ")):
        return True
    is_compound = compiled(r"\w[_.]\w").search(assignment.name)
    if is_compound and not assignment.is_in_sentence and assignment.after.strip() == word:
        return True  # a line of a settings file
    if assignment.kind is Kind.PASSWORD:
        is_set_apart = assignment.name.startswith("-") or values.is_quoted(assignment.after)
        return is_set_apart or tokens.is_unlike_a_word(word, 6)
    is_kubernetes_name = compiled(r"[a-z]+[-/][a-z0-9/.-]+").fullmatch(word)
    return tokens.is_unlike_a_word(word, 10) and not is_kubernetes_name


def _follows_comma(assignment: _Assignment, word: str) -> bool:
    """`"--token", "x"` and `("token", "x")` give a secret; `["token", "user"]` lists names."""
    if word.startswith("-"):
        return False
    is_flag = assignment.name.startswith("-")
    is_pair = assignment.before[:-1].endswith("(")
    return is_flag or is_pair or not word.isalpha()


def _follows_colon(assignment: _Assignment, word: str) -> bool:
    """A field has a secret; "failed to fetch token: connection refused" has none."""
    after = assignment.after
    if assignment.before.endswith("/"):  # a path or a URL, then what went wrong with it
        return not after.startswith(" ") and tokens.is_unlike_a_word(word, 16)
    if values.is_quoted(after) or after.startswith(("[", "{", "(")) or assignment.starts_line:
        return True
    if tokens.is_unlike_a_word(word, 6) or (word.isdigit() and len(word) >= 6):
        return True
    is_sentence = compiled(r"\S+[^\s,;] +(?!\w+[:=]\S)[A-Za-z\"]").match(after)
    is_variable = "_" in assignment.name or assignment.name.isupper()
    if assignment.kind is Kind.PASSWORD:
        return is_variable or not (is_sentence and assignment.is_in_sentence)
    return not is_sentence and (is_variable or len(word) >= 16)


def _value(text: str, start: int, assignment: _Assignment) -> Span:
    before, link, after = assignment.before, assignment.link, assignment.after
    if values.is_quoted(after):
        return values.quoted(text, start)
    if link is _Link.TAG:
        return Span(start, text.index("</", start))
    if link is _Link.NESTED or compiled(r"[|>][+-]?\s*").fullmatch(after):
        return values.indented_block(text, start, len(before))
    if compiled(r"[\w.]*[(\[{]").match(after) and not after.startswith(REDACTED):
        return values.bracketed(text, start)
    if link in (_Link.FIELD, _Link.CELL) or (assignment.starts_line and link is not _Link.SPACE):
        return values.rest_of_line(text, start)  # as in YAML, or the output of `env`
    if link is _Link.EQUALS and before.endswith(("'", '"', ";")):
        return values.up_to(text, start, before[-1])  # 'NAME=a b', or a connection string
    is_argument = link is _Link.SPACE or assignment.name.startswith("-")
    if assignment.kind is Kind.PASSWORD and not is_argument:
        return values.phrase(text, start)
    return values.bare(text, start)
