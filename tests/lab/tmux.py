"""A real terminal: one tmux pane on a private server."""

import re
import signal
import tempfile
import time
from functools import cached_property
from pathlib import Path

from tests.lab import hosts
from tests.lab.user import end
from tests.lab.wait import until

CONFIG = """
set -g status off
set -g remain-on-exit on
set -g remain-on-exit-format ""
set -g default-terminal tmux-256color
set -s escape-time 0
"""
READING_SECONDS = 1.2  # longer than any pause that a dialog wants before consent
_ASKS_AGAIN = re.compile(r"press \w+ again")


class Pane:
    """Runs a command as `user`. The last screen stays readable after the command ends."""

    def __init__(self, user, *command, columns=120, rows=40, env=None, host=None):
        if host:
            user = user.on(host)
        self._user = user
        self._socket = Path(tempfile.mktemp(dir=user.folder("tmux")))
        self._env = {"COLORTERM": "truecolor", **(env or {})}
        config = user.write("tmux/config", CONFIG)
        self._server = user.spawn("tmux", "-D", "-S", self._socket, "-f", config, env=self._env)
        until(self._socket.exists, what="the tmux server", every_s=0.02)
        # Given a single word, tmux would hand it to a shell; `env` keeps it a program's name.
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "env", *command)

    @cached_property
    def pid(self):
        """The command's pid as pytest sees it. Ask while the command runs."""
        return hosts.find(self._user.host).outer_pid(int(self._show("pane_pid")))

    def tmux(self, *arguments):
        return self._user.run("tmux", "-u", "-S", self._socket, *arguments, env=self._env).stdout

    def press(self, *keys):
        """Press keys by their tmux names, such as c, Enter, Escape, Down or C-c."""
        self.tmux("send-keys", "--", *keys)

    def agree(self, key):
        """Answer the dialog on the screen as a person does: read it, then press the key."""
        time.sleep(READING_SECONDS)

        def press_and_read():
            self.press(key)
            time.sleep(READING_SECONDS)
            return self.capture()

        # On a busy machine the key can still come too soon, and the dialog asks for it again.
        until(press_and_read, what="consent", accept=lambda seen: not _ASKS_AGAIN.search(seen))

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def capture(self, *, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def wait_for(self, *wanted, seconds=60):
        """Wait for one screen that shows every given text or compiled pattern, and return it."""
        __tracebackhide__ = True

        def shows_all(screen):
            return all(_shows(screen, one) for one in wanted)

        return until(self.capture, seconds, f"{wanted} on the screen", accept=shows_all)

    def wait_until_gone(self, unwanted, seconds=60):
        __tracebackhide__ = True
        what = f"{unwanted!r} to leave the screen"
        return until(self.capture, seconds, what, accept=lambda seen: not _shows(seen, unwanted))

    def wait_for_exit(self, seconds=60):
        """The command's exit code, or minus the signal that ended it."""

        def ending():
            # tmux can miss the real one, and then never reaps the command.
            self._server.send_signal(signal.SIGCHLD)
            code, killed_by = self._show("pane_dead_status", "pane_dead_signal").split(",")
            assert code or killed_by, self.capture()
            return code or f"-{killed_by}"

        return int(until(ending, seconds, "the command to end"))

    def close(self):
        end(self._server)

    def _show(self, *variables):
        template = ",".join(f"#{{{name}}}" for name in variables)
        return self.tmux("display-message", "-p", template).strip()


def _shows(screen, wanted):
    return bool(wanted.search(screen)) if isinstance(wanted, re.Pattern) else wanted in screen
