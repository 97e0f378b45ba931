"""What the end of a log proves, and what it only seems to."""

import pytest

from scalewatch.host.files import CUT_MARK
from tests.builders import job
from tests.unit.causes.samples import BY_NAME, FOLDER, JOINED, STARTED, decide, facts

SCRIPT = "/var/spool/slurmd/job7/slurm_script"
BROKEN = (
    "distributed.worker - INFO - Stopping worker at tcp://192.0.2.7:4001. "
    "Reason: worker-handle-scheduler-connection-broken\n"
)
END = "distributed.dask_worker - INFO - End worker\n"
HEARTBEAT = (
    "distributed.worker - ERROR - Failed to communicate with scheduler during heartbeat.\n"
    "Traceback (most recent call last):\n"
    "ConnectionRefusedError: [Errno 111] Connection refused\n"
    "OSError: Timed out trying to connect to tcp://192.0.2.1:8786 after 30 s\n"
)
CUT = f"{CUT_MARK}\n"


def captured(name):
    return (FOLDER / "captured" / f"{name}.log").read_text()


@pytest.mark.parametrize(
    "text",
    [
        f"{SCRIPT}: line 4: dask: command not found",
        f"{SCRIPT}: line 4: /old/bin/dask-worker: No such file or directory",
        f"{SCRIPT}: line 4: ray: Permission denied",
        f"{STARTED}{SCRIPT}: line 9: dask: command not found",
        f"{SCRIPT}: line 4: 91 Segmentation fault      (core dumped) Rscript prepare.R",
        "slurmstepd: error: execve(): nvidia-smi: No such file or directory",
        'FATAL:   "dask": executable file not found in $PATH',
        "/usr/bin/python3: No module named dask",
        "Usage: dask [OPTIONS] COMMAND [ARGS]...\nError: No such option: --versoin",
        "Error in library(sf) : there is no package called 'sf'\nExecution halted",
        "ImportError: no libfoo\nsrun: error: n1: task 0: Exited with exit code 1",
    ],
)
def test_a_failure_that_may_be_a_set_up_commands_is_shown_but_proves_nothing(text):
    log = facts(text + "\n")
    running, ended = decide(job(1), log), decide(job(1, "ended"), log)
    assert running.cause is not None
    assert not running.fatal
    assert (ended.cause, ended.fatal) == (running.cause, True)


@pytest.mark.parametrize(
    "name", ["nprocs-removed", "module-spec", "illegal-instruction", "o25.log"]
)
def test_a_failure_of_the_workers_own_command_is_proof(name):
    assert decide(job(1), facts(BY_NAME[name])).fatal


def test_a_join_before_the_unread_middle_is_marked():
    log = facts(JOINED + CUT + "step 9000\n")
    assert (log.head_only, log.registered_to) == (True, "tcp://192.0.2.1:8786")
    assert log.ends_connected
    assert facts("Ray runtime started.\n" + CUT).head_only
    assert facts(JOINED + CUT + "distributed.core - Starting established connection\n").head_only
    assert not facts(JOINED).head_only


def test_a_join_after_the_unread_middle_replaces_the_heads():
    today = JOINED.replace(":8786", ":9000").replace(":4001", ":5001")
    log = facts(JOINED * 3 + CUT + today)
    assert (log.head_only, log.registered_to) == (False, "tcp://192.0.2.1:9000")
    assert (log.worker_addresses, log.workers_up) == (("tcp://192.0.2.7:5001",), 1)


def test_a_start_before_the_unread_middle_does_not_make_a_failure_the_workers():
    failure = "Error in library(sf) : there is no package called 'sf'\nExecution halted\n"
    assert facts(STARTED + CUT + failure).maybe_set_up


def test_a_start_before_the_unread_middle_gives_no_address():
    assert facts(STARTED + CUT).worker_addresses == ()


@pytest.mark.parametrize(
    "before",
    [
        JOINED,
        JOINED + CUT,
        CUT,
        JOINED * 2 + BROKEN,
        JOINED + BROKEN + END,
        captured("gateway-skew"),
    ],
    ids=["joined", "joined-in-the-head", "joined-unseen", "one-of-two", "one-ended", "one-failed"],
)
@pytest.mark.parametrize("count", [1, 2, 9])
def test_missed_heartbeats_are_never_last_words(before, count):
    log = facts(before + HEARTBEAT * count)
    assert (log.fatal, log.ends_connected, log.saw_refusal) == (False, True, False)


@pytest.mark.parametrize(
    ("text", "connected"),
    [
        (JOINED, True),
        (STARTED, False),
        (JOINED + HEARTBEAT + BROKEN, False),
        (JOINED * 2 + BROKEN, True),
        (JOINED * 2 + BROKEN + "Worker process 7 was killed by signal 9\n", True),
        (JOINED + STARTED + "Stopping worker at tcp://192.0.2.7:4001\n", True),
        (BY_NAME["reconnecting"], True),
        (BY_NAME["reconnecting"] + "Registered to: tcp://192.0.2.1:8786\n" + BROKEN, False),
        (BY_NAME["scaled-down"], False),
        ("Ray runtime started.\n", True),
        ("Ray runtime started.\nExecution halted\n", True),
        (BY_NAME["ray-head-died"], False),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_whether_a_log_ends_connected(text, connected):
    assert facts(text).ends_connected == connected


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        (captured("scheduler-killed"), True),
        (captured("scheduler-killed-2.30"), True),
        (captured("never-connects"), True),
        (captured("killed-before-the-nanny-registered"), True),
        (captured("killed-just-after-the-join"), True),
        (captured("killed-while-the-worker-started"), False),  # it only timed out
        (JOINED + HEARTBEAT + BROKEN + END, True),
        (JOINED * 2 + BROKEN, False),  # the other one is still there
        (JOINED + BROKEN + END + STARTED, False),
        (BY_NAME["reconnecting"], False),
        (BY_NAME["nanny-timeout"], False),  # a firewall is silent too
        (BY_NAME["ray-head-died"], False),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_whether_its_last_words_show_a_refusal(text, refused):
    assert facts(text).saw_refusal == refused
