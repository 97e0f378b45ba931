"""A job's log, for a person to read."""

from scalewatch.host.text import safe_lines
from scalewatch.model.assessment import JobView
from scalewatch.model.errors import SourceError
from scalewatch.model.logs import LogFacts
from scalewatch.monitor.adapters import Adapters


def log_lines(adapters: Adapters, view: JobView, log_advice: str) -> list[str]:
    """The log that the verdict rests on, or else the first that is not empty."""
    job = view.job
    if not job.logs:
        raise SourceError(_why_no_log(view, log_advice))
    facts = view.log if view.log and view.log.last_lines else None
    texts, errors = [], []
    for path in job.logs:
        try:
            log = adapters.batch(job.batch).read_log(job, path)
        except SourceError as error:
            errors.append(error)
            continue
        if log and facts and log.signature == facts.signature:
            return safe_lines(log.text)
        if log:
            texts.append(log.text)
    if texts:
        return next((safe_lines(text) for text in texts if text.strip()), [])
    failure = errors[0] if errors else SourceError("its log cannot be read")
    return _kept_lines(facts, failure)


def _kept_lines(facts: LogFacts | None, failure: SourceError) -> list[str]:
    """What an earlier reading kept of a log that cannot be read now."""
    if facts is None:
        raise failure
    kept = dict.fromkeys((*facts.evidence, *facts.last_lines))
    return [f"[{failure}; these lines were kept from it]", *safe_lines("\n".join(kept))]


def _why_no_log(view: JobView, log_advice: str) -> str:
    if view.job.state != "running" and not view.job.hosts:
        return "it has not started, so it has no log"
    if advice := view.launch.log_advice or log_advice:
        return f"it keeps no log; turn logging on with {advice}"
    return "it keeps no log"
