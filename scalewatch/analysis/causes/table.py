"""Every cause: what it means, how it ranks, and whether it can prove a job dead."""

from enum import IntEnum
from typing import NamedTuple

from scalewatch.model.logs import HEALTHY


class Rank(IntEnum):
    """Of two causes in one attempt the higher wins, and of equals the later."""

    SIGNAL = 1  # stopped, with no reason given
    WRAPPER = 2  # what a more specific failure also looks like
    SYMPTOM = 3
    CRASH = 4
    SPECIFIC = 5
    ROOT = 6  # known to be reported as another specific cause
    STATED_KILL = 7


class Cause(NamedTuple):
    explanation: str
    rank: Rank
    fatal: bool = True  # a job whose log or status ends in it will not join
    after_join: bool = False  # it counts in a registered worker's log, where tasks also write
    outlived: bool = False  # a worker that starts afterwards has got past it


CAUSES: dict[str, Cause] = {
    "scheduler-unreachable": Cause("cannot reach its scheduler", Rank.WRAPPER),
    "slow-start": Cause("worker process took too long to start", Rank.WRAPPER),
    "scheduler-lost": Cause("lost its scheduler connection", Rank.SYMPTOM, after_join=True),
    "memory-paused": Cause(
        "paused because its memory is nearly full", Rank.WRAPPER, fatal=False, after_join=True
    ),
    "heartbeat-lost": Cause(
        "went silent, so its scheduler dropped it", Rank.SPECIFIC, after_join=True
    ),
    "native-crash": Cause("crashed in native code", Rank.CRASH, after_join=True, outlived=True),
    "bad-command": Cause("worker command not found or refused", Rank.SPECIFIC, outlived=True),
    "missing-module": Cause("a package or library will not load", Rank.SPECIFIC, outlived=True),
    "disk-or-permission": Cause("a folder is full or not writable", Rank.SPECIFIC, outlived=True),
    "wrong-interface": Cause("uses the wrong network interface", Rank.SPECIFIC),
    "port-in-use": Cause("a port it needs is taken", Rank.SPECIFIC),
    "dns-failure": Cause("cannot resolve its scheduler's name", Rank.SPECIFIC),
    "tls-mismatch": Cause("TLS credentials do not match", Rank.SPECIFIC),
    "name-collision": Cause("another worker has its name", Rank.SPECIFIC, after_join=True),
    "version-mismatch": Cause("versions differ from its scheduler's", Rank.SPECIFIC),
    "tls-clock-skew": Cause("certificate is not valid by its clock", Rank.ROOT),
    "os-limit": Cause("hit a thread, process or file limit", Rank.ROOT, after_join=True),
    "out-of-memory": Cause("ran out of memory", Rank.STATED_KILL, after_join=True),
    # The batch system ends or requeues these jobs itself, so they prove nothing about a live one.
    "walltime": Cause(
        "reached its time limit", Rank.STATED_KILL, fatal=False, after_join=True, outlived=True
    ),
    "preempted": Cause(
        "preempted: its slot was taken back",
        Rank.STATED_KILL,
        fatal=False,
        after_join=True,
        outlived=True,
    ),
    "cancelled": Cause(
        "cancelled from outside", Rank.SIGNAL, fatal=False, after_join=True, outlived=True
    ),
    # Only a job's status shows these.
    "unschedulable": Cause("no node can take it", Rank.ROOT, fatal=False),
    "image-pull": Cause("its image cannot be pulled", Rank.ROOT),
    "pod-network": Cause("its pod network cannot be set up", Rank.ROOT),
    "input-transfer": Cause("its input files cannot be transferred", Rank.ROOT),
    "crash-loop": Cause("keeps exiting and being restarted", Rank.SIGNAL),
}

# 137 (signal 9) and 2 are left out: too many things end that way.
BY_EXIT_CODE = {
    126: "bad-command",
    127: "bad-command",
    132: "native-crash",
    134: "native-crash",
    135: "native-crash",
    136: "native-crash",
    139: "native-crash",
    143: "cancelled",
    152: "walltime",  # SIGXCPU
}


def explanation(cause: str) -> str:
    """Short and in lower case, to follow a job's id."""
    if cause in CAUSES:
        return CAUSES[cause].explanation
    return "nothing wrong in its log" if cause == HEALTHY else cause.replace("-", " ")
