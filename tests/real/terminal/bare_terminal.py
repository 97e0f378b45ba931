"""A program on a bare pseudo-terminal, where its raw bytes and terminal modes can be seen."""

import contextlib
import fcntl
import os
import struct
import termios
import time

import psutil

from tests.lab.tmux import READING_SECONDS
from tests.lab.wait import until

ENTER_SCREEN, LEAVE_SCREEN, SHOW_CURSOR = b"\x1b[?1049h", b"\x1b[?1049l", b"\x1b[?25h"


class Tty:
    def __init__(self, user, *command, env=None):
        self._master, self._slave = os.openpty()
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
        self.modes_before = self.modes()
        self.output = b""
        os.set_blocking(self._master, False)
        self.process = user.spawn(
            *command,
            env={"TERM": "xterm-256color", **(env or {})},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._slave),
        )
        user.on_close(self.hang_up)

    def modes(self):
        return termios.tcgetattr(self._slave)

    def read(self):
        with contextlib.suppress(OSError):
            while self._master is not None and (data := os.read(self._master, 65536)):
                self.output += data
        return self.output

    def send(self, data):
        os.write(self._master, data)

    def agree(self, data):
        """Like `Pane.agree`. It reads meanwhile, or a full terminal would hold up the drawing."""
        read_by = time.monotonic() + READING_SECONDS
        while time.monotonic() < read_by:
            self.read()
            time.sleep(0.05)
        self.send(data)

    def wait_for(self, data):
        until(self.read, what=repr(data), accept=lambda output: data in output, every_s=0.05)

    def wait_for_exit(self):
        def has_ended():
            self.read()
            return self.process.poll() is not None

        until(has_ended, what="the program to end", every_s=0.05)
        self.read()
        return self.process.returncode

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            os.close(self._slave)
            self._master = None

    def assert_restored(self):
        assert self.modes() == self.modes_before
        after = self.output.rpartition(ENTER_SCREEN)[2]
        for code in (
            LEAVE_SCREEN,
            SHOW_CURSOR,
            b"\x1b[?1000l",
            b"\x1b[?1002l",
            b"\x1b[?2004l",
            b"\x1b[?7h",
        ):
            assert code in after
        assert b"Traceback" not in self.output


def processes_of(user):
    """Every living process that has this user's home, or a folder in it, as its own."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("HOME", "").startswith(str(user.home)):
                found.append(process)
    return found
