"""From the text of a log to the little that is kept of it."""

import calendar
import time

from scalewatch.analysis.causes.messages.milestones import WINDING_DOWN
from scalewatch.analysis.causes.scanning import compiled, scan
from scalewatch.analysis.causes.story import Story
from scalewatch.analysis.causes.table import CAUSES
from scalewatch.host.text import clean, redact, safe_line
from scalewatch.model.logs import HEALTHY, LogFacts, LogText

_MOST_EVIDENCE = 3
_MOST_LAST_LINES = 5
_MOST_ADDRESSES = 512
_LINE_CHARACTERS = 500
_END_CHARACTERS = 32 << 10  # holds a chain of tracebacks, or a whole key
_STAMP = r"(?m)^(?:\d+: )?\[?(?:[A-Z] )?(\d{4})-(\d\d)-(\d\d)[ T](\d\d):(\d\d):(\d\d)([.,]\d+)?(Z?)"


def facts_of(log: LogText) -> LogFacts:
    text = log.text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    story = Story()
    for event in scan(text):
        story.follow(event)
    if _was_a_blip(story, text):
        story.cause, story.evidence, story.unexplained = None, [], True
    is_sound = (story.has_registered or story.planned_exit) and not story.unexplained
    end = text[-_END_CHARACTERS:]
    return LogFacts(
        cause=story.cause or (HEALTHY if is_sound else None),
        fatal=_is_fatal(story, text),
        evidence=_evidence(story),
        last_lines=_last_lines(end),
        registered_to=safe_line(story.registered_to, _LINE_CHARACTERS),
        has_registered=story.has_registered,
        worker_addresses=tuple(map(_address, list(story.addresses)[-_MOST_ADDRESSES:])),
        restarts=story.restarts,
        workers_up=story.workers_up,
        planned_exit=story.planned_exit,
        last_stamp_epoch=_last_stamp(end),
        signature=log.signature,
        modified_epoch=log.modified_epoch,
    )


def _is_fatal(story: Story, text: str) -> bool:
    if not (story.cause and CAUSES[story.cause].fatal and story.gave_up) or story.relaunched:
        return False
    return not all(event.sign.weak for event in story.evidence) and _ends_in_it(story, text)


def _was_a_blip(story: Story, text: str) -> bool:
    """Workers outlive a failed heartbeat in silence, and these causes help prove an orphan."""
    if story.cause not in ("scheduler-lost", "scheduler-unreachable"):
        return False
    is_plain = any(e.sign.final or e.sign.retries or e.meaning == "dial" for e in story.evidence)
    if is_plain or story.closing or story.gave_up:
        return False
    only_once = story.cause == "scheduler-lost" and len(story.evidence) == 1
    return only_once or (story.has_registered and not _ends_in_it(story, text))


def _ends_in_it(story: Story, text: str) -> bool:
    after = text[story.evidence[-1].end :]
    winding_down = compiled(WINDING_DOWN)
    return len(after) < _END_CHARACTERS and all(
        winding_down.search(clean(line, _LINE_CHARACTERS)) for line in after.split("\n")
    )


def _evidence(story: Story) -> tuple[str, ...]:
    latest = dict.fromkeys(event.line.strip() for event in story.evidence[-_MOST_EVIDENCE:])
    return tuple(safe_line(line, _LINE_CHARACTERS) for line in latest)


def _address(address: str) -> str:
    return redact(address) if "@" in address or "=" in address else address


def _last_lines(end: str) -> tuple[str, ...]:
    if "-----" in end:
        end = redact(end)  # a key spans lines
    lines = [line for line in end.rsplit("\n", 10 * _MOST_LAST_LINES) if line.strip()]
    return tuple(safe_line(line.rstrip(), _LINE_CHARACTERS) for line in lines[-_MOST_LAST_LINES:])


def _last_stamp(end: str) -> float | None:
    stamps = compiled(_STAMP).findall(end)
    if not stamps:
        return None
    *parts, fraction, utc = stamps[-1]
    try:
        when = time.strptime(" ".join(parts), "%Y %m %d %H %M %S")
        seconds = calendar.timegm(when) if utc else time.mktime(when)
    except (ValueError, OverflowError):
        return None
    return seconds + float("0." + fraction[1:7])
