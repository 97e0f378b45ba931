"""`scalewatch explain`: the cause and the fix, for a log or a job."""

import json
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from scalewatch.analysis import causes
from scalewatch.cli import exits
from scalewatch.cli.session import read_once, watching
from scalewatch.host import files
from scalewatch.host.text import decode, sanitize
from scalewatch.model.assessment import TROUBLE, Assessment, JobView
from scalewatch.model.errors import SourceError, UsageError
from scalewatch.model.limits import LOG_HEAD_BYTES, LOG_TAIL_BYTES, MAX_REPLY_BYTES
from scalewatch.model.logs import HEALTHY, LogFacts, LogText
from scalewatch.model.words import listing
from scalewatch.monitor.systems import message_table, read_facts, registered
from scalewatch.settings import Settings

_STANDARD_INPUT = ("-", "/dev/stdin")
_LOG_ENDINGS = (".log", ".out", ".err", ".txt")
_PACKED = ("\x1f\ufffd\x08", "BZh91", "\ufffd7zXZ", "PK\x03\x04", "(\ufffd/\ufffd")


class Answer(NamedTuple):
    cause: str | None
    headline: str
    evidence: tuple[str, ...]
    advice: str
    trouble: bool


def run(settings: Settings, what: str, as_json: bool) -> int:
    answer = _about_log(_read(what)) if _is_log(what) else _about_job(settings, what)
    if as_json:
        fields = {"cause": answer.cause, "evidence": answer.evidence, "advice": answer.advice}
        print(json.dumps({"schema": 1, **fields, "summary": answer.headline}))
    else:
        print("\n".join(_lines(answer)))
    return exits.TROUBLE if answer.trouble else exits.WELL


def _lines(answer: Answer) -> Iterator[str]:
    yield answer.headline
    yield from (f"  | {line}" for line in answer.evidence)
    if answer.advice:
        yield answer.advice


def _is_log(what: str) -> bool:
    if not what.strip():
        raise UsageError("explain needs a log file, - for standard input, or a job's id")
    if what in _STANDARD_INPUT or what.startswith(("/", "./", "../")):
        return True
    # A folder named after a job is common, and is not its log.
    is_here = files.on_disk(what, lambda: os.path.lexists(what) and not os.path.isdir(what))
    return is_here or what.endswith(_LOG_ENDINGS)


def _read(what: str) -> LogText:
    if what in _STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("nothing is piped in; try `cat LOG | scalewatch explain -`")
        log: LogText | None = _read_stream(sys.stdin.fileno())
    else:
        try:
            log = files.read_log(what)
        except files.MissingFileError as error:
            raise UsageError(
                f"{error}; give a log file, - for standard input, or a job's id"
            ) from None
        except files.StreamError as error:
            raise SourceError(f"{error}; pipe it into `scalewatch explain -`") from None
    assert log is not None
    if log.text.startswith(_PACKED):
        raise UsageError("that log is compressed; try `zcat LOG | scalewatch explain -`")
    return log


def _read_stream(descriptor: int) -> LogText:
    data, size = bytearray(), 0
    while chunk := os.read(descriptor, 1 << 20):
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
            limit = f"{MAX_REPLY_BYTES >> 20} MiB"
            raise UsageError(f"standard input is over the limit of {limit}; name the file instead")
        data += chunk
        # Dropped four bytes at a time, to keep UTF-16 characters whole.
        surplus = max(0, len(data) - LOG_HEAD_BYTES - LOG_TAIL_BYTES) // 4 * 4
        del data[LOG_HEAD_BYTES : LOG_HEAD_BYTES + surplus]
    if size == len(data):
        return LogText(decode(bytes(data)))
    head, tail = bytes(data[:LOG_HEAD_BYTES]), bytes(data[LOG_HEAD_BYTES:])
    return LogText(files.join_ends(head, tail))


def _named(cause: str) -> str:
    return f"{causes.explanation(cause, registered())} ({cause})"


def _about_log(log: LogText) -> Answer:
    facts = read_facts(log)
    if facts.cause == HEALTHY:
        end = "closed in order" if facts.planned_exit else "has reported nothing wrong since"
        return Answer(HEALTHY, f"Healthy: its worker joined, and {end}.", (), "", False)
    if facts.cause is None:
        return _unsure(facts)
    launch = message_table().likely_launch(log.text)
    advice = causes.fix(facts.cause, launch, None, registered())
    return Answer(facts.cause, f"Cause: {_named(facts.cause)}.", facts.evidence, advice, True)


def _unsure(facts: LogFacts) -> Answer:
    if not facts.last_lines:
        advice = "Its worker may not have started yet, or may write to another file."
        return Answer(None, "Cannot tell: the log is empty.", (), advice, False)
    advice = "If its job is from the last hour, `scalewatch explain JOB` adds the job's status."
    headline = "Cannot tell: no known cause fits. Its last lines:"
    return Answer(None, headline, facts.last_lines, advice, False)


def _about_job(settings: Settings, what: str) -> Answer:
    with watching(settings) as monitor:
        assessment = read_once(monitor)
    view = _find(assessment, what)
    headline = f"Job {view.job.id} ({view.verdict}): {view.why}"
    cause, evidence = view.cause, view.evidence
    if cause is None and view.workers:  # a working job's verdict leaves its log out
        logged = causes.decide(view.job, view.log, view.systems)
        cause, evidence = logged.cause, evidence + logged.evidence
    if cause is None:
        return _without_a_cause(view, headline)
    is_explained = view.why == causes.explanation(cause, view.systems)
    said = f"({cause})" if is_explained else f"- {_named(cause)}"
    advice = view.advice or causes.fix(cause, view.launch, view.job, view.systems)
    return Answer(cause, f"{headline} {said}.", evidence, advice, True)


def _without_a_cause(view: JobView, headline: str) -> Answer:
    failed = view.verdict in TROUBLE or view.job.status.failed or view.failed_start
    log = view.log or LogFacts()
    finished = view.verdict == "ended" and log.cause in (HEALTHY, "cancelled")
    if not failed and (view.verdict in ("working", "idle") or finished):
        return Answer(HEALTHY, f"{headline}.", view.evidence, "", False)
    shown = tuple(dict.fromkeys((*view.evidence, *log.last_lines, *filter(None, [log.error]))))
    unsure = " No known cause fits." if failed else ""
    return Answer(None, f"{headline}.{unsure}", shown, view.advice, failed)


def _fits(what: str, job_id: str) -> bool:
    """Whether `what` is this id, with or without its server ("@host") or its namespace."""
    return what in (job_id, job_id.partition("@")[0], job_id.rpartition("/")[2])


def _find(assessment: Assessment, what: str) -> JobView:
    views = {view.job.id: view for cluster in assessment.clusters for view in cluster.jobs}
    if what in views:
        return views[what]
    found = [job_id for job_id in views if _fits(what, job_id)]
    if len(found) == 1:
        return views[found[0]]
    if not found:  # it may name an array
        found = [job_id for job_id in views if job_id.startswith((f"{what}_", f"{what}."))]
    if found:
        raise UsageError(f"{sanitize(what, 100)} could be {listing(found)}; give one whole id")
    raise _why_not_found(assessment, what)


def _why_not_found(assessment: Assessment, what: str) -> Exception:
    shown = sanitize(what, 100)
    for job in assessment.other_jobs:
        if _fits(what, job.id):
            log = f"; try `scalewatch explain {job.logs[0]}`" if job.logs else ""
            return UsageError(f"job {job.id} is not known to start a worker{sanitize(log)}")
    for source in assessment.sources:
        if not source.ok:
            return SourceError(
                f"{shown} was not found; {source.name} cannot be read: {source.error}"
            )
    return UsageError(
        f"{shown} is neither a file nor a job of the last hour; give the path of its log"
    )
