"""A job's log, for a person to read."""

from scalewatch.host.text import safe_lines
from scalewatch.model.assessment import JobView
from scalewatch.model.errors import SourceError
from scalewatch.monitor.adapters import Adapters


def log_lines(adapters: Adapters, view: JobView, log_advice: str) -> list[str]:
    job, errors, texts = view.job, [], []
    if not job.logs:
        started = job.state == "running" or job.hosts
        line = view.launch.log_advice or log_advice
        off = f"it keeps no log; turn logging on with {line}" if line else "it keeps no log"
        raise SourceError(off if started else "it has not started, so it has no log")
    for path in job.logs:
        try:
            if log := adapters.batch(job.batch).read_log(job, path):
                if view.log and view.log.last_lines and log.signature == view.log.signature:
                    return safe_lines(log.text)
                texts.append(log.text)
        except SourceError as error:
            errors.append(error)
    if texts:
        return next((safe_lines(text) for text in texts if text.strip()), [])
    if view.log and view.log.last_lines:
        kept = dict.fromkeys((*view.log.evidence, *view.log.last_lines))
        return [f"[{errors[0]}; these lines were kept from it]", *kept]
    raise errors[0] if errors else SourceError("its log cannot be read")
