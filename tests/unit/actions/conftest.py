import pytest

from scalewatch.actions.run import Run
from tests import fakes


@pytest.fixture
def site(monkeypatch):
    """A fake site, on which actions do not pause between their readings."""
    monkeypatch.setattr(Run, "pause", lambda self, seconds: None)
    return fakes.install(monkeypatch)
