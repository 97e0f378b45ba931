import gc

import pytest

from scalewatch.ui import keystrokes
from scalewatch.ui.dashboard import side_panels


@pytest.fixture(autouse=True)
def colour_terminal(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture(autouse=True)
def no_pause_before_consent(monkeypatch, request):
    if "keyboard" not in request.fixturenames:  # which keeps the real pauses, on its own clock
        monkeypatch.setattr(keystrokes, "QUIET_SECONDS", 0)
        monkeypatch.setattr(keystrokes, "REPEAT_SECONDS", 0)


@pytest.fixture(autouse=True)
def no_needless_waiting(monkeypatch):
    monkeypatch.setattr(side_panels, "_REST_SECONDS", 0.001)
    usual = gc.get_threshold()
    gc.set_threshold(50_000)  # as the command does
    yield
    gc.set_threshold(*usual)
