"""Measuring a program in a real terminal."""

import re
import statistics
import time
from typing import NamedTuple

import psutil

from tests.lab.tmux import Pane
from tests.lab.wait import until

COLUMNS, ROWS = 160, 48


class Screen:
    """A pane whose program starts when it is told to, and whose output is kept in a file."""

    def __init__(self, user, *command):
        gate = 'read line; exec "$@"'
        self.pane = Pane(user, "sh", "-c", gate, "sh", *command, columns=COLUMNS, rows=ROWS)
        self.output = user.write(f"tty-{self.pane.pid}", "")
        self.pane.tmux("pipe-pane", f"cat >> {self.output}")
        self.process = psutil.Process(self.pane.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.pane.close()

    def start(self, shows):
        """Seconds until the program has drawn text that matches `shows`."""
        pattern = re.compile(shows.encode())
        self.pane.press("Enter")
        began = time.perf_counter()
        until(lambda: pattern.search(self.output.read_bytes()), 300, shows, every_s=0.005)
        return time.perf_counter() - began

    def seconds_to_repaint(self, key):
        """From asking tmux to press the key, so both sides of a ratio include that."""
        size, began = self.output.stat().st_size, time.perf_counter()
        self.pane.press(key)
        until(lambda: self.output.stat().st_size > size, 30, "a repaint", every_s=0.0005)
        return time.perf_counter() - began

    def cpu_seconds(self):
        times = self.process.cpu_times()
        return times.user + times.system + times.children_user + times.children_system

    def memory_mib(self):
        """With the commands that it is running just now."""
        total = self.process.memory_info().rss
        for child in self.process.children(recursive=True):
            try:
                total += child.memory_info().rss if child.name() != self.process.name() else 0
            except psutil.Error:
                continue
        return total / 2**20


class Quiet(NamedTuple):
    """Each is per minute, except the memory, which is the most seen."""

    cpu_seconds: float
    calls: float
    terminal_bytes: float
    memory_mib: float


def quiet_cost(slurm, screen, seconds, meanwhile=lambda: None):
    def totals():
        counts = slurm.rpc_counts()
        calls = sum(count for kind, count in counts.items() if "STATS" not in kind)
        return screen.cpu_seconds(), calls, screen.output.stat().st_size

    before, memory, ends_at = totals(), 0.0, time.monotonic() + seconds
    while time.monotonic() < ends_at:
        memory = max(memory, screen.memory_mib())
        meanwhile()
        time.sleep(0.05)
    rates = ((now - then) * 60 / seconds for now, then in zip(totals(), before, strict=True))
    return Quiet(*rates, memory)


def median_of(rounds, measure):
    return statistics.median(measure() for _ in range(rounds))


def report(measure, ours, theirs, unit, target):
    ratio = ours / theirs
    verdict = "met" if ratio <= target else "MISSED"
    figures = f"{ours:9.4g} / {theirs:<7.4g} {unit:<8}"
    print(f"{measure:<52}{figures}= {ratio:6.3f}  target {target:<4g} {verdict}", flush=True)
