"""One log can hold several runs, or several workers."""

from scalewatch.model.logs import LogText
from scalewatch.monitor.systems import read_facts

SCHEDULER = "tcp://192.0.2.1:8786"


def line(logger, message):
    return f"2026-12-25 08:00:00,000 - distributed.{logger} - INFO - {message}\n"


def start(port):
    return line("nanny", f"Start Nanny at: 'tcp://192.0.2.9:{port + 100}'")


def joins(port):
    worker = line("worker", f"Start worker at: tcp://192.0.2.9:{port}")
    return start(port) + worker + line("worker", f"Registered to: {SCHEDULER}")


def loses(port):
    reason = "Reason: worker-handle-scheduler-connection-broken"
    return line("worker", f"Stopping worker at tcp://192.0.2.9:{port}. {reason}")


def test_a_new_run_in_an_appended_log_has_not_registered():
    earlier = joins(1) + loses(1) + line("dask_worker", "End worker")
    assert read_facts(LogText(earlier)).registered_to == SCHEDULER
    facts = read_facts(LogText(earlier + start(2)))
    assert (facts.registered_to, facts.has_registered, facts.fatal) == ("", False, False)


def test_workers_that_are_still_up_are_counted():
    facts = read_facts(LogText(joins(1) + joins(2) + joins(3) + loses(2)))
    assert (facts.cause, facts.workers_up) == ("scheduler-lost", 2)
