"""Which keys lead to which plan being carried out. Real cancelling is in tests/real."""

import random
import threading

import pytest
from textual import events

from scalewatch.model.errors import SourceError
from scalewatch.model.plans import Outcome
from scalewatch.ui.pages import confirm, timeout
from tests.builders import Replay, job
from tests.screens.driving import piloted, showing
from tests.screens.replayed import ReplayedMonitor
from tests.screens.situations import SITUATIONS, mixed


@pytest.fixture
def carried_out(monkeypatch):
    plans = []

    def record(monitor, plan, progress):
        ids = tuple(step.view.job.id for step in plan.steps)
        plans.append((plan.action, *sorted(ids)))
        return Outcome(plan.action, ids, ids)

    monkeypatch.setattr(confirm, "carry_out", record)
    return plans


class Seconds:
    """Holds back the screen's timers, so that a test can pass time one second at a time."""

    def __init__(self, screen):
        self._screen, self._soon, self._due = screen, screen.app.soon, []
        screen.app.soon = lambda work, after=0: (
            self._due.append(work) if after else self._soon(work)
        )

    async def pass_by(self, count):
        for _ in range(count):
            if self._due:
                self._due.pop(0)()
        await self._screen.press("ctrl+l")
        await self._screen.until(lambda: not self._screen.app.session.acting)


@piloted
async def test_clean_goes_ahead_after_five_seconds_without_the_presumed(carried_out):
    async with showing(ReplayedMonitor(mixed())) as screen:
        seconds = Seconds(screen)
        await screen.press("c")
        sure, doubtful = screen.words.partition("Clean 2 jobs")[2].split("Only if you press y")
        assert "1 zombie" in sure
        assert "2 zombie" in doubtful
        await seconds.pass_by(4)
        assert "Cancelling 1 in 1 s" in screen.lines[-1]
        assert carried_out == []
        await seconds.pass_by(1)
        assert carried_out == [("clean", "1")]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["c", "enter"], [("clean", "1")]),
        (["c", "y"], [("clean", "1", "2")]),
        (["c", "escape"], []),
        (["c", "down"], []),
        (["c", "ctrl+z"], []),
        (["end", "x", "enter", "x", " "], []),
        (["end", "x", "y"], [("cancel", "12")]),
        (["end", "up", " ", " ", "x", "y"], [("cancel", "11", "12")]),
        (["end", " ", "up", "enter", "x", "y"], [("cancel", "11")]),
        (["end", "r", "y"], []),
        (["/", *"idle", "enter", "r", "y"], [("release", "4")]),
    ],
)
@piloted
async def test_what_each_sequence_of_keys_carries_out(carried_out, keys, expected):
    async with showing(ReplayedMonitor(mixed())) as screen:
        seconds = Seconds(screen)
        await screen.press(*keys)
        await seconds.pass_by(10)
        assert carried_out == expected


@piloted
async def test_presumed_zombies_alone_get_no_countdown(carried_out):
    replay = Replay().queue([job(2, run_seconds=7200.0)]).scheduler([])
    async with showing(ReplayedMonitor(replay)) as screen:
        seconds = Seconds(screen)
        await screen.press("c", "enter")
        await seconds.pass_by(10)
        assert "Only if you press y" in screen.text
        assert carried_out == []


@piloted
async def test_pasted_text_is_not_keys(carried_out):
    async with showing(ReplayedMonitor(mixed())) as screen:
        await screen.press("x")
        await screen.app.on_event(events.Paste("y"))
        assert "y cancel 1 job" in screen.lines[-1]
        assert carried_out == []


@piloted
async def test_read_only_has_no_action_keys(carried_out):
    async with showing(ReplayedMonitor(mixed(), read_only=True)) as screen:
        assert "read-only" in screen.lines[0]
        assert "clean" not in screen.lines[-1]
        for key in "cxrt":
            await screen.press(key)
            assert len(screen.app.session.pages) == 1
        await screen.press("enter", "x", "y")
        assert carried_out == []


@piloted
async def test_a_forbidden_job_gives_its_reason():
    replay = Replay().queue([job(1, forbidden="you may not delete pods")]).scheduler([])
    async with showing(ReplayedMonitor(replay), (140, 24)) as screen:
        assert "x cancel" not in screen.lines[-1]
        await screen.press("x")
        assert "you may not delete pods" in screen.words
        assert len(screen.app.session.pages) == 1


@piloted
async def test_the_keyboard_works_during_an_action_and_its_failure_is_shown(monkeypatch):
    answer = threading.Event()

    def slow(monitor, plan, progress):
        progress("asking the controller")
        answer.wait(30)
        raise SourceError("the controller is down")

    monkeypatch.setattr(confirm, "carry_out", slow)
    async with showing(ReplayedMonitor(mixed())) as screen:
        await screen.press("c", "enter")
        await screen.shows("asking the controller")
        await screen.press("escape", "end", "x")
        assert "still under way" in screen.text
        assert screen.cursor_row.split()[0] == "12"
        answer.set()
        await screen.shows("Could not clean: the controller is down")


@piloted
async def test_the_timeout_offers_five_minutes_and_takes_any_duration_or_off(monkeypatch):
    chosen = []
    monkeypatch.setattr(
        timeout, "set_timeout", lambda _, plan: chosen.append(plan.seconds) or "Set"
    )
    async with showing(ReplayedMonitor(mixed())) as screen:
        for typed in ("", "1h 30 min", "off"):
            await screen.press("t", *typed, "enter")
            await screen.until(lambda: screen.app.session.message and not screen.app.session.acting)
        await screen.press("t", *"10", "enter")
        assert "needs a unit" in screen.words
        assert chosen == [300, 5400, None]


@piloted
async def test_no_run_of_keys_sizes_and_readings_crashes_it_or_skips_consent(carried_out):
    chance = random.Random(1)
    named = ["up", "down", "end", "home", "pagedown", "tab", "escape", "escape", "backspace"]
    keys = [*"cxrtlfeTos?/ anN1é", *named]
    assessments = [make().assess() for make in (*SITUATIONS.values(), mixed, Replay)]
    monitor = ReplayedMonitor(mixed())
    async with showing(monitor) as screen:
        session = screen.app.session
        Seconds(screen)
        for step in range(700):
            if step % 25 == 0:
                await screen.publish(chance.choice(assessments))
            await screen.press(chance.choice(keys))
            session.page.click(chance.randrange(30))
            width, height = chance.randrange(1, 130), chance.randrange(8, 40)
            assert len(session.draw(width, height)) == height
        assert carried_out == []
