"""The keys, and what the words and symbols on the screen mean."""

from itertools import zip_longest

from textual.content import Content

from scalewatch.ui import charts
from scalewatch.ui.dashboard.keys import ACTING, HELP, HELP_SECTIONS
from scalewatch.ui.keys import Key, bindings, spelled
from scalewatch.ui.session import Session
from scalewatch.ui.sheets.sheet import Sheet
from scalewatch.ui.text import BLANK, fitted, paragraph, text
from scalewatch.ui.theme import JOBS, KEY, ODD, STATE_STYLES, WARNING

_TWO_COLUMNS_FROM = 110
_KEY_WIDTH = 16
_WORD_WIDTH = 10
VERDICTS = {
    "orphan": "its scheduler is proven or presumed gone",
    "zombie": "its scheduler answers, and it will not join",
    "stalled": "registered, but paused or silent",
    "partial": "some of its workers are missing",
    "late": "no worker yet, and may still join",
    "held": "the batch system is holding it back",
    "unknown": "cannot tell; its details say what is missing",
    "starting": "no worker yet, which is normal this early",
    "idle": "registered, with no task",
    "working": "registered, with tasks",
    "queued": "waiting for its turn",
    "leaving": "its worker has left, and the queue has yet to say so",
    "ended": "left the queue in the last hour",
}
_SYMBOLS = (
    (charts.QUEUED, JOBS, "queued jobs"),
    (charts.MISSING, WARNING, "workers missing from running jobs"),
    (charts.UNKNOWN, ODD, "workers that cannot be counted"),
)


class Help(Sheet):
    BINDINGS = bindings([Key(HELP.names, "back")])

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Help")

    def lines(self, width: int) -> list[Content]:
        if width < _TWO_COLUMNS_FROM:
            return self._keys(width) + _words(width)
        half = width // 2
        columns = zip_longest(self._keys(half - 3), _words(half), fillvalue=BLANK)
        return [fitted(left, half) + right for left, right in columns]

    def _keys(self, width: int) -> list[Content]:
        lines = []
        for heading, keys in HELP_SECTIONS.items():
            if keys is ACTING and self.session.settings.read_only:
                continue
            lines.append(text(heading, "bold"))
            for key in keys:
                names = " ".join(map(spelled, key.names.split(",")))
                lines += paragraph(key.help, width, lead=text(names.ljust(_KEY_WIDTH), KEY))
            lines.append(BLANK)
        return lines


def _words(width: int) -> list[Content]:
    lines = [text("Verdicts", "bold")]
    for word, meaning in VERDICTS.items():
        lines += paragraph(meaning, width, lead=text(word.ljust(_WORD_WIDTH), STATE_STYLES[word]))
    lines += [BLANK, text("Gauges", "bold")]
    for symbol, style, meaning in _SYMBOLS:
        lines += paragraph(meaning, width, lead=text((symbol * 4).ljust(_WORD_WIDTH), style))
    return lines
